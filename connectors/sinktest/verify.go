package sinktest

import (
	"errors"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/compare"
)

// verify compares the destination with its records, and then with lists that differ by one.
func verify(w *world) {
	ps := partitions(4)
	sink, _ := w.newSink()
	if _, verifies := sink.(connect.Verifier); !verifies {
		w.Skipf("%T is no Verifier", sink)
	}
	t := w.start(sink, 0, ps...)
	w.produce(10, ps...)
	t.checkpoint()
	w.differences(nil) // which must not disturb the Writer
	w.produce(10, ps...)
	t.finish()

	var records []connect.Record
	for _, p := range ps {
		for _, e := range w.logs[p] {
			records = append(records, t.record(e))
		}
	}
	changed, late := *w.logs[ps[0]][0], t.record(w.add(ps[0], plain))
	changed.Text = "changed"
	all := append(slices.Clone(records), late)
	w.wantDifferences("the records that were written", records)
	w.wantDifferences("a record that was never written", all, compare.Missing)
	w.wantDifferences("all records but one", records[1:], compare.Extra)
	if len(w.differences(append([]connect.Record{t.record(&changed)}, records[1:]...))) == 0 {
		w.Errorf("a record with another text makes no difference")
	}
	w.repair(all)
}

// repair adds the last of the records.
func (w *world) repair(records []connect.Record) {
	inspector := w.inspect()
	defer inspector.Close()
	repairer, repairs := inspector.(connect.Repairer)
	if !repairs {
		return
	}
	ctx, late := w.Context(), records[len(records)-1:]
	expect := func() error { return inspector.Expect(ctx, records, func(*connect.Item) {}) }
	w.must("Expect", expect())
	if w.dest.Order == LastPerKey {
		denial := errors.New("a newer record has come")
		if err := repairer.Repair(ctx, nil, late, func() error { return denial }); !errors.Is(err, denial) {
			w.Errorf("a Repair that was not confirmed returned %v", err)
		}
		w.wantDifferences("a Repair that was not confirmed", records, compare.Missing)
	}
	w.must("Repair", repairer.Repair(ctx, nil, late, expect))
	w.wantDifferences("a Repair", records)
}

func (w *world) inspect() connect.Inspector {
	sink, _ := w.newSink()
	inspector, err := sink.(connect.Verifier).Inspect(w.Context(), w.identity(0))
	if errors.Is(err, errors.ErrUnsupported) || connect.ScopeOf(err) == connect.ConfigScope {
		w.Skipf("the sink can't be verified: %v", err)
	}
	w.must("Inspect", err)
	return inspector
}

func (w *world) wantDifferences(given string, records []connect.Record, want ...compare.Kind) {
	w.Helper()
	if got := w.differences(records); !slices.Equal(got, want) {
		w.Errorf("verifying with %s finds %v, want %v", given, got, want)
	}
}

func (w *world) differences(records []connect.Record) (kinds []compare.Kind) {
	inspector := w.inspect()
	defer inspector.Close()
	comparison, err := compare.New()
	w.must("comparing", err)
	defer comparison.Close()
	w.must("Expect", inspector.Expect(w.Context(), records, func(item *connect.Item) {
		w.must("Expect", item.Err)
		comparison.Expect(item, compare.Origin{Offset: int64(item.Record)}, compare.Delivered)
	}))
	for _, target := range comparison.Targets() {
		w.must("Scan", inspector.Scan(w.Context(), target, func(item *connect.Item) { comparison.Found(target, item) }))
	}
	_, err = comparison.Match(w.Context(), func(int) bool { return false }, func(d compare.Difference) { kinds = append(kinds, d.Kind) })
	w.must("comparing", err)
	return kinds
}
