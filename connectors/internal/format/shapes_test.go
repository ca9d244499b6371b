package format

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sinkworker/sinkworker/connect"
)

// unfolded returns got with the JSON text parsed wherever it differs from want.
func unfolded(want, got any) any {
	switch g := got.(type) {
	case string:
		var parsed any
		if g != want && json.Unmarshal([]byte(g), &parsed) == nil {
			return plain(parsed)
		}
	case []any:
		for i, item := range g {
			if w, _ := want.([]any); i < len(w) {
				g[i] = unfolded(w[i], item)
			}
		}
	case map[string]any:
		w, _ := want.(map[string]any)
		for name, field := range g {
			g[name] = unfolded(w[name], field)
		}
		if rest, ok := g[restName].(map[string]any); ok {
			delete(g, restName)
			maps.Copy(g, rest)
		}
	}
	return got
}

// wantWhole checks that the values come back from few objects.
func wantWhole(t *testing.T, f Format, mostObjects int, values ...connect.Data) {
	t.Helper()
	var want []any
	for _, value := range values {
		var parsed any
		text, _ := value.AppendJSON(nil, connect.JSONOptions{})
		if err := json.Unmarshal(text, &parsed); err != nil {
			t.Fatal(err)
		}
		want = append(want, plain(parsed))
	}
	for _, f.Kind = range []Kind{Avro, Parquet} {
		objects := write(t, f, values...)
		if len(objects) > mostObjects {
			t.Errorf("kind %d: %d objects, want at most %d", f.Kind, len(objects), mostObjects)
		}
		if got := unfolded(want, plain(read(t, f.Kind, objects...))); !reflect.DeepEqual(got, want) { // cmp takes exponential time in the depth
			t.Errorf("kind %d: got\n%.2000s\nwant\n%.2000s", f.Kind, fmt.Sprint(got), fmt.Sprint(want))
		}
	}
}

func TestChangingShapesMakeFewObjects(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	shapes := []func() any{randomShape(random, 0), randomShape(random, 0), randomShape(random, 0)}
	for name, c := range map[string]struct {
		record  func(i int) object
		objects int
	}{
		"text and object":  {func(i int) object { return object{"v", []any{"x", object{"a", i}}[i%2]} }, 2},
		"number and text":  {func(i int) object { return object{"o", object{"v", []any{i, "7"}[i%2]}} }, 2},
		"keys are data":    {func(i int) object { return object{"id", i, "m", object{fmt.Sprint("k", i), i}} }, maxGrowths + 2},
		"outer keys too":   {func(i int) object { return object{"id", i, fmt.Sprint("k", i), i} }, maxRootGrowths + 2},
		"unrelated shapes": {func(i int) object { return shapes[i%3]().(object) }, 20},
	} {
		t.Run(name, func(t *testing.T) {
			var records []object
			for i := range 400 {
				records = append(records, c.record(i))
			}
			wantWhole(t, Format{}, c.objects, loose(records...)...)
		})
	}
}

func TestAStrayValueLeavesTheColumns(t *testing.T) {
	values := loose(object{"a", 1}, nil, object{"a", 2})
	values[1].Value = connect.StringValue("junk")
	want := []any{object{"a", 1}, object{"value", "junk"}, object{"a", 2}}
	if diff := cmp.Diff(plain(want), plain(read(t, Parquet, write(t, Format{Kind: Parquet}, values...)...))); diff != "" {
		t.Error(diff)
	}
}

func TestNumbersKeepTheirDigits(t *testing.T) {
	half, huge := connect.Float64Value(1.5), connect.Int64Value(1<<53+1)
	long := connect.Float64Value(1234567890123456.78).WithDigits("1234567890123456.78")
	for want, numbers := range map[string][]connect.Value{
		`[1.5 "9007199254740993" "1.5"]`:    {half, huge, half},
		`[1 9007199254740993 "1.5"]`:        {connect.Int64Value(1), huge, half},
		`[1.5 "1234567890123456.78" "1.5"]`: {half, long, half},
	} {
		var values []connect.Data
		for _, n := range numbers {
			values = append(values, connect.Data{Value: connect.MapValue([]connect.Value{connect.StringValue("n"), n})})
		}
		objects := write(t, Format{Kind: Parquet}, values...)
		var got []string
		for _, row := range read(t, Parquet, objects...) {
			got = append(got, fmt.Sprintf("%#v", row.(map[string]any)["n"]))
		}
		if fmt.Sprint(got) != want || len(objects) != 2 {
			t.Errorf("got %s in %d objects, want %s in 2", got, len(objects), want)
		}
	}
}

