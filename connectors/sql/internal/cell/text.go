package cell

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/sinkworker/sinkworker/connect"
)

// AppendText appends v as the SQL text of the column's type, without quotes.
// An Instant is in UTC and names no zone. Bytes and arrays, for which the
// databases share no form, are in PostgreSQL's.
func (b *Binding) AppendText(dst []byte, v connect.Value) ([]byte, error) {
	switch b.To.Kind {
	case Bool:
		truth, err := b.Bool(v)
		return strconv.AppendBool(dst, truth), err
	case Int:
		n, err := b.Int(v)
		return strconv.AppendInt(dst, n, 10), err
	case Float:
		f, err := b.Float(v)
		return appendFloat(dst, f, 'g', b.To.Size), err
	case Decimal:
		return b.appendNumber(dst, v)
	case Bytes:
		raw, err := b.AppendBytes(nil, v)
		return hex.AppendEncode(append(dst, `\x`...), raw), err
	case JSON:
		return b.appendJSON(dst, v)
	case UUID:
		return b.appendUUIDText(dst, v)
	case Date, Timestamp, Instant:
		return b.appendTime(dst, v)
	case Time, ZonedTime, Interval:
		return b.appendClock(dst, v)
	case Bits:
		return b.appendBits(dst, v)
	case Array:
		return b.appendArray(dst, v)
	case Other:
		if v.Type() == connect.Struct && b.Schema != nil && b.Schema.FieldIndex("wkb") >= 0 {
			return b.appendGeometry(dst, v), nil
		}
	}
	return b.appendOwnText(dst, v)
}

// AppendTextOrRaw is AppendText for a database that reads more forms of time
// than ISO 8601: a string that is not understood here is left to it.
func (b *Binding) AppendTextOrRaw(dst []byte, v connect.Value) ([]byte, error) {
	out, err := b.AppendText(dst, v)
	if err != nil && v.Type() == connect.String && (errors.Is(err, errUnparsed) || errors.Is(err, errYear)) {
		return append(dst, v.Text()...), nil
	}
	if err == nil && b.To.Kind == Instant && b.Infinity(v) == 0 {
		out = append(out, "+00"...)
	}
	return out, err
}

// appendOwnText appends v as it reads best in a text column.
func (b *Binding) appendOwnText(dst []byte, v connect.Value) ([]byte, error) {
	switch t := v.Type(); {
	case t == connect.String:
		return append(dst, v.Text()...), nil
	case t == connect.Bytes && b.from.kind == Any:
		if !utf8.Valid(v.Bytes()) {
			return nil, errors.New("the bytes are not UTF-8, and the column holds text")
		}
		return append(dst, v.Bytes()...), nil
	}
	own := b.Own(v)
	return own.AppendText(dst, v)
}

// appendJSON takes a string that holds JSON as the document itself, since that
// is how Debezium and JDBC sources carry JSON columns.
func (b *Binding) appendJSON(dst []byte, v connect.Value) ([]byte, error) {
	switch t := v.Type(); {
	case (t == connect.String || t == connect.Bytes && b.from.kind == Any) && json.Valid(v.Bytes()):
		return append(dst, v.Bytes()...), nil
	case t == connect.String && b.Schema != nil && (b.from.kind == Any || b.from.kind == JSON):
		return nil, errors.New("the string is not JSON, and the column is")
	case b.from.kind == Decimal:
		return b.appendDecimal(dst, v)
	}
	return connect.Data{Schema: b.Schema, Value: v}.AppendJSON(dst, connect.JSONOptions{NumericDecimals: true})
}

func (b *Binding) appendUUIDText(dst []byte, v connect.Value) ([]byte, error) {
	var scratch [16]byte
	id, err := b.AppendUUID(scratch[:0], v)
	if err != nil {
		return nil, err
	}
	dst = hex.AppendEncode(dst, id[:4])
	for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), group)
	}
	return dst, nil
}

// appendBits appends ones and zeros. Debezium's bytes are little-endian.
func (b *Binding) appendBits(dst []byte, v connect.Value) ([]byte, error) {
	raw := v.Bytes()
	switch t := v.Type(); {
	case t == connect.String:
		if len(bytes.Trim(raw, "01")) > 0 {
			return nil, b.mismatch(v)
		}
		return append(dst, raw...), nil
	case t == connect.Bool && v.Bool():
		raw = []byte{1}
	case t == connect.Bool || t.IsInteger():
		raw = binary.LittleEndian.AppendUint64(nil, uint64(v.Int()))
	case t != connect.Bytes:
		return nil, b.mismatch(v)
	}
	isSet := func(i int) bool { return i/8 < len(raw) && raw[i/8]>>(i%8)&1 == 1 }
	length := 8 * len(raw)
	for length > 0 && !isSet(length-1) {
		length--
	}
	for i := max(length, b.To.Size, 1) - 1; i >= 0; i-- {
		if isSet(i) {
			dst = append(dst, '1')
		} else {
			dst = append(dst, '0')
		}
	}
	return dst, nil
}

func (b *Binding) appendArray(dst []byte, v connect.Value) (_ []byte, err error) {
	if v.Type() == connect.String {
		return append(dst, v.Text()...), nil
	}
	if v.Type() != connect.Array {
		return nil, b.mismatch(v)
	}
	dst = append(dst, '{')
	for i, element := range v.Items() {
		if i > 0 {
			dst = append(dst, ',')
		}
		switch start := len(dst) + 1; {
		case element.IsNull():
			dst = append(dst, "NULL"...)
		case element.Type() == connect.Array:
			dst, err = b.appendArray(dst, element)
		default:
			if dst, err = b.item.AppendTextOrRaw(append(dst, '"'), element); err == nil {
				dst = append(escapeElement(dst, start), '"')
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

func escapeElement(dst []byte, start int) []byte {
	if !bytes.ContainsAny(dst[start:], `"\`) {
		return dst
	}
	raw := slices.Clone(dst[start:])
	dst = dst[:start]
	for _, c := range raw {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return dst
}

// appendGeometry appends Debezium's geometry as PostGIS reads it, or, if the
// source column was a plain point, as that.
func (b *Binding) appendGeometry(dst []byte, v connect.Value) []byte {
	field := func(name string) connect.Value {
		if i := b.Schema.FieldIndex(name); i >= 0 {
			return v.Items()[i]
		}
		return connect.Value{}
	}
	srid := field("srid")
	if b.Schema.Name == pointName && srid.IsNull() {
		dst = appendFloat(append(dst, '('), field("x").Float(), 'g', 64)
		return append(appendFloat(append(dst, ','), field("y").Float(), 'g', 64), ')')
	}
	if !srid.IsNull() {
		dst = append(strconv.AppendInt(append(dst, "SRID="...), srid.Int(), 10), ';')
	}
	return hex.AppendEncode(dst, field("wkb").Bytes())
}

// HasFraction reports whether v is a number that an Int column can't hold exactly.
func HasFraction(v connect.Value) bool {
	return v.Type().IsFloat() && v.Float() != math.Trunc(v.Float())
}
