// Package cell turns a record's value into what a column takes. It knows
// Connect's and Debezium's logical types, and no database.
package cell

import (
	"math"
	"strconv"
	"strings"
	"time"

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
	Hstore
	Point
	Geometry
	Other // the database parses it from text
)

var kindNames = [...]string{
	"any", "boolean", "integer", "float", "decimal", "text", "bytes", "JSON", "UUID",
	"date", "time", "timestamp", "timestamp with zone", "time with zone", "interval", "bits", "array",
	"hstore", "point", "geometry", "other",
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

	Members string // of MySQL's ENUM or SET, each in single quotes

	Step    time.Duration // the finest part of a second that a time keeps; 0 for any
	Least   time.Duration // the finest unit of an Interval that has no seconds
	Guesses bool          // text that reads as a number is kept as one
	Endless bool          // a time may lie outside the years 1 to 9999
	InBytes bool          // the Size of a Text or Other counts bytes
	Single  bool          // a Decimal is kept as a 32-bit float
	Doubles bool          // a number is kept as a 64-bit integer or else as a double, whatever the Kind
}

// AnyScale is the Scale of a Decimal whose values each have their own.
const AnyScale = math.MaxInt32

// Unsigned64 is MySQL's BIGINT UNSIGNED, which goes beyond an int64.
var Unsigned64 = Type{Kind: Decimal, Size: 20, Unsigned: true}

// meaning is what a schema says about its values, beyond their type.
type meaning struct {
	kind     Kind // Any for a plain value
	time     connect.Temporal
	unsigned bool // an int64 that holds the bits of MySQL's BIGINT UNSIGNED
}

var timeKinds = [...]Kind{connect.Date: Date, connect.TimeOfDay: Time, connect.Timestamp: Timestamp, connect.Duration: Interval}

func meaningOf(s *connect.Schema) meaning {
	if s == nil {
		return meaning{}
	}
	if t := s.Temporal(); t.Kind != connect.NoTime {
		switch kind, hasOffset := timeKinds[t.Kind], t.Unit == 0 && !t.WallClock; {
		case hasOffset && kind == Timestamp:
			return meaning{kind: Instant, time: t}
		case hasOffset && kind == Time:
			return meaning{kind: ZonedTime, time: t}
		default:
			return meaning{kind: kind, time: t}
		}
	}
	_, isDecimal := s.Scale()
	source := strings.ToUpper(s.Parameters["__debezium.source.column.type"]) // there under column.propagate.source.type
	switch {
	case s.Type == connect.Int64 && (strings.HasPrefix(source, "BIGINT UNSIGNED") || source == "SERIAL"):
		return meaning{kind: Decimal, unsigned: true}
	case isDecimal, s.Name == "io.debezium.data.VariableScaleDecimal" && s.FieldIndex("scale") >= 0 && s.FieldIndex("value") >= 0:
		return meaning{kind: Decimal}
	case s.Type == connect.String && s.Name == "io.debezium.data.Json":
		return meaning{kind: JSON}
	case s.Type == connect.String && s.Name == "io.debezium.data.Uuid":
		return meaning{kind: UUID}
	case s.Type == connect.Bytes && s.Name == "io.debezium.data.Bits":
		return meaning{kind: Bits}
	case s.Type == connect.Struct && strings.HasPrefix(s.Name, "io.debezium.data.geometry."):
		return meaning{kind: Geometry}
	}
	return meaning{}
}

// TypeOf returns the type that best holds the values of a schema.
func TypeOf(s *connect.Schema) Type {
	switch from := meaningOf(s); from.kind {
	case Any:
	case Decimal:
		if from.unsigned {
			return Unsigned64
		}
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
		return Type{Kind: from.kind, Verbatim: from.kind == JSON}
	}
	if s.Type == connect.Array {
		if item := TypeOf(s.Item); item.Kind != Array && item.Kind != Geometry && (item.Kind != JSON || item.Verbatim) {
			return Type{Kind: Array, Item: &item}
		}
	}
	return plainType(s.Type)
}

// Infer returns the type that best holds values like v, which has no schema.
func Infer(v connect.Value) Type {
	if v.IsRounded() {
		return Type{Kind: Decimal, Scale: AnyScale}
	}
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

// AsTimestamp returns a schema that reads a field as a point in time: a string
// in ISO 8601, or an integer of micro- or nanoseconds. The field's own schema
// may be nil, and is returned if it can't be read so.
func AsTimestamp(s *connect.Schema, nanos bool) *connect.Schema {
	timestamp := connect.Schema{Type: connect.Int64, Optional: true}
	if s != nil {
		timestamp = *s
	}
	as := connect.Temporal{Kind: connect.Timestamp}
	switch {
	case meaningOf(s).kind != Any, timestamp.Type != connect.String && !timestamp.Type.IsInteger():
		return s
	case timestamp.Type == connect.String:
	case nanos:
		as.Unit = time.Nanosecond
	default:
		as.Unit = time.Microsecond
	}
	timestamp.Name = as.SchemaName()
	return connect.Intern(timestamp)
}
