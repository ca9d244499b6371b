package format

import (
	"errors"
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
)

// Two kinds of inferred string stand in where the data has no one type.
const (
	unknownName = "sinkworker.Unknown" // only nulls were seen
	jsonName    = "sinkworker.JSON"    // an array's items differ in type, so each is JSON text
)

// maxMergedNodes stops a schema from growing for ever on objects whose keys are data.
const maxMergedNodes = 1000

// exactFloats bounds the integers that a float64 holds exactly.
const exactFloats = 1 << 53

// withInferredSchema returns schemaless data under the stream's schema, which
// is widened first if the data doesn't fit it. Every inferred field is optional.
func (e *Encoder) withInferredSchema(current *tracked, v connect.Value) (connect.Data, error) {
	if current.inferred {
		if fitted, ok := e.fit(current.schema, v); ok {
			return connect.Data{Schema: current.schema, Value: fitted}, nil
		}
	}
	own := new(guess)
	if err := own.observe(v, 0); err != nil {
		return connect.Data{}, err
	}
	if current.inferred {
		if merged := widen(guessOf(current.schema), own); merged.nodes() <= maxMergedNodes {
			own = merged
		}
	}
	if own.nodes() > maxNodes {
		return connect.Data{}, errTooWide
	}
	schema := *own.schema()
	schema.Optional = v.IsNull()
	*current = tracked{schema: connect.Intern(schema), inferred: true}
	fitted, ok := e.fit(current.schema, v)
	if !ok {
		return connect.Data{}, errors.New("no schema can be inferred for it")
	}
	return connect.Data{Schema: current.schema, Value: fitted}, nil
}

// fit returns v as a value of an inferred schema, if nothing is lost by that.
func (e *Encoder) fit(s *connect.Schema, v connect.Value) (connect.Value, bool) {
	t := v.Type()
	if t == connect.Null {
		return v, s.Optional
	}
	switch s.Type {
	case connect.String:
		if s.Name != jsonName {
			return v, t == connect.String && s.Name == ""
		}
		var err error
		e.text, err = e.appendJSON(e.text[:0], connect.Data{Value: v})
		return connect.BorrowedString(e.arena.Copy(e.text)), err == nil
	case connect.Int64:
		if s.Name == connect.TimestampName {
			return connect.Int64Value(v.Int()), t == connect.Instant
		}
		return connect.Int64Value(v.Int()), t.IsInteger()
	case connect.Float64:
		if t.IsInteger() {
			return connect.Float64Value(float64(v.Int())), isExactFloat(v.Int())
		}
		return connect.Float64Value(v.Float()), t.IsFloat()
	case connect.Array:
		items, ok := e.arena.Values(len(v.Items())), t == connect.Array
		for i := 0; ok && i < len(items); i++ {
			items[i], ok = e.fit(s.Item, v.Items()[i])
		}
		return connect.ArrayValue(items), ok
	case connect.Struct:
		return e.fitObject(s, v)
	default:
		return v, t == s.Type
	}
}

func (e *Encoder) fitObject(s *connect.Schema, v connect.Value) (connect.Value, bool) {
	fields, ok, at := e.arena.Values(len(s.Fields)), v.Type() == connect.Map, 0
	for pairs := v.Items(); ok && len(pairs) > 0; pairs, at = pairs[2:], at+1 {
		name := pairs[0].Text()
		if at >= len(fields) || s.Fields[at].Name != name { // keys mostly come in the same order
			at = s.FieldIndex(name)
		}
		if at < 0 || pairs[0].Type() != connect.String {
			return v, false
		}
		fields[at], ok = e.fit(s.Fields[at].Schema, pairs[1])
	}
	return connect.StructValue(fields), ok
}

func isExactFloat(n int64) bool { return -exactFloats <= n && n <= exactFloats }

// guess is a schema that is still being worked out. The zero value has seen
// only nulls.
type guess struct {
	typ     connect.Type // an object is a Struct
	mixed   bool
	hugeInt bool

	item   *guess
	names  []string
	fields map[string]*guess
}

