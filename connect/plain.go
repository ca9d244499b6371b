package connect

import "strconv"

// AppendPlain appends d as it stands in an ID, a key or a path: a string or
// bytes as they are, and the rest as JSON. So a number has its digits, a Decimal
// its point, a date or time is the number that holds it, and null is "null".
// Nothing is escaped.
//
// It fails, and returns dst as it was, only if a nested value does not fit its
// schema.
func (d Data) AppendPlain(dst []byte) ([]byte, error) {
	switch kind := d.Value.typ; {
	case kind.IsInteger() && d.Value.Nanos() == 0:
		return strconv.AppendInt(dst, d.Value.Int(), 10), nil
	case kind == String, kind == Bytes && (d.Schema == nil || d.Schema.Name != DecimalName):
		return append(dst, d.Value.Text()...), nil
	}
	return d.AppendJSON(dst, JSONOptions{NumericDecimals: true})
}
