// Package lanes lets a sink send one batch over several connections at once. Each lane keeps its own order, and says
// what became of each record. A partition is then cut, or held, at its first record that is not dealt with.
package lanes

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// Turn is how long a lane goes on with one batch. What is left waits for a later one, so that a slow path or index
// does not keep the other partitions waiting.
const Turn = time.Second

// Write is one batch on its way. Its lanes share it, and name records by their index.
type Write struct {
	Records []connect.Record

	writer *Writer
	batch  *connect.Batch
	reject func([]connect.Rejection) error
	done   []bool

	failed, anyStopped atomic.Bool

	mu         sync.Mutex // also for the batch
	troubles   map[connect.Partition]error
	wanting    []connect.Partition // see AskForMore
	doubt      error               // the gravest cause given to Suspect
	rejections []connect.Rejection
	refusal    error // from Batch.Reject
	omissions  []omission
}

// Run calls send for each of n lanes, atOnce at a time, and waits for all. A failure cancels no other lane, because a
// request that is given up may still be applied later, out of order; lanes watch [Write.Interrupted] instead.
func (w *Write) Run(n, atOnce int, send func(lane int) error) error {
	errs := make([]error, n)
	var taken atomic.Int64
	work := func() {
		for lane := int(taken.Add(1)) - 1; lane < n && !w.Interrupted(); lane = int(taken.Add(1)) - 1 {
			errs[lane] = connect.Safely(func() error { return send(lane) })
			if errs[lane] != nil {
				w.failed.Store(true)
			}
		}
	}
	var group sync.WaitGroup
	for range min(n, atOnce) - 1 {
		group.Go(work)
	}
	work()
	group.Wait()
	return gravest(errs...)
}

// Interrupted reports whether to start no more requests, because a lane has failed or the worker is waiting.
func (w *Write) Interrupted() bool {
	select {
	case <-w.batch.Hurry:
		return true
	default:
		return w.failed.Load()
	}
}

// Done notes that the destination has a record.
func (w *Write) Done(index int) { w.done[index] = true }

// IsDone reports whether a record of the caller's own lane is dealt with.
func (w *Write) IsDone(index int) bool { return w.done[index] }

// Hold notes trouble with a record's own path or index. Its partition goes no further.
func (w *Write) Hold(index int, cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	p := w.Records[index].Origin
	w.troubles[p] = cmp.Or(w.troubles[p], cause)
	w.anyStopped.Store(true)
}

// Suspect is Hold for a cause that may also be the whole destination's. It counts as that if no partition is left.
func (w *Write) Suspect(index int, cause error) {
	w.Hold(index, cause)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.doubt = gravest(w.doubt, cause)
}

// IsStopped reports whether a record is not to be sent, because its partition is held or stopped at a bad record.
func (w *Write) IsStopped(index int) bool {
	if !w.anyStopped.Load() {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	r := &w.Records[index]
	return w.troubles[r.Origin] != nil || w.batch.IsCut(r)
}

// IsProbe reports whether an earlier write held a record's partition, so that little time should be spent on it.
func (w *Write) IsProbe(index int) bool { return w.writer.held[w.Records[index].Origin] }

// AskForMore is for a failure that only later records can explain. The worker retries a hold with one record. If this
// is such a one, it reports true: left alone, the record then comes again with those that follow it.
func (w *Write) AskForMore(index int) bool {
	p := w.Records[index].Origin
	if !w.IsProbe(index) || index+1 < len(w.Records) && w.Records[index+1].Origin == p || index > 0 && w.Records[index-1].Origin == p {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wanting = append(w.wanting, p)
	return true
}

// gravest prefers a bug or a config error, and then the outage that asks for the longest wait.
func gravest(errs ...error) (worst error) {
	longest := &connect.OutageError{}
	for _, err := range errs {
		if isLasting(err) {
			return err
		}
		if outage, ok := errors.AsType[*connect.OutageError](err); ok && outage.RetryAfter > longest.RetryAfter {
			worst, longest = err, outage
		} else if worst == nil {
			worst = err
		}
	}
	return worst
}

func isLasting(err error) bool { return connect.ScopeOf(err) >= connect.TaskScope }
