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
	owners  map[connect.Partition]*memoryWriter
	writes  int
	opens   int

	fault    func(call string) error // asked before each call
	hang     func(context.Context, *connect.Batch) error
	tuning   connect.Tuning
	revokes  bool // its Writers are Revokers
	lateOnly bool // only a final flush makes anything durable
	lenient  bool // it takes the value "refused"

	broken     map[string]error // by topic
	brokenCall string           // that finds out: "assign", "write", "flush", "error" for a PartitionError, or "boast" for a Flush that answers past its Hold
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

func (s *store) breakTopic(topic string, err error) { s.with(func() { s.broken[topic] = err }) }

func (s *store) brokenIn(call, topic string) (err error) {
	s.with(func() {
		if call == s.brokenCall {
			err = s.broken[topic]
		}
	})
	return err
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

func (m *memorySink) Tuning() connect.Tuning { return m.store.tuning }

func (m *memorySink) Open(_ context.Context, task connect.Task) (connect.Writer, error) {
	m.store.with(func() { m.store.opens++ })
	w := &memoryWriter{memorySink: m, task: task, assigned: map[connect.Partition]bool{}, lineage: map[connect.Partition]int32{}}
	if m.store.revokes {
		return revokingWriter{w}, m.store.enter("open")
	}
	return w, m.store.enter("open")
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

type bufferedValue struct {
	from  connect.Partition
	value string
}

type memoryWriter struct {
	*memorySink
	task     connect.Task
	assigned map[connect.Partition]bool
	lineage  map[connect.Partition]int32
	buffered []bufferedValue
}

func (w *memoryWriter) Assign(_ context.Context, partitions []connect.Partition) (resume connect.Offsets, err error) {
	resume, err = connect.Offsets{}, w.store.enter("assign")
	for _, p := range partitions {
		if w.assigned[p] {
			return nil, connect.ConfigError("contract", "%s is assigned twice", p)
		}
		if cause := w.store.brokenIn("assign", p.Topic); cause != nil {
			w.task.Hold(p, connect.NoOffset, cause)
			continue
		}
		w.assigned[p] = true
		w.store.with(func() {
			w.store.owners[p] = w
			if stored, ok := w.store.cursors[partitionName{p.Topic, p.Index}]; ok && err == nil && w.exactlyOnce {
				resume[p], err = w.task.Resume(p, stored)
			}
		})
	}
	return resume, err
}

func (w *memoryWriter) Write(ctx context.Context, batch *connect.Batch) error {
	if err := w.store.enter("write"); err != nil {
		return err
	}
	var hang func(context.Context, *connect.Batch) error
	var lenient bool
	if w.store.with(func() { hang, lenient = w.store.hang, w.store.lenient }); hang != nil {
		if err := hang(ctx, batch); err != nil {
			return err
		}
	}
	before := len(w.buffered)
	for i := range batch.Records {
		if err := w.writeRecord(ctx, batch, i, lenient); err != nil {
			w.buffered = w.buffered[:before]
			return err
		}
	}
	maps.Copy(w.lineage, batch.Lineage)
	w.store.with(func() { w.store.writes++ })
	return nil
}

func (w *memoryWriter) writeRecord(ctx context.Context, batch *connect.Batch, i int, lenient bool) error {
	r := &batch.Records[i]
	value := string(tostring.Append(nil, r.Value))
	held, failed := w.store.brokenIn("write", r.Topic), w.store.brokenIn("error", r.Topic)
	switch {
	case !w.assigned[r.Origin]:
		return connect.ConfigError("contract", "%s is written and not assigned", r.Origin)
	case batch.IsCut(r):
	case held != nil:
		w.task.Hold(r.Origin, r.Offset, held)
	case failed != nil:
		return &connect.PartitionError{Partitions: []connect.Partition{r.Origin}, Err: failed}
	case value == "ignored":
		w.task.Warn(connect.Warning{Kind: "dropped", Message: "ignored with hunter2!", Count: 1, Dropped: true})
	case value == "refused" && !lenient:
		return batch.Reject(ctx, connect.Rejection{Index: i, Err: errors.New("the store refuses it" + connect.Quote(": %s", value))})
	default:
		w.buffered = append(w.buffered, bufferedValue{r.Origin, value})
	}
	return nil
}

func (w *memoryWriter) Flush(_ context.Context, c connect.Checkpoint) (durable connect.Offsets, err error) {
	if err := w.store.enter("flush"); err != nil || w.store.lateOnly && !c.Final {
		return nil, err
	}
	durable = connect.Offsets{}
	for p, next := range c.Written {
		if cause := w.store.brokenIn("flush", p.Topic); cause != nil {
			w.forget(p)
			w.task.Hold(p, connect.NoOffset, cause)
		} else if cause := w.store.brokenIn("boast", p.Topic); cause != nil {
			w.drop(p)
			w.task.Hold(p, 0, cause)
			defer func() { durable[p] = next }()
		} else if next != connect.NoOffset {
			durable[p] = next
		}
	}
	w.store.with(func() { err = w.keep(durable) })
	if err != nil {
		return nil, err
	}
	return durable, w.store.enter("reply")
}

func (w *memoryWriter) keep(offsets connect.Offsets) error {
	for p := range offsets {
		if w.exactlyOnce && w.store.owners[p] != w {
			return connect.ErrFenced
		}
	}
	w.buffered = slices.DeleteFunc(w.buffered, func(b bufferedValue) bool {
		_, kept := offsets[b.from]
		if kept {
			w.store.durable = append(w.store.durable, b.value)
		}
		return kept
	})
	for p, next := range offsets {
		if w.exactlyOnce {
			w.store.cursors[partitionName{p.Topic, p.Index}] = connect.Cursor{Partition: p, ClusterID: w.task.ClusterID, Next: next, Lineage: w.lineage[p]}
		}
	}
	return nil
}

func (w *memoryWriter) forget(p connect.Partition) {
	delete(w.assigned, p)
	w.drop(p)
}

func (w *memoryWriter) drop(p connect.Partition) {
	w.buffered = slices.DeleteFunc(w.buffered, func(b bufferedValue) bool { return b.from == p })
}

func (w *memoryWriter) Close() error { return nil }

type revokingWriter struct{ *memoryWriter }

func (w revokingWriter) Revoke(ctx context.Context, written connect.Offsets) (connect.Offsets, error) {
	durable, err := w.Flush(ctx, connect.Checkpoint{Written: written, Final: true})
	for p := range written {
		w.forget(p)
	}
	return durable, err
}
