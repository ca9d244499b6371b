package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/internal/records/compare"
)

const (
	// maxRepairs keeps one run's list within about 200 MB.
	maxRepairs = 1_000_000

	// repairBatch is how many items the sink is given, and may lock, at once.
	repairBatch = 1000
)

var errOvertaken = errors.New("a newer record has come for an item that was being repaired")

// repairs puts a verification's differences right.
type repairs struct {
	*verification
	repairer connect.Repairer // nil if there is to be no repair
	fixes    []fix

	// overtaken has the keys of the fixes, and is true for those with a newer record.
	overtaken map[connect.Removal]bool
}

// fix is the repair of one difference.
type fix struct {
	item   connect.Removal
	remove bool
	redo   []compare.Origin
	count  int64
}

func newRepairs(v *verification) *repairs {
	r := &repairs{verification: v, overtaken: make(map[connect.Removal]bool)}
	if v.Repair {
		r.repairer, _ = v.inspector.(connect.Repairer)
	}
	return r
}

func (r *repairs) add(d compare.Difference) {
	if r.repairer != nil && (d.Remove || d.Redo != nil) && len(r.fixes) < maxRepairs {
		f := fix{connect.Removal{Target: d.Target, Key: d.Key}, d.Remove, d.Redo, d.Count}
		r.fixes, r.overtaken[f.item] = append(r.fixes, f), false
	}
}

func (r *repairs) run(ctx context.Context) error {
	if !r.Repair || r.verdict.Left() == 0 {
		return nil
	}
	if r.repairer == nil {
		r.verdict.notef("the sink %s can't repair this destination: clear it and rewind the connector", r.plan.class)
		return nil
	}
	// Removals come first, since an extra row may hold a unique value. The rest
	// are in the order of their records, so that each log is read about once.
	slices.SortFunc(r.fixes, func(a, b fix) int {
		if a.redo == nil || b.redo == nil {
			return len(a.redo) - len(b.redo)
		}
		return a.redo[0].Compare(b.redo[0])
	})
	for fixes := range slices.Chunk(r.fixes, repairBatch) {
		if err := r.apply(ctx, fixes); err != nil {
			return fmt.Errorf("repair, with %d differences left: %w", r.verdict.Left(), err)
		}
		r.Progress(r.verdict.Repaired, int64(len(r.fixes)))
	}
	switch {
	case len(r.fixes) == maxRepairs:
		r.verdict.notef("one run repairs %d items at most: run it again", maxRepairs)
	case r.verdict.Left() > 0:
		r.verdict.notef("an extra item is deleted only if its key's last record is a delete, and a plain insert is not changed")
		r.verdict.notef("an item is left alone if it may have a newer value: from a record that is on its way, " +
			"another partition, a dead-letter record, or a skipped record with its Kafka key")
	}
	return nil
}

// apply tries again without the items that a newer record has overtaken. If the
// destination refuses a batch, it tries the halves, and leaves a fix that fails alone.
func (r *repairs) apply(ctx context.Context, fixes []fix) error {
	if err := r.confirm(ctx, nil); err != nil { // so that little is left to read while the sink holds locks
		return err
	}
	fixes = slices.DeleteFunc(slices.Clone(fixes), func(f fix) bool { return r.overtaken[f.item] })
	if len(fixes) == 0 {
		return nil
	}
	var removals []connect.Removal
	var origins []compare.Origin
	var count int64
	for _, f := range fixes {
		if f.remove {
			removals = append(removals, f.item)
		}
		origins, count = append(origins, f.redo...), count+f.count
	}
	records, err := r.reread(ctx, origins)
	if err != nil {
		return err
	}
	err = r.repairer.Repair(ctx, removals, records, func() error { return r.confirm(ctx, fixes) })
	switch {
	case err == nil:
		r.verdict.Repaired += count
	case errors.Is(err, errOvertaken):
		return r.apply(ctx, fixes)
	case !errors.Is(err, connect.ErrRefused):
		return err
	case len(fixes) > 1:
		if err := r.apply(ctx, fixes[:len(fixes)/2]); err != nil {
			return err
		}
		return r.apply(ctx, fixes[len(fixes)/2:])
	case len(r.verdict.Notes) < maxLossNotes:
		r.verdict.notef("%s %s is not repaired: %v", fixes[0].item.Target, fixes[0].item.Key, err)
	}
	return nil
}

// confirm reads what has been produced since it last looked. A task can write
// nothing else before the repair has taken hold.
func (r *repairs) confirm(ctx context.Context, fixes []fix) error {
	if err := r.findLogs(ctx, nil); err != nil {
		return err
	}
	err := r.readOn(ctx, func(item *connect.Item, _ compare.Origin, _ compare.Standing) { r.overtake(item) })
	if err == nil && slices.ContainsFunc(fixes, func(f fix) bool { return r.overtaken[f.item] }) {
		return errOvertaken
	}
	return err
}

// overtake gives up the fixes that a newer record's item may touch. A task may
// yet change the target to fit a refused record, whose key is not known.
func (r *repairs) overtake(item *connect.Item) {
	id := connect.Removal{Target: item.Target, Key: string(item.Key)}
	if _, isFixed := r.overtaken[id]; isFixed && id.Key != "" {
		r.overtaken[connect.Removal{Target: strings.Clone(id.Target), Key: id.Key}] = true
	}
	if item.Action != connect.Clear && item.Action != connect.Refuse {
		return
	}
	for id := range r.overtaken {
		if id.Target == item.Target && (id.Key != "" || item.Action == connect.Clear) {
			r.overtaken[id] = true
		}
	}
}

// reread returns the records at the origins, in order, as the sink gets them.
func (r *repairs) reread(ctx context.Context, origins []compare.Origin) (records []connect.Record, err error) {
	slices.SortFunc(origins, compare.Origin.Compare)
	origins = slices.Compact(origins)
	for len(origins) > 0 {
		l, before := r.logs[origins[0].Partition], len(origins)
		for sources, err := range r.reader().Read(ctx, kafka.Range{Partition: l.Partition, From: origins[0].Offset, To: l.committed}) {
			if err != nil {
				return nil, err
			}
			var batch inspected
			for _, source := range sources {
				if len(origins) > 0 && origins[0] == r.originOf(l, source) {
					if _, err := r.process(ctx, l, source, &batch); err != nil {
						return nil, err
					}
					origins = origins[1:]
				}
			}
			for i := range batch.records {
				records = append(records, batch.records[i].Clone())
			}
			break // the next may lie far ahead
		}
		if len(origins) == before {
			return nil, fmt.Errorf("offset %d of %s was compacted meanwhile: run it again", origins[0].Offset, l.Partition)
		}
	}
	return records, nil
}
