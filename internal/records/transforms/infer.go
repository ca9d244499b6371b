package transforms

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

// withoutSchema returns what d means once its schema is gone.
func withoutSchema(d connect.Data) connect.Value {
	s, v := d.Schema, d.Value
	if s == nil || v.IsNull() {
		return v
	}
	if _, isDecimal := s.Scale(); isDecimal {
		digits, _ := d.AppendPlain(nil)                // only a nested value can fail
		f, _ := strconv.ParseFloat(string(digits), 64) // the digits count where it is out of range
		return connect.Float64Value(f).WithDigits(string(digits))
	}
	if s.Name == connect.TimestampName {
		return connect.InstantValue(v.Int()).WithNanos(v.Nanos())
	}
	if !s.Type.IsNested() {
		return v
	}
	var out []connect.Value
	for i, item := range v.Items() {
		itemSchema := s.Item
		if s.Type == connect.Struct {
			out, itemSchema = append(out, connect.StringValue(s.Fields[i].Name)), s.Fields[i].Schema
		} else if s.Type == connect.Map && i%2 == 0 {
			itemSchema = s.Key
		}
		out = append(out, withoutSchema(connect.Data{Schema: itemSchema, Value: item}))
	}
	if s.Type == connect.Array {
		return connect.ArrayValue(out)
	}
	return connect.MapValue(out)
}

// withSchema gives a schemaless value a schema, in which all is optional.
// Objects become structs, which are named by their path if there is a name.
func withSchema(arena *connect.Arena, name string, v connect.Value) (connect.Data, error) {
	s, err := commonSchema(name, []connect.Value{v})
	if err != nil {
		return connect.Data{}, err
	}
	return connect.Data{Schema: s, Value: conform(arena, s, v)}, nil
}

// commonSchema returns a schema that all the values fit. Nulls alone are strings.
func commonSchema(name string, values []connect.Value) (*connect.Schema, error) {
	kind, items := connect.Null, []connect.Value(nil)
	for _, v := range values {
		switch t := v.Type(); {
		case t == connect.Null:
		case kind == connect.Null || t == kind || t.IsInteger() && kind.IsInteger():
			kind, items = max(kind, t), append(items, v.Items()...)
		default:
			return nil, fmt.Errorf("an array holds both %s and %s, and a schema allows one type", kind, t)
		}
	}
	switch kind {
	case connect.Null:
		return primitive(connect.String, true), nil
	case connect.Instant:
		return logical(connect.Int64, connect.TimestampName, true), nil
	case connect.Map:
		return commonStruct(name, items)
	case connect.Array:
		item, err := commonSchema(name, items)
		if err != nil {
			return nil, err
		}
		return connect.Intern(connect.Schema{Type: connect.Array, Optional: true, Item: item}), nil
	}
	return primitive(kind, true), nil
}

func commonStruct(name string, pairs []connect.Value) (_ *connect.Schema, err error) {
	s, columns := connect.Schema{Type: connect.Struct, Optional: true}, make(map[string][]connect.Value)
	for ; len(pairs) > 0; pairs = pairs[2:] {
		field := pairs[0].Text()
		if columns[field] == nil {
			s.Name, s.Fields = name, append(s.Fields, connect.Field{Name: strings.Clone(field)})
		}
		columns[field] = append(columns[field], pairs[1])
	}
	for i, field := range s.Fields {
		var inner string
		if name != "" {
			inner = name + "." + field.Name
		}
		if s.Fields[i].Schema, err = commonSchema(inner, columns[field.Name]); err != nil {
			return nil, inField(field.Name, err)
		}
	}
	return connect.Intern(s), nil
}

func conform(arena *connect.Arena, s *connect.Schema, v connect.Value) connect.Value {
	switch {
	case v.IsNull():
	case s.Type.IsInteger():
		return connect.IntValue(s.Type, v.Int()).WithNanos(v.Nanos())
	case s.Type == connect.Array:
		out := arena.Values(len(v.Items()))
		for i, item := range v.Items() {
			out[i] = conform(arena, s.Item, item)
		}
		return connect.ArrayValue(out)
	case s.Type == connect.Struct:
		out := arena.Values(len(s.Fields))
		for pairs := v.Items(); len(pairs) > 0; pairs = pairs[2:] {
			i := s.FieldIndex(pairs[0].Text())
			out[i] = conform(arena, s.Fields[i].Schema, pairs[1])
		}
		return connect.StructValue(out)
	}
	return v
}
