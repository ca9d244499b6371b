package transforms

import (
	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/plans"
)

func hoistFieldClass() dataClass {
	return dataClass{
		name: "HoistField",
		help: "Wraps the %s in a struct or object of one field.",
		keys: connect.Keys{{Name: "field", Type: connect.StringKey, Required: true, Help: "The name of that field."}},
		new:  func(cfg *connect.Config) dataTransform { return &hoistField{name: cfg.String("field")} },
	}
}

type hoistField struct {
	name    string
	schemas plans.Cache[*connect.Schema]
}

func (t *hoistField) apply(arena *connect.Arena, _ *connect.Record, d *connect.Data) (err error) {
	if d.Schema == nil {
		pair := arena.Values(2)
		pair[0], pair[1] = connect.StringValue(t.name), d.Value
		d.Value = connect.MapValue(pair)
		return nil
	}
	if d.Value.IsNull() && !d.Schema.Optional {
		return requiredNull(t.name)
	}
	fields := arena.Values(1)
	fields[0] = d.Value
	d.Value = connect.StructValue(fields)
	d.Schema, err = t.schemas.Get(d.Schema, t.wrap)
	return err
}

func (t *hoistField) wrap(s *connect.Schema) (*connect.Schema, error) {
	return connect.Intern(connect.Schema{Type: connect.Struct, Fields: []connect.Field{{Name: t.name, Schema: s}}}), nil
}
