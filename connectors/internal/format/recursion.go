package format

import (
	"maps"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

// A converter unrolls a recursive type as deep as each record goes, and ends it in
// structs with no fields. So one type has a schema for each depth.

// maxDeepenings is how often a deeper record starts an object. After that, what
// lies below the object's schema is JSON text.
const maxDeepenings = 4

const maxComparisons = 4096

func isEnd(s *connect.Schema) bool { return s.Type == connect.Struct && len(s.Fields) == 0 }

// followDepth handles data whose schema is the current one at another depth.
func (e *Encoder) followDepth(current *tracked, d connect.Data) (_ connect.Data, handled bool) {
	if current.unrolled == nil || d.Schema == nil {
		return d, false
	}
	if len(e.comparisons) > maxComparisons {
		clear(e.comparisons)
	}
	deeper := !e.extends(current.unrolled, d.Schema)
	switch {
	case deeper && !e.extends(d.Schema, current.unrolled), isEnd(d.Schema) || isEnd(current.unrolled):
		return d, false
	case !e.format.isTyped():
		return d, true
	case deeper && current.schema == current.unrolled:
		if _, err := e.layoutOf(d.Schema); err == nil && current.deepenings < maxDeepenings {
			current.schema, current.unrolled = d.Schema, d.Schema
			current.deepenings++
			return d, true
		}
		current.schema = fold(current.unrolled, d.Schema)
	}
	if v, ok := e.project(d.Schema, d.Value, current.schema); ok {
		return connect.Data{Schema: current.schema, Value: v}, true
	}
	return d, false
}

// extends reports whether deep is shallow, but for fields where shallow ends.
func (e *Encoder) extends(deep, shallow *connect.Schema) bool {
	switch {
	case deep == shallow:
		return true
	case deep == nil || shallow == nil || !deep.Type.IsNested() || deep.Type != shallow.Type,
		deep.Name != shallow.Name || deep.Version != shallow.Version || deep.Optional != shallow.Optional:
		return false
	}
	pair := [2]*connect.Schema{deep, shallow}
	result, known := e.comparisons[pair]
	if !known {
		sameField := func(a, b connect.Field) bool { return a.Name == b.Name && e.extends(a.Schema, b.Schema) }
		result = maps.Equal(deep.Parameters, shallow.Parameters) &&
			e.extends(deep.Key, shallow.Key) && e.extends(deep.Item, shallow.Item) &&
			(isEnd(shallow) || slices.EqualFunc(deep.Fields, shallow.Fields, sameField))
		e.comparisons[pair] = result
	}
	return result
}

// fold returns shallow with JSON text wherever deep goes on.
func fold(shallow, deep *connect.Schema) *connect.Schema {
	if shallow == deep {
		return shallow
	}
	if isEnd(shallow) {
		return jsonText()
	}
	folded := *shallow
	folded.Key, folded.Item, folded.Fields = fold(shallow.Key, deep.Key), fold(shallow.Item, deep.Item), nil
	for i, field := range shallow.Fields {
		folded.Fields = append(folded.Fields, connect.Field{Name: field.Name, Schema: fold(field.Schema, deep.Fields[i].Schema)})
	}
	return connect.Intern(folded)
}
