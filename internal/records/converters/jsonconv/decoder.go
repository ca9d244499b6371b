// Package jsonconv is Connect's JsonConverter, and the JSON decoder under it.
//
// The decoder makes one pass, borrows strings from its input, and allocates only
// in the arena. It accepts what Connect's does, which includes leading zeros and
// anything at all after the first value. Where Connect would silently change a
// value, such as an integer that is out of range, it returns an error.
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
	// Connect is JsonConverter's: a null or absent value takes its default.
	Connect Dialect = iota
	// ConnectKeepingNulls is JsonConverter's with replace.null.with.default=false.
	ConnectKeepingNulls
	// JSONSchema is JsonSchemaConverter's: a null stays null where it may, and a
	// map that is not an object is an array of {"key","value"}.
	JSONSchema
)

// Decoder decodes one document at a time. The zero value is ready to use.
type Decoder struct {
	Dialect Dialect

	decode.Builder
	data       []byte
	err        error
	roundsHuge bool // an integer beyond 64 bits is a Float64
}

// Decode returns the first value in data, as the type t, which may be nil.
func (d *Decoder) Decode(arena *connect.Arena, t *decode.Type, data []byte) (connect.Value, error) {
	c, start := d.start(arena, data)
	if t == nil && start == len(d.data) {
		return connect.Value{}, nil
	}
	v, end := d.typed(t, start, 0)
	if end != failed && c != '{' && c != '[' && c != '"' {
		end = d.endOfWord(c, end)
	}
	if end == failed {
		return connect.Value{}, d.err
	}
	return v, nil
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
	d.data = data
	return token(data, 0)
}

// endOfWord refuses a number or literal that runs into what follows it.
func (d *Decoder) endOfWord(first byte, end int) int {
	c, next := token(d.data, end)
	isLiteral, continuesWord := first >= 'a', c-'0' <= 9 || (c|0x20)-'a' < 26 || c == '_' || c >= 0x80
	if next == end && next < len(d.data) && (!isLiteral || continuesWord) {
		_, end = d.expected(end, "a space or the end")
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
	v, err := parseFloat(text, connect.Float64)
	if err != nil {
		return d.fail(fmt.Errorf("byte %d: %w", end-len(text), err))
	}
	return v, end
}

// object reads a Map whose values are of the type item.
func (d *Decoder) object(item *decode.Type, i, depth int) (connect.Value, int) {
	data, mark := d.data, len(d.Stack)
	i, more := d.first(i, '}', depth)
	for more {
		var name, v connect.Value
		if name, i = d.name(i); i == failed {
			break
		}
		if item == nil {
			v, i = d.value(i, depth+1)
		} else {
			v, i = d.typed(item, i, depth+1)
		}
		d.Stack = append(d.Stack, name, v)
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
		var v connect.Value
		v, i = d.typed(item, i, depth+1)
		d.Stack = append(d.Stack, v)
	}
	if i == failed {
		return connect.Value{}, failed
	}
	return d.Array(mark), i
}
