//go:build servers

package s3

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// generator makes random schemas, and values for them that favour the edges.
type generator struct{ *rand.Rand }

func oneOf[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

var timeTypes = []connect.Schema{
	{Type: connect.Int32, Name: connect.DateName},
	{Type: connect.Int32, Name: connect.TimeName},
	{Type: connect.Int64, Name: connect.TimestampName},
	{Type: connect.Int64, Name: "sinkworker.time.EpochMicros"},
	{Type: connect.Int64, Name: "sinkworker.time.EpochNanos"},
	{Type: connect.Int32, Name: "io.debezium.time.Date"},
	{Type: connect.Int32, Name: "io.debezium.time.Time"},
	{Type: connect.Int64, Name: "io.debezium.time.MicroTime"},
	{Type: connect.Int64, Name: "io.debezium.time.NanoTime"},
	{Type: connect.Int64, Name: "io.debezium.time.Timestamp"},
	{Type: connect.Int64, Name: "io.debezium.time.MicroTimestamp"},
	{Type: connect.Int64, Name: "io.debezium.time.NanoTimestamp"},
	{Type: connect.Int64, Name: "io.debezium.time.MicroDuration"},
	{Type: connect.String, Name: "io.debezium.time.ZonedTimestamp"},
}

func (g generator) record(depth, leastFields int) connect.Schema {
	s := connect.Schema{Type: connect.Struct, Name: oneOf(g, "", "Row", "a.Row", "a.b-c")}
	for i := range leastFields + g.IntN(5) {
		field := connect.Field{Name: fmt.Sprint(oneOf(g, "f", "list", "key"), i), Schema: g.schema(depth + 1)}
		if i > 0 && g.IntN(6) == 0 {
			field.Schema = s.Fields[0].Schema
		}
		s.Fields = append(s.Fields, field)
	}
	return s
}

func (g generator) schema(depth int) *connect.Schema {
	var s connect.Schema
	switch kind := g.IntN(12); {
	case depth < 4 && kind < 2:
		s = g.record(depth, 0)
	case depth < 4 && kind < 4:
		s = connect.Schema{Type: connect.Array, Item: g.schema(depth + 1)}
	case depth < 4 && kind == 4:
		key := oneOf(g, connect.Schema{Type: connect.String}, connect.Schema{Type: connect.Int32}, connect.Schema{Type: connect.Int64, Optional: true})
		s = connect.Schema{Type: connect.Map, Key: connect.Intern(key), Item: g.schema(depth + 1)}
	case kind == 5:
		s = connect.Schema{Type: connect.Bytes, Name: connect.DecimalName, Parameters: map[string]string{
			"scale": oneOf(g, "0", "2", "9", "-3"), "connect.decimal.precision": oneOf(g, "9", "18", "35"),
		}}
	case kind == 6 || kind == 7:
		s = oneOf(g, timeTypes...)
	default:
		s.Type = connect.Bool + connect.Type(g.IntN(int(connect.Bytes)))
		if g.IntN(3) == 0 {
			s.Default = g.value(connect.Intern(s))
		}
	}
	s.Optional = g.IntN(2) == 0
	return connect.Intern(s)
}

func (g generator) text() string {
	return oneOf(g, "", "null", "a,b", "é\"\\", "東京\x00😀", "\t\r\u2028", fmt.Sprint(g.Int()))
}

func (g generator) value(s *connect.Schema) connect.Value {
	if s.Optional && g.IntN(4) == 0 {
		return connect.Value{}
	}
	var items []connect.Value
	switch t := s.Type; {
	case s.Temporal().Unit > 0:
		return g.time(s)
	case s.Name == connect.DecimalName:
		precision, _ := strconv.Atoi(s.Parameters["connect.decimal.precision"])
		most, _ := new(big.Int).SetString(strings.Repeat("9", precision), 10)
		return connect.DecimalValue(oneOf(g, most, new(big.Int).Neg(most), big.NewInt(0), big.NewInt(g.Int64N(70_000)-35_000)))
	case t == connect.Bool:
		return connect.BoolValue(g.IntN(2) == 0)
	case t.IsInteger():
		unused := 64 - 8<<(t-connect.Int8)
		return connect.IntValue(t, oneOf(g, math.MinInt64, math.MaxInt64, 0, -1, int64(g.Uint64()))>>unused)
	case t == connect.Float32:
		return connect.Float32Value(oneOf(g, 0, math.MaxFloat32, float32(math.Inf(-1)), float32(math.NaN()), float32(g.NormFloat64())))
	case t == connect.Float64:
		return connect.Float64Value(oneOf(g, 0, -math.MaxFloat64, 1e-300, math.Inf(1), math.NaN(), 0.1, g.NormFloat64()*1e7))
	case t == connect.String:
		return connect.StringValue(g.text())
	case t == connect.Bytes:
		return connect.BytesValue([]byte(oneOf(g, "\xff\x00", g.text())))
	case t == connect.Array:
		for range g.IntN(4) {
			items = append(items, g.value(s.Item))
		}
		return connect.ArrayValue(items)
	case t == connect.Map:
		var keys []connect.Value
		for range g.IntN(4) {
			if key := g.value(s.Key); !slices.ContainsFunc(keys, key.Equal) {
				keys, items = append(keys, key), append(items, key, g.value(s.Item))
			}
		}
		return connect.MapValue(items)
	default:
		for _, field := range s.Fields {
			items = append(items, g.value(field.Schema))
		}
		return connect.StructValue(items)
	}
}

func (g generator) time(s *connect.Schema) connect.Value {
	const twoCenturies = 200 * 365 * 24 * time.Hour
	t := s.Temporal()
	span := int64(twoCenturies / t.Unit)
	count := oneOf(g, 0, -1, g.Int64N(span), -g.Int64N(span))
	if t.Kind == connect.TimeOfDay {
		span = int64(24 * time.Hour / t.Unit)
		count = oneOf(g, 0, span-1, g.Int64N(span))
	}
	v := connect.IntValue(s.Type, count)
	switch s.Name {
	case connect.TimestampName:
		return v.WithNanos(oneOf(g, 0, 0, 0, 0, 456_000, 999_999))
	case connect.TimeName:
		return v.WithNanos(oneOf(g, 0, 0, 0, 456_000))
	}
	return v
}
