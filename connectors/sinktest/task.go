package sinktest

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// callTimeout turns a sink that hangs into a failure that names the call.
const callTimeout = time.Minute

var errNotTolerated = errors.New("errors are not tolerated")

// task drives one Writer by the contract, and checks its answers.
type task struct {
	*world
	writer     connect.Writer
	batchSize  int
	intolerant bool

	assigned []connect.Partition
	resumed  connect.Offsets // what Assign returned
	position connect.Offsets // the next offset to read
	written  connect.Offsets // not yet reported durable

	borrowed [][]byte
	arena    connect.Arena
}

// open opens a Writer and assigns it the partitions.
func (w *world) open(sink connect.Sink, identity connect.Task, ps ...connect.Partition) (*task, error) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	writer, err := sink.Open(ctx, identity)
	if err != nil {
		return nil, err
	}
	cancel() // the context covers only the call
	t := &task{
		world: w, writer: writer, batchSize: 40,
		resumed: make(connect.Offsets), position: make(connect.Offsets), written: make(connect.Offsets),
	}
	if tuner, ok := sink.(connect.Tuner); ok && tuner.Tuning().BatchRecords > 0 {
		t.batchSize = min(t.batchSize, tuner.Tuning().BatchRecords)
	}
	w.Cleanup(t.close)
	if err := t.assign(ps...); err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

// start is open for when it must work.
func (w *world) start(sink connect.Sink, id int, ps ...connect.Partition) *task {
	w.Helper()
	t, err := w.open(sink, w.identity(id), ps...)
	w.must("opening a writer", err)
	return t
}

func (t *task) assign(ps ...connect.Partition) error {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	resume, err := t.writer.Assign(ctx, append([]connect.Partition(nil), ps...))
	if err != nil {
		return err
	}
	for _, p := range ps {
		t.assigned, t.position[p] = append(t.assigned, p), t.committed[p]
	}
	for p, offset := range resume {
		if _, ok := t.position[p]; !ok || offset < 0 || offset > t.end(p) {
			t.Fatalf("Assign resumes %s at %d, which is not assigned or outside its log", p, offset)
		}
		t.resumed[p], t.position[p], t.committed[p] = offset, offset, offset
	}
	return nil
}

// drain writes all that the assigned partitions hold.
func (t *task) drain() error {
	for {
		entries := t.poll()
		if len(entries) == 0 {
			return nil
		}
		if err := t.write(entries); err != nil {
			return err
		}
	}
}

// poll takes a few records from each partition in turn, as fetches do.
func (t *task) poll() []*entry {
	var entries []*entry
	for progress := true; progress; {
		progress = false
		for _, p := range t.assigned {
			rest := t.from(p, t.position[p])
			for _, e := range rest[:min(len(rest), 3, t.batchSize-len(entries))] {
				entries, t.position[p], progress = append(entries, e), e.offset+1, true
			}
		}
	}
	return entries
}

func (t *task) write(entries []*entry) error {
	batch := &connect.Batch{Next: make(connect.Offsets)}
	var sent []*entry
	for _, e := range entries {
		batch.Next[e.partition] = e.offset + 1
		if e.kind != filtered {
			batch.Records, sent = append(batch.Records, t.record(e)), append(sent, e)
		}
	}
	next := maps.Clone(batch.Next)
	var refusal error
	batch.Reject = func(_ context.Context, rejections ...connect.Rejection) error {
		err := t.reject(sent, rejections)
		refusal = errors.Join(refusal, err)
		return err
	}

	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	err := t.writer.Write(ctx, batch)
	t.scribble(batch)
	if refusal != nil && !errors.Is(err, errNotTolerated) {
		t.Fatalf("Reject failed, so Write must return its error; it returned %v", err)
	}
	if err == nil {
		maps.Copy(t.written, next)
	}
	return err
}

// reject may run on a goroutine of the sink's, so it never stops the test.
func (t *task) reject(sent []*entry, rejections []connect.Rejection) error {
	for _, r := range rejections {
		switch {
		case r.Index < 0 || r.Index >= len(sent):
			t.Errorf("Reject names record %d of a batch of %d", r.Index, len(sent))
		case r.Err == nil:
			t.Errorf("%s was rejected without a cause", sent[r.Index])
		case sent[r.Index].kind == plain:
			t.Errorf("the good record at %s was rejected: %v", sent[r.Index], r.Err)
		case !t.intolerant:
			sent[r.Index].deadLetter = true
		}
	}
	if t.intolerant && len(rejections) > 0 {
		return errNotTolerated
	}
	return nil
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
}

// flush commits what the Writer reports durable.
func (t *task) flush(final bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	durable, err := t.writer.Flush(ctx, connect.Checkpoint{Written: maps.Clone(t.written), Final: final})
	if err != nil {
		return err
	}
	for p, offset := range durable {
		if position, ok := t.position[p]; !ok || offset > position {
			t.Fatalf("Flush reports %s durable up to %d, which it was never given", p, offset)
		}
		t.committed[p] = max(t.committed[p], offset)
		if offset >= t.written[p] {
			delete(t.written, p)
		}
	}
	if final && len(t.written) > 0 {
		t.Fatalf("the final Flush left these offsets not durable: %v", t.written)
	}
	return nil
}

// deliver writes everything, and flushes.
func (t *task) deliver(final bool) error {
	if err := t.drain(); err != nil {
		return err
	}
	return t.flush(final)
}

// checkpoint writes everything, flushes as the timer does, and audits.
func (t *task) checkpoint() {
	t.Helper()
	t.must("delivering", t.deliver(false))
	t.audit()
}

// finish writes everything, stops cleanly, and audits.
func (t *task) finish() {
	t.Helper()
	t.must("delivering", t.deliver(true))
	t.must("closing the writer", t.writer.Close())
	t.writer = nil
	t.audit()
}

// close drops the Writer with no final Flush, as after an error.
func (t *task) close() {
	if t.writer != nil {
		_ = t.writer.Close() // the worker only logs this
		t.writer, t.mayRepeat = nil, true
	}
}
