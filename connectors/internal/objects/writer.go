package objects

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/format"
)

// Writing waits when this much is closed but not yet stored, so that a slow
// store leaves little to do at a stop. Any two segments may wait, whatever their size.
const (
	maxQueuedBuffers = 256
	maxQueuedBytes   = 16 << 20
)

// skipInterval is how often a cursor moves for records that were all filtered out.
const skipInterval = 5 * time.Second

// writer implements [connect.Writer]. The worker's goroutine fills and closes
// segments, and a goroutine for each partition with closed ones commits them.
type writer struct {
	sink   *Sink
	config *Config
	task   connect.Task

	encoders   []*format.Encoder
	separators [][]byte
	placed     placed
	partitions map[connect.Partition]*partition
	open       usage
	sealed     []*segment // not yet dispatched
	warned     bool       // that spilling fails

	ctx        context.Context // of the commits, until Close
	cancel     context.CancelFunc
	committers sync.WaitGroup
	progress   chan struct{}

	mu             sync.Mutex
	queued         usage
	queuedSegments int
	durable        connect.Offsets // not yet reported
	err            error
}

func (s *Sink) newWriter(task connect.Task) *writer {
	w := &writer{
		sink: s, config: &s.config, task: task,
		partitions: make(map[connect.Partition]*partition),
		progress:   make(chan struct{}, 1),
		durable:    make(connect.Offsets),
	}
	for _, output := range s.config.Outputs {
		w.encoders = append(w.encoders, output.Format.NewEncoder())
		w.separators = append(w.separators, []byte(output.Format.Framing.Between))
	}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	s.writers.Add(1)
	return w
}

func (w *writer) Assign(ctx context.Context, ids []connect.Partition) (connect.Offsets, error) {
	var added []*partition
	for _, id := range ids {
		if w.partitions[id] == nil {
			p := &partition{id: id, streams: make(map[streamKey]*stream), newestTime: math.MinInt64}
			w.partitions[id], added = p, append(added, p)
		}
	}
	if !w.config.ExactlyOnce {
		return nil, nil
	}
	err := each(ctx, w.sink.commits, added, func(p *partition) (err error) {
		p.cursor, err = w.sink.claim(ctx, w.task, p.id)
		return err
	})
	if err != nil {
		return nil, err
	}
	resume := make(connect.Offsets)
	for _, p := range added {
		if next := p.cursor.state.Next; next != connect.NoOffset {
			resume[p.id] = next
		}
	}
	return resume, nil
}

func (w *writer) Write(ctx context.Context, batch *connect.Batch) error {
	now := time.Now()
	var rejections []connect.Rejection
	var p *partition
	for i := range batch.Records {
		r := &batch.Records[i]
		if p == nil || p.id != r.Origin {
			if p = w.partitions[r.Origin]; p == nil {
				return fmt.Errorf("%s was written before it was assigned", r.Origin)
			}
		}
		if err := w.add(p, r, now); err != nil {
			rejections = append(rejections, connect.Rejection{Index: i, Err: err})
		}
	}
	// The segments just closed may cover these, so none is stored before this.
	if len(rejections) > 0 {
		if err := batch.Reject(ctx, rejections...); err != nil {
			return err
		}
	}
	for id, next := range batch.Next {
		if p = w.partitions[id]; p == nil {
			return fmt.Errorf("%s was written before it was assigned", id)
		}
		p.written = next
	}

	share := w.keepToShare()
	w.dispatch()
	return w.await(ctx, func() bool {
		backlog := w.queuedSegments > 2 && w.queued.exceeds(usage{maxQueuedBuffers, maxQueuedBytes})
		return w.queuedSegments == 0 || !backlog && !w.open.plus(w.queued).exceeds(share)
	})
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
	if err := w.await(ctx, func() bool { return !all || w.queuedSegments == 0 }); err != nil {
		return nil, err
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	durable := w.durable
	w.durable = make(connect.Offsets)
	return durable, nil
}

func (w *writer) Close() error {
	w.cancel()
	w.committers.Wait()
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
	if limits.SpillErr != nil && !w.warned {
		w.warned = true
		w.task.Log.Warn("can't spill to disk, so objects are closed early: see "+keySpillDir, "error", limits.SpillErr)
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

// dispatch hands the sealed segments to their partitions' committers.
func (w *writer) dispatch() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, seg := range w.sealed {
		p := seg.partition
		p.queue = append(p.queue, seg)
		w.queued = w.queued.plus(seg.usage)
		w.queuedSegments++
		if !p.committing {
			p.committing = true
			w.committers.Go(func() {
				for w.commitSome(p) {
				}
			})
		}
	}
	w.sealed = nil
}

// commitSome commits the head of the partition's queue, and reports whether to
// go on.
func (w *writer) commitSome(p *partition) bool {
	err := w.sink.commits.acquire(w.ctx)
	var head []*segment
	if err == nil {
		head = w.head(p)
		err = w.commit(p, head)
		w.sink.commits.release()
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	select {
	case w.progress <- struct{}{}:
	default:
	}
	if err != nil {
		w.err = cmp.Or(w.err, err)
		w.cancel()
		return false
	}
	for _, seg := range head {
		w.queued = w.queued.minus(seg.usage)
		w.queuedSegments--
		w.durable[p.id] = seg.next
	}
	p.queue = slices.Delete(p.queue, 0, len(head))
	p.committing = len(p.queue) > 0
	return p.committing
}

// head returns as many of the partition's queued segments as one commit takes.
func (w *writer) head(p *partition) []*segment {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := 0
	for buffers := 0; n < len(p.queue) && buffers < maxQueuedBuffers/2; n++ {
		buffers += p.queue[n].usage.buffers
	}
	return slices.Clone(p.queue[:n])
}

// await waits until done, which runs under the mutex, or until a commit fails.
func (w *writer) await(ctx context.Context, done func() bool) error {
	for {
		w.mu.Lock()
		err, ok := w.err, done()
		w.mu.Unlock()
		if err != nil || ok {
			return err
		}
		select {
		case <-w.progress:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
