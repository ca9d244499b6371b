package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/renamed"
)

// writer implements [connect.Writer] and [connect.Revoker].
type writer struct {
	sink      *sink
	task      connect.Task
	segmenter segmenter

	// owner is this writer's epoch in the cursors. It is random and not a count,
	// so it fences even after the cursors were deleted.
	owner string

	// syncFailures is the destination's count when the writer was opened. The OS
	// reports a lost write once, perhaps to another task.
	syncFailures int

	// unflushed says that there are lines which an error would have written twice.
	unflushed bool
}

func (w *writer) Assign(ctx context.Context, partitions []connect.Partition) (connect.Offsets, error) {
	resume := make(connect.Offsets)
	err := w.sink.locked(ctx, w.task.Log, nil, func() error {
		arrears, err := w.sink.catchUp(ctx, w.task.Log, nil)
		if err != nil {
			return err
		}
		var changes []storedCursor
		connectors := w.sink.cursors.connectors()
		for _, p := range partitions {
			if cause := cmp.Or(arrears.byFeeder[keyOf(w.task.Connector, p)], w.checkPredecessors(connectors, p)); cause != nil {
				w.task.Hold(p, connect.NoOffset, cause)
			} else if w.sink.exactlyOnce {
				taken, err := w.takeOver(p, resume)
				if err != nil {
					return err
				}
				changes = append(changes, taken)
			}
		}
		if len(changes) == 0 {
			return nil
		}
		return w.sink.cursors.append(w.sink.cursors.change(changes))
	})
	return resume, err
}

// checkPredecessors returns an error if another of the connectors has delivered p
// to these files, and this one has no cursor for it.
func (w *writer) checkPredecessors(connectors []string, p connect.Partition) error {
	if own, found := w.sink.cursors.byKey[keyOf(w.task.Connector, p)]; !w.sink.exactlyOnce || found && own.Next != connect.NoOffset {
		return nil
	}
	for _, other := range connectors {
		if err := renamed.Check(w.task, p, other, w.sink.cursors.byKey[keyOf(other, p)].cursor()); err != nil {
			return err
		}
	}
	return nil
}

// takeOver returns p's cursor with this writer as its owner, and adds to resume.
func (w *writer) takeOver(p connect.Partition, resume connect.Offsets) (_ storedCursor, err error) {
	stored, found := w.sink.cursors.byKey[keyOf(w.task.Connector, p)]
	if !found || stored.Next == connect.NoOffset {
		return w.cursorAt(p, connect.NoOffset, 0), nil
	}
	resume[p], err = w.task.Resume(p, stored.cursor())
	stored.Owner = w.owner
	return stored, err
}

func (w *writer) cursorAt(p connect.Partition, next int64, lineage int32) storedCursor {
	return newStoredCursor(w.task.Connector, w.owner, connect.Cursor{Partition: p, ClusterID: w.task.ClusterID, Next: next, Lineage: lineage})
}

func (w *writer) Write(ctx context.Context, batch *connect.Batch) error {
	w.segmenter.split(batch)
	defer w.segmenter.trim()
	if len(w.segmenter.rejections) > 0 {
		// Holds come first, so that a record which is read again is not rejected twice.
		if done, err := w.locked(ctx, batch, w.prepare); !done {
			return err
		}
		if err := w.reject(ctx, batch); err != nil {
			return err
		}
	}
	if len(w.segmenter.segments) == 0 && !w.sink.exactlyOnce {
		return nil
	}
	_, err := w.locked(ctx, batch, w.deliver)
	return err
}

func (w *writer) reject(ctx context.Context, batch *connect.Batch) error {
	if len(w.segmenter.rejections) == 0 {
		return nil
	}
	if err := batch.Reject(ctx, w.segmenter.rejections...); err != nil {
		return err
	}
	if batch.Cuts() != nil {
		w.segmenter.fill(batch)
	}
	return nil
}

