package jsonschema

import (
	"cmp"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
)

type property struct {
	name   string
	schema schema
}

// properties is those of an object's schema and of all that it includes.
type properties struct {
	list     []property
	indexes  map[string]int
	required map[string]bool
	included map[location]bool
}

// object returns a struct, or if no property is listed, a type that keeps them all.
func (p *parser) object(s schema, depth int) (*decode.Type, error) {
	// An allOf can lead back to a schema that it is inside of.
	members := s.Items()
	if len(members) > 0 && p.structs[&members[0]] != nil {
		return p.structs[&members[0]], nil
	}
	props := &properties{indexes: map[string]int{}, required: map[string]bool{}, included: map[location]bool{}}
	if err := p.collect(props, s, true, depth); err != nil {
		return nil, err
	}
	others := s.get("additionalProperties")
	isClosed := s.forbids("additionalProperties") || s.forbids("unevaluatedProperties")
	switch {
	case s.get("connect.type").Text() == "map", len(props.list) == 0 && others.Type() == connect.Map:
		item, err := p.parse(others, depth)
		return decode.NewMap(decode.Primitive(connect.String), item), err
	case len(props.list) == 0 && !isClosed:
		return verbatim(), nil
	}
	t := decode.NewStruct("")
	t.Record.Open, p.structs[&members[0]] = !isClosed, t
	p.unfilled = append(p.unfilled, func() error { return p.fill(t.Record, props) })
	return t, nil
}

// forbids reports whether the keyword is false, and no pattern lets other properties in.
func (s schema) forbids(keyword string) bool {
	return s.get(keyword).Equal(connect.BoolValue(false)) && s.get("patternProperties").IsNull()
}

// collect adds the properties of s. Those of an alternative are never required.
func (p *parser) collect(props *properties, s schema, binding bool, depth int) error {
	if err := p.step(depth); err != nil {
		return err
	}
	if ref := s.get("$ref"); ref.Type() == connect.String {
		to, err := p.resolve(s.in, ref.Text())
		if err == nil && !props.included[to] {
			props.included[to] = true
			err = p.collect(props, to.schema(), binding, depth+1)
		}
		if err != nil {
			return err
		}
	}
	for _, part := range decode.Elements(s.get("allOf").Value) {
		if err := p.collect(props, s.child(part), binding, depth+1); err != nil {
			return err
		}
	}
	for name, value := range decode.Members(s.get("properties").Value) {
		if i, known := props.indexes[name]; !known {
			props.indexes[name], props.list = len(props.list), append(props.list, property{name, s.child(value)})
		} else if binding && !decode.Member(value, "type").IsNull() {
			props.list[i].schema = s.child(value)
		}
	}
	for _, name := range decode.Elements(s.get("required").Value) {
		props.required[name.Text()] = props.required[name.Text()] || binding
	}
	if len(props.list) == 0 { // then the alternatives are a union
		return nil
	}
	for _, part := range slices.Concat(decode.Elements(s.get("oneOf").Value), decode.Elements(s.get("anyOf").Value)) {
		if err := p.collect(props, s.child(part), false, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) fill(record *decode.Record, props *properties) error {
	position := func(prop property) int64 {
		if index := prop.schema.get("connect.index"); !index.IsNull() {
			return index.Int()
		}
		return int64(props.indexes[prop.name])
	}
	slices.SortStableFunc(props.list, func(a, b property) int { return cmp.Compare(position(a), position(b)) })
	for _, prop := range props.list {
		t, err := p.parse(prop.schema, 1)
		if err != nil {
			return decode.InField(prop.name, err)
		}
		t.Head.Optional = t.Head.Optional || !props.required[prop.name]
		if err := record.Add(prop.name, t); err != nil {
			return err
		}
	}
	return nil
}
