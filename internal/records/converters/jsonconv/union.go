package jsonconv

import (
	"bytes"
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
)

// union reads a struct with one field set: the first that suits the value's
// kind, or else the struct that has most of an object's members.
func (d *Decoder) union(r *decode.Record, first byte, i, depth int) (connect.Value, int) {
	if depth >= decode.MaxDepth {
		return d.fail(decode.ErrTooDeep)
	}
	end := d.skip(i, depth)
	if end == failed {
		return connect.Value{}, failed
	}
	best, bestScore := -1, 0
	for at, field := range r.Fields {
		score := d.suitability(field.Type, i, end, depth)
		if score > bestScore {
			best, bestScore = at, score
		}
	}
	// Each enclosing union reads the value again, which counts against the limit.
	if !d.Spend(len(r.Fields) + (end-i)/64) {
		return d.fail(decode.ErrTooLarge)
	}
	if best < 0 {
		return d.fail(fmt.Errorf("no type of the union suits the value, which is %s", kindOf(first)))
	}
	values := d.Arena.Values(len(r.Fields))
	values[best], i = d.typed(r.Fields[best].Type, i, depth+1)
	return connect.StructValue(values), i
}

// suitability is 0 if the valid value at data[i:end] can't be of the type t,
// and else the higher the better it fits.
func (d *Decoder) suitability(t *decode.Type, i, end, depth int) (score int) {
	const exact = 1 << 40
	var suits bool
	switch c, typ := d.data[i], t.Head.Type; {
	case depth >= decode.MaxDepth || !d.Spend(1):
	case t.Verbatim:
		return 1
	case typ == connect.Struct && t.Record.Union:
		for _, field := range t.Record.Fields {
			score = max(score, d.suitability(field.Type, i, end, depth+1))
		}
		return score
	case c == '{' && typ == connect.Struct:
		return 1 + d.knownMembers(t.Record, i, depth)
	case c == '{':
		suits = typ == connect.Map
	case c == '[':
		suits = typ == connect.Array || typ == connect.Map
	case c == '"' && typ == connect.Bytes:
		return 2
	case c == '"':
		suits = typ == connect.String
	case c == 't' || c == 'f':
		suits = typ == connect.Bool
	case c != 'n':
		suits = typ.IsFloat() || t.Head.Name == connect.DecimalName ||
			typ.IsInteger() && !bytes.ContainsAny(d.data[i:end], ".eE")
	}
	if suits {
		return exact
	}
	return 0
}

// knownMembers counts the object's members that the record has a field for, and
// those of the objects in it.
func (d *Decoder) knownMembers(r *decode.Record, i, depth int) (n int) {
	i, more := d.first(i, '}', depth)
	for ; more; i, more = d.next(i, '}') {
		at, start := d.findField(r, i)
		c, start := token(d.data, start)
		if i = d.skip(start, depth+1); !d.Spend(1 + (i-start)/64) {
			break
		}
		if at < 0 {
			continue
		}
		n++
		if inner := r.Fields[at].Type.Record; inner != nil && c == '{' {
			n += d.knownMembers(inner, start, depth+1)
		}
	}
	return n
}
