// Package jsonconv is Connect's JsonConverter, and the JSON decoder under it.
//
// The decoder makes one pass, borrows strings from its input, and allocates only
// in the arena. It accepts leading zeros, as Connect's does. Where Connect would
// silently change or drop something, such as an integer that is out of range or
// text after the value, it returns an error.
package jsonconv

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
)

// Dialect is a way of writing typed values in JSON.
type Dialect uint8

const (
	// Connect is JsonConverter's: an absent field takes its default, and a null does not.
	Connect Dialect = iota
	// ConnectReplacingNulls is that with replace.null.with.default=true: both do.
	ConnectReplacingNulls
	// ConnectWithoutDefaults is that with replace.null.with.default=false: neither does.
	ConnectWithoutDefaults
	// JSONSchema is JsonSchemaConverter's: a null stays null where it may, and a
	// map that is not an object is an array of {"key","value"}.
	JSONSchema
)

// Decoder decodes one document at a time. The zero value is ready to use.
type Decoder struct {
	Dialect Dialect

	// Unlisted is the members that the last document had in open records.
	Unlisted []Member

	decode.Builder
	data       []byte
	err        error
	roundsHuge bool // an integer beyond 64 bits is a Float64
}

// Member is a member of an object whose record has no field for it.
type Member struct {
	Of    *decode.Record
	Name  string
	Value connect.Value
}

// Decode returns the one value in data, as the type t, which may be nil.
func (d *Decoder) Decode(arena *connect.Arena, t *decode.Type, data []byte) (connect.Value, error) {
	_, start := d.start(arena, data)
	if t == nil && start == len(d.data) {
		return connect.Value{}, nil
	}
	v, end := d.typed(t, start, 0)
	if d.finish(end) == failed {
		return connect.Value{}, d.err
	}
	return v, nil
}

// DecodeAt returns the value with no schema that starts at data[i], inside depth
// objects and arrays, and where it ends.
func (d *Decoder) DecodeAt(arena *connect.Arena, data []byte, i, depth int) (v connect.Value, end int, ok bool) {
	d.Start(arena, len(data))
	d.data = data
	v, end = d.value(i, depth)
	return v, end, end != failed
}

// ParseDocument returns a schema's JSON as schemaless values that borrow nothing.
func ParseDocument(text string) (connect.Value, error) {
	d := Decoder{roundsHuge: true}
	v, err := d.Decode(new(connect.Arena), nil, []byte(text))
	return v.Clone(), err
}

func (d *Decoder) start(arena *connect.Arena, data []byte) (byte, int) {
	if len(data) > 0 && data[0] >= 0xEF { // no JSON starts so, and every byte order mark does
		if text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
			data = text
		}
	}
	d.Start(arena, len(data))
	d.data, d.Unlisted = data, nil
	return token(data, 0)
}

// finish refuses all but white space after the document's value.
func (d *Decoder) finish(end int) int {
	if end == failed {
		return failed
	}
	if _, end = token(d.data, end); end < len(d.data) {
		_, end = d.expected(end, "the end, after its one value,")
	}
	return end
}

// value reads a value that has no schema.
func (d *Decoder) value(i, depth int) (connect.Value, int) {
	switch c, i := token(d.data, i); c {
	case '"':
		return d.text(i)
	case '{':
		return d.object(nil, i, depth)
	case '[':
		return d.array(nil, i, depth)
	case 't':
		return d.literal(i, "true", connect.BoolValue(true))
	case 'f':
		return d.literal(i, "false", connect.BoolValue(false))
	case 'n':
		return d.literal(i, "null", connect.Value{})
	default:
		v, end := d.number(i)
		if v.Type() == connect.String {
			return d.longNumber(v.Text(), end)
		}
		if end == failed && i == 0 && len(d.data) > 4 && d.data[0] == 0 {
			d.err = errors.New("invalid JSON: it starts with a zero byte, as a record for a Schema Registry converter does")
		}
		return v, end
	}
}

func (d *Decoder) longNumber(text string, end int) (connect.Value, int) {
	if !d.roundsHuge && !strings.ContainsAny(text, ".eE") {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return d.fail(fmt.Errorf("the integer at byte %d does not fit in 64 bits", end-len(text)))
		}
		return connect.Int64Value(n), end
	}
	f, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil:
		return d.fail(fmt.Errorf("the number at byte %d does not fit in a double", end-len(text)))
	case d.roundsHuge:
		return connect.Float64Value(f), end
	}
	return connect.Float64Value(f).WithDigits(text), end
}

// object reads a Map whose values are of the type item.
func (d *Decoder) object(item *decode.Type, i, depth int) (connect.Value, int) {
	data, mark := d.data, len(d.Stack)
	i, more := d.first(i, '}', depth)
	for more {
		if !d.Spend(2) {
			return d.fail(decode.ErrTooLarge)
		}
		var name, v connect.Value
		if name, i = d.name(i); i == failed {
			break
		}
		if item == nil {
			v, i = d.value(i, depth+1)
		} else {
			v, i = d.typed(item, i, depth+1)
		}
		d.Push(name)
		d.Push(v)
		if i != failed && i+1 < len(data) && data[i] == ',' && data[i+1] == '"' {
			i++
		} else {
			i, more = d.next(i, '}')
		}
	}
	if i == failed {
		return connect.Value{}, failed
	}
	return d.Map(mark), i
}

func (d *Decoder) array(item *decode.Type, i, depth int) (connect.Value, int) {
	mark := len(d.Stack)
	i, more := d.first(i, ']', depth)
	for ; more; i, more = d.next(i, ']') {
		if !d.Spend(1) {
			return d.fail(decode.ErrTooLarge)
		}
		var v connect.Value
		v, i = d.typed(item, i, depth+1)
		d.Push(v)
	}
	if i == failed {
		return connect.Value{}, failed
	}
	return d.Array(mark), i
}
