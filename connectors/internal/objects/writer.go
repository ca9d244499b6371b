package objects

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/format"
	"github.com/sinkworker/sinkworker/internal/base/throttle"
)

// skipInterval is how often a cursor moves for records that were all filtered out.
const skipInterval = 5 * time.Second

// Close gives uploads this long to end or be aborted, and less once the worker has
// stopped waiting for a call. The partition's next owner cleans up the rest.
const (
	tidyTime        = 2 * time.Second
	overdueTidyTime = 200 * time.Millisecond
)

// writer implements [connect.Writer] and [connect.Revoker]. The worker's goroutine fills and
// closes segments, and a goroutine for each partition with closed ones commits them.
type writer struct {
	sink   *Sink
	config *Config
	task   connect.Task

	encoders   []*format.Encoder
	separators [][]byte
	placed     placed
	partitions map[connect.Partition]*partition
	open       usage
	sealed     []*segment                     // not yet dispatched
	setbacks   map[connect.Partition]*setback // of the partitions that are held
	throttle   throttle.Throttle

	ctx        context.Context // of the commits, until Close
	cancel     context.CancelFunc
	tidy       context.Context // of their cleaning up
	endTidy    context.CancelFunc
	tidyTime   time.Duration
	committers sync.WaitGroup
	progress   chan struct{}

	mu             sync.Mutex
	queued         usage
	queuedSegments int
	durable        connect.Offsets // not yet reported
	failed         []*partition    // not yet held
	err            error
}

func (s *Sink) newWriter(task connect.Task) *writer {
	w := &writer{
		sink: s, config: &s.config, task: task,
		partitions: make(map[connect.Partition]*partition),
		setbacks:   make(map[connect.Partition]*setback),
		tidyTime:   tidyTime,
		progress:   make(chan struct{}, 1),
		durable:    make(connect.Offsets),
	}
	for _, output := range s.config.Outputs {
		w.encoders = append(w.encoders, output.Format.NewEncoder())
		w.separators = append(w.separators, []byte(output.Format.Framing.Between))
	}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.tidy, w.endTidy = context.WithCancel(context.Background())
	s.writers.Add(1)
	return w
}

func (w *writer) Write(ctx context.Context, batch *connect.Batch) error {
	for id := range batch.Next {
		p := w.partitions[id]
		if p == nil {
			return unassigned(id)
		}
		p.lineage = batch.Lineage[id]
		if p.lingers {
			w.hold(p) // which cuts its records from the batch
		}
	}
	if err := w.addAll(ctx, batch); err != nil {
		return err
	}
	for id, next := range batch.Next {
		w.partitions[id].written = next
	}

	share := w.keepToShare()
	w.dispatch()
	err := w.await(ctx, batch.Hurry, func() bool {
		backlog := w.queuedSegments > 2 && w.queued.exceeds(usage{maxQueuedBuffers, maxQueuedBytes})
		return w.queuedSegments == 0 || !backlog && !w.open.plus(w.queued).exceeds(share)
	})
	if err != nil {
		return err
	}
	w.holdFailed()
	w.warnOfTombstones(batch)
	return nil
}

func unassigned(p connect.Partition) error {
	return connect.Bug("%s was written before it was assigned", p)
}

// addAll puts the batch's records in their objects. What is added can't be taken
// out, so a bad record is rejected before the next is added: Reject may cut there.
func (w *writer) addAll(ctx context.Context, batch *connect.Batch) error {
	now := time.Now()
	var rejected []bool
	var p *partition
	for i := range batch.Records {
		r := &batch.Records[i]
		if batch.IsCut(r) || rejected != nil && rejected[i] {
			continue
		}
		if p == nil || p.id != r.Origin {
			if p = w.partitions[r.Origin]; p == nil {
				return unassigned(r.Origin)
			}
		}
		err := w.add(p, r, now)
		if err == nil {
			continue
		}
		rejections := []connect.Rejection{{Index: i, Err: err}}
		if rejected == nil { // so that the batch waits for the dead-letter topic once
			rejected = make([]bool, len(batch.Records))
			rejections = append(rejections, w.foresee(batch, i+1, now)...)
		}
		for _, rejection := range rejections {
			rejected[rejection.Index] = true
		}
		if err := batch.Reject(ctx, rejections...); err != nil {
			return err
		}
	}
	return nil
}

// warnOfTombstones counts those that the config has left out of the batch.
func (w *writer) warnOfTombstones(batch *connect.Batch) {
	nulls := 0
	for id := range batch.Next {
		if p := w.partitions[id]; p != nil {
			nulls, p.nulls = nulls+p.nulls, 0
		}
	}
	if nulls > 0 {
		w.task.Warn(connect.Warning{Kind: "tombstone", Count: nulls, Dropped: true,
			Message: "records with a null value are not written, as " + KeyNulls + " is ignore"})
	}
}

