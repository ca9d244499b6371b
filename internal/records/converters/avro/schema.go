package avro

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
	"github.com/sinkworker/sinkworker/internal/records/converters/jsonconv"
	"github.com/sinkworker/sinkworker/internal/records/converters/registry"
)

// namespace starts the names and parameters that Confluent's converter makes up.
const namespace = "io.confluent.connect.avro."

// kind is a way of being written.
type kind uint8

const (
	nullKind kind = iota
	booleanKind
	intKind
	longKind
	floatKind
	doubleKind
	bytesKind
	stringKind
	fixedKind
	enumKind
	arrayKind
	mapKind
	entriesKind // a map that is written as an array of records
	recordKind
	choiceKind // a union that is read as its branch
	unionKind  // a union that is read as a struct with a field for each branch
)

var primitives = map[string]struct {
	kind kind
	typ  connect.Type
}{
	"null": {nullKind, connect.String}, "boolean": {booleanKind, connect.Bool}, "int": {intKind, connect.Int32},
	"long": {longKind, connect.Int64}, "float": {floatKind, connect.Float32}, "double": {doubleKind, connect.Float64},
	"bytes": {bytesKind, connect.Bytes}, "string": {stringKind, connect.String},
}

// node is an Avro type, and the Connect type that it is read as.
type node struct {
	kind     kind
	typ      *decode.Type
	children []*node // fields, branches or the one type of item
	slots    []int   // of a unionKind: each branch's field, or -1 for null
	symbols  []connect.Value
	size     int

	name       string // the full name of a named type, else the type's
	isMapEntry bool

	aliases      []string
	fieldAliases [][]string
}

type parser struct {
	options
	named  map[string]*node
	unions int
}

func (p *parser) parseText(text string) (*node, error) {
	document, err := jsonconv.ParseDocument(text)
	if err != nil {
		return nil, err
	}
	return p.parse(document, "")
}

// parse reads a schema inside the namespace space.
func (p *parser) parse(schema connect.Value, space string) (*node, error) {
	if schema.Type() == connect.Array {
		return p.parseUnion(schema.Items(), space)
	}
	name := schema.Text()
	if schema.Type() == connect.Map {
		inner := decode.Member(schema, "type")
		if inner.Type().IsNested() {
			return p.parse(inner, space)
		}
		name = inner.Text()
	}
	switch name {
	case "record", "error", "enum", "fixed":
		if schema.Type() == connect.Map {
			return p.parseNamed(name, schema, space)
		}
	case "array", "map":
		if schema.Type() == connect.Map {
			return p.parseCollection(name, schema, space)
		}
	}
	if primitive, ok := primitives[name]; ok {
		n := &node{kind: primitive.kind, typ: decode.Primitive(primitive.typ), name: name}
		n.typ.Head.Optional = n.kind == nullKind
		applyLogicalType(n, schema)
		return n, p.annotate(n, schema)
	}
	if n := cmp.Or(p.named[fullName(name, space)], p.named[name]); n != nil {
		return n, nil
	}
	return nil, fmt.Errorf("no type is named %.200q", name)
}

