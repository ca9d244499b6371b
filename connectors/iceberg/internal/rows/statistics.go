package rows

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
)

// boundLength is how many characters or bytes a bound keeps, as in Iceberg's default.
const boundLength = 16

// statistics has what a manifest tells of each leaf column of a file.
type statistics []leafStatistics

type leafStatistics struct {
	*column
	values, nulls, nans int64
	lower, upper        parquet.Value // null until there is a value
}

func newStatistics(leaves []*column) statistics {
	all := make(statistics, len(leaves))
	for i, leaf := range leaves {
		all[i].column = leaf
	}
	return all
}

func (all statistics) observe(leaf int, values []parquet.Value) {
	s := &all[leaf]
	if s.repeated {
		return
	}
	s.values += int64(len(values))
	for i := range values {
		switch v := &values[i]; {
		case v.IsNull():
			s.nulls++
		case s.stored.Type.IsFloat() && math.IsNaN(floatOf(v)):
			s.nans++
		case s.lower.IsNull():
			s.lower, s.upper = *v, *v
		case s.compare(v, &s.upper) > 0:
			s.upper = *v
		case s.compare(v, &s.lower) < 0:
			s.lower = *v
		}
	}
	s.lower, s.upper = s.lower.Clone(), s.upper.Clone()
}

func floatOf(v *parquet.Value) float64 {
	if v.Kind() == parquet.Float {
		return float64(v.Float())
	}
	return v.Double()
}

func (s *leafStatistics) compare(a, b *parquet.Value) int {
	switch s.stored.Type {
	case connect.Bool, connect.Int32:
		return cmp.Compare(a.Int32(), b.Int32())
	case connect.Int64:
		return cmp.Compare(a.Int64(), b.Int64())
	case connect.Float32, connect.Float64:
		x, y := floatOf(a), floatOf(b)
		return cmp.Or(cmp.Compare(x, y), cmp.Compare(math.Copysign(1, x), math.Copysign(1, y))) // -0 comes before 0
	}
	x, y := a.ByteArray(), b.ByteArray()
	if s.binding.To.Kind == cell.Decimal && x[0] != y[0] {
		return cmp.Compare(int8(x[0]), int8(y[0]))
	}
	return bytes.Compare(x, y)
}

func (all statistics) addTo(b *iceberg.DataFileBuilder) *iceberg.DataFileBuilder {
	values, nulls, nans := make(map[int]int64), make(map[int]int64), make(map[int]int64)
	lower, upper := make(map[int][]byte), make(map[int][]byte)
	for _, s := range all {
		if s.repeated {
			continue
		}
		values[s.ID], nulls[s.ID] = s.values, s.nulls
		if s.stored.Type.IsFloat() {
			nans[s.ID] = s.nans
		}
		if s.lower.IsNull() {
			continue
		}
		lower[s.ID] = s.shorten(s.lower.AppendBytes([]byte{}))
		if bound, ok := s.upperBound(); ok {
			upper[s.ID] = bound
		}
	}
	return b.ValueCounts(values).NullValueCounts(nulls).NaNValueCounts(nans).LowerBoundValues(lower).UpperBoundValues(upper)
}

// shorten returns a bound that is not above the given one.
func (s *leafStatistics) shorten(bound []byte) []byte {
	switch s.Type.(type) {
	case iceberg.DecimalType:
		return connect.DecimalValue(connect.Unscaled(connect.BytesValue(bound))).Bytes()
	case iceberg.BinaryType:
		return slices.Clone(bound[:min(len(bound), boundLength)])
	case iceberg.StringType:
		end := 0
		for range boundLength {
			_, size := utf8.DecodeRune(bound[end:])
			end += size
		}
		return slices.Clone(bound[:end])
	}
	return bound
}

// upperBound raises the last ASCII byte of a bound that was cut short, if it has one.
func (s *leafStatistics) upperBound() ([]byte, bool) {
	whole := s.upper.AppendBytes([]byte{})
	bound := s.shorten(whole)
	if len(bound) == len(whole) || s.binding.To.Kind == cell.Decimal {
		return bound, true
	}
	for i, c := range slices.Backward(bound) {
		if c < utf8.RuneSelf-1 {
			return append(bound[:i], c+1), true
		}
	}
	return nil, false
}
