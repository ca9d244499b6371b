package transforms

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connect/debezium"
)

func timezoneConverterClass() connect.Class[connect.Transform] {
	const items = ", each as source:TABLE, topic:TOPIC or either name alone, and then perhaps :FIELD."
	return connect.Class[connect.Transform]{
		Name: debeziumPackage + "TimezoneConverter",
		Help: "Moves a change event's zoned times to a time zone, and reads its other timestamps as that zone's clock.",
		Keys: connect.Keys{
			{Name: "converted.timezone", Type: connect.StringKey, Required: true, Help: "A zone such as Europe/Berlin, or an offset such as +05:30."},
			{Name: "include.list", Type: connect.ListKey, Help: "All that is converted" + items},
			{Name: "exclude.list", Type: connect.ListKey, Help: "What is not converted" + items},
		},
		New: newTimezoneConverter,
	}
}

type timezoneConverter struct {
	zone     *time.Location
	includes bool
	listed   map[scope][]string // the fields; none stands for all
}

type scope struct{ kind, name string }

func newTimezoneConverter(cfg *connect.Config) (connect.Transform, error) {
	t := &timezoneConverter{includes: cfg.IsSet("include.list"), listed: make(map[scope][]string)}
	name := cfg.String("converted.timezone")
	if at, err := time.Parse("-07:00", name); err == nil {
		_, offset := at.Zone()
		t.zone = time.FixedZone(name, offset)
	} else if t.zone, err = time.LoadLocation(name); err != nil || name == "Local" {
		cfg.Errorf("converted.timezone", "%.80q is no zone such as Europe/Berlin, and no offset such as +05:30", name)
	}
	if t.includes && cfg.IsSet("exclude.list") {
		cfg.Errorf("exclude.list", "include.list is set too: keep one")
	}
	var kind string // it carries over to the items that name none
	for _, key := range []string{"include.list", "exclude.list"} {
		for _, item := range cfg.List(key) {
			parts := splitPair(item)
			if len(parts) > 1 && (parts[0] == "source" || parts[0] == "topic") {
				kind, parts = parts[0], parts[1:]
			}
			if len(parts) > 2 {
				cfg.Errorf(key, "%.200q is not of the form source:TABLE:FIELD or topic:TOPIC:FIELD", item)
			}
			at := scope{kind, parts[0]}
			t.listed[at] = append(t.listed[at], parts[1:]...)
		}
	}
	return t, nil
}

func (t *timezoneConverter) listedFor(r *connect.Record) (fields []string, isListed bool) {
	source, _ := r.Value.Field("source")
	table, _ := source.Field("table")
	for _, at := range []scope{{"topic", r.Topic}, {"source", table.Value.Text()}, {"", r.Topic}, {"", table.Value.Text()}} {
		if fields, isListed = t.listed[at]; isListed {
			break
		}
	}
	return fields, isListed
}

func (t *timezoneConverter) Apply(arena *connect.Arena, r *connect.Record) (_ bool, err error) {
	if r.Value.Value.Type() != connect.Struct || !debezium.IsEnvelope(r.Value.Schema) {
		return true, nil
	}
	fields, isListed := t.listedFor(r)
	if len(fields) == 0 && isListed != t.includes {
		return true, nil
	}
	namesSource := slices.ContainsFunc(fields, func(f string) bool { return strings.HasPrefix(f, "source.") })
	event := copyObject(arena, r.Value.Value, 0)
	for i, part := range r.Value.Schema.Fields {
		isRow := part.Name == "before" || part.Name == "after"
		if event[i].Type() != connect.Struct || !isRow && (part.Name != "source" || !namesSource) {
			continue
		}
		row := copyObject(arena, event[i], 0)
		for n, column := range part.Schema.Fields {
			isNamed := len(fields) > 0 && (isRow && slices.Contains(fields, column.Name) || slices.Contains(fields, part.Name+"."+column.Name))
			if row[n].IsNull() || len(fields) > 0 && isNamed != t.includes {
				continue
			}
			if unit := sourceTimeUnits[column.Name]; !isRow && unit != 0 {
				row[n] = connect.Int64Value(row[n].Int() + int64(t.offsetAt(time.Unix(0, row[n].Int()*int64(unit)))/unit))
			} else if row[n], err = t.convert(connect.Data{Schema: column.Schema, Value: row[n]}); err != nil {
				return false, inField(part.Name+"."+column.Name, err)
			}
		}
		event[i] = connect.StructValue(row)
	}
	r.Value.Value = connect.StructValue(event)
	return true, nil
}

var sourceTimeUnits = map[string]time.Duration{"ts_ms": time.Millisecond, "ts_us": time.Microsecond, "ts_ns": time.Nanosecond}

func (t *timezoneConverter) offsetAt(at time.Time) time.Duration {
	_, seconds := at.In(t.zone).Zone()
	return time.Duration(seconds) * time.Second
}

func (t *timezoneConverter) convert(d connect.Data) (connect.Value, error) {
	meaning := d.Schema.Temporal()
	if clock, isNumber := d.Time(); isNumber && meaning.Kind == connect.Timestamp {
		return t.fromClock(d.Value, clock, meaning.Unit), nil
	}
	isZoned := meaning.Unit == 0 && !meaning.WallClock && (meaning.Kind == connect.Timestamp || meaning.Kind == connect.TimeOfDay)
	if !isZoned || strings.HasSuffix(d.Value.Text(), "infinity") {
		return d.Value, nil
	}
	layout, zone := time.RFC3339Nano, t.zone
	if meaning.Kind == connect.TimeOfDay { // it has no date, so today's offset counts
		layout, zone = "15:04:05.999999999Z07:00", time.FixedZone("", int(t.offsetAt(time.Now()).Seconds()))
	}
	at, err := time.Parse(layout, d.Value.Text())
	if err != nil {
		return d.Value, fmt.Errorf("%s is not a time in ISO 8601 with an offset", connect.Quote("%.80q", d.Value.Text()))
	}
	if at = at.In(zone); t.offsetAt(at)%time.Minute != 0 && meaning.Kind == connect.Timestamp {
		layout += ":00" // the local mean time of long ago
	}
	return connect.StringValue(at.Format(layout)), nil
}

// fromClock returns the instant at which the zone's clocks showed a time. If
// they skipped or repeated it, the offset before the change counts, as in Java.
func (t *timezoneConverter) fromClock(v connect.Value, clock time.Time, unit time.Duration) connect.Value {
	if clock.Year() > 9999 || clock.Year() < -9999 { // how Debezium writes infinity
		return v
	}
	offset, later := t.offsetAt(clock.AddDate(0, 0, -1)), t.offsetAt(clock.AddDate(0, 0, 1))
	if t.offsetAt(clock.Add(-offset)) != offset && t.offsetAt(clock.Add(-later)) == later {
		offset = later
	}
	return connect.Int64Value(v.Int() - int64(offset/unit)).WithNanos(v.Nanos())
}
