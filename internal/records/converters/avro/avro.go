// Package avro is Confluent's and Apicurio's AvroConverter.
//
// It reads schemas itself, since a registry holds and Java accepts many that
// Avro libraries for Go refuse, such as those with an invalid default.
package avro

import (
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
	"github.com/sinkworker/sinkworker/internal/records/converters/registry"
)

type options struct {
	fullNames, metadata, flattenSingletons, discardDocs, sumTypes bool
	bytesHaveLength                                               bool // even as the whole record
}

// Class returns Confluent's AvroConverter, which the short names mean.
func Class(pool *registry.Pool) connect.Class[connect.Converter] {
	return connect.Class[connect.Converter]{
		Name:    "io.confluent.connect.avro.AvroConverter",
		Aliases: []string{"AvroConverter", "Avro"},
		Help:    "Reads Avro, with schemas from a Schema Registry.",
		Keys:    registry.Keys().With(keys()...),
		New: func(cfg *connect.Config) (connect.Converter, error) {
			opts := optionsOf(cfg)
			opts.sumTypes = cfg.Bool(registry.SumTypesKey)
			return pool.NewConverter(cfg, "AVRO", opts.compile), nil
		},
	}
}

// ApicurioClass returns Apicurio's AvroConverter.
func ApicurioClass(pool *registry.Pool) connect.Class[connect.Converter] {
	return connect.Class[connect.Converter]{
		Name: "io.apicurio.registry.utils.converter.AvroConverter",
		Help: "Reads Avro, with schemas from an Apicurio Registry.",
		Keys: registry.ApicurioKeys().With(keys()...),
		New: func(cfg *connect.Config) (connect.Converter, error) {
			opts := optionsOf(cfg)
			opts.bytesHaveLength = true
			return pool.NewApicurioConverter(cfg, false, opts.compile), nil
		},
	}
}

func keys() connect.Keys {
	return connect.Keys{
		{Name: "enhanced.avro.schema.support", Type: connect.BoolKey, Default: "false",
			Help: "Whether a union's fields are named with their types' namespaces."},
		{Name: "connect.meta.data", Type: connect.BoolKey, Default: "true",
			Help: "Whether a schema keeps Avro's docs, connect.doc and connect.parameters."},
		{Name: "flatten.singleton.unions", Type: connect.BoolKey, Default: "true",
			Help: "Whether a union of one type is that type, and not a struct."},
		{Name: "discard.type.doc.default", Type: connect.BoolKey, Default: "false",
			Help: "Whether Avro's docs become the schemas' docs, and not parameters."},
	}.With(registry.Ignored("It concerns writing.", "allow.optional.map.keys")...)
}

func optionsOf(cfg *connect.Config) options {
	return options{
		fullNames: cfg.Bool("enhanced.avro.schema.support"), metadata: cfg.Bool("connect.meta.data"),
		flattenSingletons: cfg.Bool("flatten.singleton.unions"), discardDocs: cfg.Bool("discard.type.doc.default"),
	}
}

func (o options) compile(source registry.Source) (registry.Decoder, error) {
	p := parser{options: o, named: make(map[string]*node)}
	for _, ref := range source.References {
		if _, err := p.parseText(ref.Text); err != nil {
			return nil, fmt.Errorf("its reference %.200q is invalid: %w", ref.Name, err)
		}
	}
	root, err := p.parseText(source.Text)
	if err != nil {
		return nil, fmt.Errorf("it is invalid: %w", err)
	}
	schemas, err := decode.NewSchemas(root.typ)
	// Connect wraps data that has no schema in this record, at every level.
	schemaless := root.typ.Head.Name == namespace+"Anything"
	return &decoder{root: root, schemas: schemas, schemaless: schemaless, isBare: root.kind == bytesKind && !o.bytesHaveLength}, err
}
