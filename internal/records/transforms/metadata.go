package transforms

import (
	"cmp"
	"errors"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/plans"
)

func setSchemaMetadataClass() dataClass {
	return dataClass{
		name: "SetSchemaMetadata",
		help: "Sets the name or the version of the %s's schema.",
		keys: connect.Keys{
			{Name: "schema.name", Type: connect.StringKey, Help: "The name to set."},
			{Name: "schema.version", Type: connect.IntKey, Help: "The version to set."},
			nullDefaultKey,
		},
		new: func(cfg *connect.Config) dataTransform {
			if !cfg.IsSet("schema.name") && !cfg.IsSet("schema.version") {
				cfg.Errorf("schema.name", "set it, schema.version or both")
			}
			return &setSchemaMetadata{
				name: cfg.String("schema.name"), version: cfg.Int("schema.version"), setsVersion: cfg.IsSet("schema.version"),
				withDefaults: cfg.Bool(nullDefaultKey.Name),
			}
		},
	}
}

type setSchemaMetadata struct {
	name         string
	version      int
	setsVersion  bool
	withDefaults bool
	plans        plans.Cache[*projection]
}

func (t *setSchemaMetadata) apply(arena *connect.Arena, _ *connect.Record, d *connect.Data) error {
	if d.Schema == nil {
		if d.Value.IsNull() {
			return nil
		}
		return errors.New("it needs a schema, and the data has none")
	}
	plan, err := t.plans.Get(d.Schema, t.plan)
	if err != nil {
		return err
	}
	if d.Schema = plan.schema; plan.defaults != nil && !d.Value.IsNull() {
		plan.apply(arena, d)
	}
	return nil
}

func (t *setSchemaMetadata) plan(s *connect.Schema) (plan *projection, err error) {
	plan = new(projection)
	if s.Type == connect.Struct {
		if plan, err = project(s, keepAll, t.withDefaults); err != nil {
			return nil, err
		}
	}
	renamed := *s
	renamed.Name = cmp.Or(t.name, s.Name)
	if t.setsVersion {
		renamed.Version = t.version
	}
	plan.schema = connect.Intern(renamed)
	return plan, nil
}
