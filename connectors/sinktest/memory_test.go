package sinktest

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

// memory is a correct sink, but for its one flaw.
type memory struct {
	flaw    string
	broken  bool
	rows    []Row
	cursors map[cursorKey]*memoryCursor
}

type cursorKey struct {
	connector, topic string
	index            int32
}

type memoryCursor struct {
	connect.Cursor
	epoch int
}

func (m *memory) destination(order Order) Destination {
	m.cursors = make(map[cursorKey]*memoryCursor)
	return Destination{
		Class: &connect.Class[connect.Sink]{New: func(cfg *connect.Config) (connect.Sink, error) {
			return &memorySink{m, cfg.ExactlyOnce()}, nil
		}},
		Order: order,
		Read: func() []Row {
			if order != LastPerKey {
				return m.rows
			}
			last := make(map[int64]Row)
			for _, row := range m.rows {
				last[row.ID] = row
			}
			return slices.Collect(maps.Values(last))
		},
		Break: func() { m.broken = true },
		Mend:  func() { m.broken = false },
		Spoil: func(r *connect.Record) { r.Value = connect.Data{Value: connect.BoolValue(true)} },
	}
}

func (m *memory) cursor(task connect.Task, p connect.Partition) *memoryCursor {
	key := cursorKey{task.Connector, p.Topic, p.Index}
	if m.flaw == "shares cursors" {
		key.connector = connectorName
	}
	if m.cursors[key] == nil {
		m.cursors[key] = &memoryCursor{Cursor: connect.Cursor{Next: connect.NoOffset}}
	}
	return m.cursors[key]
}

type memorySink struct {
	*memory
	exactlyOnce bool
}

func (s *memorySink) Open(_ context.Context, task connect.Task) (connect.Writer, error) {
	return &memoryWriter{memorySink: s, task: task, epochs: map[connect.Partition]int{}, next: connect.Offsets{}}, nil
}

func (s *memorySink) Cursors(_ context.Context, task connect.Task) ([]connect.Cursor, error) {
	var cursors []connect.Cursor
	for key, c := range s.cursors {
		if key.connector == task.Connector && c.Next != connect.NoOffset {
			cursors = append(cursors, c.Cursor)
		}
	}
	return cursors, nil
}

func (s *memorySink) SetCursors(_ context.Context, task connect.Task, cursors []connect.Cursor) error {
	for _, c := range cursors {
		stored := s.cursor(task, c.Partition)
		stored.Cursor = c
		if s.flaw != "resets without fencing" {
			stored.epoch++
		}
	}
	return nil
}

type memoryWriter struct {
	*memorySink
	task    connect.Task
	epochs  map[connect.Partition]int
	pending []Row
	next    connect.Offsets
}

func (w *memoryWriter) Assign(_ context.Context, ps []connect.Partition) (connect.Offsets, error) {
	resume := connect.Offsets{}
	if !w.exactlyOnce {
		return nil, nil
	}
	for _, p := range ps {
		stored := w.cursor(w.task, p)
		if seen := stored.Cursor; seen.Next != connect.NoOffset && w.flaw != "never resumes" {
			switch w.flaw {
			case "ignores the cluster":
				seen.ClusterID = w.task.ClusterID
			case "ignores the topic ID":
				seen.TopicID = p.TopicID
			}
			var err error
			if resume[p], err = w.task.Resume(p, seen); err != nil {
				return nil, err
			}
		}
		stored.epoch++
		w.epochs[p] = stored.epoch
	}
	return resume, nil
}

func (w *memoryWriter) Write(ctx context.Context, batch *connect.Batch) error {
	first := len(w.pending)
	for i, r := range batch.Records {
		fields := r.Value.Value.Items()
		switch {
		case r.Value.Value.IsNull() && w.flaw == "stalls on tombstones":
			return errors.New("null value")
		case r.Value.Value.IsNull(), fields == nil && w.flaw == "drops bad records":
		case fields == nil, w.broken && w.flaw == "rejects in an outage":
			err := batch.Reject(ctx, connect.Rejection{Index: i, Err: errors.New("no row")})
			if err != nil && w.flaw != "ignores a failed Reject" {
				return err
			}
		case w.flaw == "keeps borrowed memory":
			w.pending = append(w.pending, Row{fields[0].Int(), fields[1].Text()})
		default:
			w.pending = append(w.pending, Row{fields[0].Int(), strings.Clone(fields[1].Text())})
		}
		if w.flaw == "ignores Next" {
			w.next[r.Origin] = r.Offset + 1
		}
	}
	if w.flaw == "reorders" {
		slices.Reverse(w.pending[first:])
	}
	if w.flaw != "ignores Next" {
		maps.Copy(w.next, batch.Next)
	}
	return nil
}

func (w *memoryWriter) Flush(_ context.Context, c connect.Checkpoint) (connect.Offsets, error) {
	switch {
	case w.broken && w.flaw == "hides an outage", !c.Final && w.flaw == "reports early":
		return c.Written, nil
	case w.broken && w.flaw == "blames the config":
		return nil, connect.ConfigError("url", "down")
	case w.broken:
		return nil, errors.New("down")
	case w.flaw == "never reports", !c.Final && w.flaw == "reports late":
		return nil, nil
	case w.flaw == "repeats":
		w.rows = append(w.rows, w.pending...)
	}
	if w.exactlyOnce {
		for p := range w.next {
			if w.cursor(w.task, p).epoch != w.epochs[p] && w.flaw != "has no fence" {
				return nil, connect.ErrFenced
			}
		}
		for p, next := range w.next {
			w.cursor(w.task, p).Cursor = connect.Cursor{Partition: p, ClusterID: w.task.ClusterID, Next: next}
		}
	}
	w.rows, w.pending = append(w.rows, w.pending...), nil
	clear(w.next)
	return c.Written, nil
}

func (w *memoryWriter) Close() error { return nil }
