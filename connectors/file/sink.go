package file

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
)

// sink appends to the files of one template.
type sink struct {
	*destination
	encode encoder
}

var (
	_ connect.CursorStore = (*sink)(nil)
	_ connect.Tuner       = (*sink)(nil)
)

func newSink(cfg *connect.Config, encode encoder) (connect.Sink, error) {
	t, err := parseTemplate(cfg.String(fileKey))
	if err != nil {
		return nil, connect.ConfigError(fileKey, "%v", err)
	}
	s := &sink{newDestination(t, cfg.ExactlyOnce()), encode}
	if s.exactlyOnce && isDescriptor(s.onlyPath) {
		return nil, notRegular(s.onlyPath)
	}
	return s, nil
}

func notRegular(path string) error {
	return connect.ConfigError(connect.DeliveryGuaranteeKey,
		"exactly-once needs the key %s to name a regular file, and %s is not one", fileKey, path)
}

func (s *sink) Tuning() connect.Tuning {
	if s.exactlyOnce {
		return connect.Tuning{BatchRecords: 50_000} // each batch waits for the disk
	}
	return connect.Tuning{BatchRecords: 1_000} // few system calls, yet it stays in the CPU's cache
}

// Open mends what a crash left, even if no record follows.
func (s *sink) Open(ctx context.Context, task connect.Task) (connect.Writer, error) {
	w := &writer{sink: s, task: task, owner: rand.Text(), segmenter: segmenter{template: s.template, encode: s.encode}}
	err := s.locked(ctx, task.Log, func() (err error) {
		w.syncFailures = s.files.syncFailures
		if s.onlyPath != "" {
			_, err = s.files.open(s.onlyPath)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (s *sink) Cursors(ctx context.Context, task connect.Task) ([]connect.Cursor, error) {
	var cursors []connect.Cursor
	err := s.locked(ctx, task.Log, func() error {
		for _, c := range s.cursors.byKey {
			if c.Connector == task.Connector && c.Next != connect.NoOffset {
				cursors = append(cursors, c.cursor())
			}
		}
		return nil
	})
	return cursors, err
}

func (s *sink) SetCursors(ctx context.Context, task connect.Task, cursors []connect.Cursor) error {
	var changes []storedCursor
	for _, c := range cursors {
		changes = append(changes, newStoredCursor(task.Connector, "", c))
	}
	return s.locked(ctx, task.Log, func() error { return s.cursors.append(s.cursors.change(changes)) })
}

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
}

func (w *writer) Assign(ctx context.Context, partitions []connect.Partition) (connect.Offsets, error) {
	if !w.sink.exactlyOnce {
		return nil, nil
	}
	resume, cursors := make(connect.Offsets), &w.sink.cursors
	err := w.sink.locked(ctx, w.task.Log, func() error {
		var changes []storedCursor
		for _, p := range partitions {
			next := connect.NoOffset
			if stored, ok := cursors.byKey[keyOf(w.task.Connector, p)]; ok && stored.Next != connect.NoOffset {
				var err error
				if next, err = w.task.Resume(p, stored.cursor()); err != nil {
					return err
				}
				resume[p] = next
			}
			changes = append(changes, w.cursorAt(p, next))
		}
		return cursors.append(cursors.change(changes))
	})
	return resume, err
}

func (w *writer) cursorAt(p connect.Partition, next int64) storedCursor {
	return newStoredCursor(w.task.Connector, w.owner, connect.Cursor{Partition: p, ClusterID: w.task.ClusterID, Next: next})
}

func (w *writer) Write(ctx context.Context, batch *connect.Batch) error {
	w.segmenter.split(batch.Records)
	defer w.segmenter.trim()
	if rejections := w.segmenter.rejections; len(rejections) > 0 {
		if err := batch.Reject(ctx, rejections...); err != nil {
			return err
		}
	}
	e := entry{segments: w.segmenter.segments, data: w.segmenter.buf}
	if len(e.segments) == 0 && !w.sink.exactlyOnce {
		return nil
	}
	return w.sink.locked(ctx, w.task.Log, func() error {
		if w.sink.exactlyOnce {
			var err error
			if e.change, err = w.advance(batch.Next); err != nil {
				return err
			}
		}
		return w.sink.commit(ctx, &e)
	})
}

// advance returns the change that moves the cursors, if they are still ours.
func (w *writer) advance(next connect.Offsets) (*cursorChange, error) {
	changes := make([]storedCursor, 0, len(next))
	for p, offset := range next {
		if w.sink.cursors.byKey[keyOf(w.task.Connector, p)].Owner != w.owner {
			return nil, fmt.Errorf("%s: %w", p, connect.ErrFenced)
		}
		changes = append(changes, w.cursorAt(p, offset))
	}
	return w.sink.cursors.change(changes), nil
}

func (w *writer) Flush(ctx context.Context, c connect.Checkpoint) (connect.Offsets, error) {
	if err := w.sink.sync(ctx, w.syncFailures); err != nil {
		return nil, err
	}
	return c.Written, nil
}

// Close has nothing to free: the files belong to the sink.
func (w *writer) Close() error { return nil }