// tree returns a value of a recursive type, unrolled as a converter does it.
func tree(depth int) connect.Data {
	schema := connect.Schema{Type: connect.Struct, Name: "Node", Version: 1}
	if depth == 0 {
		return connect.Data{Schema: connect.Intern(schema)}
	}
	child := tree(depth - 1)
	var children []connect.Value
	if depth > 1 {
		children = append(children, child.Value)
	}
	schema.Fields = []connect.Field{
		field("n", connect.Schema{Type: connect.Int64}), field("children", connect.Schema{Type: connect.Array, Item: child.Schema}),
	}
	return row(connect.Intern(schema), connect.Int64Value(int64(depth)), connect.ArrayValue(children))
}

func TestRecursiveTypesAtMixedDepths(t *testing.T) {
	for _, mode := range []Compatibility{Strict, Backward, Forward} {
		for objects, depths := range map[int][]int{1: {3, 1, 2, 3}, 2: {1, 50, 1, 2}, maxDeepenings + 2: {1, 2, 1, 3, 4, 5, 6, 7, 2, 8, 40, 1}} {
			var values []connect.Data
			var lines []byte
			for _, depth := range depths {
				values = append(values, tree(depth))
				lines, _ = tree(depth).AppendJSON(lines, connect.JSONOptions{})
			}
			wantWhole(t, Format{Compatibility: mode}, objects, values...)
			if got := write(t, Format{Compatibility: mode}, values...); len(got) != 1 || !bytes.Equal(got[0], lines) {
				t.Errorf("mode %d, depths %v: the JSON objects are %.200s", mode, depths, got)
			}
		}
	}
}

func TestTimesChangeTheirUnitOnlyWhenTheyMust(t *testing.T) {
	const year9999 = 253402300799999
	stamp := record(0, field("at", connect.Schema{Type: connect.Int64, Name: connect.TimestampName}))
	at := func(millis int64, nanos int) connect.Data {
		return row(stamp, connect.Int64Value(millis).WithNanos(nanos))
	}
	clock := record(0, field("at", connect.Schema{Type: connect.Int64, Name: "io.debezium.time.MicroTime"}))
	objects := write(t, Format{Kind: Avro}, at(1, 0), at(1, 2000), at(1, 0), at(1, 3), at(1, 2000), at(year9999, 999_000),
		row(clock, connect.Int64Value(1)), row(clock, connect.Int64Value(-1)))
	var got []string
	for _, object := range objects {
		_, after, _ := strings.Cut(string(object), `"logicalType":"`)
		logical, _, _ := strings.Cut(after, `"`)
		got = append(got, logical)
	}
	if want := []string{"timestamp-millis", "timestamp-micros", "timestamp-nanos", "timestamp-micros", "time-micros", ""}; !cmp.Equal(got, want) {
		t.Errorf("the objects have the types %q, want %q", got, want)
	}
	_, _, err := (&Format{Kind: Parquet, Fields: []Field{Value}}).NewEncoder().Append(nil, new(Stream), &connect.Record{Value: at(year9999, 1)})
	if err == nil || !strings.Contains(err.Error(), `field "at": nanoseconds only reach`) {
		t.Errorf("a time that no unit holds gave %v", err)
	}
}

func TestRawValuesMustNotHoldTheSeparator(t *testing.T) {
	for _, c := range []struct {
		format Format
		value  string
		bad    bool
	}{
		{Format{Kind: Raw, Framing: Framing{AfterEach: "\n"}}, "a\nb", true},
		{Format{Kind: Raw, Framing: Framing{AfterEach: "||"}}, "a|", true},
		{Format{Kind: Raw, Framing: Framing{AfterEach: "||"}}, "|a\nb", false},
		{Format{Kind: Raw, Framing: Framing{AfterEach: "\n"}, Alone: true}, "a\nb", false},
		{Format{Kind: Raw}, "a\nb", false},
		{Format{Kind: CSV, Framing: Framing{Between: "\n"}, PlainValue: true}, "a\n", true},
		{Format{Kind: CSV, Framing: Framing{Between: "\n"}}, "a\n", false},
	} {
		c.format.Fields = []Field{Value}
		r := &connect.Record{Value: connect.Data{Value: connect.StringValue(c.value)}}
		if _, _, err := c.format.NewEncoder().Append(nil, new(Stream), r); (err != nil) != c.bad {
			t.Errorf("%q in %+v gave %v", c.value, c.format, err)
		}
	}
}
