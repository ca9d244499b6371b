package lanes

import (
	"context"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// grace is how long the requests in flight may go on once the worker waits for a write.
const grace = 800 * time.Millisecond

// Writer is all of a [connect.Writer] and [connect.Revoker] but Write and Close, for a sink whose writes are durable at once.
type Writer struct {
	Task connect.Task

	held   map[connect.Partition]bool // has every assigned partition
	outage error                      // which the last write met, and the next returns
}

// NewWriter returns a Writer with no partitions.
func NewWriter(task connect.Task) *Writer {
	return &Writer{Task: task, held: make(map[connect.Partition]bool)}
}

// Tuning is that of a sink which uses a Writer.
func Tuning(batchRecords int) connect.Tuning {
	return connect.Tuning{BatchRecords: batchRecords, FlushInterval: connect.EveryWrite, Cuts: true}
}

// Assign leaves the offsets to the consumer group.
func (w *Writer) Assign(_ context.Context, partitions []connect.Partition) (connect.Offsets, error) {
	for _, p := range partitions {
		w.held[p] = false
	}
	return nil, nil
}

// Flush has nothing to do.
func (w *Writer) Flush(_ context.Context, c connect.Checkpoint) (connect.Offsets, error) {
	return c.Written, nil
}

// Revoke forgets the partitions.
func (w *Writer) Revoke(_ context.Context, written connect.Offsets) (connect.Offsets, error) {
	durable := make(connect.Offsets)
	for p, next := range written {
		delete(w.held, p)
		if next != connect.NoOffset {
			durable[p] = next
		}
	}
	return durable, nil
}

// Deliver has send work on the batch, and then tells the worker how far each partition got.
//
// An outage that comes after some records were accepted is returned by the next call, so that those are flushed first.
// Otherwise they would be sent again, and a rate limit below one batch would never let the connector advance.
func (w *Writer) Deliver(ctx context.Context, batch *connect.Batch, send func(context.Context, *Write) error) error {
	if w.outage != nil {
		return w.outage
	}
	write := &Write{
		Records: batch.Records, writer: w, batch: batch,
		reject: func(rejections []connect.Rejection) error { return batch.Reject(ctx, rejections...) },
		done:   make([]bool, len(batch.Records)), troubles: make(map[connect.Partition]error),
	}
	err := write.withGrace(ctx, send)
	if write.refusal != nil {
		return write.refusal
	}

	stops, advanced := write.cutUndone()
	for p := range advanced {
		w.held[p] = false
	}
	for _, p := range write.wanting {
		w.held[p] = false
	}
	for p := range write.troubles {
		w.held[p] = true
	}
	if write.doubt != nil && w.allHeld() {
		err = gravest(err, write.doubt)
		clear(write.troubles)
	}
	if isLasting(err) || err != nil && len(advanced) == 0 {
		return err
	}

	if err := write.RejectNow(); err != nil {
		return err
	}
	for p, cause := range write.troubles {
		if next, stopped := stops[p]; stopped && batch.Next[p] == next { // and not at a bad record before that
			w.Task.Hold(p, next, cause)
		}
	}
	write.reportOmissions(ctx)
	w.outage = err
	return nil
}

func (w *Writer) allHeld() bool {
	for _, held := range w.held {
		if !held {
			return false
		}
	}
	return true
}

// withGrace gives up the requests that outlast a hurry. That is no error: their records are cut like any others.
func (w *Write) withGrace(ctx context.Context, send func(context.Context, *Write) error) error {
	requests, giveUp := context.WithCancel(ctx)
	defer giveUp()
	hurry := w.batch.Hurry
	go func() {
		select {
		case <-hurry:
			time.AfterFunc(grace, giveUp)
		case <-requests.Done():
		}
	}()
	err := send(requests, w)
	if err != nil && requests.Err() != nil && !isLasting(err) {
		return ctx.Err()
	}
	return err
}

// cutUndone cuts each partition at its first record that is not dealt with. It also returns those that got anywhere.
func (w *Write) cutUndone() (stops connect.Offsets, advanced map[connect.Partition]bool) {
	stops, advanced = make(connect.Offsets), make(map[connect.Partition]bool)
	for i := range w.Records {
		r := &w.Records[i]
		if i > 0 && w.done[i] == w.done[i-1] && r.Origin == w.Records[i-1].Origin {
			continue
		}
		switch _, stopped := stops[r.Origin]; {
		case stopped:
		case w.done[i]:
			advanced[r.Origin] = true
		default:
			stops[r.Origin] = r.Offset
			w.batch.Cut(r.Origin, r.Offset)
		}
	}
	return stops, advanced
}
