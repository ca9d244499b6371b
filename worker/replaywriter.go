package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

// replayWriter delivers one partition's letters of a round, through a Writer of their own.
type replayWriter struct {
	*replay
	from    *letterPartition
	newer   *newerValues
	origin  connect.Partition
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
	cause := cmp.Or(err, w.held)
	if cause == nil {
		return nil
	}

	// The trouble is this partition's, so its letters stay letters and the others go on.
	if w.plan.exactlyOnce {
		cursors, err := w.plan.sink.(connect.CursorStore).Cursors(ctx, w.task)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(cursors, func(c connect.Cursor) bool { return c.Partition == w.origin }); i >= 0 {
			w.landed(cursors[i].Next)
		}
	}
	if len(w.letters) == 0 {
		return nil
	}
	for _, letter := range w.letters {
		w.fail(letter, cause)
	}
	return w.confirm(ctx, w.letters[len(w.letters)-1].source.Offset+1)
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
		w.landed(resume[w.origin])
	}

	all := w.letters
	for rest := all; len(rest) > 0 && w.held == nil; {
		if err := w.write(ctx, rest); err != nil {
			return err
		}
		for len(rest) > 0 && rest[0].source.Offset < w.written {
			rest = rest[1:]
		}
		if len(rest) == 0 && w.held == nil {
			if err := w.restoreNewer(ctx, all); err != nil {
				return err
			}
		}
		if err := w.flush(ctx, len(rest) == 0 || w.held != nil); err != nil {
			return err
		}
	}
	return nil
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
		if letter.doubted && !w.force {
			w.fail(letter, errUnknowable)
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
	w.newer.nowWriting(sent)
	return w.writeUpTo(ctx, end)
}

func (w *replayWriter) writeUpTo(ctx context.Context, end int64) error {
	w.batch.Next = connect.Offsets{w.origin: end}
	if err := w.writer.Write(ctx, &w.batch); err != nil {
		return err
	}
	next := w.batch.Next[w.origin]
	if next <= w.written && w.held == nil {
		w.held = errors.New("the sink has left it for later")
	}
	w.written = max(w.written, next)
	return nil
}

// restoreNewer writes again the records that a running task may have delivered
// between the look for newer values and the letters' write.
func (w *replayWriter) restoreNewer(ctx context.Context, letters []*replayed) error {
	if !w.plan.tuning().Idempotent {
		return nil
	}
	if err := w.flush(ctx, false); err != nil {
		return err
	}
	newer, err := w.newer.lookAgain(ctx, letters)
	if err != nil {
		return err
	}
	for w.held == nil {
		overtaken, err := newer.catchUp(ctx)
		if err != nil {
			return err
		}
		w.arena.Reset()
		w.batch = connect.Batch{Reject: func(context.Context, ...connect.Rejection) error { return nil }} // the task reports them
		for _, source := range overtaken {
			if source.Partition != w.origin.Index {
				continue
			}
			if record, keep, _ := w.convert(ctx, &w.arena, w.origin, source); keep { // likewise
				w.batch.Records = append(w.batch.Records, record)
			}
		}
		if len(w.batch.Records) == 0 {
			break
		}
		if err := w.writeUpTo(ctx, max(w.batch.Records[len(w.batch.Records)-1].Offset, w.written)+1); err != nil {
			return err
		}
		if err := w.flush(ctx, false); err != nil {
			return err
		}
	}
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
	w.durable = min(durable[w.origin], w.written)
	if err := w.confirm(ctx, w.durable); err != nil {
		return err
	}
	if final && w.held == nil && len(w.letters) > 0 {
		return errors.New("the sink has not made every replayed record durable")
	}
	return nil
}

// confirm stores that the letters before next are dealt with.
func (w *replayWriter) confirm(ctx context.Context, next int64) error {
	if len(w.letters) == 0 || w.letters[0].source.Offset >= next {
		return nil
	}
	if err := w.resend(ctx); err != nil {
		return err
	}
	w.landed(next)
	w.from.mark.Done = recordOrder{w.origin.Topic, w.origin.Index, next}
	return w.setReplayMark(ctx, w.from.Index, w.from.mark)
}

func (w *replayWriter) landed(next int64) {
	for len(w.letters) > 0 && w.letters[0].source.Offset < next {
		w.settle(w.letters[0], &w.Delivered)
		w.letters = w.letters[1:]
	}
	w.progress(w.Replayed)
}
