package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"
	"github.com/twmb/avro/ocf"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/spool"
	"github.com/sinkworker/sinkworker/internal/java/tostring"
)

// write returns the objects that hold the values, with a new one at each change of shape.
func write(t *testing.T, f Format, values ...connect.Data) (objects [][]byte) {
	t.Helper()
	f.Fields = []Field{Value}
	var stream Stream
	var shape Shape
	var rows *spool.Buffer
	encoder, pool := f.NewEncoder(), spool.NewPool(1<<30, 0, "")
	finish := func() {
		var out bytes.Buffer
		if err := f.Finish(&out, shape, rows); err != nil {
			t.Fatal(err)
		}
		objects, rows = append(objects, out.Bytes()), nil
	}
	for _, value := range values {
		row, next, err := encoder.Append(nil, &stream, &connect.Record{Value: value})
		if err != nil {
			t.Fatalf("%s: %v", tostring.Append(nil, value), err)
		}
		if rows != nil && next != shape {
			finish()
		}
		if shape = next; rows == nil {
			rows = pool.NewBuffer()
		}
		rows.Append(row)
	}
	finish()
	return objects
}

// read decodes objects with the libraries' own readers.
func read(t *testing.T, kind Kind, objects ...[]byte) (rows []any) {
	t.Helper()
	for _, object := range objects {
		var next func(*map[string]any) error
		if kind == Avro {
			reader, err := ocf.NewReader(bytes.NewReader(object))
			if err != nil {
				t.Fatal(err)
			}
			next = func(row *map[string]any) error { return reader.Decode(row) }
		} else {
			reader := parquet.NewReader(bytes.NewReader(object))
			next = func(row *map[string]any) error { return reader.Read(row) }
		}
		for {
			row := make(map[string]any)
			if err := next(&row); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				t.Fatal(err)
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// schemaless returns the value that JSON of the same shape converts to.
func schemaless(v any) connect.Value {
	var items []connect.Value
	switch v := v.(type) {
	case bool:
		return connect.BoolValue(v)
	case int:
		return connect.Int64Value(int64(v))
	case float64:
		return connect.Float64Value(v)
	case string:
		return connect.StringValue(v)
	case []any:
		for _, item := range v {
			items = append(items, schemaless(item))
		}
		return connect.ArrayValue(items)
	case object:
		for _, item := range v {
			items = append(items, schemaless(item))
		}
		return connect.MapValue(items)
	default:
		return connect.Value{}
	}
}

// object is names and values in turn.
type object []any

func loose(objects ...object) (values []connect.Data) {
	for _, o := range objects {
		values = append(values, connect.Data{Value: schemaless(o)})
	}
	return values
}

// plain drops what inference may change: null fields, and the type of a whole number.
func plain(v any) any {
	switch v := v.(type) {
	case int:
		return float64(v)
	case int64:
		return float64(v)
	case []any:
		items := []any{}
		for _, item := range v {
			items = append(items, plain(item))
		}
		return items
	case object:
		fields := make(map[string]any)
		for i := 0; i < len(v); i += 2 {
			fields[v[i].(string)] = v[i+1]
		}
		return plain(fields)
	case map[string]any:
		fields := make(map[string]any)
		for name, field := range v {
			if field != nil {
				fields[name] = plain(field)
			}
		}
		return fields
	default:
		return v
	}
}

// randomShape returns a maker of values that have one type in each place.
func randomShape(random *rand.Rand, depth int) func() any {
	var value func() any
	switch kind := random.IntN(7); {
	case depth == 0 || depth < 4 && kind == 0:
		fields := make([]func() any, 1+random.IntN(4))
		for i := range fields {
			fields[i] = randomShape(random, depth+1)
		}
		value = func() any {
			o := object{}
			for _, i := range random.Perm(len(fields))[random.IntN(2):] {
				o = append(o, fmt.Sprint("f", i), fields[i]())
			}
			return o
		}
	case depth < 4 && kind <= 2:
		item := randomShape(random, depth+1)
		value = func() any {
			items := make([]any, random.IntN(4))
			for i := range items {
				items[i] = item()
			}
			return items
		}
	case kind == 3:
		value = func() any { return random.IntN(2) == 0 }
	case kind == 4:
		value = func() any { return strings.Repeat("é", random.IntN(3)) }
	default:
		value = func() any {
			return []any{random.IntN(2000) - 1000, random.IntN(9), random.NormFloat64()}[random.IntN(3)]
		}
	}
	return func() any {
		if depth > 0 && random.IntN(5) == 0 {
			return nil
		}
		return value()
	}
}

func TestSchemalessValuesSurvive(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		var objects []object
		var want []any
		for range 2 {
			next := randomShape(random, 0)
			for range 15 {
				objects = append(objects, next().(object))
				want = append(want, objects[len(objects)-1])
			}
		}
		for _, kind := range []Kind{Avro, Parquet} {
			f := Format{Kind: kind, Codec: Compression(seed % 3)}
			written := write(t, f, loose(objects...)...)
			if diff := cmp.Diff(plain(want), unfolded(plain(want), plain(read(t, kind, written...)))); diff != "" {
				t.Fatalf("seed %d, kind %d: %s", seed, kind, diff)
			}
			if !cmp.Equal(written, write(t, f, loose(objects...)...), cmp.Comparer(bytes.Equal)) {
				t.Fatalf("seed %d, kind %d: a replay gives other bytes", seed, kind)
			}
		}
	}
}

func TestInferenceStartsAnObjectOnlyWhenItMust(t *testing.T) {
	for name, c := range map[string]struct {
		values  []object
		objects int
	}{
		"fewer fields, in any order": {[]object{{"a", 1, "b", "x"}, {"b", "y", "a", nil}, {}}, 1},
		"a new field":                {[]object{{"a", 1}, {"b", 1}, {"a", 2}, {"b", 2}}, 2},
		"a fraction":                 {[]object{{"a", 1}, {"a", 1.5}, {"a", 2}}, 2},
		"an integer beyond a float":  {[]object{{"a", 1.5}, {"a", 1<<53 + 1}}, 2},
		"a type for a null":          {[]object{{"a", nil}, {"a", true}, {"a", nil}}, 2},
		"a type that keeps changing": {[]object{{"a", 1}, {"a", "x"}, {"a", 2}, {"a", "y"}}, 2},
		"a large integer":            {[]object{{"a", 1}, {"a", 1<<53 + 1}}, 1},
	} {
		if got := len(write(t, Format{Kind: Parquet}, loose(c.values...)...)); got != c.objects {
			t.Errorf("%s: %d objects, want %d", name, got, c.objects)
		}
	}
}

func TestAwkwardNamesAndMixedArrays(t *testing.T) {
	value := loose(object{"a-b", 1, "a_b", 2, "1st", 3, "", 4, "mixed", []any{1, "x", object{"k", nil}}})
	mixed := []any{"1", `"x"`, `{"k":null}`}
	for kind, want := range map[Kind]object{
		Avro:    {"a_b2", 1, "a_b", 2, "_1st", 3, "_", 4, "mixed", mixed},
		Parquet: {"a-b", 1, "a_b", 2, "1st", 3, "", 4, "mixed", mixed},
	} {
		if diff := cmp.Diff(plain([]any{want}), plain(read(t, kind, write(t, Format{Kind: kind}, value...)...))); diff != "" {
			t.Errorf("kind %d: %s", kind, diff)
		}
	}
}

func record(version int, fields ...connect.Field) *connect.Schema {
	return connect.Intern(connect.Schema{Type: connect.Struct, Name: "Row", Version: version, Fields: fields})
}

func field(name string, s connect.Schema) connect.Field {
	return connect.Field{Name: name, Schema: connect.Intern(s)}
}

func row(s *connect.Schema, values ...connect.Value) connect.Data {
	return connect.Data{Schema: s, Value: connect.StructValue(values)}
}

func TestCompatibility(t *testing.T) {
	narrow, wide := field("n", connect.Schema{Type: connect.Int32}), field("n", connect.Schema{Type: connect.Int64})
	v1 := row(record(1, narrow), connect.Int32Value(1))
	v2 := row(record(2, wide, field("x", connect.Schema{Type: connect.Bool, Optional: true})), connect.Int64Value(2), connect.BoolValue(true))
	v3 := row(record(3, wide, field("x", connect.Schema{Type: connect.Bool})), connect.Int64Value(3), connect.BoolValue(true))
	v4 := row(record(4, append(v2.Schema.Fields[:2:2], field("y", connect.Schema{Type: connect.Bool, Optional: true}))...),
		connect.Int64Value(4), connect.Value{}, connect.BoolValue(true))
	narrowed := row(record(5, field("n", connect.Schema{Type: connect.Float32})), connect.Float32Value(0.5))
	defaulted := row(record(5, wide, field("x", connect.Schema{Type: connect.Bool, Default: connect.BoolValue(true)})), v3.Value.Items()...)
	for _, c := range []struct {
		mode   Compatibility
		values []connect.Data
		want   string
	}{
		{Unchecked, []connect.Data{v1, v2}, `{"n":1}{"n":2,"x":true}`},
		{Strict, []connect.Data{v1, v1, v2, v1}, `{"n":1}{"n":1} {"n":2,"x":true} {"n":1}`},
		{Backward, []connect.Data{v1, v2, v1}, `{"n":1} {"n":2,"x":true}{"n":1,"x":null}`},
		{Forward, []connect.Data{v2, v3}, `{"n":2,"x":true}{"n":3,"x":true}`},
		// What can't be projected starts an object, and loses nothing.
		{Backward, []connect.Data{v3, v1}, `{"n":3,"x":true} {"n":1}`},
		{Forward, []connect.Data{v2, v4, v2, v4}, `{"n":2,"x":true} {"n":4,"x":null,"y":true}{"n":2,"x":true,"y":null}{"n":4,"x":null,"y":true}`},
		{Backward, []connect.Data{narrowed, v2}, `{"n":0.5} {"n":2,"x":true}`},
		{Backward, []connect.Data{narrowed, v1, row(v1.Schema, connect.Int32Value(1<<24+1))}, `{"n":0.5}{"n":1.0} {"n":16777217}`},
		{Backward, []connect.Data{defaulted, row(v2.Schema, connect.Int64Value(2), connect.Value{})}, `{"n":3,"x":true} {"n":2,"x":null}`},
		{Forward, []connect.Data{v1, v2}, `{"n":1} {"n":2,"x":true}`},
	} {
		if got := bytes.Join(write(t, Format{Compatibility: c.mode}, c.values...), []byte(" ")); string(got) != c.want {
			t.Errorf("mode %d gave %s, want %s", c.mode, got, c.want)
		}
	}
}

func TestBadRecordsLeaveTheStreamAlone(t *testing.T) {
	var deep any
	for range maxDepth + 2 {
		deep = []any{deep}
	}
	var wide object
	for i := range maxNodes + 1 {
		wide = append(wide, fmt.Sprint(i), 0)
	}
	price := record(1, field("price", connect.Schema{
		Type: connect.Bytes, Name: connect.DecimalName, Parameters: map[string]string{"scale": "1", precisionParameter: "2"},
	}))
	for want, value := range map[string]connect.Data{
		"nested more than":                   loose(object{"a", deep})[0],
		"more than 10000 fields":             loose(wide)[0],
		`"price": the decimal has more`:      row(price, connect.DecimalValue(big.NewInt(-100))),
		"it makes more than 4194304 values":  loose(object{"a", append(slices.Repeat([]any{object{}}, 5000), wide[:2000])})[0],
		`"price": it is null`:                row(price, connect.Value{}),
		"it makes more than 1048576 Parquet": loose(object{"a", append(make([]any, 2000), wide[:2000])})[0],
	} {
		var stream Stream
		encoder := (&Format{Kind: Parquet, Fields: []Field{Value}}).NewEncoder()
		got, _, err := encoder.Append([]byte("kept"), &stream, &connect.Record{Value: value})
		if err == nil || !strings.Contains(err.Error(), want) || string(got) != "kept" || stream != (Stream{}) {
			t.Errorf("got %.20q, %v, and the stream %v; want %q", got, err, stream, want)
		}
	}
}

func TestRowsAllocateNothing(t *testing.T) {
	r := &connect.Record{Value: loose(object{"id", 1, "tags", []any{"a"}, "user", object{"name", "x"}})[0]}
	for _, kind := range []Kind{JSON, Avro, Parquet} {
		var stream Stream
		encoder, buffer := (&Format{Kind: kind, Fields: []Field{Value}}).NewEncoder(), make([]byte, 0, 256)
		if allocations := testing.AllocsPerRun(100, func() {
			if _, _, err := encoder.Append(buffer, &stream, r); err != nil {
				t.Fatal(err)
			}
		}); allocations > 0 {
			t.Errorf("a row of kind %d takes %v allocations", kind, allocations)
		}
	}
}
