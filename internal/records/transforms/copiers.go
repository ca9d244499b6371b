package transforms

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connect/debezium"
)

func keyToValueClass() connect.Class[connect.Transform] {
	return connect.Class[connect.Transform]{
		Name: aivenPackage + "KeyToValue",
		Help: "Copies the key, or fields of it, into the value.",
		Keys: connect.Keys{
			{Name: "key.fields", Type: connect.ListKey, Required: true, Help: "The key's fields, or * for the whole key."},
			{Name: "value.fields", Type: connect.ListKey, Help: "Their names in the value, in the same order. By default their own, and _key for *."},
		},
		New: func(cfg *connect.Config) (connect.Transform, error) {
			t, seen := &keyToValue{fields: cfg.List("key.fields")}, make(map[string]bool)
			names := append(strings.Split(text(cfg, "value.fields"), ","), make([]string, len(t.fields))...)
			for i, field := range t.fields {
				name := cmp.Or(strings.TrimSpace(names[i]), field)
				if name == "*" {
					name = "_key"
				}
				if seen[name] {
					cfg.Errorf("value.fields", "%v", nameClash(name))
				}
				seen[name], t.setters = true, append(t.setters, newSetter(name))
			}
			return t, nil
		},
	}
}

type keyToValue struct {
	fields  []string
	setters []*setter
}

// hasRow is false for a tombstone and a truncate, to which no field is added.
func hasRow(r *connect.Record) bool {
	return !r.Value.Value.IsNull() && !debezium.IsUnwrappedTruncate(r)
}

func (t *keyToValue) Apply(arena *connect.Arena, r *connect.Record) (bool, error) {
	if !hasRow(r) {
		return true, nil
	}
	if err := r.Key.CheckText("key"); err != nil {
		return false, fmt.Errorf("the key: %w", err)
	}
	for i, name := range t.fields {
		field, found := r.Key, true
		if name != "*" {
			field, found = r.Key.Field(name)
		}
		if !found {
			return false, fmt.Errorf("the key has no field %.200q", name)
		}
		if err := t.setters[i].set(arena, &r.Value, field); err != nil {
			return false, err
		}
	}
	return true, nil
}

func headerToValueClass() connect.Class[connect.Transform] {
	return connect.Class[connect.Transform]{
		Name: debeziumPackage + "HeaderToValue",
		Help: "Copies or moves headers into the value. A header that is absent adds no field.",
		Keys: connect.Keys{
			{Name: "headers", Type: connect.ListKey, Required: true, Help: "The headers to take."},
			{Name: "fields", Type: connect.ListKey, Required: true, Help: "The field for each, in the same order. Dots lead to nested fields."},
			{Name: "operation", Type: connect.StringKey, Required: true, Choices: []string{"move", "copy"}, Help: "Whether the headers are removed or kept."},
		},
		New: func(cfg *connect.Config) (connect.Transform, error) {
			t := &headerToValue{headers: distinctList(cfg, "headers"), moves: cfg.String("operation") == "move"}
			for _, field := range distinctList(cfg, "fields") {
				t.setters = append(t.setters, newSetter(strings.Split(field, ".")...))
			}
			if len(t.setters) != len(t.headers) {
				cfg.Errorf("fields", "it lists %d fields for %d headers", len(t.setters), len(t.headers))
			}
			return t, nil
		},
	}
}

type headerToValue struct {
	headers dropHeaders
	setters []*setter
	moves   bool
}

func (t *headerToValue) Apply(arena *connect.Arena, r *connect.Record) (bool, error) {
	if !hasRow(r) {
		return true, nil
	}
	for _, h := range r.Headers {
		i := slices.Index(t.headers, h.Key)
		if i < 0 {
			continue
		}
		if err := h.CheckText("header"); err != nil {
			return false, fmt.Errorf("header %.200q: %w", h.Key, err)
		}
		if err := t.setters[i].set(arena, &r.Value, h.Data); err != nil {
			return false, err
		}
	}
	if t.moves {
		return t.headers.Apply(arena, r)
	}
	return true, nil
}

func timestampNowFieldClass() dataClass {
	return dataClass{
		pkg: commonPackage, name: "TimestampNowField",
		help: "Sets fields of the %s to the time at which the record is transformed.",
		keys: connect.Keys{{Name: "fields", Type: connect.ListKey, Required: true, Help: "The fields to set."}},
		new: func(cfg *connect.Config) dataTransform {
			t := &timestampNowField{schema: logical(connect.Int64, connect.TimestampName, false)}
			for _, name := range cfg.List("fields") {
				t.setters = append(t.setters, newSetter(name))
			}
			return t
		},
	}
}

type timestampNowField struct {
	schema  *connect.Schema
	setters []*setter
}

func (t *timestampNowField) apply(arena *connect.Arena, _ *connect.Record, d *connect.Data) error {
	if d.Value.IsNull() {
		return nil
	}
	now := connect.Data{Schema: t.schema, Value: connect.Int64Value(time.Now().UnixMilli())}
	for _, s := range t.setters {
		if err := s.set(arena, d, now); err != nil {
			return err
		}
	}
	return nil
}
