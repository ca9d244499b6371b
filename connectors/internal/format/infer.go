package format

import (
	"errors"
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
)

// maxFitted bounds the memory of one schemaless record, in which each JSON object
// gets a null for every field that it lacks.
const maxFitted = 1 << 22

var errTooManyValues = fmt.Errorf("it makes more than %d values, nulls included: write it as JSON", maxFitted)

// maxRestarts is how often a whole value of another type gets a schema of its own.
// Until then, a stray one does not turn all the columns into JSON text.
const maxRestarts = 8

// withInferredSchema returns schemaless data under the stream's schema, which
// is widened first if the data doesn't fit it.
func (e *Encoder) withInferredSchema(current *tracked, v connect.Value) (connect.Data, error) {
	if current.guess == nil || v.IsNull() {
		if err := current.infer(v); err != nil {
			return connect.Data{}, err
		}
	}
	for widened := false; ; widened = true {
		e.room = maxFitted
		switch fitted, ok := e.fit(current.guess, v); {
		case ok:
			return connect.Data{Schema: current.schema, Value: fitted}, nil
		case e.room < 0:
			return connect.Data{}, errTooManyValues
		case widened:
			return connect.Data{}, errors.New("no schema can be inferred for it")
		}
		if err := current.infer(v); err != nil {
			return connect.Data{}, err
		}
	}
}

// infer widens the schema to cover v.
func (t *tracked) infer(v connect.Value) error {
	if t.guess == nil {
		*t = tracked{guess: new(guess)}
	}
	wider, err := t.guess.widened(v)
	involvesObject := t.guess.typ == connect.Struct || v.Type() == connect.Map
	if wider.asJSON && involvesObject && t.restarts < maxRestarts {
		t.restarts++
		wider, err = new(guess).widened(v)
	}
	if err != nil {
		return err
	}
	schema := *wider.schema()
	schema.Optional = v.IsNull() || t.schema != nil && t.schema.Optional
	t.guess, t.schema = wider, connect.Intern(schema)
	return nil
}

// fit returns v as a value of the guess's schema, if nothing is lost by that.
func (e *Encoder) fit(g *guess, v connect.Value) (connect.Value, bool) {
	switch t := v.Type(); {
	case t == connect.Null:
		return v, true
	case g.asJSON:
		return e.asJSONText(connect.Data{Value: v})
	case g.typ == connect.Int64:
		return connect.Int64Value(v.Int()), t.IsInteger() && (g.hugeInt || isExactFloat(v.Int()))
	case g.typ == connect.Float64 && t.IsInteger():
		return connect.Float64Value(float64(v.Int())), isExactFloat(v.Int())
	case g.typ == connect.Float64:
		return connect.Float64Value(v.Float()), t.IsFloat() && !v.IsRounded()
	case g.typ == connect.Instant:
		return connect.Int64Value(v.Int()).WithNanos(v.Nanos()), t == connect.Instant
	case g.typ == connect.Array && t == connect.Array:
		items, ok := e.reserve(len(v.Items()))
		for i := 0; ok && i < len(items); i++ {
			items[i], ok = e.fit(g.item, v.Items()[i])
		}
		return connect.ArrayValue(items), ok
	case g.typ == connect.Struct && t == connect.Map:
		return e.fitObject(g, v.Items())
	default:
		return v, t == g.typ && !t.IsNested()
	}
}

func (e *Encoder) fitObject(g *guess, pairs []connect.Value) (connect.Value, bool) {
	fields, ok := e.reserve(len(g.fields) + 1)
	var rest []connect.Value
	for at := 0; ok && len(pairs) > 0; pairs, at = pairs[2:], at+1 {
		known := at < len(g.names) && pairs[0].IsString(g.names[at]) // keys mostly come in the same order
		if !known && pairs[0].Type() == connect.String {
			at, known = g.indexes[pairs[0].Text()]
		}
		if known {
			fields[at], ok = e.fit(g.fields[at], pairs[1])
		} else {
			rest, ok = append(rest, pairs[:2]...), g.hasRest
		}
	}
	switch {
	case !ok:
		return connect.Value{}, false
	case !g.hasRest:
		fields = fields[:len(g.fields)]
	case rest != nil:
		fields[len(g.fields)], ok = e.asJSONText(connect.Data{Value: connect.MapValue(rest)})
	}
	return connect.StructValue(fields), ok
}

func (e *Encoder) reserve(n int) ([]connect.Value, bool) {
	if e.room -= n; e.room < 0 {
		return nil, false
	}
	return e.arena.Values(n), true
}

func (e *Encoder) asJSONText(d connect.Data) (connect.Value, bool) {
	var err error
	e.text, err = d.AppendJSON(e.text[:0], connect.JSONOptions{NumericDecimals: true, ReplaceNullWithDefault: e.format.ReplaceNulls})
	return connect.BorrowedString(e.arena.Copy(e.text)), err == nil
}
