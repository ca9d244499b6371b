package elasticsearch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/lanes"
)

// largestGuess bounds the room that a write takes before it knows its records' sizes.
const largestGuess = 16 << 20

var errTombstone = fmt.Errorf("it is a tombstone, and %s is fail", nullsKey)

type writer struct {
	*sink
	log     *slog.Logger
	targets map[string]*target // by topic
	skips   skips

	// lines is new for each write, because requests point into it and may outlive the write.
	lines []byte

	// These are reused.
	actions      []action
	id, document []byte
	lanes        [][]*action
	laneOf       map[uint64]int // by identity
}

func (w *writer) Assign(context.Context, []connect.Partition) (connect.Offsets, error) {
	return nil, nil
}

// Write returns once the server has answered for every record.
func (w *writer) Write(ctx context.Context, batch *connect.Batch) error {
	write := &lanes.Write{Batch: batch, Log: w.log}
	invalid, err := w.encodeAll(ctx, batch.Records)
	if err != nil {
		return err
	}
	if err := write.Run(w.spread(), func(i int) error { return w.sendLane(ctx, write, w.lanes[i]) }); err != nil {
		return err
	}
	// Last, so that an outage does not repeat them in the dead-letter topic.
	var byPolicy [lanes.Ignore + 1][]connect.Rejection
	for _, rejection := range invalid {
		policy := w.onInvalid
		if _, ok := errors.AsType[malformedError](rejection.Err); ok && w.onMalformed != lanes.Reject {
			policy = w.onMalformed
		}
		byPolicy[policy] = append(byPolicy[policy], rejection)
	}
	for policy, rejections := range byPolicy {
		if err := write.Discard(ctx, lanes.Policy(policy), rejections...); err != nil {
			return err
		}
	}
	return nil
}

// encodeAll fills the actions, and returns the records that make none.
func (w *writer) encodeAll(ctx context.Context, records []connect.Record) (invalid []connect.Rejection, err error) {
	w.actions, w.lines = w.actions[:0], make([]byte, 0, min(int64(len(records))*w.recordSize.Load(), largestGuess))
	var t *target
	for i := range records {
		r := &records[i]
		if i == 0 || r.Topic != records[i-1].Topic {
			t = w.targetFor(r.Topic)
		}
		tombstone, bad := r.Value.Value.IsNull(), t.nameErr
		switch {
		case tombstone && w.onNull == "fail":
			bad = errTombstone
		case tombstone && (w.onNull == "ignore" || r.Key.Value.IsNull() || !t.usesKey(r)):
			continue // no document has its ID
		case bad != nil:
			if _, ok := errors.AsType[connect.Problem](bad); ok {
				return nil, bad
			}
		case !tombstone && !t.ready:
			if bad, err = w.prepare(ctx, t, r.Value.Schema); err != nil {
				return nil, err
			}
		}
		a := action{record: i, target: t}
		if bad == nil {
			bad = w.encode(r, &a)
		}
		if bad != nil {
			invalid = append(invalid, connect.Rejection{Index: i, Err: bad})
		} else {
			w.actions = append(w.actions, a)
		}
	}
	if len(w.actions) > 0 {
		w.recordSize.Store(int64(len(w.lines)/len(w.actions))*17/16 + 1)
	}
	return invalid, nil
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
		if a.keyed && count > 1 {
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

func (w *writer) Flush(_ context.Context, c connect.Checkpoint) (connect.Offsets, error) {
	w.logSkips()
	return c.Written, nil
}

func (w *writer) Close() error {
	w.logSkips()
	return nil
}

// skips counts, between two log lines, the records that changed nothing because of what the server already held.
type skips struct {
	mu      sync.Mutex
	count   int64
	example []any
}

func (s *skips) add(r *connect.Record, a *action) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.count++; s.count == 1 {
		s.example = []any{"index", a.target.name, "topic", r.Origin.Topic, "partition", r.Origin.Index, "offset", r.Offset}
	}
}

func (w *writer) logSkips() {
	if w.skips.count == 0 {
		return
	}
	message := "skipped records for a version conflict: normal in a replay; if the topic was re-created, set " + conflictKey + "=overwrite"
	if w.streams {
		message = "skipped records whose IDs the data stream holds: normal in a replay; if keys repeat or the topic was re-created, set " +
			ignoreKeyKey + "=true and " + strategyKey + "=topic.partition.offset.topicid"
	}
	level := slog.LevelWarn
	if w.onConflict == "ignore" {
		level = slog.LevelInfo
	}
	counts := []any{"skipped", w.skips.count, "total", w.skipped.Add(w.skips.count)}
	w.log.Log(context.Background(), level, message, append(counts, w.skips.example...)...)
	w.skips.count = 0
}
