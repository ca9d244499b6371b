package transforms

import (
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
)

// projection copies chosen fields of one struct schema to the start of another.
type projection struct {
	schema   *connect.Schema
	sources  []int           // for each copied field, its index in the source
	defaults []connect.Value // what replaces a null in each; nil if nothing does
}

// project plans a struct of the fields of s that rename keeps, and then the
// added ones. As in Connect, it has the name of s but is not optional.
func project(s *connect.Schema, rename func(string) (string, bool), withDefaults bool, added ...connect.Field) (*projection, error) {
	if s.Type != connect.Struct {
		return nil, notA("a struct", s.Type)
	}
	var p projection
	var fields []connect.Field
	for i, field := range s.Fields {
		if name, keep := rename(field.Name); keep {
			fields = append(fields, connect.Field{Name: name, Schema: field.Schema})
			p.sources = append(p.sources, i)
		}
	}
	for i, field := range fields {
		if withDefaults && !field.Schema.Default.IsNull() {
			if p.defaults == nil {
				p.defaults = make([]connect.Value, len(fields))
			}
			p.defaults[i] = field.Schema.Default
		}
	}
	var err error
	p.schema, err = structLike(s, append(fields, added...))
	return &p, err
}

func keepAll(name string) (string, bool) { return name, true }

// copy returns the new struct's fields, with the added ones still null.
func (p *projection) copy(arena *connect.Arena, source connect.Value) []connect.Value {
	in, out := source.Items(), arena.Values(len(p.schema.Fields))
	for i, from := range p.sources {
		out[i] = in[from]
	}
	for i, value := range p.defaults {
		if out[i].IsNull() {
			out[i] = value
		}
	}
	return out
}

// apply replaces d, which must hold a struct, with its projection.
func (p *projection) apply(arena *connect.Arena, d *connect.Data) {
	*d = connect.Data{Schema: p.schema, Value: connect.StructValue(p.copy(arena, d.Value))}
}

// structLike returns a required struct with the name, version, doc and
// parameters of s.
func structLike(s *connect.Schema, fields []connect.Field) (*connect.Schema, error) {
	seen := make(map[string]bool, len(fields))
	for _, field := range fields {
		if seen[field.Name] {
			return nil, nameClash(field.Name)
		}
		seen[field.Name] = true
	}
	return connect.Intern(connect.Schema{
		Type: connect.Struct, Name: s.Name, Version: s.Version, Doc: s.Doc, Parameters: s.Parameters, Fields: fields,
	}), nil
}

// withPresence returns s with another optional flag and default.
func withPresence(s *connect.Schema, optional bool, defaultValue connect.Value) *connect.Schema {
	changed := *s
	changed.Optional, changed.Default = optional, defaultValue
	return connect.Intern(changed)
}

func primitive(t connect.Type, optional bool) *connect.Schema {
	return connect.Intern(connect.Schema{Type: t, Optional: optional})
}

func logical(t connect.Type, name string, optional bool) *connect.Schema {
	return connect.Intern(connect.Schema{Type: t, Name: name, Version: 1, Optional: optional})
}

// isTemporal reports whether Java holds values of s, which may be nil, in a Date.
func isTemporal(s *connect.Schema) bool {
	return s != nil && s.Type.IsInteger() &&
		(s.Name == connect.DateName || s.Name == connect.TimeName || s.Name == connect.TimestampName)
}

// checkFields checks that d holds a struct, or without a schema an object.
func checkFields(d *connect.Data) error {
	switch t := d.Value.Type(); {
	case d.Schema == nil && t != connect.Map:
		return notA("an object", t)
	case d.Schema != nil && t != connect.Struct:
		return notA("a struct", t)
	}
	return nil
}

func notA(want string, got connect.Type) error {
	if got == connect.Null {
		return fmt.Errorf("it needs %s, and got null: skip tombstones with the predicate RecordIsTombstone and negate=true", want)
	}
	return fmt.Errorf("it needs %s, and got %s", want, got)
}

func nameClash(name string) error   { return fmt.Errorf("two fields would be named %.200q", name) }
func noSuchField(name string) error { return fmt.Errorf("the schema has no field %.200q", name) }
func missingField(name string) error {
	return fmt.Errorf("the object has no field %.200q: correct the name, or keep such records from the transform with a predicate", name)
}

func requiredNull(name string) error {
	return fmt.Errorf("field %.200q is required and would be null", name)
}

func inField(name string, err error) error { return fmt.Errorf("field %.200q: %w", name, err) }
