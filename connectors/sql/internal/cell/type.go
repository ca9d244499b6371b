// Package cell turns a record's value into what a column takes. It knows
// Connect's and Debezium's logical types, and no database.
package cell

import (
	"strconv"

	"github.com/sinkworker/sinkworker/connect"
)

// Kind is a family of column types that take the same values.
type Kind uint8

// The kinds of column.
const (
	Any Kind = iota // takes each value in its own type, as SQLite's untyped columns do
	Bool
	Int
	Float
	Decimal
	Text
	Bytes
	JSON
	UUID
	Date
	Time
	Timestamp // a wall-clock time with no zone
	Instant
	ZonedTime
	Interval
	Bits
	Array
	Other // the database parses it from text
)

var kindNames = [...]string{
	"any", "boolean", "integer", "float", "decimal", "text", "bytes", "JSON", "UUID",
	"date", "time", "timestamp", "timestamp with zone", "time with zone", "interval", "bits", "array", "other",
}

func (k Kind) String() string { return kindNames[k] }

// Type is the type of a column, or the one that would best hold a field.
type Type struct {
	Kind     Kind
	Size     int // the bits of an Int, Float or Bits; the most characters or bytes; a Decimal's digits; 0 if open
	Scale    int // of a Decimal, or AnyScale
	Unsigned bool
	Verbatim bool  // JSON whose text is to be kept as it is
	Item     *Type // of an Array
}

// AnyScale is the Scale of a Decimal whose values each have their own.
const AnyScale = -1

// meaning is what a schema's name says about its values.
type meaning struct {
	kind Kind  // Any for a plain value
	tick int64 // the nanoseconds in one unit of a time

	// inUTC marks Connect's own times, which are moved to the configured zone.
	// Debezium's are readings of a wall clock.
	inUTC bool
}

const (
	nanosecond  = 1
	microsecond = 1_000
	millisecond = 1_000_000
)

// Schema names from Debezium that need more than a kind.
const (
	MicroTimestampName = "io.debezium.time.MicroTimestamp"
	NanoTimestampName  = "io.debezium.time.NanoTimestamp"
	pointName          = "io.debezium.data.geometry.Point"
)

func meaningOf(s *connect.Schema) meaning {
	switch {
	case s == nil || s.Name == "":
		return meaning{}
	case s.Type.IsInteger():
		return integerMeaning(s.Name)
	case s.Type == connect.String:
		return meaning{kind: stringKind(s.Name)}
	case s.Type == connect.Bytes && s.Name == "io.debezium.data.Bits":
		return meaning{kind: Bits}
	case s.Name == "io.debezium.data.VariableScaleDecimal" && s.FieldIndex("scale") >= 0 && s.FieldIndex("value") >= 0:
		return meaning{kind: Decimal}
	}
	if _, ok := s.Scale(); ok {
		return meaning{kind: Decimal}
	}
	return meaning{}
}

func integerMeaning(name string) meaning {
	switch name {
	case connect.DateName, "io.debezium.time.Date":
		return meaning{kind: Date}
	case connect.TimeName:
		return meaning{Time, millisecond, true}
	case "io.debezium.time.Time":
		return meaning{Time, millisecond, false}
	case "io.debezium.time.MicroTime":
		return meaning{Time, microsecond, false}
	case "io.debezium.time.NanoTime":
		return meaning{Time, nanosecond, false}
	case connect.TimestampName:
		return meaning{Timestamp, millisecond, true}
	case "io.debezium.time.Timestamp":
		return meaning{Timestamp, millisecond, false}
	case MicroTimestampName:
		return meaning{Timestamp, microsecond, false}
	case NanoTimestampName:
		return meaning{Timestamp, nanosecond, false}
	case epochMicrosName:
		return meaning{Timestamp, microsecond, true}
	case epochNanosName:
		return meaning{Timestamp, nanosecond, true}
	case "io.debezium.time.MicroDuration":
		return meaning{Interval, microsecond, false}
	case "io.debezium.time.NanoDuration":
		return meaning{Interval, nanosecond, false}
	}
	return meaning{}
}

func stringKind(name string) Kind {
	switch name {
	case "io.debezium.data.Json":
		return JSON
	case "io.debezium.data.Uuid":
		return UUID
	case zonedTimestampName:
		return Instant
	case "io.debezium.time.ZonedTime":
		return ZonedTime
	case "io.debezium.time.IsoDate":
		return Date
	case "io.debezium.time.IsoTime":
		return Time
	case "io.debezium.time.IsoTimestamp":
		return Timestamp
	case "io.debezium.time.Interval":
		return Interval
	}
	return Any
}

// TypeOf returns the type that best holds the values of a schema.
func TypeOf(s *connect.Schema) Type {
	switch kind := meaningOf(s).kind; kind {
	case Any:
	case Decimal:
		scale, ok := s.Scale()
		if !ok {
			return Type{Kind: Decimal, Scale: AnyScale}
		}
		digits, _ := strconv.Atoi(s.Parameters["connect.decimal.precision"])
		return Type{Kind: Decimal, Size: max(digits, 0) + max(-scale, 0)*min(digits, 1), Scale: max(scale, 0)}
	case Bits:
		length, _ := strconv.Atoi(s.Parameters["length"])
		return Type{Kind: Bits, Size: max(length, 0)}
	default:
		return Type{Kind: kind, Verbatim: kind == JSON}
	}
	if s.Type == connect.Array {
		if item := TypeOf(s.Item); item.Kind != Array && (item.Kind != JSON || item.Verbatim) {
			return Type{Kind: Array, Item: &item}
		}
	}
	return plainType(s.Type)
}

// Infer returns the type that best holds values like v, which has no schema.
func Infer(v connect.Value) Type {
	t := plainType(v.Type())
	if t.Kind == Int || t.Kind == Float {
		t.Size = 64
	}
	return t
}

func plainType(t connect.Type) Type {
	switch {
	case t == connect.Bool:
		return Type{Kind: Bool}
	case t.IsInteger():
		return Type{Kind: Int, Size: 8 << (t - connect.Int8)}
	case t.IsFloat():
		return Type{Kind: Float, Size: 32 << (t - connect.Float32)}
	case t == connect.Bytes:
		return Type{Kind: Bytes}
	case t == connect.Instant:
		return Type{Kind: Timestamp}
	case t.IsNested():
		return Type{Kind: JSON}
	}
	return Type{Kind: Text}
}

const (
	epochMicrosName    = "sinkworker.time.EpochMicros"
	epochNanosName     = "sinkworker.time.EpochNanos"
	zonedTimestampName = "io.debezium.time.ZonedTimestamp"
)

// AsTimestamp returns a schema that reads a field as a point in time: a string
// in ISO 8601, or an integer of micro- or nanoseconds. The field's own schema
// may be nil, and is returned if it can't be read so.
func AsTimestamp(s *connect.Schema, nanos bool) *connect.Schema {
	timestamp := connect.Schema{Type: connect.Int64, Optional: true}
	if s != nil {
		timestamp = *s
	}
	switch {
	case meaningOf(s).kind != Any:
		return s
	case timestamp.Type == connect.String:
		timestamp.Name = zonedTimestampName
	case !timestamp.Type.IsInteger():
		return s
	case nanos:
		timestamp.Name = epochNanosName
	default:
		timestamp.Name = epochMicrosName
	}
	return connect.Intern(timestamp)
}
