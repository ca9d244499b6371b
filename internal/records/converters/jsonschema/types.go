package jsonschema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
	"github.com/sinkworker/sinkworker/internal/records/converters/jsonconv"
	"github.com/sinkworker/sinkworker/internal/records/converters/registry"
)

const (
	namespace = "io.confluent.connect.json."

	// maxSteps bounds the work on one schema, since allOf reads its parts anew.
	maxSteps = 250_000
)

type parser struct {
	options
	documents map[string]*document
	types     map[location]*decode.Type       // nil while one is begun and has no type yet
	structs   map[*connect.Value]*decode.Type // by the address of their schema's first member
	unions    int
	steps     int

	// A struct's fields wait until what encloses it has a type, which they may refer to.
	unfilled []func() error
}

// follow returns the type at a location. From the root, it also fills the structs.
func (p *parser) follow(to location, depth int) (t *decode.Type, err error) {
	t, seen := p.types[to]
	switch {
	case seen && t == nil: // a cycle with no struct on it, as in the definition of any JSON value
		return verbatim(), nil
	case seen:
		return t, nil
	}
	p.types[to] = nil
	if t, err = p.parse(to.schema(), depth+1); err != nil {
		return nil, err
	}
	p.types[to] = t
	for depth == 0 && len(p.unfilled) > 0 && err == nil {
		fill := p.unfilled[0]
		p.unfilled = p.unfilled[1:]
		err = fill()
	}
	return t, err
}

// verbatim is the type of a value that its schema says nothing about.
func verbatim() *decode.Type {
	return &decode.Type{Head: connect.Schema{Type: connect.String, Optional: true}, Verbatim: true}
}

func (p *parser) step(depth int) error {
	if p.steps++; p.steps > maxSteps {
		return fmt.Errorf("it has more than %d parts", maxSteps)
	}
	if depth > decode.MaxDepth {
		return decode.ErrTooDeep
	}
	return nil
}

func (p *parser) parse(s schema, depth int) (*decode.Type, error) {
	if err := p.step(depth); err != nil {
		return nil, err
	}
	t, err := p.parseBare(s, depth+1)
	if err != nil {
		return nil, err
	}
	t = t.Copy()
	t.Head.Name = cmp.Or(t.Head.Name, s.get("title").Text())
	t.Head.Doc = cmp.Or(s.get("description").Text(), t.Head.Doc)
	t.Head.Version = cmp.Or(int(s.get("connect.version").Int()), t.Head.Version)
	err = t.SetParameters(s.get("connect.parameters").Value)
	if v := s.get("default").Value; !v.IsNull() {
		setDefault(t, v)
	}
	return t, err
}

// setDefault leaves out a default that does not fit. So that it need not wait
// for fields, it takes none that may hold a struct.
func setDefault(t *decode.Type, v connect.Value) {
	for inner := t; inner != nil; inner = inner.Item {
		if (inner.Record != nil || inner.Key != nil && inner.Key.Head.Type.IsNested()) && (inner == t || len(v.Items()) > 0) {
			return
		}
	}
	text, _ := connect.Data{Value: v}.AppendJSON(nil, connect.JSONOptions{}) // fails only for a struct
	d := jsonconv.Decoder{Dialect: jsonconv.JSONSchema}
	if v, err := d.Decode(new(connect.Arena), t, text); err == nil {
		t.Head.Default = v.Clone()
	}
}

func (p *parser) parseBare(s schema, depth int) (*decode.Type, error) {
	typeNames := s.get("type")
	if typeNames.Type() == connect.Array {
		return p.union(len(typeNames.Items()), func(i int) (*decode.Type, error) {
			return p.parseType(s, typeNames.Items()[i].Text(), depth)
		})
	}
	name := typeNames.Text()
	alternatives := slices.Concat(decode.Elements(s.get("oneOf").Value), decode.Elements(s.get("anyOf").Value))
	mayDelegate := (name == "" || name == "object") && s.get("properties").IsNull()
	switch ref := s.get("$ref"); {
	case ref.Type() == connect.String && s.get("properties").IsNull():
		to, err := p.resolve(s.in, ref.Text())
		if err != nil {
			return nil, err
		}
		return p.follow(to, depth)
	case mayDelegate && len(alternatives) > 0:
		return p.union(len(alternatives), func(i int) (*decode.Type, error) {
			if alternative := s.child(alternatives[i]); alternative.get("type").Text() != "null" {
				return p.parse(alternative, depth)
			}
			return nil, nil
		})
	case name == "":
		return p.inferType(s, depth)
	}
	t, err := p.parseType(s, name, depth)
	if t == nil && err == nil {
		t = verbatim()
	}
	return t, err
}

