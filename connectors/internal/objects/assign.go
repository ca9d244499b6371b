package objects

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// trialPatience is how long one Assign waits to learn whether held partitions can
// go on, since the others wait with it.
const trialPatience = 2 * time.Second

func (w *writer) Assign(ctx context.Context, ids []connect.Partition) (connect.Offsets, error) {
	held := w.stillFailing(ctx, ids)
	ids = slices.DeleteFunc(slices.Clone(ids), func(id connect.Partition) bool { return w.partitions[id] != nil || held[id] != nil })
	var mu sync.Mutex
	resume, others := make(connect.Offsets), w.sink.predecessors(ctx)
	err := each(ctx, make(semaphore, Concurrency), ids, func(id connect.Partition) (err error) {
		p, next := &partition{id: id, streams: make(map[streamKey]*stream), newestTime: math.MinInt64}, connect.NoOffset
		if w.config.ExactlyOnce {
			p.cursor, next, err = w.sink.claim(ctx, w.task, id, others)
		}
		if err != nil && !w.sink.confines(ctx, err) {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			held[id] = err
			return nil
		}
		if p.cursor == nil {
			p.replay = w.setbacks[id]
		}
		if next != connect.NoOffset {
			resume[id] = next
		}
		w.partitions[id] = p
		delete(w.setbacks, id)
		return nil
	})
	if err != nil {
		return nil, err
	}
	for id, cause := range held {
		w.task.Hold(id, connect.NoOffset, cause)
	}
	return resume, nil
}

// stillFailing tries the files that held partitions failed at, and returns why
// those must stay held that have not been seen to work. A Try that takes long goes
// on in the background, and a later call finds its outcome.
func (w *writer) stillFailing(ctx context.Context, ids []connect.Partition) map[connect.Partition]error {
	for _, id := range ids {
		if b := w.setbacks[id]; b != nil && b.trial == nil {
			w.beginTrial(b)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, trialPatience)
	defer cancel()
	failing := make(map[connect.Partition]error)
	for _, id := range ids {
		b := w.setbacks[id]
		if b == nil || b.trial == nil {
			continue
		}
		if cause := b.outcome(ctx); cause != nil {
			failing[id] = cause
		}
	}
	return failing
}

func (w *writer) beginTrial(b *setback) {
	failure, ok := errors.AsType[fileError](b.cause)
	if !ok {
		return // taking the cursor over is the trial
	}
	trial := make(chan error, 1)
	b.trial = trial
	w.committers.Go(func() {
		trial <- each(w.ctx, w.sink.trials, []*File{&failure.file}, func(f *File) error { return w.sink.store.Try(w.ctx, f) })
	})
}

// outcome returns the trial's error, or the old cause while it has none.
func (b *setback) outcome(ctx context.Context) error {
	if len(b.trial) == 0 && !b.slow {
		select {
		case err := <-b.trial:
			b.trial = nil
			return err
		case <-ctx.Done():
			b.slow = true
		}
	}
	if len(b.trial) == 0 {
		return b.cause
	}
	err := <-b.trial
	b.trial = nil
	return err
}