// locked runs a step of a Write under the destination's lock. If that is not done
// and there is no error, the whole batch is left for later.
func (w *writer) locked(ctx context.Context, batch *connect.Batch, step func(context.Context, *connect.Batch) error) (done bool, err error) {
	began := false
	err = w.sink.locked(ctx, w.task.Log, batch.Hurry, func() error {
		began = true
		return step(ctx, batch)
	})
	mayBeDecided := began && w.sink.exactlyOnce
	if err == nil || mayBeDecided || ctx.Err() != nil {
		return err == nil, err
	}
	// An error would have the lines since the last Flush read again. So until the
	// next one, even trouble with the whole destination is a hold.
	if !errors.Is(err, errHurried) && (!w.unflushed || connect.ScopeOf(err) != connect.Unscoped) {
		return false, err
	}
	stops := make(stops)
	for i := range batch.Records {
		stops.add(batch, &batch.Records[i], err)
	}
	w.stop(batch, stops)
	return false, nil
}

// prepare opens the batch's files, and takes the partitions that feed a broken one
// out of the segments.
func (w *writer) prepare(ctx context.Context, batch *connect.Batch) error {
	for len(w.segmenter.segments) > 0 {
		e := w.entry()
		arrears, err := w.sink.catchUp(ctx, w.task.Log, e.segments)
		if err != nil {
			return err
		}
		for i := range e.segments {
			s := &e.segments[i]
			if s.err = arrears.byPath[s.path]; s.err == nil {
				s.err = w.sink.prepare(ctx, s)
			}
		}
		if err := e.firstError(); err == nil || !w.sink.template.perTopic {
			return err
		}
		w.stop(batch, w.feedersOfFailed(batch))
		w.segmenter.fill(batch)
	}
	return nil
}

func (w *writer) entry() entry { return entry{segments: w.segmenter.segments, data: w.segmenter.buf} }

// deliver writes the segments, and holds the partitions of those that fail.
func (w *writer) deliver(ctx context.Context, batch *connect.Batch) error {
	for {
		if err := w.prepare(ctx, batch); err != nil {
			return err
		}
		e := w.entry()
		if w.sink.exactlyOnce {
			var err error
			if e.change, err = w.advance(batch); err != nil {
				return err
			}
		}
		if err := w.sink.commit(ctx, w.sink.fileWait(batch.Hurry), &e); err != nil {
			return err
		}
		failure := e.firstError()
		if failure != nil && !w.sink.template.perTopic {
			return failure
		}
		landed := slices.ContainsFunc(e.segments, func(s segment) bool { return s.err == nil })
		w.unflushed = w.unflushed || landed && !w.sink.exactlyOnce
		if failure == nil {
			return nil
		}

		stops := w.feedersOfFailed(batch)
		if w.sink.exactlyOnce { // the rest is in the backlog, which Assign waits for
			for p, stop := range stops {
				w.task.Hold(p, connect.NoOffset, stop.cause)
			}
			return nil
		}
		w.stop(batch, stops)
		w.takeBackCut(ctx, batch)
	}
}

// advance returns the change that moves the cursors, if they are still ours.
func (w *writer) advance(batch *connect.Batch) (*cursorChange, error) {
	changes := make([]storedCursor, 0, len(batch.Next))
	for p, next := range batch.Next {
		stored := w.sink.cursors.byKey[keyOf(w.task.Connector, p)]
		if stored.Owner != w.owner {
			return nil, fmt.Errorf("%s: %w", p, connect.ErrFenced)
		}
		// Trying a held partition again moves nothing, and need not wait for the disk.
		if moved := w.cursorAt(p, next, batch.Lineage[p]); moved.Next != stored.Next || moved.TopicID != stored.TopicID {
			changes = append(changes, moved)
		}
	}
	change := w.sink.cursors.change(changes)
	change.Routes = w.segmenter.origins(batch)
	return change, nil
}

func (w *writer) Flush(ctx context.Context, c connect.Checkpoint) (connect.Offsets, error) {
	if err := w.sink.sync(ctx, w.syncFailures); err != nil {
		return nil, err
	}
	w.unflushed = false
	return c.Written, nil
}

// Revoke has nothing to forget: the partition's next owner takes its cursor over.
func (w *writer) Revoke(ctx context.Context, written connect.Offsets) (connect.Offsets, error) {
	written = maps.Clone(written)
	maps.DeleteFunc(written, func(_ connect.Partition, next int64) bool { return next == connect.NoOffset })
	return w.Flush(ctx, connect.Checkpoint{Written: written})
}

// Close has nothing to free: the files belong to the sink.
func (w *writer) Close() error { return nil }
