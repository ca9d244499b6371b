package protobuf

import (
	"errors"
	"strconv"
	"strings"
	"unicode"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
	"github.com/sinkworker/sinkworker/internal/records/converters/registry"
)

// namespace starts the names and parameters that Confluent's converter makes up.
const namespace = "io.confluent.connect.protobuf."

// message is how a message becomes a struct: its oneofs, then its other fields.
type message struct {
	typ      *decode.Type
	unset    []connect.Value // the struct of a message with no bytes
	low      [32]*field      // by number
	high     map[protowire.Number]*field
	required []*field
}

type field struct {
	name string
	kind protoreflect.Kind
	wire protowire.Type
	typ  *decode.Type // of one item, if it is repeated

	slot int // in the message's struct
	// group is the same for the members of a oneof, and differs for all else.
	group int
	// In a oneof that is a struct, the field is at member among width.
	member, width int

	repeated, isMap, inOneof bool

	symbols  map[int32]connect.Value // of an enum that is read as its name
	enumName string
	message  *message
	collapse collapse // nil if the message stays a struct
}

type planner struct {
	options
	messages map[protoreflect.FullName]*message
	scales   map[protoreflect.FullName]int // of Decimals that declare none; 0 if absent
}

func (o options) planRoot(descriptor protoreflect.MessageDescriptor, scales map[protoreflect.FullName]int) *root {
	p := planner{o, make(map[protoreflect.FullName]*message), scales}
	m, err := p.message(descriptor)
	if err != nil {
		return &root{err: err}
	}
	r := &root{descriptor: descriptor, scales: scales, field: &field{message: m, typ: m.typ}}
	if o.unwrapRoot && isWrapper(descriptor) {
		r.field.unwrap()
	}
	r.schemas, r.err = decode.NewSchemas(r.field.typ)
	return r
}

func (p *planner) nameOf(d protoreflect.Descriptor) string {
	if p.fullNames {
		return string(d.FullName())
	}
	return string(d.Name())
}

func (p *planner) message(descriptor protoreflect.MessageDescriptor) (*message, error) {
	if m := p.messages[descriptor.FullName()]; m != nil {
		return m, nil
	}
	m := &message{typ: decode.NewStruct(p.nameOf(descriptor)), high: make(map[protowire.Number]*field)}
	p.messages[descriptor.FullName()] = m
	for i := range descriptor.Oneofs().Len() {
		if oneof := descriptor.Oneofs().Get(i); !oneof.IsSynthetic() {
			if err := p.addOneof(m, oneof); err != nil {
				return nil, err
			}
		}
	}
	for i := range descriptor.Fields().Len() {
		fd := descriptor.Fields().Get(i)
		if oneof := fd.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
			continue
		}
		f, t, err := p.field(m, fd)
		if err != nil {
			return nil, err
		}
		unset := p.unsetValue(f, fd)
		isNullable := unset.IsNull() && fd.Cardinality() != protoreflect.Required
		t.Head.Optional = t.Head.Optional || isNullable || !p.optionalKeyword && !p.unwrapFields
		if err := m.add(f.name, t, unset); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *message) add(name string, t *decode.Type, unset connect.Value) error {
	m.unset = append(m.unset, unset)
	return m.typ.Record.Add(name, t)
}

func (p *planner) addOneof(m *message, oneof protoreflect.OneofDescriptor) error {
	name, group := string(oneof.Name()), len(m.unset)
	union := decode.NewStruct(namespace + "Union." + p.nameOf(oneof)).Optional()
	if p.sumTypes {
		union.Head.Name = name
		union.SetParameter(registry.UnionParameter, name)
	}
	for i := range oneof.Fields().Len() {
		f, t, err := p.field(m, oneof.Fields().Get(i))
		if err != nil {
			return err
		}
		if f.inOneof, f.group = true, group; p.flattenOneofs {
			err = m.add(f.name, t.Optional(), connect.Value{})
		} else {
			f.member, f.width = i, oneof.Fields().Len()
			err = union.Record.Add(f.name, t.Optional())
		}
		if err != nil {
			return err
		}
	}
	if p.flattenOneofs {
		return nil
	}
	if p.numberOneofFields {
		name += "_" + strconv.Itoa(oneof.Index())
	}
	return m.add(name, union, connect.Value{})
}