func (w *writer) Flush(ctx context.Context, c connect.Checkpoint) (connect.Offsets, error) {
	now, all := time.Now(), c.Final || w.config.Rotation.EachFlush
	for id, next := range c.Written {
		p := w.partitions[id]
		if p == nil {
			continue
		}
		p.written = max(p.written, next)
		switch {
		case p.open != nil:
			if all || p.open.isDue(now) {
				w.seal(p, p.written)
			}
		case p.written > p.sealedTo && (all || p.cursor == nil || now.After(p.skipAfter)):
			w.seal(p, p.written)
			p.skipAfter = now.Add(skipInterval)
		}
	}
	w.keepToShare() // another task may have started
	w.dispatch()
	if err := w.await(ctx, nil, func() bool { return !all || w.queuedSegments == 0 }); err != nil {
		return nil, err
	}
	w.holdFailed()
	return w.takeDurable(c.Written), nil
}

func (w *writer) Revoke(ctx context.Context, written connect.Offsets) (connect.Offsets, error) {
	var leaving []*partition
	for id, next := range written {
		delete(w.setbacks, id)
		p := w.partitions[id]
		if p == nil {
			continue
		}
		leaving = append(leaving, p)
		if next != connect.NoOffset && (p.open != nil || next > p.sealedTo) {
			w.seal(p, max(p.written, next))
		}
	}
	w.dispatch()
	err := w.await(ctx, nil, func() bool {
		return !slices.ContainsFunc(leaving, func(p *partition) bool { return p.committing })
	})
	if err != nil {
		return nil, err
	}
	for _, p := range leaving {
		if p.setback != nil {
			w.task.Log.Warn("a partition leaves with records that its next owner must write", "partition", p.id, "error", p.setback.cause)
		}
		w.dropOpen(p)
		delete(w.partitions, p.id)
	}
	return w.takeDurable(written), nil
}

// takeDurable returns how far the given partitions have got since it was last asked.
func (w *writer) takeDurable(written connect.Offsets) connect.Offsets {
	w.mu.Lock()
	defer w.mu.Unlock()
	durable := make(connect.Offsets)
	for id, next := range w.durable {
		end, asked := written[id]
		if asked && end != connect.NoOffset {
			durable[id] = min(next, end)
			if p := w.partitions[id]; p != nil {
				p.reportedTo = next
			}
		}
		if asked || w.partitions[id] == nil {
			delete(w.durable, id)
		}
	}
	return durable
}

func (w *writer) dropOpen(p *partition) {
	if p.open != nil {
		w.open = w.open.minus(p.open.usage)
		p.open.release()
		p.open = nil
	}
}

func (w *writer) Close() error {
	w.cancel()
	timer := time.AfterFunc(w.tidyTime, w.endTidy)
	w.committers.Wait()
	timer.Stop()
	for _, p := range w.partitions {
		w.sealed = append(w.sealed, p.queue...)
		if p.open != nil {
			w.sealed = append(w.sealed, p.open)
		}
	}
	for _, seg := range w.sealed {
		seg.release()
	}
	if w.partitions != nil {
		w.sink.writers.Add(-1)
	}
	w.partitions, w.sealed = nil, nil
	return nil
}

// keepToShare closes the largest segments early if the open ones take more than
// this writer's share of the Pool, which it returns.
func (w *writer) keepToShare() usage {
	limits := w.config.Pool.Limits()
	if limits.SpillErr != nil && w.throttle.Allow(keySpillDir) {
		w.task.Warn(connect.Warning{Kind: "spill_failed", Count: 1,
			Message: fmt.Sprintf("can't spill to disk, so objects are closed early: see %s: %v", keySpillDir, limits.SpillErr)})
	}
	share := usage{limits.Buffers, limits.Bytes}.over(w.sink.writers.Load())
	if !w.open.exceeds(share) {
		return share
	}

	var open []*segment
	for _, p := range w.partitions {
		if p.open != nil {
			open = append(open, p.open)
		}
	}
	tooMany := w.open.buffers > share.buffers
	slices.SortFunc(open, func(a, b *segment) int {
		if tooMany && a.usage.buffers != b.usage.buffers {
			return b.usage.buffers - a.usage.buffers
		}
		return cmp.Compare(b.usage.bytes, a.usage.bytes)
	})
	target := share.minus(share.over(4))
	for _, seg := range open {
		if w.open.exceeds(target) {
			w.seal(seg.partition, seg.partition.written)
		}
	}
	return share
}
