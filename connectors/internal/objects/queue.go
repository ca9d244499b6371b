package objects

import (
	"cmp"
	"context"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

// Writing waits when this much is closed but not yet stored, so that a slow
// store leaves little to do at a stop. Any two segments may wait, whatever their size.
const (
	maxQueuedBuffers = 256
	maxQueuedBytes   = 16 << 20
)

// dispatch hands the sealed segments to their partitions' committers.
func (w *writer) dispatch() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, seg := range w.sealed {
		p := seg.partition
		if p.setback != nil {
			seg.release()
			continue
		}
		if p.replay != nil && p.storedTo > p.replay.lastStored {
			p.replay = nil
		}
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
		err = connect.Safely(func() error { return w.commit(p, head) })
		w.sink.commits.release()
	}
	confined := err != nil && w.sink.confines(w.ctx, err)

	w.mu.Lock()
	defer w.mu.Unlock()
	select {
	case w.progress <- struct{}{}:
	default:
	}
	if confined {
		w.fail(p, err)
		return false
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
		if len(seg.objects) > 0 {
			p.storedTo = seg.next
		}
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

// await waits until done, which runs under the mutex, or until the store fails.
// A hurry ends the wait and is no error.
func (w *writer) await(ctx context.Context, hurry <-chan struct{}, done func() bool) error {
	for {
		w.mu.Lock()
		err, ok := w.err, done()
		w.mu.Unlock()
		if err != nil || ok {
			return err
		}
		select {
		case <-w.progress:
		case <-hurry:
			return nil
		case <-ctx.Done():
			w.tidyTime = overdueTidyTime
			return ctx.Err()
		}
	}
}
