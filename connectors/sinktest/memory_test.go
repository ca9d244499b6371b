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
	flaw        string
	style       string // how it reports trouble; none is wrong
	broken      bool
	brokenTopic string
	rows        []Row
	cursors     map[cursorKey]*memoryCursor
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
		Break:      func() { m.broken = true },
		Mend:       func() { m.broken = false },
		BreakTopic: func(topic string) { m.brokenTopic = topic },
		MendTopic:  func(string) { m.brokenTopic = "" },
		Drop:       func(r *connect.Record) { r.Value = connect.Data{Value: connect.Int64Value(0)} },
		Hurries:    true, FullCursors: true,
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
	return &memoryWriter{memorySink: s, task: task, epochs: map[connect.Partition]int{}, next: map[connect.Partition]connect.Cursor{}}, nil
}

func (s *memorySink) Tuning() connect.Tuning {
	return connect.Tuning{Cuts: s.style == "cuts", RollsBack: s.style == "rolls back"}
}

func (s *memorySink) Cursors(_ context.Context, task connect.Task) ([]connect.Cursor, error) {
	var cursors []connect.Cursor
	for key, c := range s.cursors {
		if key.connector == task.Connector && c.Next != connect.NoOffset && (s.exactlyOnce || s.flaw != "hides its cursors") {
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
	pending []pendingRow
	next    map[connect.Partition]connect.Cursor
}

type pendingRow struct {
	Row
	origin connect.Partition
}

var errLocked = errors.New("the table is locked")

func (w *memoryWriter) Assign(_ context.Context, ps []connect.Partition) (connect.Offsets, error) {
	resume := connect.Offsets{}
	for _, p := range ps {
		if p.Topic == w.brokenTopic && w.style == "lets go" {
			w.task.Hold(p, connect.NoOffset, errLocked)
			continue
		}
		if !w.exactlyOnce {
			continue
		}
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
			if w.flaw == "stores Resume's answer" {
				stored.Partition, stored.Next = p, resume[p]
			}
		}
		stored.epoch++
		w.epochs[p] = stored.epoch
	}
	return resume, nil
}

func (w *memoryWriter) Write(ctx context.Context, batch *connect.Batch) error {
	first, next := len(w.pending), batch.Next
	if w.flaw == "stores Next uncut" {
		next = maps.Clone(next)
	}
	for i := range batch.Records {
		if err := w.writeRecord(ctx, batch, i); err != nil {
			if w.flaw != "does not roll back" {
				w.pending = w.pending[:first]
			}
			return err
		}
	}
	if w.flaw == "reorders" {
		slices.Reverse(w.pending[first:])
	}
	if w.flaw == "ignores Next" {
		next = connect.Offsets{}
		for _, r := range batch.Records {
			next[r.Origin] = r.Offset + 1
		}
	}
	if w.flaw == "forgets Lineage" {
		clear(batch.Lineage)
	}
	for p, offset := range next {
		w.next[p] = connect.Cursor{Partition: p, ClusterID: w.task.ClusterID, Next: offset, Lineage: batch.Lineage[p]}
	}
	return nil
}

func (w *memoryWriter) writeRecord(ctx context.Context, batch *connect.Batch, i int) error {
	r := &batch.Records[i]
	select {
	case <-batch.Hurry:
		if i > 4 && w.flaw != "never hurries" {
			batch.Cut(r.Origin, r.Offset)
		}
	default:
	}
	value := r.Value.Value
	switch fields := value.Items(); {
	case batch.IsCut(r) && w.flaw != "ignores cuts":
	case r.Topic == w.brokenTopic && w.style != "lets go":
		return w.locked(batch, r)
	case value.IsNull() && w.flaw == "stalls on tombstones":
		return errors.New("null value")
	case value.IsNull(), fields == nil && w.flaw == "drops bad records":
	case value.Type() == connect.Int64:
		w.task.Warn(connect.Warning{Kind: "dropped", Message: "a number is no row", Count: 1, Dropped: w.flaw != "hides drops"})
	case fields == nil, w.broken && w.flaw == "rejects in an outage":
		err := batch.Reject(ctx, connect.Rejection{Index: i, Err: errors.New("no row")})
		if w.flaw != "ignores a failed Reject" {
			return err
		}
	case w.flaw == "warns with values":
		w.task.Warn(connect.Warning{Kind: "rounded", Message: fields[1].Text(), Count: 1})
	case w.flaw == "keeps borrowed memory":
		w.pending = append(w.pending, pendingRow{Row{fields[0].Int(), fields[1].Text()}, r.Origin})
	default:
		w.pending = append(w.pending, pendingRow{Row{fields[0].Int(), strings.Clone(fields[1].Text())}, r.Origin})
	}
	return nil
}

func (w *memoryWriter) locked(batch *connect.Batch, r *connect.Record) error {
	switch {
	case w.flaw == "fails for one topic":
		return errLocked
	case w.flaw == "skips a broken topic":
	case w.flaw == "holds every topic":
		for p := range batch.Next {
			w.task.Hold(p, connect.NoOffset, errLocked)
		}
	case w.flaw == "holds too late":
		w.task.Hold(r.Origin, r.Offset+1, errLocked)
	case w.style == "blames":
		if w.flaw == "repeats at retries" {
			for _, row := range w.pending {
				w.rows = append(w.rows, row.Row)
			}
		}
		return &connect.PartitionError{Partitions: []connect.Partition{r.Origin}, Err: errLocked}
	default:
		w.task.Hold(r.Origin, r.Offset, errLocked)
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
	}
	for p := range w.next {
		if p.Topic == w.brokenTopic && w.style == "lets go" {
			w.task.Hold(p, connect.NoOffset, errLocked)
			w.discard(p)
			delete(c.Written, p)
		}
	}
	return c.Written, w.commit(func(connect.Partition) bool { return true })
}

func (w *memoryWriter) Revoke(_ context.Context, written connect.Offsets) (connect.Offsets, error) {
	if w.flaw == "revokes without flushing" {
		return written, nil
	}
	err := w.commit(func(p connect.Partition) bool { return written[p] != 0 })
	if w.flaw == "loses the rest at Revoke" {
		w.pending = nil
	}
	return written, err
}

func (w *memoryWriter) commit(chosen func(connect.Partition) bool) error {
	for p := range w.next {
		if w.exactlyOnce && chosen(p) && w.cursor(w.task, p).epoch != w.epochs[p] && w.flaw != "has no fence" {
			return connect.ErrFenced
		}
	}
	for _, row := range w.pending {
		if chosen(row.origin) {
			w.rows = append(w.rows, row.Row)
		}
		if w.flaw == "repeats" {
			w.rows = append(w.rows, row.Row)
		}
	}
	for p, cursor := range w.next {
		if !chosen(p) {
			continue
		}
		if w.exactlyOnce {
			w.cursor(w.task, p).Cursor = cursor
		}
		w.discard(p)
	}
	return nil
}

func (w *memoryWriter) discard(p connect.Partition) {
	w.pending = slices.DeleteFunc(w.pending, func(row pendingRow) bool { return row.origin == p })
	delete(w.next, p)
}

func (w *memoryWriter) Close() error { return nil }
