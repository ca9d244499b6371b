package connect

import (
	"time"
	"unsafe"
)

// TimeKind is what a [Temporal] value stands for.
type TimeKind uint8

// The kinds of time. NoTime is any other value.
const (
	NoTime    TimeKind = iota
	Date               // days since the epoch
	TimeOfDay          // units since midnight
	Timestamp          // units since the epoch
	Duration
)

// Temporal is the meaning of a logical type for time. It comes from the schema
// alone, never from a value's size.
type Temporal struct {
	Kind TimeKind
	Unit time.Duration // of an integer; 0 for text in ISO 8601

	// WallClock marks the reading of a clock, which is moved to no other zone.
	WallClock bool
}

const day = 24 * time.Hour

// temporals is the one table of logical types for time: Connect's, Debezium's,
// and under our own names those of Avro that neither of them has.
var temporals = map[string]Temporal{
	DateName:      {Date, day, false},
	TimeName:      {TimeOfDay, time.Millisecond, false},
	TimestampName: {Timestamp, time.Millisecond, false},

	"sinkworker.time.EpochMicros": {Timestamp, time.Microsecond, false},
	"sinkworker.time.EpochNanos":  {Timestamp, time.Nanosecond, false},

	"io.debezium.time.Date":           {Date, day, true},
	"io.debezium.time.Time":           {TimeOfDay, time.Millisecond, true},
	"io.debezium.time.MicroTime":      {TimeOfDay, time.Microsecond, true},
	"io.debezium.time.NanoTime":       {TimeOfDay, time.Nanosecond, true},
	"io.debezium.time.Timestamp":      {Timestamp, time.Millisecond, true},
	"io.debezium.time.MicroTimestamp": {Timestamp, time.Microsecond, true},
	"io.debezium.time.NanoTimestamp":  {Timestamp, time.Nanosecond, true},
	"io.debezium.time.MicroDuration":  {Duration, time.Microsecond, false},
	"io.debezium.time.NanoDuration":   {Duration, time.Nanosecond, false},

	"io.debezium.time.IsoDate":        {Date, 0, true},
	"io.debezium.time.IsoTime":        {TimeOfDay, 0, true},
	"io.debezium.time.ZonedTime":      {TimeOfDay, 0, false},
	"io.debezium.time.IsoTimestamp":   {Timestamp, 0, true},
	"io.debezium.time.ZonedTimestamp": {Timestamp, 0, false},
	"io.debezium.time.Interval":       {Duration, 0, false},
}

func temporalOf(s *Schema) Temporal {
	if t := temporals[s.Name]; t.Unit > 0 && s.Type.IsInteger() || t.Unit == 0 && s.Type == String {
		return t
	}
	return Temporal{}
}

// Temporal returns the schema's meaning as a time. The schema may be nil.
func (s *Schema) Temporal() Temporal {
	if s == nil {
		return Temporal{}
	}
	return s.temporal
}

// SchemaName returns the name that gives a schema this meaning, or "".
func (t Temporal) SchemaName() string {
	for name, meaning := range temporals {
		if meaning == t {
			return name
		}
	}
	return ""
}

// Time returns a date, time of day or timestamp that is held as a number, in
// UTC. A time of day falls on the epoch's date.
func (d Data) Time() (time.Time, bool) {
	t, n := d.Schema.Temporal(), d.Value.Int()
	if d.Value.typ == Instant {
		t = temporals[TimestampName]
	}
	switch {
	case t.Unit == 0 || t.Kind == Duration || d.Value.IsNull():
		return time.Time{}, false
	case t.Kind == Date:
		return time.Unix(n*int64(day/time.Second), 0).UTC(), true
	}
	perSecond := int64(time.Second / t.Unit)
	return time.Unix(n/perSecond, n%perSecond*int64(t.Unit)+int64(d.Value.Nanos())).UTC(), true
}

// WithNanos adds less than a millisecond to an Instant, or to one of Connect's
// own times and timestamps, whose number counts only whole ones.
func (v Value) WithNanos(nanos int) Value {
	if nanos > 0 && nanos < int(time.Millisecond) && (v.typ.IsInteger() || v.typ == Instant) {
		v.ptr = unsafe.Pointer(new(int32(nanos)))
	}
	return v
}

// Nanos returns what [Value.WithNanos] added.
func (v Value) Nanos() int {
	if v.ptr == nil || !v.typ.IsInteger() && v.typ != Instant {
		return 0
	}
	return int(*(*int32)(v.ptr))
}
