//go:build servers

package s3

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestRandomValuesAreReadBack(t *testing.T) {
	t.Parallel()
	const seeds, rows = 60, 12
	for _, format := range []string{"parquet", "avro", "json", "raw", "csv"} {
		t.Run(format, func(t *testing.T) {
			var values []connect.Data
			for seed := range uint64(seeds) {
				g := generator{rand.New(rand.NewPCG(seed, 15))}
				schema := connect.Intern(g.record(0, 1))
				if format == "raw" || format == "csv" {
					schema = connect.Intern(connect.Schema{Type: connect.Bytes})
				}
				for range rows {
					values = append(values, connect.Data{Schema: schema, Value: g.value(schema)})
				}
			}

			var got []any
			for line := range strings.Lines(python("canonical.py", format)(t, writeObjects(t, format, values))) {
				var object []any
				harness.Check(t, json.Unmarshal([]byte(line), &object))
				got = append(got, object...)
			}
			if len(got) != len(values) {
				t.Fatalf("read %d rows, want %d", len(got), len(values))
			}
			for i, value := range values {
				if diff := cmp.Diff(canonical(format, value), got[i]); diff != "" {
					t.Fatalf("seed %d, row %d (-written +read):\n%s", i/rows, i%rows, diff)
				}
			}
		})
	}
}

// writeObjects gives the values to a sink, and returns a glob of its objects in order.
func writeObjects(t *testing.T, format string, values []connect.Data) string {
	s := &scene{t: t, store: sharedStore(t)}
	s.bucket = s.store.NewBucket(t)
	props := harness.Merge(s.bucket.Props(), harness.Props{"format.class": format})
	if format == "csv" {
		props = s.aivenConnector("t", harness.Props{
			"aws.s3.prefix": "topics/t/0/", "format.output.fields": "value,offset", "file.compression.type": "none",
		})
	}
	sink, problems := class(t, props["connector.class"]).Build(props)
	harness.Check(t, problems.Err())
	w, err := sink.Open(t.Context(), connect.Task{Connector: "c"})
	harness.Check(t, err)
	defer w.Close()

	p := connect.Partition{Topic: "t"}
	batch := &connect.Batch{
		Next:   connect.Offsets{p: int64(len(values))},
		Reject: func(_ context.Context, rejections ...connect.Rejection) error { return rejections[0].Err },
	}
	for i, value := range values {
		batch.Records = append(batch.Records, connect.Record{Origin: p, Offset: int64(i), Topic: p.Topic, Value: value})
	}
	_, err = w.Assign(t.Context(), []connect.Partition{p})
	harness.Check(t, err)
	harness.Check(t, w.Write(t.Context(), batch))
	_, err = w.Flush(t.Context(), connect.Checkpoint{Written: batch.Next, Final: true})
	harness.Check(t, err)
	return filepath.Join(s.bucket.Download(""), "topics", "t", "*", "*")
}

// canonical returns what testdata/canonical.py should print for d.
func canonical(format string, d connect.Data) any {
	s, v := d.Schema, d.Value
	scale, isDecimal := s.Scale()
	switch t := v.Type(); {
	case t == connect.Null:
		return nil
	case t == connect.Bool:
		return v.Bool()
	case t.IsInteger():
		return canonicalInteger(format, d)
	case t.IsFloat():
		return canonicalFloat(format, v)
	case isDecimal:
		return number(fmt.Sprint(connect.Unscaled(v), "e", -scale))
	case t == connect.String:
		return "text " + v.Text()
	case t == connect.Bytes && format == "json":
		return "text " + base64.StdEncoding.EncodeToString(v.Bytes())
	case t == connect.Bytes:
		return fmt.Sprintf("bytes %x", v.Bytes())
	}

	list, object, items := []any{}, map[string]any{}, v.Items()
	for i, item := range items {
		switch {
		case s.Type == connect.Struct:
			object[s.Fields[i].Name] = canonical(format, connect.Data{Schema: s.Fields[i].Schema, Value: item})
		case s.Type == connect.Array:
			list = append(list, canonical(format, connect.Data{Schema: s.Item, Value: item}))
		case i%2 == 1:
			key := canonical(format, connect.Data{Schema: s.Key, Value: items[i-1]})
			value := canonical(format, connect.Data{Schema: s.Item, Value: item})
			object[items[i-1].Text()] = value
			if format == "json" {
				list = append(list, []any{key, value})
			} else {
				list = append(list, map[string]any{"key": key, "value": value})
			}
		}
	}
	if s.Type == connect.Struct || s.Type == connect.Map && s.Key.Type == connect.String {
		return object
	}
	return list
}

func number(text string) string {
	n, _ := new(big.Rat).SetString(text)
	return "number " + n.RatString()
}

func canonicalInteger(format string, d connect.Data) string {
	t, v := d.Schema.Temporal(), d.Value
	nanos := v.Int()*int64(t.Unit) + int64(v.Nanos())
	switch {
	case format == "json" && v.Nanos() > 0:
		return number(fmt.Sprint(nanos, "e-6"))
	case format == "json", t.Kind == connect.NoTime, t.Kind == connect.Duration, format == "avro" && d.Schema.Name == "io.debezium.time.NanoTime":
		return fmt.Sprint("number ", v.Int())
	case t.Kind == connect.Date:
		return fmt.Sprint("date ", v.Int())
	case t.Kind == connect.TimeOfDay:
		return fmt.Sprint("time ", nanos)
	case t.WallClock:
		return fmt.Sprint("local-timestamp ", nanos)
	default:
		return fmt.Sprint("timestamp ", nanos)
	}
}

func canonicalFloat(format string, v connect.Value) string {
	switch f := v.Float(); {
	case math.IsNaN(f):
		return "text NaN"
	case math.IsInf(f, 1):
		return "text Infinity"
	case math.IsInf(f, -1):
		return "text -Infinity"
	case format == "json":
		return number(strconv.FormatFloat(f, 'e', -1, 32<<(v.Type()-connect.Float32)))
	default:
		return "number " + new(big.Rat).SetFloat64(f).RatString()
	}
}
