package jsonconv

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
)

// typed reads a value of the type t, or any value if t is nil.
func (d *Decoder) typed(t *decode.Type, i, depth int) (connect.Value, int) {
	if t == nil {
		return d.value(i, depth)
	}
	c, i := token(d.data, i)
	switch typ := t.Head.Type; {
	case c == 'n':
		if _, i = d.literal(i, "null", connect.Value{}); i == failed {
			return connect.Value{}, failed
		}
		return d.null(t, false, i)
	case t.Verbatim:
		end := d.skip(i, depth)
		return connect.BorrowedString(d.data[i:max(i, end)]), end
	case c == '"' && typ == connect.String:
		return d.text(i)
	case typ == connect.Struct && t.Record.Union:
		return d.union(t.Record, c, i, depth)
	case c == '-' || c-'0' <= 9:
		return d.typedNumber(&t.Head, i)
	case c == '{' && typ == connect.Struct:
		return d.fields(t.Record, i, depth)
	case (c == 't' || c == 'f') && typ == connect.Bool:
		return d.value(i, depth)
	case c == '[' && typ == connect.Array:
		return d.array(t.Item, i, depth)
	case c == '{' && typ == connect.Map && t.Key.Head.Type == connect.String:
		return d.object(t.Item, i, depth)
	case c == '[' && typ == connect.Map && (t.Key.Head.Type != connect.String || d.Dialect == JSONSchema):
		return d.entries(t, i, depth)
	case c == '"' && (typ == connect.Bytes || typ.IsFloat()):
		return d.quoted(&t.Head, i)
	default:
		return d.mismatch(typ, i)
	}
}

func (d *Decoder) mismatch(want connect.Type, i int) (connect.Value, int) {
	if d.skip(i, 0) == failed {
		return connect.Value{}, failed
	}
	return d.fail(fmt.Errorf("the schema's type is %s, and the value is %s", want, kindOf(d.data[i])))
}

func kindOf(first byte) string {
	switch first {
	case '{':
		return "an object"
	case '[':
		return "an array"
	case '"':
		return "a string"
	case 't', 'f':
		return "a boolean"
	default:
		return "a number"
	}
}

func (d *Decoder) null(t *decode.Type, absent bool, end int) (connect.Value, int) {
	head := &t.Head
	takesDefault := d.Dialect == ConnectReplacingNulls || absent && d.Dialect != ConnectWithoutDefaults
	switch {
	case takesDefault && !head.Default.IsNull():
		if !d.Spend(len(head.Default.Items())) {
			return d.fail(decode.ErrTooLarge)
		}
		return head.Default, end
	case head.Optional:
		return connect.Value{}, end
	case !head.Default.IsNull() && d.Dialect != JSONSchema:
		return d.fail(fmt.Errorf("a required %s is null or missing: for its default, set the converter's replace.null.with.default=true", head.Type))
	default:
		return d.fail(fmt.Errorf("a required %s is null or missing", head.Type))
	}
}

func (d *Decoder) result(v connect.Value, err error, end int) (connect.Value, int) {
	if err != nil {
		return d.fail(err)
	}
	return v, end
}

func (d *Decoder) typedNumber(s *connect.Schema, start int) (connect.Value, int) {
	v, end := d.number(start)
	if end == failed || v.Type() == s.Type && s.Type != connect.String {
		return v, end
	}
	var err error
	switch text := connect.BorrowedString(d.data[start:end]).Text(); {
	case s.Type.IsInteger() && v.Type() == connect.Int64:
		v, err = decode.Int(s, v.Int())
	case s.Type.IsInteger():
		v, err = wholeNumber(s, text)
	case s.Type == connect.Float64 && v.Type() == connect.Int64 && max(v.Int(), -v.Int()) < 1<<53:
		v = connect.Float64Value(float64(v.Int()))
	case s.Type.IsFloat():
		v, err = parseFloat(text, s.Type)
		if d.Dialect == JSONSchema { // whose "number" has any precision
			v = v.WithDigits(text)
		}
	case s.Name == connect.DecimalName:
		number, ok := decode.ParseNumber(text)
		if !ok {
			return d.fail(errors.New("the number's exponent is out of range"))
		}
		scale, _ := s.Scale()
		v, err = number.Decimal(d.Arena, scale)
		v = v.Padded(scale - number.Scale)
	default:
		return d.mismatch(s.Type, start)
	}
	return d.result(v, err, end)
}

// wholeNumber reads an integer that is long, or written like 1.0 or 1e3.
func wholeNumber(s *connect.Schema, text string) (connect.Value, error) {
	isTemporal := s.Name == connect.DateName || s.Name == connect.TimeName || s.Name == connect.TimestampName
	if isTemporal && strings.ContainsAny(text, ".eE") {
		return connect.Value{}, fmt.Errorf("%s must be written as an integer", s.Name)
	}
	if number, ok := decode.ParseNumber(text); ok {
		if n, ok := number.Int64(0); ok {
			return decode.Int(s, n)
		}
	}
	return connect.Value{}, fmt.Errorf("the number does not fit in an %s", s.Type)
}

