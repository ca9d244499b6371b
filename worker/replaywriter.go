package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

var errDeferred = errors.New("the sink has left it for later")

// replayWriter delivers one partition's letters of a round, through a Writer of their own.
type replayWriter struct {
	*replay
	from    *letterPartition
	newer   *newerValues
	origin  connect.Partition
	all     []*replayed
	letters []*replayed // that are not known to be durable

	writer           connect.Writer
	batch            connect.Batch
	arena            connect.Arena
	written, durable int64
	held             error
}

// run goes on even if its caller leaves, since a write that is broken off may be repeated.
func (w *replayWriter) run() (err error) {
	ctx, task := w.life, w.task
	task.Hold = w.hold
	if w.writer, err = w.plan.sink.Open(ctx, task); err != nil {
		return fmt.Errorf("open the sink: %w", err)
	}
	err = w.deliver(ctx)
	if scope := connect.ScopeOf(err); err != nil && scope != connect.PartitionScope && scope != connect.ConfigScope {
		return err
	}

	// The trouble is this partition's, so its letters stay letters and the others go on.
	cause := cmp.Or(err, w.held)
	if cause != nil {
		if err := w.findLanded(ctx); err != nil {
			return err
		}
	}
	for _, letter := range w.all {
		switch {
		case !letter.isExposed:
		case w.canRestore(): // the round stays open, so the next replay does it
			return fmt.Errorf("newer values of %s have yet to be written again: %w", w.origin, cmp.Or(cause, errDeferred))
		default:
			w.takeBack(letter)
		}
	}
	for _, letter := range w.letters {
		w.fail(letter, cause)
	}
	if err := w.resend(ctx); err != nil {
		return err
	}
	w.progress(w.Replayed)
	return w.mark(ctx, w.all[len(w.all)-1].source.Offset+1)
}

// findLanded is for a write that was broken off.
func (w *replayWriter) findLanded(ctx context.Context) error {
	if err := w.newer.catchUp(ctx); err != nil || !w.plan.exactlyOnce {
		return err
	}
	cursors, err := w.plan.sink.(connect.CursorStore).Cursors(ctx, w.task)
	if i := slices.IndexFunc(cursors, func(c connect.Cursor) bool { return c.Partition == w.origin }); i >= 0 {
		w.landed(cursors[i].Next)
	}
	return err
}

// hold is [connect.Task.Hold].
func (w *replayWriter) hold(_ connect.Partition, next int64, cause error) {
	w.held, w.written = cmp.Or(cause, errors.New("the sink gives no cause")), min(w.written, next)
	w.batch.Cut(w.origin, next)
}

func (w *replayWriter) deliver(ctx context.Context) error {
	defer func() { _ = w.writer.Close() }() // what counts is flushed
	resume, err := w.writer.Assign(ctx, []connect.Partition{w.origin})
	if err != nil {
		return err
	}
	if w.plan.exactlyOnce {
		w.written, w.durable = resume[w.origin], resume[w.origin]
		w.landed(w.durable)
	}

	for rest := w.letters; len(rest) > 0 && w.held == nil; {
		if err := w.write(ctx, rest); err != nil {
			return err
		}
		for len(rest) > 0 && rest[0].source.Offset < w.written {
			rest = rest[1:]
		}
		if err := w.flush(ctx, len(rest) == 0 && !w.canRestore() || w.held != nil); err != nil {
			return err
		}
	}
	if w.held != nil || !w.canRestore() {
		return nil
	}
	if err := w.restoreNewer(ctx); err != nil {
		return err
	}
	return w.flush(ctx, true)
}

func (w *replayWriter) write(ctx context.Context, letters []*replayed) error {
	w.arena.Reset()
	w.batch = connect.Batch{}
	var sent []*replayed
	end, limit := w.written, w.plan.tuning().BatchRecords
	for _, letter := range letters {
		if isFull := len(sent) >= limit || w.arena.Size() >= roundBytes; isFull && letter.source.Offset >= end {
			break
		}
		end = letter.source.Offset + 1
		if objection := letter.objection(); objection != nil && !w.force {
			w.fail(letter, objection)
		}
		if letter.outcome != nil {
			continue
		}
		switch record, keep, err := w.convert(ctx, &w.arena, w.origin, letter.source); {
		case endsReplay(ctx, err):
			return err
		case err != nil:
			w.fail(letter, err)
		case keep:
			w.batch.Records, sent = append(w.batch.Records, record), append(sent, letter)
			letter.isSent, letter.isExposed = true, letter.isExposed || letter.writers != nil
		}
	}
	// Failed letters go first, since a cursor that passes them is a commit too.
	if err := w.resend(ctx); err != nil {
		return err
	}
	w.batch.Reject = func(ctx context.Context, rejections ...connect.Rejection) error {
		for _, rejection := range rejections {
			w.fail(sent[rejection.Index], rejection.Err)
		}
		return w.resend(ctx)
	}
	return w.writeUpTo(ctx, end)
}

func (w *replayWriter) writeUpTo(ctx context.Context, end int64) error {
	w.batch.Next = connect.Offsets{w.origin: end}
	if err := w.writer.Write(ctx, &w.batch); err != nil {
		return err
	}
	next := w.batch.Next[w.origin]
	if next <= w.written && w.held == nil {
		w.held = errDeferred
	}
	w.written = max(w.written, next)
	return nil
}

func (w *replayWriter) flush(ctx context.Context, final bool) error {
	if w.written <= w.durable {
		return nil
	}
	durable, err := w.writer.Flush(ctx, connect.Checkpoint{Written: connect.Offsets{w.origin: w.written}, Final: final})
	if err != nil {
		return err
	}
	w.durable = max(w.durable, min(durable[w.origin], w.written))
	if err := w.confirm(ctx, w.durable); err != nil {
		return err
	}
	if final && w.held == nil && len(w.letters) > 0 {
		return errors.New("the sink has not made every replayed record durable")
	}
	return nil
}

// confirm stores that the letters before next are dealt with, unless one has met a newer value.
func (w *replayWriter) confirm(ctx context.Context, next int64) error {
	if len(w.letters) == 0 || w.letters[0].source.Offset >= next {
		return nil
	}
	if err := w.resend(ctx); err != nil {
		return err
	}
	if err := w.newer.catchUp(ctx); err != nil { // what comes after this, a task writes after them
		return err
	}
	if w.landed(next); slices.ContainsFunc(w.all, func(letter *replayed) bool { return letter.isExposed }) {
		return nil
	}
	return w.mark(ctx, next)
}

func (w *replayWriter) mark(ctx context.Context, next int64) error {
	done := recordOrder{w.origin.Topic, w.origin.Index, next}
	if done == w.from.mark.Done {
		return nil
	}
	w.from.mark.Done = done
	return w.setReplayMark(ctx, w.from.Index, w.from.mark)
}

func (w *replayWriter) landed(next int64) {
	for ; len(w.letters) > 0 && w.letters[0].source.Offset < next; w.letters = w.letters[1:] {
		letter := w.letters[0]
		if letter.keyless && letter.outcome == nil && w.keys.inspector != nil && w.canRestore() {
			letter.isExposed = true // its write may have added the column without which it had no key
		}
		w.settle(letter, &w.Delivered)
	}
	w.progress(w.Replayed)
}
