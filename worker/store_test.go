package worker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/java/tostring"
)

// store is a destination in which only flushed values survive a Writer.
type store struct {
	mu      sync.Mutex
	durable []string
	cursors map[partitionName]connect.Cursor
	writes  int

	fault    func(call string) error // asked before each call
	hang     func()                  // called in each Write, whatever its context
	undoes   bool                    // a Write that is stopped by a rejection leaves nothing behind
	lateOnly bool                    // only a final flush makes anything durable
}

func (s *store) with(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *store) values() (values []string) {
	s.with(func() { values = slices.Clone(s.durable) })
	return values
}

func (s *store) failCalls(call string, err error) {
	s.with(func() {
		s.fault = func(c string) error {
			if c == call {
				return err
			}
			return nil
		}
	})
}

func (s *store) enter(call string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fault == nil {
		return nil
	}
	return s.fault(call)
}

type memorySink struct {
	store       *store
	exactlyOnce bool
}

func (m *memorySink) Tuning() connect.Tuning { return connect.Tuning{RollsBack: m.store.undoes} }

func (m *memorySink) Open(_ context.Context, task connect.Task) (connect.Writer, error) {
	return &memoryWriter{memorySink: m, task: task}, m.store.enter("open")
}

func (m *memorySink) Cursors(context.Context, connect.Task) (cursors []connect.Cursor, _ error) {
	m.store.with(func() { cursors = slices.Collect(maps.Values(m.store.cursors)) })
	return cursors, nil
}

func (m *memorySink) SetCursors(_ context.Context, _ connect.Task, cursors []connect.Cursor) error {
	m.store.with(func() {
		for _, cursor := range cursors {
			name := partitionName{cursor.Topic, cursor.Index}
			if m.store.cursors[name] = cursor; cursor.Next == connect.NoOffset {
				delete(m.store.cursors, name)
			}
		}
	})
	return nil
}

type memoryWriter struct {
	*memorySink
	task     connect.Task
	buffered []string
}

func (w *memoryWriter) Assign(_ context.Context, partitions []connect.Partition) (resume connect.Offsets, err error) {
	resume, err = connect.Offsets{}, w.store.enter("assign")
	w.store.with(func() {
		for _, p := range partitions {
			if stored, ok := w.store.cursors[partitionName{p.Topic, p.Index}]; ok && err == nil {
				resume[p], err = w.task.Resume(p, stored)
			}
		}
	})
	return resume, err
}

func (w *memoryWriter) Write(ctx context.Context, batch *connect.Batch) error {
	if err := w.store.enter("write"); err != nil {
		return err
	}
	var hang func()
	if w.store.with(func() { hang = w.store.hang }); hang != nil {
		hang()
		return errors.New("hung")
	}
	before := len(w.buffered)
	for i, r := range batch.Records {
		if value := string(tostring.Append(nil, r.Value)); value != "refused" {
			w.buffered = append(w.buffered, value)
		} else if err := batch.Reject(ctx, connect.Rejection{Index: i, Err: errors.New("the store refuses it")}); err != nil {
			w.buffered = w.buffered[:before]
			return err
		}
	}
	w.store.with(func() { w.store.writes++ })
	return nil
}

func (w *memoryWriter) Flush(_ context.Context, c connect.Checkpoint) (durable connect.Offsets, _ error) {
	if err := w.store.enter("flush"); err != nil {
		return nil, err
	}
	w.store.with(func() {
		if w.store.lateOnly && !c.Final {
			return
		}
		w.store.durable, w.buffered, durable = append(w.store.durable, w.buffered...), nil, c.Written
		for p, next := range c.Written {
			if w.exactlyOnce {
				w.store.cursors[partitionName{p.Topic, p.Index}] = connect.Cursor{Partition: p, ClusterID: w.task.ClusterID, Next: next}
			}
		}
	})
	return durable, w.store.enter("reply")
}

func (w *memoryWriter) Close() error { return nil }
