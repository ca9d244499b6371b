package connect

import (
	"testing"
	"time"
)

func TestTimeTakesItsUnitFromTheSchema(t *testing.T) {
	for _, c := range []struct {
		name  string
		value Value
		want  string
	}{
		{DateName, Int32Value(-1), "1969-12-31T00:00:00Z"},
		{TimestampName, Int64Value(-1).WithNanos(999_999), "1969-12-31T23:59:59.999999999Z"},
		{"io.debezium.time.MicroTime", Int64Value(5_000_000), "1970-01-01T00:00:05Z"},
		{"io.debezium.time.NanoTimestamp", Int64Value(5_000_000_000), "1970-01-01T00:00:05Z"},
		{"io.debezium.time.MicroTimestamp", Int64Value(253402300799_999999), "9999-12-31T23:59:59.999999Z"},
		{"", InstantValue(1000).WithNanos(1), "1970-01-01T00:00:01.000000001Z"},
		{"", Int64Value(1000), ""},
		{"io.debezium.time.MicroDuration", Int64Value(1), ""},
		{TimestampName, StringValue("1"), ""},
	} {
		d := Data{Value: c.value}
		if c.name != "" {
			d.Schema = Intern(Schema{Type: c.value.Type(), Name: c.name})
		}
		if got, ok := d.Time(); ok != (c.want != "") || ok && got.Format(time.RFC3339Nano) != c.want {
			t.Errorf("%s %d: got %v, %t, want %q", c.name, c.value.Int(), got, ok, c.want)
		}
	}
}

func TestEachTemporalHasOneName(t *testing.T) {
	for name, meaning := range temporals {
		if got := meaning.SchemaName(); got != name {
			t.Errorf("%s has the meaning of %s", name, got)
		}
	}
}
