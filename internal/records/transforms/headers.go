package transforms

import (
	"context"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

func headerFromClass() dataClass {
	return dataClass{
		name: "HeaderFrom",
		help: "Copies or moves fields of the %s to headers.",
		keys: connect.Keys{
			{Name: "fields", Type: connect.ListKey, Required: true, Help: "The fields to take."},
			{Name: "headers", Type: connect.ListKey, Required: true, Help: "The header for each field, in the same order."},
			{
				Name: "operation", Type: connect.StringKey, Required: true, Choices: []string{"move", "copy"},
				Help: "Whether the fields are removed or kept.",
			},
			nullDefaultKey,
		},
		new: newHeaderFrom,
	}
}

type headerFrom struct {
	fields, headers []string
	withDefaults    bool
	remove          *replaceField // nil if the fields are copied
}

func newHeaderFrom(cfg *connect.Config) dataTransform {
	t := &headerFrom{fields: cfg.List("fields"), headers: cfg.List("headers"), withDefaults: cfg.Bool(nullDefaultKey.Name)}
	if cfg.IsSet("fields") && cfg.IsSet("headers") && len(t.fields) != len(t.headers) {
		cfg.Errorf("headers", "it lists %d headers for %d fields", len(t.headers), len(t.fields))
	}
	if exactChoice(cfg, "operation") == "move" {
		t.remove = newFlatReplace(newRules(excludeIt, t.fields...), t.withDefaults)
	}
	return t
}

func (t *headerFrom) apply(arena *connect.Arena, r *connect.Record, d *connect.Data) error {
	if err := checkFields(d); err != nil {
		return err
	}
	for i, name := range t.fields {
		field, found := d.Field(name)
		if !found && d.Schema != nil {
			return noSuchField(name)
		}
		if !found {
			return missingField(name)
		}
		if t.withDefaults {
			field.Value = field.Schema.OrDefault(field.Value)
		}
		r.Headers = append(r.Headers, connect.Header{Key: t.headers[i], Data: field})
	}
	if t.remove == nil {
		return nil
	}
	return t.remove.apply(arena, r, d)
}

func insertHeaderClass(registry *connect.Registry) connect.Class[connect.Transform] {
	return connect.Class[connect.Transform]{
		Name: transformPackage + "InsertHeader",
		Help: "Adds a header to each record.",
		Keys: connect.Keys{
			{Name: "header", Type: connect.StringKey, Required: true, Help: "The header's name."},
			{
				Name: "value.literal", Type: connect.StringKey,
				Help: "The header's value, whose type is inferred as SimpleHeaderConverter does. It is required, and may be blank.",
			},
		},
		New: func(cfg *connect.Config) (connect.Transform, error) {
			value, err := parseLiteral(registry, requiredText(cfg, "value.literal"))
			if err != nil {
				cfg.Errorf("value.literal", "%v", err)
			}
			return &insertHeader{Key: cfg.String("header"), Data: value}, nil
		},
	}
}

func newConverter(registry *connect.Registry, name string, props map[string]string) (connect.Converter, error) {
	class, err := registry.Converters.Find(name)
	if err != nil {
		return nil, err
	}
	converter, problems := class.Build(props)
	return converter, problems.Err()
}

func parseLiteral(registry *connect.Registry, literal string) (connect.Data, error) {
	converter, err := newConverter(registry, "org.apache.kafka.connect.storage.SimpleHeaderConverter", map[string]string{connect.ConverterTypeKey: "header"})
	if err != nil {
		return connect.Data{}, err
	}
	data, err := converter.Convert(context.Background(), new(connect.Arena), &connect.Encoded{Bytes: []byte(literal)})
	data.Value = data.Value.Clone()
	return data, err
}

type insertHeader connect.Header

func (t *insertHeader) Apply(_ *connect.Arena, r *connect.Record) (bool, error) {
	r.Headers = append(r.Headers, connect.Header(*t))
	return true, nil
}

func dropHeadersClass() connect.Class[connect.Transform] {
	return connect.Class[connect.Transform]{
		Name: transformPackage + "DropHeaders",
		Help: "Removes headers.",
		Keys: connect.Keys{{Name: "headers", Type: connect.ListKey, Required: true, Help: "The names of the headers to remove."}},
		New: func(cfg *connect.Config) (connect.Transform, error) {
			return dropHeaders(distinctList(cfg, "headers")), nil
		},
	}
}

type dropHeaders []string

func (t dropHeaders) Apply(_ *connect.Arena, r *connect.Record) (bool, error) {
	r.Headers = slices.DeleteFunc(r.Headers, func(h connect.Header) bool { return slices.Contains(t, h.Key) })
	return true, nil
}
