package rows

import (
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/spool"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func object(pairs ...connect.Value) connect.Data { return connect.Data{Value: connect.MapValue(pairs)} }

type row struct {
	ID   int64  `parquet:"id"`
	Text string `parquet:"text,optional"`
}

// Whatever the upserts and deletes, the files hold each id's last row, within their bounds.
func TestFilesHoldTheLastRows(t *testing.T) {
	id, text := connect.StringValue("id"), connect.StringValue("text")
	schema, err := NewSchema(object(id, connect.Int64Value(0), text, text), []string{"id"}, Options{})
	must(t, err)
	by, err := ParsePartitionBy("bucket(text, 3)")
	must(t, err)
	schema, spec, err := by.Spec(schema, Options{})
	must(t, err)
	layout, err := NewLayout(schema, spec, []string{"id"}, Options{})
	must(t, err)

	for seed := range uint64(30) {
		random, pool := rand.New(rand.NewPCG(seed, 0)), spool.NewPool(1<<20, 0, t.TempDir())
		pending, want := Pending{Pool: pool}, make(map[int64]string)
		var change Change
		for range 200 {
			n, content := random.Int64N(60)-30, ""
			for range random.IntN(40) {
				content += []string{"a", "~", "\x7f", "é", "\U0010ffff"}[random.IntN(5)]
			}
			if want[n] = content; random.IntN(4) > 0 {
				must(t, change.Put(layout, object(id, connect.Int64Value(n), text, connect.StringValue(content))))
			} else {
				must(t, change.Delete(layout, connect.Data{Value: connect.Int64Value(n)}))
				delete(want, n)
			}
			pending.Add(&change, new(Load))
		}

		got, count := make(map[int64]string), 0
		for _, f := range pending.Seal(schema, iceberg.NewPartitionSpec()) {
			out := pool.NewBuffer()
			described, err := f.Write(out, "file")
			must(t, err)
			if f.deletes {
				continue
			}
			rows, err := parquet.Read[row](out, out.Size())
			must(t, err)
			count += int(described.Count())
			lower, upper := described.LowerBoundValues()[2], described.UpperBoundValues()[2]
			for _, r := range rows {
				got[r.ID] = r.Text
				if r.Text < string(lower) || upper != nil && r.Text > string(upper) || !utf8.Valid(lower) || !utf8.Valid(upper) {
					t.Fatalf("seed %d: %q is outside %q and %q", seed, r.Text, lower, upper)
				}
			}
		}
		if !maps.Equal(got, want) || count != len(want) {
			t.Fatalf("seed %d: %d rows %v, want %v", seed, count, got, want)
		}
	}
}

func TestLimitsOfASchema(t *testing.T) {
	var wide []connect.Value
	for n := range maxFieldID + 1 {
		wide = append(wide, connect.StringValue(strings.Repeat("k", 1+n%100)+string(rune('A'+n/100))), connect.BoolValue(true))
	}
	deep, name := connect.BoolValue(true), connect.StringValue("a")
	for range maxDepth + 1 {
		deep = connect.MapValue([]connect.Value{name, deep})
	}
	sparse := []connect.Value{connect.MapValue(wide[:4000])}
	for range 1000 {
		sparse = append(sparse, connect.MapValue(nil))
	}
	for want, record := range map[string]connect.Data{
		"5000 fields": object(wide...), "32 deep": {Value: deep}, "nulls included": object(name, connect.ArrayValue(sparse)),
	} {
		if _, err := NewSchema(record, nil, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
