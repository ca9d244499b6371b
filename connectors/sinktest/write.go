package sinktest

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/sinkworker/sinkworker/connect"
)

var errNotTolerated = errors.New("errors are not tolerated")

// drain writes all that the partitions have, apart from those that are held.
func (t *task) drain() error {
	for {
		before, held := maps.Clone(t.position), len(t.held)
		entries := t.poll()
		if len(entries) == 0 {
			return t.trouble()
		}
		if err := t.write(entries); err != nil {
			return err
		}
		if len(t.held) == held && maps.Equal(t.position, before) {
			t.Fatal("Write cut the whole batch, though it was not hurried and held nothing")
		}
	}
}

// poll takes a few records from each partition in turn, as fetches do.
func (t *task) poll() []*entry {
	var entries []*entry
	for progress := true; progress; {
		progress = false
		for _, p := range t.assigned {
			if t.held[p] != nil {
				continue
			}
			rest := t.from(p, t.position[p])
			for _, e := range rest[:min(len(rest), 3, t.batchSize-len(entries))] {
				entries, t.position[p], progress = append(entries, e), e.offset+1, true
			}
		}
	}
	return entries
}

// write offers the entries, and again without the bad ones if the sink rolls back.
func (t *task) write(entries []*entry) error {
	for len(entries) > 0 {
		err := t.writeBatch(entries)
		if !t.tuning.RollsBack || !errors.Is(err, errNotTolerated) {
			return err
		}
		entries = slices.DeleteFunc(entries, func(e *entry) bool { return e.offset >= t.position[e.partition] })
	}
	return nil
}

func (t *task) writeBatch(entries []*entry) error {
	batch := &connect.Batch{Next: make(connect.Offsets), Lineage: make(map[connect.Partition]int32), Hurry: t.hurry}
	first := make(connect.Offsets)
	var sent []*entry
	for _, e := range entries {
		if _, seen := first[e.partition]; !seen {
			first[e.partition] = e.offset
		}
		batch.Next[e.partition], batch.Lineage[e.partition] = e.offset+1, e.lineage
		if e.kind != filtered {
			batch.Records, sent = append(batch.Records, t.record(e)), append(sent, e)
		}
	}
	var refusal error
	batch.Reject = func(_ context.Context, rejections ...connect.Rejection) error {
		err := t.reject(sent, rejections)
		refusal = errors.Join(refusal, err)
		return err
	}

	t.batch = batch
	err := t.call("Write", func(ctx context.Context) error { return t.writer.Write(ctx, batch) })
	t.batch = nil
	t.scribble(batch)
	if refusal != nil && !errors.Is(err, errNotTolerated) {
		t.Fatalf("Reject failed, so Write must return its error; it returned %v", err)
	}
	if err != nil {
		return err
	}
	for p, from := range first {
		t.settle(p, from, batch.Cuts())
	}
	return nil
}

// settle notes how far a Write got in p, where the batch began at from.
func (t *task) settle(p connect.Partition, from int64, cuts connect.Offsets) {
	if _, assigned := t.position[p]; !assigned {
		return
	}
	switch next, cut := cuts[p]; {
	case !cut:
	case next == connect.NoOffset:
		t.position[p] = min(t.position[p], from)
		return
	case next < max(t.written[p], t.committed[p]):
		t.Fatalf("Write cut %s at %d, before the batch's start", p, next)
	default:
		t.position[p] = min(t.position[p], next)
	}
	t.noteWritten(p, t.position[p])
}

// reject may run on a goroutine of the sink's, so it never stops the test.
func (t *task) reject(sent []*entry, rejections []connect.Rejection) error {
	for _, r := range rejections {
		if r.Index < 0 || r.Index >= len(sent) {
			t.Errorf("Reject names record %d of a batch of %d", r.Index, len(sent))
			continue
		}
		switch e := sent[r.Index]; {
		case r.Err == nil:
			t.Errorf("%s was rejected without a cause", e)
		case e.kind == plain:
			t.Errorf("the good record at %s was rejected: %v", e, r.Err)
		case !t.intolerant:
			e.deadLetter = true
		case t.tuning.Cuts:
			t.stopAt(e)
			t.batch.Cut(e.partition, e.offset)
		default:
			t.stopAt(e)
		}
	}
	if t.intolerant && !t.tuning.Cuts && len(rejections) > 0 {
		return errNotTolerated
	}
	return nil
}

func (t *task) stopAt(e *entry) {
	if position, assigned := t.position[e.partition]; assigned {
		t.position[e.partition], t.held[e.partition] = min(position, e.offset), errNotTolerated
	}
}

func (t *task) record(e *entry) connect.Record {
	text := connect.Intern(connect.Schema{Type: connect.String})
	row := connect.Intern(connect.Schema{Type: connect.Struct, Name: "sinktest.Row", Fields: []connect.Field{
		{Name: "id", Schema: connect.Intern(connect.Schema{Type: connect.Int64})},
		{Name: "text", Schema: text},
	}})
	fields := t.arena.Values(2)
	fields[0], fields[1] = connect.Int64Value(e.ID), t.lend(e.Text)
	r := connect.Record{
		Origin: e.partition, Offset: e.offset, Topic: t.lend(e.routedTo).Text(),
		Timestamp: 1_700_000_000_000 + e.offset,
		Key:       connect.Data{Schema: text, Value: t.lend(strconv.FormatInt(e.ID, 10))},
		Value:     connect.Data{Schema: row, Value: connect.StructValue(fields)},
		Headers:   []connect.Header{{Key: t.lend("source").Text(), Data: connect.Data{Schema: text, Value: t.lend("sinktest")}}},
	}
	switch e.kind {
	case tombstone:
		r.Value = connect.Data{}
	case bad:
		t.dest.Spoil(&r)
	case dropped:
		t.dest.Drop(&r)
	}
	return r
}

func (t *task) lend(s string) connect.Value {
	b := []byte(s)
	t.borrowed = append(t.borrowed, b)
	return connect.BorrowedString(b)
}

// scribble overwrites all that the batch lent to the sink.
func (t *task) scribble(batch *connect.Batch) {
	for _, b := range t.borrowed {
		for i := range b {
			b[i] = '~'
		}
	}
	t.borrowed = nil
	t.arena.Reset()
	for i := range batch.Records {
		clear(batch.Records[i].Headers)
	}
	clear(batch.Records)
	clear(batch.Next)
	clear(batch.Lineage)
}