func fullName(name, space string) string {
	if space == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return space + "." + name
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func (p *parser) parseCollection(name string, schema connect.Value, space string) (*node, error) {
	member := "items"
	if name == "map" {
		member = "values"
	}
	item, err := p.parse(decode.Member(schema, member), space)
	if err != nil {
		return nil, err
	}
	n := &node{kind: arrayKind, typ: decode.NewArray(item.typ), children: []*node{item}, name: name}
	switch {
	case name == "map":
		n.kind, n.typ = mapKind, decode.NewMap(decode.Primitive(connect.String), item.typ)
	case item.isMapEntry:
		n.kind, n.typ = entriesKind, decode.NewMap(item.typ.Record.Fields[0].Type, item.typ.Record.Fields[1].Type)
	}
	return n, p.annotate(n, schema)
}

func (p *parser) parseNamed(typeName string, schema connect.Value, space string) (*node, error) {
	if own := decode.Member(schema, "namespace"); !own.IsNull() {
		space = own.Text()
	}
	name := decode.Member(schema, "name").Text()
	if name == "" {
		return nil, fmt.Errorf("a %s has no name", typeName)
	}
	n := &node{name: fullName(name, space), aliases: aliasesOf(schema)}
	p.named[n.name] = n

	switch typeName {
	case "enum":
		n.kind, n.typ, n.symbols = enumKind, decode.Primitive(connect.String), decode.Elements(decode.Member(schema, "symbols"))
		if err := p.describeEnum(n, schema); err != nil {
			return nil, err
		}
		return n, p.annotate(n, schema)
	case "fixed":
		size := decode.Member(schema, "size")
		if !size.Type().IsInteger() || size.Int() < 0 || size.Int() > math.MaxInt32 {
			return nil, fmt.Errorf("%.200s has no valid size", n.name)
		}
		n.kind, n.typ, n.size = fixedKind, decode.Primitive(connect.Bytes), int(size.Int())
		applyLogicalType(n, schema)
		n.typ.SetParameter("connect.fixed.size", strconv.Itoa(n.size))
		return n, p.annotate(n, schema)
	default:
		n.kind, n.typ = recordKind, decode.NewStruct("")
		return n, p.parseRecord(n, schema)
	}
}

func (p *parser) parseRecord(n *node, schema connect.Value) error {
	fields := decode.Member(schema, "fields")
	if fields.Type() != connect.Array {
		return fmt.Errorf("%.200s has no fields", n.name)
	}
	// The head is finished first, since a field that holds the record copies it.
	p.noteDoc(n.typ, "record.doc", schema)
	for _, field := range fields.Items() {
		p.noteDoc(n.typ, "field.doc."+decode.Member(field, "name").Text(), field)
	}
	if err := p.annotate(n, schema); err != nil {
		return err
	}
	space := strings.TrimSuffix(strings.TrimSuffix(n.name, shortName(n.name)), ".")
	children := make([]*node, 0, len(fields.Items()))
	for _, field := range fields.Items() {
		name := decode.Member(field, "name").Text()
		child, err := p.parse(decode.Member(field, "type"), space)
		if err == nil {
			err = p.addField(n.typ.Record, name, child, field)
		}
		if err != nil {
			return decode.InField(name, err)
		}
		children, n.fieldAliases = append(children, child), append(n.fieldAliases, aliasesOf(field))
	}
	n.children = children

	record := n.typ.Record
	n.isMapEntry = (n.name == namespace+"MapEntry" || decode.Member(schema, "connect.internal.type").Text() == "MapEntry") &&
		len(children) == 2 && record.Index("key") == 0 && record.Index("value") == 1
	return nil
}

func (p *parser) parseUnion(branches []connect.Value, space string) (*node, error) {
	n := &node{kind: choiceKind, name: "union"}
	var others []*node // than null
	for _, branch := range branches {
		child, err := p.parse(branch, space)
		if err != nil {
			return nil, err
		}
		if n.children = append(n.children, child); child.kind != nullKind {
			others = append(others, child)
		}
	}
	switch {
	case len(branches) == 0:
		return nil, errors.New("a union is empty")
	case len(branches) == 1 && p.flattenSingletons:
		n.typ = n.children[0].typ
	case len(branches) == 2 && len(others) == 1:
		n.typ = others[0].typ.Optional()
	default:
		return n, p.makeUnionStruct(n)
	}
	return n, nil
}

func (p *parser) makeUnionStruct(n *node) error {
	n.kind, n.typ = unionKind, decode.NewStruct(namespace+"Union")
	if p.sumTypes {
		n.typ.Head.Name = "connect_union_" + strconv.Itoa(p.unions)
		n.typ.SetParameter(registry.UnionParameter, n.typ.Head.Name)
		p.unions++
	}
	record := n.typ.Record
	for i, branch := range n.children {
		if branch.kind == nullKind {
			n.typ.Head.Optional, n.slots = true, append(n.slots, -1)
			continue
		}
		name := shortName(branch.name)
		if p.sumTypes {
			name = "connect_union_field_" + strconv.Itoa(i)
		} else if p.fullNames {
			name = branch.name
		}
		n.slots = append(n.slots, len(record.Fields))
		if err := record.Add(name, branch.typ.Optional()); err != nil {
			return fmt.Errorf("in a union, %w: set enhanced.avro.schema.support=true if their namespaces differ", err)
		}
	}
	return nil
}
