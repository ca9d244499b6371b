package format

import (
	"maps"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
)

// A converter adds a field for each property that a JSON Schema allows but does not
// list. So one version of it has a schema for each set of those that a record holds.

func isInferred(s *connect.Schema) bool { return s.Doc == decode.Inferred }

// followInferred handles data whose schema is the current one but for inferred fields.
func (e *Encoder) followInferred(current *tracked, d connect.Data) (_ connect.Data, handled bool) {
	if current.schema == nil || d.Schema == nil {
		return d, false
	}
	united, ok := unite(current.schema, d.Schema, current.unions < maxGrowths)
	if !ok || !e.format.isTyped() {
		return d, ok
	}
	v, ok := e.project(d.Schema, d.Value, united)
	if ok && united != current.schema {
		if _, err := e.layoutOf(united); err != nil || current.unions == maxRootGrowths {
			return d, false
		}
		current.schema, current.unrolled = united, united
		current.unions++
	}
	return connect.Data{Schema: united, Value: v}, ok
}

// unite returns a schema for the values of both, if they differ only in what is
// inferred. Unless it may grow, an inferred struct that gains a field is JSON text.
func unite(a, b *connect.Schema, mayGrow bool) (_ *connect.Schema, ok bool) {
	if a == b || a == nil || b == nil {
		return a, a == b
	}
	isFree := isInferred(a) && isInferred(b)
	switch {
	case isFree && (a.Name == jsonName || b.Name == unknownName || a.Type == connect.Float64 && b.Type == connect.Int64):
		return a, true
	case isFree && (a.Name == unknownName || areIntAndFloat(a.Type, b.Type)):
		return b, true
	case isFree && (a.Type != b.Type || a.Name != b.Name):
		return inferredJSON(), true
	case a.Type != b.Type || !a.Type.IsNested() || a.Name != b.Name || a.Version != b.Version || a.Doc != b.Doc ||
		a.Optional != b.Optional || a.Key != b.Key || !a.Default.IsNull() || !b.Default.IsNull() || !maps.Equal(a.Parameters, b.Parameters):
		return nil, false
	}
	united := *a
	if united.Item, ok = unite(a.Item, b.Item, mayGrow); !ok {
		return nil, false
	}
	switch united.Fields, ok = uniteFields(a, b, mayGrow); {
	case !ok:
		return nil, false
	case united.Item == a.Item && slices.Equal(united.Fields, a.Fields):
		return a, true
	case isFree && !mayGrow && len(united.Fields) > len(a.Fields):
		return inferredJSON(), true
	}
	return connect.Intern(united), true
}

func uniteFields(a, b *connect.Schema, mayGrow bool) (fields []connect.Field, ok bool) {
	for _, field := range a.Fields {
		if ok = isInferred(field.Schema); b.FieldIndex(field.Name) >= 0 {
			field.Schema, ok = unite(field.Schema, b.Fields[b.FieldIndex(field.Name)].Schema, mayGrow)
		}
		if !ok {
			return nil, false
		}
		fields = append(fields, field)
	}
	for _, field := range b.Fields {
		if a.FieldIndex(field.Name) >= 0 {
			continue
		}
		if !isInferred(field.Schema) {
			return nil, false
		}
		fields = append(fields, field)
	}
	return fields, true
}

func inferredJSON() *connect.Schema {
	text := *jsonText()
	text.Doc = decode.Inferred
	return connect.Intern(text)
}