// quoted reads base64, or one of the floats that JSON has no number for.
func (d *Decoder) quoted(s *connect.Schema, start int) (connect.Value, int) {
	v, end := d.text(start)
	if end == failed {
		return v, end
	}
	if text := v.Text(); s.Type.IsFloat() {
		if text != "NaN" && text != "Infinity" && text != "-Infinity" {
			return d.mismatch(s.Type, start)
		}
		v, err := parseFloat(text, s.Type)
		return d.result(v, err, end)
	}
	text := connect.StringValue(strings.TrimSpace(v.Text())).Bytes()
	b := d.Arena.Bytes(base64.StdEncoding.DecodedLen(len(text)))
	n, err := base64.StdEncoding.Decode(b, text)
	if err != nil || s.Name != connect.DecimalName {
		return d.result(connect.BytesValue(b[:n]), err, end)
	}
	v, err = decode.Decimal(b[:n])
	return d.result(v, err, end)
}

// fields reads a Struct.
func (d *Decoder) fields(r *decode.Record, i, depth int) (connect.Value, int) {
	if !d.Spend(len(r.Fields)) {
		return d.fail(decode.ErrTooLarge)
	}
	data, values := d.data, d.Arena.Values(len(r.Fields))
	// The fields before inOrder came in the schema's order. Once one does not, the rest are marked.
	inOrder, marked := 0, false
	i, more := d.first(i, '}', depth)
	for at := 0; more; at++ {
		nameAt := i
		if at < len(values) && hasPrefixAt(data, i, r.Fields[at].JSONKey) {
			i += len(r.Fields[at].JSONKey)
		} else if at, i = d.findField(r, i); i == failed {
			break
		}
		if at == inOrder && !marked {
			inOrder++
		} else if !marked {
			markAbsent(values[inOrder:])
			marked = true
		}
		if at < 0 {
			i = d.unlisted(r, nameAt, depth+1)
		} else if values[at], i = d.typed(r.Fields[at].Type, i, depth+1); i == failed {
			return d.fail(decode.InField(r.Fields[at].Name, d.err))
		}
		if i != failed && i+1 < len(data) && data[i] == ',' && data[i+1] == '"' {
			i++
		} else {
			i, more = d.next(i, '}')
		}
	}
	for at := inOrder; at < len(values) && i != failed; at++ {
		if !marked || values[at].Type() == connect.Instant {
			if values[at], i = d.null(r.Fields[at].Type, true, i); i == failed {
				return d.fail(decode.InField(r.Fields[at].Name, d.err))
			}
		}
	}
	return connect.StructValue(values), i
}

// unlisted reads a member that r has no field for.
func (d *Decoder) unlisted(r *decode.Record, i, depth int) int {
	name, i := d.name(i)
	switch {
	case !r.Open:
		_, i = d.fail(decode.InField(name.Text(), errors.New("its schema has no such field: add it there")))
	case !d.Spend(4): // what a Member takes
		_, i = d.fail(decode.ErrTooLarge)
	default:
		var v connect.Value
		v, i = d.value(i, depth)
		d.Unlisted = append(d.Unlisted, Member{r, name.Text(), v})
	}
	return i
}

// markAbsent fills values with a type that decoding never gives.
func markAbsent(values []connect.Value) {
	for i := range values {
		values[i] = connect.InstantValue(0)
	}
}

func (d *Decoder) findField(r *decode.Record, i int) (at, next int) {
	name, i := d.name(i)
	return r.Index(name.Text()), i
}

// entries reads a Map that is written as an array.
func (d *Decoder) entries(t *decode.Type, i, depth int) (connect.Value, int) {
	mark := len(d.Stack)
	i, more := d.first(i, ']', depth)
	for ; more; i, more = d.next(i, ']') {
		if !d.Spend(2) {
			return d.fail(decode.ErrTooLarge)
		}
		if d.Dialect == JSONSchema {
			i = d.namedEntry(t, i, depth+1)
		} else {
			i = d.pairEntry(t, i, depth+1)
		}
	}
	if i == failed {
		return connect.Value{}, failed
	}
	return d.Map(mark), i
}

func (d *Decoder) pairEntry(t *decode.Type, i, depth int) int {
	var pair [2]connect.Value
	var n int
	var more bool
	if hasPrefixAt(d.data, i, "[") {
		for i, more = d.first(i, ']', depth); more && n < 2; i, more = d.next(i, ']') {
			pair[n], i = d.typed([...]*decode.Type{t.Key, t.Item}[n], i, depth+1)
			n++
		}
	}
	if i != failed && (n != 2 || more) {
		_, i = d.fail(errors.New("a map whose keys are not strings must be an array of [key, value]"))
	}
	d.Stack = append(d.Stack, pair[:]...)
	return i
}

func (d *Decoder) namedEntry(t *decode.Type, i, depth int) int {
	var key, item, name connect.Value
	var hasKey, hasItem, more bool
	if hasPrefixAt(d.data, i, "{") {
		for i, more = d.first(i, '}', depth); more; i, more = d.next(i, '}') {
			switch name, i = d.name(i); {
			case i == failed:
			case name.Text() == "key":
				key, i = d.typed(t.Key, i, depth+1)
				hasKey = true
			case name.Text() == "value":
				item, i = d.typed(t.Item, i, depth+1)
				hasItem = true
			default:
				_, i = d.fail(errors.New(`a map's entry has more than "key" and "value"`))
			}
		}
	}
	if i != failed && (!hasKey || !hasItem) {
		_, i = d.fail(errors.New(`a map must be an object, or an array of {"key", "value"}`))
	}
	d.Stack = append(d.Stack, key, item)
	return i
}
