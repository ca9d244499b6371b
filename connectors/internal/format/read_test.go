package format

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

// readBack returns the rows as a verification sees them, of a task that began with the first value.
func readBack(t *testing.T, kind Kind, values ...connect.Data) (rows []string) {
	f := Format{Kind: kind}
	for _, object := range write(t, f, values...) {
		if err := f.Read(inMemory(object).Reader(), func(row []byte) { rows = append(rows, string(row)) }); err != nil {
			t.Fatal(err)
		}
	}
	return rows
}

func TestARowReadsTheSameWhateverCameBeforeIt(t *testing.T) {
	distinct := []any{"x", 1, 2.0, 2.5e-9, 1e10, 1e25, 1<<53 + 1, 1 << 53, true, object{}, object{"a", 1}, object{"a", object{"b", nil}}, []any{}, []any{nil},
		[]any{1, 2}, []any{2, 1}, []any{[]any{1}, []any{}, []any{2, 3}}, []any{[]any{1, 2}, []any{3}}, []any{object{"a", 1}, nil, object{"b", []any{"y"}}}}
	var values []connect.Data
	for _, v := range distinct {
		values = append(values, loose(object{"v", v})...)
	}
	for i := range maxRootGrowths + 2 {
		values = append(values, loose(object{fmt.Sprint("k", i), i})...)
	}
	for i := range maxRestarts + 2 {
		values = append(values, connect.Data{Value: schemaless([]any{i, object{"a", i}}[i%2])})
	}
	for _, kind := range []Kind{Avro, Parquet} {
		rows := readBack(t, kind, values...)
		for i, value := range values {
			if i > len(distinct) && i < maxRootGrowths { // these only use up the room for keys
				continue
			}
			if alone := readBack(t, kind, value)[0]; alone != rows[i] || slices.Index(rows, alone) != i && i < len(distinct) {
				t.Errorf("kind %d: row %d is %q, and %q after a restart, as row %d is", kind, i, rows[i], alone, slices.Index(rows, alone))
			}
		}
	}
}
