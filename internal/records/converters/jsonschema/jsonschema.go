// Package jsonschema is Confluent's JsonSchemaConverter. It uses a JSON Schema
// for its types, and checks none of its other constraints.
package jsonschema

import (
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
	"github.com/sinkworker/sinkworker/internal/records/converters/jsonconv"
	"github.com/sinkworker/sinkworker/internal/records/converters/registry"
)

type options struct{ flattenSingletons, sumTypes bool }

// Class returns JsonSchemaConverter.
func Class(pool *registry.Pool) connect.Class[connect.Converter] {
	return connect.Class[connect.Converter]{
		Name: "io.confluent.connect.json.JsonSchemaConverter",
		Help: "Reads JSON, with JSON Schemas from a Schema Registry.",
		Keys: registry.Keys().With(
			connect.Key{Name: "use.optional.for.nonrequired", Type: connect.BoolKey, Default: "false",
				Help: "A property that is not required is optional, whichever is set."},
			connect.Key{Name: "flatten.singleton.unions", Type: connect.BoolKey, Default: "true",
				Help: "Whether a oneOf of one type is that type, and not a struct."},
			connect.Key{Name: "json.fail.invalid.schema", Type: connect.BoolKey, Default: "false", Effect: connect.Refused,
				Help: "Types and required properties are checked, and a schema's other constraints are not."},
			connect.Key{Name: "preserve.additional.properties", Type: connect.BoolKey, Default: "false",
				Help: "Properties that an object's schema allows but does not list are kept, whichever is set."},
		).With(registry.Ignored("It concerns writing.", "decimal.format object.additional.properties")...).
			With(registry.Ignored("Every draft is read alike.", "ignore.modern.dialects")...),
		New: func(cfg *connect.Config) (connect.Converter, error) {
			opts := options{flattenSingletons: cfg.Bool("flatten.singleton.unions"), sumTypes: cfg.Bool(registry.SumTypesKey)}
			return pool.NewConverter(cfg, "JSON", opts.compile), nil
		},
	}
}

func (o options) compile(source registry.Source) (registry.Decoder, error) {
	p := parser{options: o, types: make(map[location]*decode.Type), structs: make(map[*connect.Value]*decode.Type)}
	root, err := p.load(source)
	if err != nil {
		return nil, fmt.Errorf("it is invalid: %w", err)
	}
	t, err := p.follow(root, 0)
	if err != nil {
		return nil, fmt.Errorf("it has no Connect form: %w", err)
	}
	schemas, err := decode.NewSchemas(t)
	return &decoder{jsonconv.Decoder{Dialect: jsonconv.JSONSchema}, t, schemas}, err
}

type decoder struct {
	json    jsonconv.Decoder
	root    *decode.Type
	schemas *decode.Schemas
}

func (d *decoder) Decode(arena *connect.Arena, m registry.Message) (connect.Data, error) {
	v, err := d.json.Decode(arena, d.root, m.Payload)
	switch {
	case err != nil:
		return connect.Data{}, err
	case len(d.json.Unlisted) > 0:
		return d.decodeWidened(arena, m.Payload)
	}
	return d.schemas.Of(v)
}