// inferType reads a schema that has no "type".
func (p *parser) inferType(s schema, depth int) (*decode.Type, error) {
	if symbols := symbolsOf(s); len(symbols) > 0 {
		return p.inferEnum(s, symbols, depth)
	}
	if !s.get("items").IsNull() {
		return p.parseType(s, "array", depth)
	}
	parts := decode.Elements(s.get("allOf").Value)
	if len(parts) == 1 && s.get("properties").IsNull() {
		return p.parse(s.child(parts[0]), depth)
	}
	t, err := p.object(s, depth)
	for _, part := range parts {
		if err == nil && t.Verbatim {
			t, err = p.parse(s.child(part), depth)
		}
	}
	return t, err
}

func symbolsOf(s schema) []connect.Value {
	if only, ok := s.Lookup("const"); ok {
		return []connect.Value{only}
	}
	return decode.Elements(s.get("enum").Value)
}

func (p *parser) inferEnum(s schema, symbols []connect.Value, depth int) (*decode.Type, error) {
	names := map[connect.Type]string{connect.String: "string", connect.Bool: "boolean", connect.Int64: "integer", connect.Float64: "number"}
	common, nullable := connect.Null, false
	for _, symbol := range symbols {
		switch typ := symbol.Type(); {
		case typ == connect.Null:
			nullable = true
		case common == connect.Null || common == typ:
			common = typ
		default:
			return verbatim(), nil
		}
	}
	if names[common] == "" {
		return verbatim(), nil
	}
	t, err := p.parseType(s, names[common], depth)
	if err == nil && nullable {
		t = t.Optional()
	}
	return t, err
}

var numberTypes = map[string]connect.Type{
	"int8": connect.Int8, "int16": connect.Int16, "int32": connect.Int32, "int64": connect.Int64,
	"float32": connect.Float32, "float64": connect.Float64, "bytes": connect.Bytes,
}

// parseType reads s as one of its types. It returns nil for "null".
func (p *parser) parseType(s schema, name string, depth int) (*decode.Type, error) {
	exact := s.get("connect.type").Text()
	switch name {
	case "null":
		return nil, nil
	case "boolean":
		return decode.Primitive(connect.Bool), nil
	case "integer":
		return decode.Primitive(cmp.Or(numberTypes[exact], connect.Int64)), nil
	case "number":
		return decode.Primitive(cmp.Or(numberTypes[exact], connect.Float64)), nil
	case "string":
		if exact == "bytes" {
			return decode.Primitive(connect.Bytes), nil
		}
		return p.text(symbolsOf(s)), nil
	case "object":
		return p.object(s, depth)
	case "array":
		items := s.get("items")
		if exact == "map" {
			key, keyErr := p.parse(items.get("properties").get("key"), depth)
			item, err := p.parse(items.get("properties").get("value"), depth)
			return decode.NewMap(key, item), errors.Join(keyErr, err)
		}
		if !s.get("prefixItems").IsNull() { // a tuple, to whose start "items" does not apply
			return decode.NewArray(verbatim()), nil
		}
		item, err := p.parse(items, depth)
		return decode.NewArray(item), err
	default:
		return nil, fmt.Errorf("%.100q is not a type", name)
	}
}

func (p *parser) text(symbols []connect.Value) *decode.Type {
	t, parameter := decode.Primitive(connect.String), namespace+"Enum"
	if p.sumTypes {
		parameter = registry.EnumParameter
	}
	for i, symbol := range symbols {
		name := "<NULL>"
		if !symbol.IsNull() {
			name = symbol.Text()
		}
		t.SetParameter(parameter, "")
		if p.sumTypes {
			t.SetParameter(parameter+"."+name, strconv.Itoa(i))
		} else {
			t.SetParameter(parameter+"."+name, name)
		}
	}
	return t
}

// union joins count alternatives, of which a nil one is null.
func (p *parser) union(count int, alternative func(int) (*decode.Type, error)) (*decode.Type, error) {
	var members []*decode.Type
	for i := range count {
		t, err := alternative(i)
		if err != nil {
			return nil, err
		}
		if t != nil {
			members = append(members, t)
		}
	}
	nullable := len(members) < count
	switch {
	case len(members) == 0:
		return verbatim(), nil
	case len(members) == 1 && nullable:
		return members[0].Optional(), nil
	case len(members) == 1 && p.flattenSingletons:
		return members[0], nil
	}
	t, fieldPrefix := decode.NewStruct(namespace+"OneOf"), namespace+"OneOf.field."
	if p.sumTypes {
		t.Head.Name, fieldPrefix = "connect_union_"+strconv.Itoa(p.unions), "connect_union_field_"
		t.SetParameter(registry.UnionParameter, t.Head.Name)
		p.unions++
	}
	t.Record.Union, t.Head.Optional = true, nullable
	for i, member := range members {
		t.Head.Optional = t.Head.Optional || member.Head.Optional
		member = member.Optional()
		member.Head.Default = connect.Value{} // it would make an unused member look set
		if err := t.Record.Add(fieldPrefix+strconv.Itoa(i), member); err != nil {
			return nil, err
		}
	}
	return t, nil
}
