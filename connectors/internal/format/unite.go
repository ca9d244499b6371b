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

// restDoc marks the last field of a struct that may gain no more, which takes the others.
const restDoc = "The properties that have no field of their own."

func hasRest(s *connect.Schema) bool {
	return len(s.Fields) > 0 && s.Fields[len(s.Fields)-1].Schema.Doc == restDoc
}

// ownField is FieldIndex, but for the field that holds the rest.
func ownField(s *connect.Schema, name string) int {
	if at := s.FieldIndex(name); at < len(s.Fields)-1 || !hasRest(s) {
		return at
	}
	return -1
}

// restOf returns as JSON text the inferred fields that to has no place for.
func (e *Encoder) restOf(from *connect.Schema, values []connect.Value, to *connect.Schema) (_ connect.Value, count int, ok bool) {
	rest := connect.Schema{Type: connect.Struct}
	var items []connect.Value
	for i, field := range from.Fields {
		if ownField(to, field.Name) < 0 && isInferred(field.Schema) {
			rest.Fields, items = append(rest.Fields, field), append(items, values[i])
		}
	}
	if items == nil {
		return connect.Value{}, 0, true
	}
	text, ok := e.asJSONText(connect.Data{Schema: connect.Intern(rest), Value: connect.StructValue(items)})
	return text, len(items), ok
}

// followInferred handles data whose schema is the current one but for inferred fields.
func (e *Encoder) followInferred(current *tracked, d connect.Data) (_ connect.Data, handled bool) {
	if current.schema == nil || d.Schema == nil {
		return d, false
	}
	united, ok := unite(current.schema, d.Schema, current.unions)
	if !ok || !e.format.isTyped() {
		return d, ok
	}
	v, ok := e.project(d.Schema, d.Value, united)
	if ok && united != current.schema {
		if _, err := e.layoutOf(united); err != nil {
			return d, false
		}
		current.schema, current.unrolled = united, united
		current.unions++
	}
	return connect.Data{Schema: united, Value: v}, ok
}

// unite returns a schema for the values of both, if they differ only in what is
// inferred. After many unions, an inferred struct that gains a field is JSON text.
func unite(a, b *connect.Schema, unions int) (_ *connect.Schema, ok bool) {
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
		return jsonWithDoc(decode.Inferred), true
	case a.Type != b.Type || !a.Type.IsNested() || a.Name != b.Name || a.Version != b.Version || a.Doc != b.Doc ||
		a.Optional != b.Optional || a.Key != b.Key || !a.Default.IsNull() || !b.Default.IsNull() || !maps.Equal(a.Parameters, b.Parameters):
		return nil, false
	}
	united := *a
	if united.Item, ok = unite(a.Item, b.Item, unions); !ok {
		return nil, false
	}
	switch united.Fields, ok = uniteFields(a, b, unions); {
	case !ok:
		return nil, false
	case united.Item == a.Item && slices.Equal(united.Fields, a.Fields):
		return a, true
	case isFree && unions >= maxGrowths && len(united.Fields) > len(a.Fields):
		return jsonWithDoc(decode.Inferred), true
	}
	return connect.Intern(united), true
}

func uniteFields(a, b *connect.Schema, unions int) (fields []connect.Field, ok bool) {
	for _, field := range a.Fields {
		if ok = isInferred(field.Schema) || field.Schema.Doc == restDoc; field.Schema.Doc != restDoc && b.FieldIndex(field.Name) >= 0 {
			field.Schema, ok = unite(field.Schema, b.Fields[b.FieldIndex(field.Name)].Schema, unions)
		}
		if !ok {
			return nil, false
		}
		fields = append(fields, field)
	}
	isFull := hasRest(a)
	for _, field := range b.Fields {
		switch {
		case ownField(a, field.Name) >= 0:
		case !isInferred(field.Schema):
			return nil, false
		case isFull:
		case unions >= maxRootGrowths || len(a.Fields) >= maxGrownNodes:
			rest := connect.Field{Name: restName, Schema: jsonWithDoc(restDoc)}
			for a.FieldIndex(rest.Name) >= 0 {
				rest.Name += "_"
			}
			fields, isFull = append(fields, rest), true
		default:
			fields = append(fields, field)
		}
	}
	return fields, true
}

func jsonWithDoc(doc string) *connect.Schema {
	text := *jsonText()
	text.Doc = doc
	return connect.Intern(text)
}
