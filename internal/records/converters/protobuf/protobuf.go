// Package protobuf is Confluent's ProtobufConverter.
package protobuf

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
	"github.com/sinkworker/sinkworker/internal/records/converters/registry"
)

type options struct {
	fullNames, intEnums, sumTypes    bool
	optionalKeyword, proto2Nulls     bool
	unwrapFields, unwrapRoot         bool
	flattenOneofs, numberOneofFields bool
}

// Class returns ProtobufConverter.
func Class(pool *registry.Pool) connect.Class[connect.Converter] {
	flag := func(name, value, help string) connect.Key {
		return connect.Key{Name: name, Type: connect.BoolKey, Default: value, Help: help}
	}
	return connect.Class[connect.Converter]{
		Name: "io.confluent.connect.protobuf.ProtobufConverter",
		Help: "Reads Protobuf, with schemas from a Schema Registry.",
		Keys: registry.Keys().With(
			flag("enhanced.protobuf.schema.support", "false", "Whether schemas are named with their packages."),
			flag("int.for.enums", "false", "Whether an enum is its number, and not its name."),
			flag("optional.for.nullables", "false", "Whether a scalar is optional only if it is declared so."),
			flag("optional.for.proto2", "true", "Whether an unset optional field of proto2 is null, and not its default."),
			flag("wrapper.for.nullables", "false", "Whether a wrapper such as StringValue is an optional scalar, and not a struct."),
			flag("wrapper.for.raw.primitives", "true", "Whether a record that is a wrapper is a scalar, and not a struct."),
			flag("flatten.unions", "false", "Whether a oneof's fields are the message's own, and not a struct's."),
			flag("generate.index.for.unions", "true", "Whether a oneof's name ends in its index, as in method_0."),
			connect.Key{Name: "generate.struct.for.nulls", Type: connect.BoolKey, Default: "false", Effect: connect.Refused,
				Help: "An unset message is null."},
		),
		New: func(cfg *connect.Config) (connect.Converter, error) {
			opts := options{
				fullNames: cfg.Bool("enhanced.protobuf.schema.support"), intEnums: cfg.Bool("int.for.enums"),
				optionalKeyword: cfg.Bool("optional.for.nullables"), proto2Nulls: cfg.Bool("optional.for.proto2"),
				unwrapFields: cfg.Bool("wrapper.for.nullables"), unwrapRoot: cfg.Bool("wrapper.for.raw.primitives"),
				flattenOneofs: cfg.Bool("flatten.unions"), numberOneofFields: cfg.Bool("generate.index.for.unions"),
				sumTypes: cfg.Bool(registry.SumTypesKey),
			}
			return pool.NewConverter(cfg, "PROTOBUF", opts.compile), nil
		},
	}
}

func (o options) compile(source registry.Source) (registry.Decoder, error) {
	const rootName = "(schema)"
	texts := map[string]string{rootName: source.Text}
	for _, ref := range source.References {
		texts[ref.Name] = ref.Text
	}
	// Java's serializers may spell out a map's entry with this option, which protoc refuses.
	mapEntryOption := regexp.MustCompile(`option\s+map_entry\s*=\s*true\s*;`)
	find := func(name string) (protocompile.SearchResult, error) {
		text, ok := texts[name]
		if !ok {
			if text, ok = builtIn(name); !ok {
				return protocompile.SearchResult{}, fmt.Errorf("%.200q is not among its references", name)
			}
		}
		if file := serializedFile(name, text); file != nil {
			return protocompile.SearchResult{Proto: file}, nil
		}
		return protocompile.SearchResult{Source: strings.NewReader(mapEntryOption.ReplaceAllString(text, ""))}, nil
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(find)), MaxParallelism: 1}
	files, err := compiler.Compile(context.Background(), rootName) // it waits for nothing
	if err != nil {
		return nil, fmt.Errorf("it is invalid: %w", err)
	}
	return &fileDecoder{options: o, file: files[0], roots: make(map[protoreflect.MessageDescriptor]*root)}, nil
}

// serializedFile reads the base64 form, which some registries return as a client gave it.
func serializedFile(name, text string) *descriptorpb.FileDescriptorProto {
	file := new(descriptorpb.FileDescriptorProto)
	if b, err := base64.StdEncoding.DecodeString(text); err != nil || proto.Unmarshal(b, file) != nil {
		return nil
	}
	file.Name = &name
	return file
}

