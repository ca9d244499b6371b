package iceberg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/iceberg/internal/lake"
	"github.com/sinkworker/sinkworker/connectors/iceberg/internal/rows"
)

// A writer commits before its time once it holds this much.
const (
	maxPendingBytes = 512 << 20
	maxPendingKeys  = 500_000
)

type writer struct {
	*sink
	task  connect.Task
	owner string

	partitions map[connect.Partition]*progress
	targets    map[string]*target
	routes     map[string][]string // a topic and a route value to their tables

	round   int       // counts the calls of Write
	since   time.Time // of the first since the last commit; zero if there was none
	pending rows.Load
	chosen  []choice
}

// progress is how far a partition is written, and committed.
type progress struct {
	anchor        string
	next, durable int64
	lineage       int32
}

// choice is a table that takes the record at hand.
type choice struct {
	*target
	claim *claim
}

func (w *writer) Assign(ctx context.Context, partitions []connect.Partition) (connect.Offsets, error) {
	for _, t := range w.targets {
		t.forgetMetadata() // its cursors may be from before another task's last commit
	}
	anchored := make(map[*target][]connect.Partition)
	for _, p := range partitions {
		anchor := w.anchorOf(p.Topic)
		w.partitions[p] = &progress{anchor: anchor, next: connect.NoOffset, durable: connect.NoOffset}
		if w.exactlyOnce && anchor != "" {
			anchored[w.target(anchor)] = append(anchored[w.target(anchor)], p)
		}
	}

	var refused sync.Map
	anchors, resume := slices.Collect(maps.Keys(anchored)), make(connect.Offsets)
	for i, err := range atOnce(anchors, func(t *target) error { return w.takeOver(ctx, t, anchored[t], &refused) }) {
		t := anchors[i]
		if endsWriter(ctx, err) {
			return nil, err
		}
		for _, p := range anchored[t] {
			if refusal, found := refused.Load(p); found {
				w.letGo(p, refusal.(error))
			} else if err != nil {
				w.letGo(p, t.blame(err))
			} else if c := t.claims[p]; c != nil && c.Resume != connect.NoOffset {
				resume[p] = c.Resume
			}
		}
	}
	return resume, nil
}

// endsWriter reports whether err goes beyond one table.
func endsWriter(ctx context.Context, err error) bool {
	scope := connect.ScopeOf(err)
	return err != nil && (ctx.Err() != nil || errors.Is(err, connect.ErrFenced) || scope == connect.DestinationScope || scope == connect.TaskScope)
}

// letGo holds a partition of which no table has rows that wait.
func (w *writer) letGo(p connect.Partition, cause error) {
	delete(w.partitions, p)
	for _, t := range w.targets {
		delete(t.claims, p)
	}
	w.task.Hold(p, connect.NoOffset, cause)
}

func (w *writer) Write(ctx context.Context, batch *connect.Batch) error {
	limits := w.pool.Limits()
	if w.pending.Bytes >= min(maxPendingBytes, limits.Bytes) || w.pending.Files >= limits.Buffers || w.pending.Keys >= maxPendingKeys {
		if err := w.commit(ctx); err != nil {
			return err
		}
	}
	if w.round++; w.since.IsZero() {
		w.since = time.Now()
	}
	for i := range batch.Records {
		r := &batch.Records[i]
		if batch.IsCut(r) {
			continue
		}
		err := w.add(ctx, r)
		if _, ofTable := errors.AsType[*tableError](err); ofTable && endsWriter(ctx, err) {
			return err
		} else if ofTable {
			w.task.Hold(r.Origin, r.Offset, err)
		} else if err != nil {
			if err := batch.Reject(ctx, connect.Rejection{Index: i, Err: err}); err != nil {
				return err
			}
		}
	}
	for p, next := range batch.Next {
		if at := w.partitions[p]; at != nil {
			at.next, at.lineage = next, batch.Lineage[p]
		}
	}
	return nil
}

// add gives a record to all of its tables or to none.
func (w *writer) add(ctx context.Context, r *connect.Record) error {
	m, names, err := w.route(r)
	if err != nil {
		return err
	}
	if m.skipped != "" {
		w.task.Warn(connect.Warning{Kind: "skipped", Message: m.skipped, Count: 1, Dropped: true})
		return nil
	}

	w.chosen = w.chosen[:0]
	for _, name := range names {
		t := w.target(name)
		c, err := w.join(ctx, t, r, m)
		if err != nil {
			return err
		}
		if c == nil || r.Offset < c.Next {
			continue
		}
		if err := w.prepare(ctx, t, m); err != nil {
			if _, ofTable := errors.AsType[*tableError](err); !ofTable {
				err = fmt.Errorf("it does not fit the table %s: %w", t.name, err)
			}
			return err
		}
		if t.claims[r.Origin] != c {
			return t.blame(lake.ErrReplaced)
		}
		w.chosen = append(w.chosen, choice{t, c})
	}
	for _, t := range w.chosen {
		t.pending.Add(&t.change, &w.pending)
		if t.claim.fed = true; t.change.LeftOut {
			w.task.Warn(connect.Warning{Kind: "ignored", Message: "a field was left out, since " + t.name + " has no column for it", Count: 1})
		}
	}
	return nil
}

func (w *writer) Flush(ctx context.Context, c connect.Checkpoint) (connect.Offsets, error) {
	// The worker's timer may have started a little before ours.
	if c.Final || time.Since(w.since) >= w.interval-w.interval/10 {
		if err := w.commit(ctx); err != nil {
			return nil, err
		}
	}
	durable := make(connect.Offsets)
	for p, written := range c.Written {
		if at := w.partitions[p]; at != nil && at.durable != connect.NoOffset {
			durable[p] = min(at.durable, written)
		}
	}
	return durable, nil
}

func (w *writer) Close() error {
	for _, t := range w.targets {
		t.pending.Release()
	}
	return nil
}
