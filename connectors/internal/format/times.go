package format

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// asNumber is the unit of a column that holds times as plain numbers.
const asNumber time.Duration = 0

// unitError says that a column must change its unit to hold a value. Columns start
// with their schema's, so that data which needs no other keeps its type.
type unitError struct {
	column int
	unit   time.Duration
}

func (unitError) Error() string {
	return "nanoseconds only reach from the year 1678 to 2261: write it as text, with TimestampConverter"
}

// timeOf returns the logical type that Avro and Parquet have for a schema, if any.
func timeOf(s *connect.Schema) connect.Temporal {
	if t := s.Temporal(); t.Unit > 0 && t.Kind != connect.Duration && s.Type == carrierOf(t) {
		return t
	}
	return connect.Temporal{}
}

func carrierOf(t connect.Temporal) connect.Type {
	if t.Kind == connect.Date || t.Kind == connect.TimeOfDay && t.Unit == time.Millisecond {
		return connect.Int32
	}
	return connect.Int64
}

// setUnit has the column count in another unit than its schema's.
func (n *node) setUnit(unit time.Duration) {
	n.rescaled = unit != n.time.Unit
	n.time.Unit = unit
	if unit == asNumber {
		n.time = connect.Temporal{}
	}
}

func (n *node) appendTime(dst []byte, v connect.Value) ([]byte, error) {
	declared, count, nanos := n.Temporal(), v.Int(), time.Duration(v.Nanos())
	factor := int64(declared.Unit / n.time.Unit)
	switch {
	case declared.Kind == connect.TimeOfDay && declared.WallClock && (count < 0 || count >= int64(24*time.Hour/declared.Unit)):
		return nil, unitError{n.firstColumn, asNumber} // MySQL's TIME is any length of time
	case nanos%n.time.Unit != 0, factor > 1 && (count >= math.MaxInt64/factor || count < math.MinInt64/factor):
		return nil, unitError{n.firstColumn, coarsestUnit(nanos)}
	}
	return binary.AppendVarint(dst, count*factor+int64(nanos/n.time.Unit)), nil
}

func coarsestUnit(nanos time.Duration) time.Duration {
	unit := time.Millisecond
	for nanos%unit != 0 {
		unit /= 1000
	}
	return unit
}

func (n *node) physicalType() connect.Type {
	if n.time.Kind != connect.NoTime {
		return carrierOf(n.time)
	}
	return n.Type
}
