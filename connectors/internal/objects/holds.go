package objects

import (
	"context"
	"errors"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

// setback is what a writer remembers of a partition whose commit failed. Its
// segments are dropped, so that it takes nothing from the others' budget, and its
// records are read again once the name that failed can be written.
type setback struct {
	cause error

	// Without a cursor, these say what must not be written a second time.
	storedTo   int64
	stored     map[objectKey][]span // from storedTo on
	lastStored int64

	trial chan error // the outcome of the Try that is under way
	slow  bool       // a Try has outlasted an Assign, so none is waited for again
}

type objectKey struct {
	streamKey
	path string
}

type span struct{ first, last int64 }

func (b *setback) isStored(key objectKey, offset int64) bool {
	return offset < b.storedTo ||
		slices.ContainsFunc(b.stored[key], func(s span) bool { return s.first <= offset && offset <= s.last })
}

// fileError is a failure to write one file.
type fileError struct {
	error
	file File // without its body
}

func (e fileError) Unwrap() error { return e.error }

func about(f *File, err error) error {
	if err == nil {
		return nil
	}
	failure := fileError{err, *f}
	failure.file.Body = nil
	return failure
}

// taskError is a failure that one partition met and that is not its own.
type taskError struct{ error }

func (e taskError) Unwrap() error { return e.error }

// confines reports whether a partition's failure leaves the others free to go on.
func (s *Sink) confines(ctx context.Context, err error) (confined bool) {
	_, ofTask := errors.AsType[taskError](err)
	scope := connect.ScopeOf(err)
	if ofTask || scope == connect.TaskScope || errors.Is(err, connect.ErrFenced) || ctx.Err() != nil {
		return false
	}
	if scope == connect.ConfigScope { // a damaged cursor or a lost upload
		return true
	}
	_ = connect.Safely(func() error { // after a panic, err fails the whole writer
		confined = s.store.Confines(ctx, err)
		return nil
	})
	return confined
}

// fail drops a partition's queue after a failed commit. It needs the mutex.
func (w *writer) fail(p *partition, cause error) {
	b := &setback{cause: cause, stored: make(map[objectKey][]span)}
	if earlier := p.replay; earlier != nil {
		b.storedTo, b.lastStored = earlier.storedTo, earlier.lastStored
		for key, spans := range earlier.stored {
			if spans = slices.DeleteFunc(slices.Clone(spans), func(s span) bool { return s.last < p.storedTo }); len(spans) > 0 {
				b.stored[key] = spans
			}
		}
	}
	b.storedTo = max(b.storedTo, p.storedTo)
	b.lastStored = max(b.lastStored, b.storedTo-1)
	for _, seg := range p.queue {
		for _, o := range seg.objects {
			if o.stored {
				b.stored[o.objectKey] = append(b.stored[o.objectKey], span{o.firstOffset, o.lastOffset})
				b.lastStored = max(b.lastStored, o.lastOffset)
			}
		}
		seg.release()
		w.queued = w.queued.minus(seg.usage)
		w.queuedSegments--
	}
	p.queue, p.committing, p.setback = nil, false, b
	w.failed = append(w.failed, p)
}

// holdFailed tells the worker of the partitions whose commits have failed.
func (w *writer) holdFailed() {
	w.mu.Lock()
	failed := w.failed
	w.failed = nil
	w.mu.Unlock()
	for _, p := range failed {
		if w.partitions[p.id] == p { // or else it has been revoked
			w.hold(p)
		}
	}
}

// hold lets go of a partition that has failed. Without a cursor, that waits until
// Flush has reported what it stored, which a restart would otherwise write again.
func (w *writer) hold(p *partition) {
	w.dropOpen(p)
	p.lingers = p.cursor == nil && p.storedTo > p.reportedTo
	next := connect.NoOffset
	w.mu.Lock()
	if p.lingers {
		next, w.durable[p.id] = p.storedTo, p.storedTo
	} else {
		delete(w.durable, p.id)
		delete(w.partitions, p.id)
		w.setbacks[p.id] = p.setback
	}
	w.mu.Unlock()
	w.task.Hold(p.id, next, p.setback.cause)
}
