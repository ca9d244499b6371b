package format

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
)

const unknownName, jsonName = decode.UnknownName, decode.JSONName

// Each record that brings new keys starts an object, so these stop a schema from
// growing for ever where keys are data. Past them a nested JSON object is text,
// and the outermost one keeps its new keys as text in the field restName.
const (
	maxGrowths     = 16
	maxRootGrowths = 256
	maxGrownNodes  = 2000
	restName       = "_rest"
)

// exactFloats bounds the integers that a float64 holds exactly.
const exactFloats = 1 << 53

func isExactFloat(n int64) bool { return -exactFloats <= n && n <= exactFloats }

// guess is what schemaless values have had in one place. The zero value has seen
// only nulls. Once a [Stream] holds one, it never changes.
type guess struct {
	typ     connect.Type // a JSON object is a Struct
	asJSON  bool
	hugeInt bool

	item    *guess
	names   []string
	fields  []*guess
	indexes map[string]int
	hasRest bool

	growths int
	settled bool // it had its keys before the value being observed
	grew    bool // by that value
}

// widened returns a guess that covers v as well.
func (g *guess) widened(v connect.Value) (*guess, error) {
	wider := g.clone()
	o := observer{nodes: wider.nodes()}
	return wider, o.observe(wider, v, 0)
}

func (g *guess) clone() *guess {
	twin := *g
	twin.settled, twin.grew = len(g.fields) > 0, false
	twin.names, twin.indexes, twin.fields = slices.Clip(g.names), maps.Clone(g.indexes), nil
	for _, field := range g.fields {
		twin.fields = append(twin.fields, field.clone())
	}
	if g.item != nil {
		twin.item = g.item.clone()
	}
	return &twin
}

func (g *guess) nodes() int {
	n := 1
	if g.item != nil {
		n += g.item.nodes()
	}
	for _, field := range g.fields {
		n += field.nodes()
	}
	return n
}

// observer widens a guess by one value.
type observer struct{ nodes int }

func (o *observer) observe(g *guess, v connect.Value, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	t := v.Type()
	switch {
	case t == connect.Null || g.asJSON:
		return nil
	case t.IsInteger():
		t, g.hugeInt = connect.Int64, g.hugeInt || !isExactFloat(v.Int())
	case t.IsFloat():
		t = connect.Float64
	case t == connect.Map:
		t = connect.Struct
	case t == connect.Struct:
		return errors.New("it holds a STRUCT but has no schema")
	}
	switch {
	case g.typ == connect.Null:
		g.typ = t
	case areIntAndFloat(g.typ, t):
		g.typ, t = connect.Float64, connect.Float64
	}
	switch {
	case g.typ != t, t == connect.Float64 && (g.hugeInt || v.IsRounded()):
		o.fallBack(g)
	case t == connect.Array:
		return o.observeArray(g, v.Items(), depth)
	case t == connect.Struct:
		return o.observeObject(g, v.Items(), depth)
	}
	return nil
}

func areIntAndFloat(a, b connect.Type) bool {
	return a == connect.Int64 && b == connect.Float64 || a == connect.Float64 && b == connect.Int64
}

func (o *observer) fallBack(g *guess) {
	o.nodes -= g.nodes() - 1
	*g = guess{asJSON: true}
}

func (o *observer) observeArray(g *guess, items []connect.Value, depth int) error {
	if g.item == nil {
		g.item = new(guess)
		o.nodes++
	}
	for _, item := range items {
		if err := o.observe(g.item, item, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (o *observer) observeObject(g *guess, pairs []connect.Value, depth int) error {
	for ; len(pairs) > 0; pairs = pairs[2:] {
		name := pairs[0].Text()
		at, known := g.indexes[name]
		switch {
		case pairs[0].Type() != connect.String:
			o.fallBack(g)
			return nil
		case known:
		case o.mayGrow(g, depth):
			at = o.addField(g, name)
		case depth == 0:
			g.hasRest = true
			continue
		default:
			o.fallBack(g)
			return nil
		}
		if err := o.observe(g.fields[at], pairs[1], depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (o *observer) mayGrow(g *guess, depth int) bool {
	limit := maxGrowths
	if depth == 0 {
		limit = maxRootGrowths
	}
	if !g.settled {
		return o.nodes < maxNodes
	}
	return !g.hasRest && o.nodes < maxGrownNodes && (g.grew || g.growths < limit)
}

func (o *observer) addField(g *guess, name string) (at int) {
	if g.settled && !g.grew {
		g.grew = true
		g.growths++
	}
	if g.indexes == nil {
		g.indexes = make(map[string]int)
	}
	name, at = strings.Clone(name), len(g.fields)
	g.names, g.fields, g.indexes[name] = append(g.names, name), append(g.fields, new(guess)), at
	o.nodes++
	return at
}

func jsonText() *connect.Schema {
	return connect.Intern(connect.Schema{Type: connect.String, Optional: true, Name: jsonName})
}

// schema returns the guess with every field optional.
func (g *guess) schema() *connect.Schema {
	s := connect.Schema{Type: g.typ, Optional: true}
	switch {
	case g.asJSON:
		return jsonText()
	case g.typ == connect.Null:
		s.Type, s.Name = connect.String, unknownName
	case g.typ == connect.Instant:
		s.Type, s.Name = connect.Int64, connect.TimestampName
	case g.typ == connect.Array:
		s.Item = g.item.schema()
	}
	for i, name := range g.names {
		s.Fields = append(s.Fields, connect.Field{Name: name, Schema: g.fields[i].schema()})
	}
	if g.hasRest {
		name := restName
		for slices.Contains(g.names, name) {
			name += "_"
		}
		s.Fields = append(s.Fields, connect.Field{Name: name, Schema: jsonText()})
	}
	return connect.Intern(s)
}