// observe widens the guess to cover v as well as what it saw before.
func (g *guess) observe(v connect.Value, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	t := v.Type()
	switch {
	case t == connect.Null:
		return nil
	case t.IsInteger():
		t, g.hugeInt = connect.Int64, g.hugeInt || !isExactFloat(v.Int())
	case t.IsFloat():
		t = connect.Float64
	case t == connect.Map:
		t = connect.Struct
	case t == connect.Struct:
		return fmt.Errorf("it holds a %s but has no schema", t)
	}
	switch {
	case g.typ == connect.Null:
		g.typ = t
	case areIntAndFloat(g.typ, t):
		g.typ = connect.Float64
	}
	sameType := g.typ == t || areIntAndFloat(g.typ, t)
	if g.mixed = g.mixed || !sameType || g.hugeInt && g.typ == connect.Float64; g.mixed {
		return nil
	}
	return g.observeItems(v, depth)
}

func (g *guess) observeItems(v connect.Value, depth int) error {
	if g.typ == connect.Array && g.item == nil {
		g.item = new(guess)
	}
	items := v.Items()
	for i, item := range items {
		child := g.item
		if g.typ == connect.Struct {
			if i%2 == 0 {
				g.mixed = g.mixed || item.Type() != connect.String
				continue
			}
			child = g.field(items[i-1].Text())
		}
		if err := child.observe(item, depth+1); err != nil {
			return err
		}
		if len(g.names) > maxNodes {
			return errTooWide
		}
	}
	return nil
}

func areIntAndFloat(a, b connect.Type) bool {
	return a == connect.Int64 && b == connect.Float64 || a == connect.Float64 && b == connect.Int64
}

func (g *guess) field(name string) *guess {
	if g.fields[name] == nil {
		if g.fields == nil {
			g.fields = make(map[string]*guess)
		}
		g.names, g.fields[name] = append(g.names, name), new(guess)
	}
	return g.fields[name]
}

// widen returns a guess that covers all that is new, and as much of old as
// agrees with it. It reuses old.
func widen(old, latest *guess) *guess {
	switch {
	case old.mixed || latest.typ == connect.Null:
		return old
	case old.typ == connect.Float64 && latest.typ == connect.Int64 && !latest.hugeInt && !latest.mixed:
		return old
	case latest.mixed || old.typ != latest.typ:
		return latest
	case old.typ == connect.Array:
		old.item = widen(old.item, latest.item)
	}
	for _, name := range latest.names {
		widened := widen(old.field(name), latest.fields[name])
		old.fields[name] = widened
	}
	return old
}

func (g *guess) nodes() int {
	n := 1
	if g.mixed {
		return n
	}
	if g.item != nil {
		n += g.item.nodes()
	}
	for _, field := range g.fields {
		n += field.nodes()
	}
	return n
}

func (g *guess) schema() *connect.Schema {
	s := connect.Schema{Type: g.typ, Optional: true}
	switch {
	case g.mixed:
		s.Type, s.Name = connect.String, jsonName
	case g.typ == connect.Null:
		s.Type, s.Name = connect.String, unknownName
	case g.typ == connect.Instant:
		s.Type, s.Name = connect.Int64, connect.TimestampName
	case g.typ == connect.Array:
		s.Item = g.item.schema()
	case g.typ == connect.Struct:
		for _, name := range g.names {
			s.Fields = append(s.Fields, connect.Field{Name: name, Schema: g.fields[name].schema()})
		}
	}
	return connect.Intern(s)
}

// guessOf undoes [guess.schema].
func guessOf(s *connect.Schema) *guess {
	g := &guess{typ: s.Type, mixed: s.Name == jsonName}
	switch {
	case s.Name == unknownName:
		g.typ = connect.Null
	case s.Name == connect.TimestampName:
		g.typ = connect.Instant
	case s.Type == connect.Array:
		g.item = guessOf(s.Item)
	}
	for _, field := range s.Fields {
		*g.field(field.Name) = *guessOf(field.Schema)
	}
	return g
}
