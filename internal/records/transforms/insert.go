package transforms

import (
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/plans"
)

func insertFieldClass() dataClass {
	const suffixes = " A final ! makes it required, and a final ? or none optional."
	return dataClass{
		name: "InsertField",
		help: "Adds the record's topic, partition, offset or timestamp, or a fixed text, to the %s.",
		keys: connect.Keys{
			{Name: "topic.field", Type: connect.StringKey, Help: "The field for the topic." + suffixes},
			{Name: "partition.field", Type: connect.StringKey, Help: "The field for the partition." + suffixes},
			{Name: "offset.field", Type: connect.StringKey, Help: "The field for the offset." + suffixes},
			{Name: "timestamp.field", Type: connect.StringKey, Help: "The field for the timestamp." + suffixes},
			{Name: "static.field", Type: connect.StringKey, Help: "The field for static.value." + suffixes},
			{Name: "static.value", Type: connect.StringKey, Help: "The fixed text."},
			nullDefaultKey,
		},
		new: newInsertField,
	}
}

type insertField struct {
	fields       []connect.Field
	values       []func(*connect.Record) connect.Value // of each of fields
	withDefaults bool
	plans        plans.Cache[*projection]
}

func newInsertField(cfg *connect.Config) dataTransform {
	t := &insertField{withDefaults: cfg.Bool(nullDefaultKey.Name)}
	add := func(key string, s connect.Schema, value func(*connect.Record) connect.Value) {
		if !cfg.IsSet(key) {
			return
		}
		name, required := strings.CutSuffix(cfg.String(key), "!")
		if s.Optional = !required; s.Optional {
			name = strings.TrimSuffix(name, "?")
		}
		t.fields = append(t.fields, connect.Field{Name: name, Schema: connect.Intern(s)})
		t.values = append(t.values, value)
	}
	static := connect.StringValue(cfg.String("static.value"))
	add("topic.field", connect.Schema{Type: connect.String},
		func(r *connect.Record) connect.Value { return connect.StringValue(r.Topic) })
	add("partition.field", connect.Schema{Type: connect.Int32},
		func(r *connect.Record) connect.Value { return connect.Int32Value(r.Origin.Index) })
	add("offset.field", connect.Schema{Type: connect.Int64},
		func(r *connect.Record) connect.Value { return connect.Int64Value(r.Offset) })
	add("timestamp.field", connect.Schema{Type: connect.Int64, Name: connect.TimestampName, Version: 1}, timestampOf)
	add("static.field", connect.Schema{Type: connect.String},
		func(*connect.Record) connect.Value { return static })

	if len(t.fields) == 0 {
		cfg.Errorf("static.field", "nothing is inserted: set it, topic.field, partition.field, offset.field or timestamp.field")
	}
	if cfg.IsSet("static.field") {
		requiredText(cfg, "static.value")
	}
	return t
}

func timestampOf(r *connect.Record) connect.Value {
	if r.Timestamp == connect.NoTimestamp {
		return connect.Value{}
	}
	return connect.Int64Value(r.Timestamp)
}

func (t *insertField) apply(arena *connect.Arena, r *connect.Record, d *connect.Data) error {
	if d.Value.IsNull() {
		return nil
	}
	if err := checkFields(d); err != nil {
		return err
	}
	if d.Schema == nil {
		out := copyObject(arena, d.Value, len(t.fields))
		for i, value := range t.values {
			if v := value(r); !v.IsNull() {
				*out.slot(t.fields[i].Name) = v
			}
		}
		d.Value = connect.MapValue(out)
		return nil
	}
	plan, err := t.plans.Get(d.Schema, t.plan)
	if err != nil {
		return err
	}
	out := plan.copy(arena, d.Value)
	added := out[len(plan.sources):]
	for i, value := range t.values {
		if added[i] = value(r); added[i].IsNull() && !t.fields[i].Schema.Optional {
			return requiredNull(t.fields[i].Name)
		}
	}
	*d = connect.Data{Schema: plan.schema, Value: connect.StructValue(out)}
	return nil
}

func (t *insertField) plan(s *connect.Schema) (*projection, error) {
	return project(s, keepAll, t.withDefaults, t.fields...)
}