// fileDecoder decodes whichever of a file's messages a record names.
type fileDecoder struct {
	options
	decoder
	file  protoreflect.FileDescriptor
	roots map[protoreflect.MessageDescriptor]*root

	last        *root
	lastIndexes []byte
}

type root struct {
	descriptor protoreflect.MessageDescriptor
	scales     map[protoreflect.FullName]int
	field      *field
	schemas    *decode.Schemas
	err        error
}

func (d *fileDecoder) Decode(arena *connect.Arena, m registry.Message) (_ connect.Data, err error) {
	if m.Payload, err = d.selectFor(m); err != nil {
		return connect.Data{}, err
	}
	return d.decodeSelected(arena, m)
}

func (d *fileDecoder) selectFor(m registry.Message) (payload []byte, err error) {
	switch {
	case m.HeaderRest == nil:
		return d.selectRoot(m.Payload)
	case len(m.HeaderRest) == 0:
		_, err = d.selectRoot([]byte{0})
	default:
		_, err = d.selectRoot(m.HeaderRest)
	}
	return m.Payload, err
}

func (d *fileDecoder) decodeSelected(arena *connect.Arena, m registry.Message) (connect.Data, error) {
	v, err := d.decodeWidening(arena, m.Payload)
	if err != nil {
		return connect.Data{}, err
	}
	if d.skippedIn != nil {
		m.Warn(connect.Warning{Kind: "unknown_fields", Count: 1, Message: fmt.Sprintf(
			"field %d of the Protobuf message %s was skipped, since the record's schema has no such field of that type: "+
				"register the schema that its producer writes with", d.skipped, d.skippedIn.typ.Head.Name)})
	}
	return d.last.schemas.Of(v)
}

// decodeWidening raises the scale of a Decimal that declares none, for this and
// later records, when a value has more places.
func (d *fileDecoder) decodeWidening(arena *connect.Arena, payload []byte) (connect.Value, error) {
	const maxWidenings = 100
	d.start(arena, len(payload))
	for widenings := 0; ; widenings++ {
		v, err := d.message(d.last.field, payload, 0)
		if err == nil {
			return v, nil
		}
		narrow, ok := errors.AsType[*scaleError](err)
		if !ok || widenings == maxWidenings {
			return v, err
		}
		scales := maps.Clone(d.last.scales)
		scales[narrow.field] = narrow.scale
		wider := d.planRoot(d.last.descriptor, scales)
		if wider.err != nil {
			return v, wider.err
		}
		*d.last, d.Stack, d.pending = *wider, d.Stack[:0], d.pending[:0]
	}
}

// selectRoot sets last to the message that a list of indexes names, and returns
// what follows the list.
func (d *fileDecoder) selectRoot(b []byte) (rest []byte, err error) {
	if n := len(d.lastIndexes); n > 0 && len(b) >= n && string(b[:n]) == string(d.lastIndexes) {
		return b[n:], nil
	}
	descriptor, rest := findMessage(d.file.Messages(), b)
	if descriptor == nil {
		return nil, errors.New("the message indexes name none of the schema's messages")
	}
	r := d.rootOf(descriptor)
	if r.err == nil {
		d.last, d.lastIndexes = r, append(d.lastIndexes[:0], b[:len(b)-len(rest)]...)
	}
	return rest, r.err
}

func (d *fileDecoder) rootOf(descriptor protoreflect.MessageDescriptor) *root {
	r := d.roots[descriptor]
	if r == nil {
		r = d.planRoot(descriptor, map[protoreflect.FullName]int{})
		d.roots[descriptor] = r
	}
	return r
}

func findMessage(messages protoreflect.MessageDescriptors, b []byte) (found protoreflect.MessageDescriptor, rest []byte) {
	count, size := binary.Varint(b)
	if size <= 0 {
		return nil, nil
	}
	if b = b[size:]; count == 0 { // short for the one index 0
		return declared(messages, 0), b
	}
	for ; count > 0; count-- {
		index, size := binary.Varint(b)
		if found = declared(messages, index); size <= 0 || found == nil {
			return nil, nil
		}
		messages, b = found.Messages(), b[size:]
	}
	return found, b
}

// declared counts the messages of the schema's text, so not the entries of maps.
func declared(messages protoreflect.MessageDescriptors, index int64) protoreflect.MessageDescriptor {
	for i := range messages.Len() {
		if m := messages.Get(i); !m.IsMapEntry() {
			if index == 0 {
				return m
			}
			index--
		}
	}
	return nil
}