// field plans fd for the message's next slot, and returns the slot's type too.
func (p *planner) field(m *message, fd protoreflect.FieldDescriptor) (*field, *decode.Type, error) {
	f := &field{
		name: string(fd.Name()), kind: fd.Kind(), slot: len(m.unset), group: len(m.unset),
		repeated: fd.Cardinality() == protoreflect.Repeated,
	}
	if number := fd.Number(); int(number) < len(m.low) {
		m.low[number] = f
	} else {
		m.high[number] = f
	}
	if fd.Cardinality() == protoreflect.Required {
		m.required = append(m.required, f)
	}
	switch f.kind {
	case protoreflect.GroupKind:
		return nil, nil, decode.InField(f.name, errors.New("groups are not supported"))
	case protoreflect.MessageKind:
		if err := p.planMessageField(f, fd); err != nil {
			return nil, nil, decode.InField(f.name, err)
		}
	case protoreflect.EnumKind:
		p.planEnum(f, fd.Enum())
	default:
		planScalar(f, fd)
	}
	t := f.typ.Copy()
	if f.repeated && !f.isMap {
		t = decode.NewArray(f.typ.Optional()).Optional()
	}
	t.SetParameter(namespace+"Tag", strconv.Itoa(int(fd.Number())))
	return f, t, nil
}

func planScalar(f *field, fd protoreflect.FieldDescriptor) {
	t := connect.Int64
	switch f.kind {
	case protoreflect.BoolKind:
		t = connect.Bool
	case protoreflect.Int32Kind, protoreflect.Sint32Kind:
		t = connect.Int32
	case protoreflect.Sfixed32Kind:
		t, f.wire = connect.Int32, protowire.Fixed32Type
	case protoreflect.Fixed32Kind:
		f.wire = protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		f.wire = protowire.Fixed64Type
	case protoreflect.FloatKind:
		t, f.wire = connect.Float32, protowire.Fixed32Type
	case protoreflect.DoubleKind:
		t, f.wire = connect.Float64, protowire.Fixed64Type
	case protoreflect.StringKind:
		t, f.wire = connect.String, protowire.BytesType
	case protoreflect.BytesKind:
		t, f.wire = connect.Bytes, protowire.BytesType
	default:
	}
	f.typ = decode.Primitive(t)
	switch narrow := metaParameter(fd, "connect.type"); {
	case t == connect.Int32 && narrow == "int8":
		f.typ.Head.Type = connect.Int8
	case t == connect.Int32 && narrow == "int16":
		f.typ.Head.Type = connect.Int16
	case t.IsInteger() && f.kind != protoreflect.Int32Kind && f.kind != protoreflect.Int64Kind:
		f.typ.SetParameter(namespace+"Type", f.kind.String())
	}
}

func (p *planner) planEnum(f *field, enum protoreflect.EnumDescriptor) {
	f.typ, f.enumName = decode.Primitive(connect.Int32).Optional(), string(enum.Name())
	f.typ.Head.Name = p.nameOf(enum)
	parameter := namespace + "Enum"
	if p.sumTypes {
		parameter = registry.EnumParameter
	}
	f.typ.SetParameter(parameter, f.enumName)
	symbols := make(map[int32]connect.Value)
	for i := enum.Values().Len() - 1; i >= 0; i-- { // backwards, so that the first of two aliases wins
		value := enum.Values().Get(i)
		symbols[int32(value.Number())] = connect.StringValue(string(value.Name()))
		f.typ.SetParameter(parameter+"."+string(value.Name()), strconv.Itoa(int(value.Number())))
	}
	if !p.intEnums {
		f.typ.Head.Type, f.symbols = connect.String, symbols
	}
}

