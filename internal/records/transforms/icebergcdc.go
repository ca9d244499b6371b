package transforms

import (
	"cmp"
	"errors"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connect/debezium"
	"github.com/sinkworker/sinkworker/internal/base/plans"
)

func icebergCDCClass() connect.Class[connect.Transform] {
	const patternKey = "cdc.target.pattern"
	return connect.Class[connect.Transform]{
		Name: "org.apache.iceberg.connect.transforms.DebeziumTransform", Aliases: []string{"io.tabular.iceberg.connect.transforms.DebeziumTransform"},
		Help: "Replaces a Debezium change event with its row, and adds the struct _cdc, which the Iceberg sink can route and delete by.",
		Keys: connect.Keys{{Name: patternKey, Type: connect.StringKey, Default: "{db}.{table}", Help: "The value of _cdc.target."}},
		New: func(cfg *connect.Config) (connect.Transform, error) {
			return &icebergCDC{pattern: cfg.String(patternKey), setter: newSetter("_cdc"), keyless: cdcSchema(nil)}, nil
		},
	}
}

type icebergCDC struct {
	pattern string
	setter  *setter
	keyless *connect.Schema
	keyed   plans.Cache[*connect.Schema] // by the key's schema
}

// cdcSchema returns that of _cdc. The key's may be nil.
func cdcSchema(key *connect.Schema) *connect.Schema {
	text := connect.Intern(connect.Schema{Type: connect.String})
	fields := []connect.Field{
		{Name: "op", Schema: text},
		{Name: "ts", Schema: connect.Intern(connect.Schema{Type: connect.Int64, Name: connect.TimestampName, Version: 1})},
		{Name: "offset", Schema: connect.Intern(connect.Schema{Type: connect.Int64, Optional: true})},
		{Name: "source", Schema: text},
		{Name: "target", Schema: text},
	}
	if key != nil {
		fields = append(fields, connect.Field{Name: "key", Schema: key})
	}
	return connect.Intern(connect.Schema{Type: connect.Struct, Fields: fields})
}

func (t *icebergCDC) Apply(arena *connect.Arena, r *connect.Record) (keep bool, err error) {
	event := debezium.Open(r.Value)
	if r.Value.Value.IsNull() || event.Kind == debezium.Notice {
		return event.Kind != debezium.Notice, nil
	}
	row := event.Row()
	at, _ := r.Value.Field("ts_ms")
	if !row.Value.Type().IsNested() || !at.Value.Type().IsInteger() {
		return false, errors.New("the value is not a Debezium change event with a row and ts_ms")
	}
	if err := r.Key.CheckText("key"); err != nil {
		return false, err
	}

	op := "I"
	if event.Kind == debezium.Delete {
		op = "D"
	} else if textOf(r.Value, "op") == "u" {
		op = "U"
	}
	db, table := cmp.Or(textOf(event.Source, "schema"), textOf(event.Source, "db")), textOf(event.Source, "table")
	target := strings.ReplaceAll(strings.ReplaceAll(t.pattern, "{db}", db), "{table}", table)
	values := append(arena.Values(6)[:0], connect.StringValue(op), connect.Int64Value(at.Value.Int()), connect.Int64Value(r.Offset),
		connect.StringValue(db+"."+table), connect.StringValue(target))

	cdc := connect.Data{Schema: t.keyless, Value: connect.StructValue(values)}
	switch {
	case row.Schema == nil:
		pairs := arena.Values(12)[:0]
		for i, field := range t.keyless.Fields {
			pairs = append(pairs, connect.StringValue(field.Name), values[i])
		}
		if r.Key.Value.Type() == connect.Map {
			pairs = append(pairs, connect.StringValue("key"), r.Key.Value)
		}
		cdc = connect.Data{Value: connect.MapValue(pairs)}
	case r.Key.Schema != nil:
		cdc.Value = connect.StructValue(append(values, r.Key.Value))
		cdc.Schema, _ = t.keyed.Get(r.Key.Schema, func(key *connect.Schema) (*connect.Schema, error) { return cdcSchema(key), nil })
	}
	r.Value = row
	return true, t.setter.set(arena, &r.Value, cdc)
}

func textOf(d connect.Data, name string) string {
	field, _ := d.Field(name)
	return field.Value.Text()
}
