package elasticsearch

import (
	"context"
	"errors"
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/lanes"
)

// largestGuess bounds the room that a write takes before it knows its records' sizes.
const largestGuess = 16 << 20

var errTombstone = fmt.Errorf("it is a tombstone, and %s is fail", nullsKey)

type writer struct {
	*lanes.Writer
	*sink
	targets map[string]*target // by topic

	// lines is new for each write, because requests point into it and may outlive the write.
	lines []byte

	// These are reused.
	actions      []action
	id, document []byte
	lanes        [][]*action
	laneOf       map[uint64]int // by identity
}

func (w *writer) Write(ctx context.Context, batch *connect.Batch) error {
	return w.Deliver(ctx, batch, func(ctx context.Context, write *lanes.Write) error {
		if err := w.encodeAll(ctx, write); err != nil {
			return err
		}
		if err := w.checkOccupants(ctx, write); err != nil {
			return err
		}
		return write.Run(w.spread(), w.inFlight, func(i int) error { return w.sendLane(ctx, write, w.lanes[i]) })
	})
}

// Close leaves the sink's connections to the other tasks.
func (w *writer) Close() error { return nil }

// encodeAll fills the actions, and deals with the records that make none.
func (w *writer) encodeAll(ctx context.Context, write *lanes.Write) error {
	records := write.Records
	w.actions, w.lines = w.actions[:0], make([]byte, 0, min(int64(len(records))*w.recordSize.Load(), largestGuess))
	var t *target
	probe := false
	for i := range records {
		r := &records[i]
		if i == 0 || r.Topic != records[i-1].Topic || r.Origin != records[i-1].Origin {
			if write.Interrupted() {
				return nil
			}
			if probe = write.IsProbe(i); probe {
				delete(w.targets, r.Topic) // the repair may have been to delete the index
			}
			t = w.targetFor(r.Topic)
		}
		if write.IsStopped(i) {
			continue
		}
		err := w.add(ctx, write, action{record: i, target: t, probe: probe})
		if concernsOneIndex(err) {
			write.Hold(i, err)
		} else if err != nil {
			return err
		}
	}
	if len(w.actions) > 0 {
		w.recordSize.Store(int64(len(w.lines)/len(w.actions))*17/16 + 1)
	}
	return nil
}

// add completes a record's action and keeps it, or discards the record.
func (w *writer) add(ctx context.Context, write *lanes.Write, a action) (err error) {
	r, t := &write.Records[a.record], a.target
	tombstone, bad := r.Value.Value.IsNull(), t.nameErr
	switch {
	case tombstone && w.onNull == "fail":
		bad = errTombstone
	case tombstone && (w.onNull == "ignore" || r.Key.Value.IsNull() || t.idsOf(r) != fromKey): // no document has its ID
		write.Discard(a.record, lanes.IgnoredTombstone, nil)
		return nil
	case bad != nil:
		if connect.ScopeOf(bad) == connect.ConfigScope {
			return bad
		}
	default:
		if err := w.claim(ctx, t, r); err != nil {
			return err
		}
		if !tombstone && !t.ready {
			if bad, err = w.prepare(ctx, t, r.Value.Schema); err != nil {
				return err
			}
		}
	}
	if bad == nil {
		bad = w.encode(r, &a)
	}
	if bad == nil {
		w.actions = append(w.actions, a)
		return nil
	}
	policy := w.onInvalid
	if _, ok := errors.AsType[malformedError](bad); ok && w.onMalformed != nil {
		policy = w.onMalformed
	}
	write.Discard(a.record, policy, bad)
	return nil
}

// spread fills one lane after another with an even share, except that a document's later actions follow its first.
// It returns how many lanes it used.
func (w *writer) spread() int {
	if len(w.actions) == 0 {
		return 0
	}
	count := min(w.inFlight, len(w.actions), 1+max((len(w.actions)-1)/w.batchSize, (len(w.lines)-1)/w.bulkBytes))
	for len(w.lanes) < count {
		w.lanes = append(w.lanes, nil)
	}
	for i := range w.lanes {
		w.lanes[i] = w.lanes[i][:0]
	}
	clear(w.laneOf)
	for i := range w.actions {
		a, lane := &w.actions[i], i*count/len(w.actions)
		if a.ids == fromKey && count > 1 {
			if first, ok := w.laneOf[a.identity]; ok {
				lane = first
			} else {
				w.laneOf[a.identity] = lane
			}
		}
		w.lanes[lane] = append(w.lanes[lane], a)
	}
	return count
}