func (p *planner) planMessageField(f *field, fd protoreflect.FieldDescriptor) (err error) {
	descriptor := fd.Message()
	if f.message, err = p.message(descriptor); err != nil {
		return err
	}
	f.wire, f.typ = protowire.BytesType, f.message.typ
	switch record := f.typ.Record; {
	case f.repeated && isMapEntry(descriptor) && len(record.Fields) == 2:
		f.isMap, f.typ = true, decode.NewMap(record.Fields[0].Type, record.Fields[1].Type)
		f.typ.Head.Name = mapName(p.nameOf(descriptor))
	case p.unwrapFields && isWrapper(descriptor):
		f.unwrap()
	default:
		p.planWellKnown(f, fd)
	}
	f.typ = f.typ.Optional()
	return nil
}

// isMapEntry also knows an entry that was spelled out as a message.
func isMapEntry(m protoreflect.MessageDescriptor) bool {
	is := func(i int, name protoreflect.Name) bool {
		fd := m.Fields().Get(i)
		return fd.Name() == name && fd.Cardinality() != protoreflect.Repeated
	}
	return strings.HasSuffix(string(m.Name()), "Entry") && m.Fields().Len() == 2 && is(0, "key") && is(1, "value")
}

// mapName turns ByPositionEntry into by_position.
func mapName(entry string) string {
	start := strings.LastIndexByte(entry, '.') + 1
	name := []rune(entry[:start])
	for i, r := range strings.TrimSuffix(entry[start:], "Entry") {
		if i > 0 && unicode.IsUpper(r) {
			name = append(name, '_')
		}
		name = append(name, unicode.ToLower(r))
	}
	return string(name)
}

// unsetValue is null if the field has presence, and else its default.
func (p *planner) unsetValue(f *field, fd protoreflect.FieldDescriptor) connect.Value {
	isEntry := fd.ContainingMessage().IsMapEntry()
	switch t := f.typ.Head.Type; {
	case f.isMap:
		return connect.MapValue(nil)
	case f.repeated:
		return connect.ArrayValue(nil)
	case f.message != nil, fd.Cardinality() == protoreflect.Required,
		fd.HasPresence() && !isEntry && (fd.Syntax() != protoreflect.Proto2 || p.proto2Nulls):
		return connect.Value{}
	case f.kind == protoreflect.EnumKind:
		return f.enum(int32(fd.Default().Enum()))
	case t == connect.Bool:
		return connect.BoolValue(fd.Default().Bool())
	case t == connect.String:
		return connect.StringValue(fd.Default().String())
	case t == connect.Bytes:
		return connect.BytesValue(fd.Default().Bytes())
	case t == connect.Float32:
		return connect.Float32Value(float32(fd.Default().Float()))
	case t == connect.Float64:
		return connect.Float64Value(fd.Default().Float())
	}
	switch fd.Default().Interface().(type) {
	case uint32, uint64:
		return connect.Int64Value(int64(fd.Default().Uint()))
	default:
		return connect.IntValue(f.typ.Head.Type, fd.Default().Int())
	}
}

// metaParameter returns one of the params of a field's confluent.field_meta option.
func metaParameter(fd protoreflect.FieldDescriptor, name string) (value string) {
	fd.Options().ProtoReflect().Range(func(option protoreflect.FieldDescriptor, meta protoreflect.Value) bool {
		if option.FullName() != "confluent.field_meta" || option.Message() == nil || option.IsList() {
			return true
		}
		params := option.Message().Fields().ByName("params")
		if params != nil && params.IsMap() && params.MapKey().Kind() == protoreflect.StringKind {
			if v := meta.Message().Get(params).Map().Get(protoreflect.ValueOfString(name).MapKey()); v.IsValid() {
				value = v.String()
			}
		}
		return false
	})
	return value
}
