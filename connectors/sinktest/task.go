package sinktest

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// callTimeout turns a sink that hangs into a failure that names the call.
const callTimeout = time.Minute

// task drives one Writer by the contract, and checks its answers.
type task struct {
	*world
	sink       connect.Sink
	self       connect.Task
	tuning     connect.Tuning
	writer     connect.Writer
	batchSize  int
	intolerant bool
	hurry      chan struct{}

	assigned []connect.Partition         // those that the Writer has
	held     map[connect.Partition]error // assigned or not
	resumed  connect.Offsets             // what Assign returned
	position connect.Offsets             // the next offset to read
	written  connect.Offsets             // not yet reported durable

	calling atomic.Value   // the name of the Writer's method in progress
	batch   *connect.Batch // during Write
	drops   atomic.Int64

	borrowed [][]byte
	arena    connect.Arena
}

// open opens a Writer and assigns it the partitions.
func (w *world) open(sink connect.Sink, identity connect.Task, ps ...connect.Partition) (*task, error) {
	t := w.newTask(sink, identity)
	if err := t.openWriter(); err != nil {
		return nil, err
	}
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

func (w *world) newTask(sink connect.Sink, identity connect.Task) *task {
	t := &task{
		world: w, sink: sink, self: identity, tuning: tuningOf(sink), batchSize: 40,
		hurry: make(chan struct{}), held: make(map[connect.Partition]error),
	}
	t.self.Hold, t.self.Warn = t.hold, t.warn
	if t.tuning.BatchRecords > 0 {
		t.batchSize = min(t.batchSize, t.tuning.BatchRecords)
	}
	w.Cleanup(t.close)
	return t
}

func tuningOf(sink connect.Sink) connect.Tuning {
	if tuner, ok := sink.(connect.Tuner); ok {
		return tuner.Tuning()
	}
	return connect.Tuning{}
}

// call runs one of the sink's methods, with a context that covers only that.
func (t *task) call(name string, method func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	t.calling.Store(name)
	defer t.calling.Store("")
	return method(ctx)
}

func (t *task) openWriter() error {
	t.assigned = nil
	t.resumed, t.position, t.written = make(connect.Offsets), make(connect.Offsets), make(connect.Offsets)
	return t.call("Open", func(ctx context.Context) error {
		writer, err := t.sink.Open(ctx, t.self)
		if err == nil {
			t.writer = writer
		}
		return err
	})
}

func (t *task) assign(ps ...connect.Partition) error {
	for _, p := range ps {
		t.assigned, t.position[p] = append(t.assigned, p), t.committed[p]
	}
	var resume connect.Offsets
	err := t.call("Assign", func(ctx context.Context) (err error) {
		resume, err = t.writer.Assign(ctx, slices.Clone(ps))
		return err
	})
	if err != nil {
		return err
	}
	for p, offset := range resume {
		if !slices.Contains(ps, p) || offset < 0 || offset > t.end(p) {
			t.Fatalf("Assign resumes %s at %d, which is not assigned or outside its log", p, offset)
		}
		if t.held[p] == nil {
			t.resumed[p], t.position[p], t.committed[p] = offset, offset, offset
		}
	}
	return t.trouble()
}

// forget notes that the Writer no longer has p.
func (t *task) forget(p connect.Partition) {
	t.assigned = slices.DeleteFunc(t.assigned, func(other connect.Partition) bool { return other == p })
	delete(t.position, p)
	delete(t.written, p)
}

// hold may run on a goroutine of the sink's, so it never stops the test.
func (t *task) hold(p connect.Partition, next int64, cause error) {
	call, _ := t.calling.Load().(string)
	if call == "" || call == "Open" {
		t.Errorf("%s was held outside Assign, Write and Flush", p)
		return
	}
	position, assigned := t.position[p]
	if cause == nil {
		t.Errorf("%s was held without a cause", p)
		return
	}
	if !assigned {
		if t.held[p] == nil {
			t.Errorf("%s was held, and is not assigned", p)
		}
		return
	}
	t.held[p] = cause
	if t.batch != nil {
		t.batch.Cut(p, next)
	}
	switch {
	case next == connect.NoOffset || call == "Assign":
		t.forget(p)
	case next < t.committed[p]:
		t.Errorf("%s was held at %d, though it is durable up to %d", p, next, t.committed[p])
	case next > t.end(p):
		t.Errorf("%s was held at %d, which it was never given", p, next)
	default:
		t.position[p] = min(position, next)
		t.noteWritten(p, min(t.written[p], next))
	}
}

func (t *task) noteWritten(p connect.Partition, next int64) {
	t.written[p] = next
	if next <= t.committed[p] {
		delete(t.written, p)
	}
}

// trouble returns why partitions are held, apart from the broken topic's.
func (t *task) trouble() error {
	var causes []error
	for p, cause := range t.held {
		if p.Topic != t.brokenTopic {
			causes = append(causes, heldError{p, cause})
		}
	}
	return errors.Join(causes...)
}

type heldError struct {
	partition connect.Partition
	cause     error
}

func (e heldError) Error() string { return e.partition.String() + " is held: " + e.cause.Error() }
func (e heldError) Unwrap() error { return e.cause }

func (t *task) warn(warning connect.Warning) {
	t.checkWarning(warning)
	if !warning.Dropped {
		return
	}
	if t.calling.Load() != "Write" {
		t.Errorf("a drop was counted outside Write: %s", warning.Message)
	}
	t.drops.Add(int64(warning.Count))
}

// flush commits what the Writer reports durable.
func (t *task) flush(final bool) error {
	var durable connect.Offsets
	err := t.call("Flush", func(ctx context.Context) (err error) {
		durable, err = t.writer.Flush(ctx, connect.Checkpoint{Written: maps.Clone(t.written), Final: final})
		return err
	})
	if err != nil {
		return err
	}
	t.commit("Flush", durable)
	if final && len(t.written) > 0 && t.trouble() == nil {
		t.Fatalf("the final Flush left these offsets not durable: %v", t.written)
	}
	return t.trouble()
}

func (t *task) commit(call string, durable connect.Offsets) {
	for p, offset := range durable {
		if position, ok := t.position[p]; !ok || offset > position {
			t.Fatalf("%s reports %s durable up to %d, which it was never given or has held", call, p, offset)
		}
		t.committed[p] = max(t.committed[p], offset)
		if offset >= t.written[p] {
			delete(t.written, p)
		}
	}
}

// revoke takes partitions from a Writer that is a Revoker, and audits.
func (t *task) revoke(ps ...connect.Partition) {
	t.Helper()
	written := make(connect.Offsets)
	for _, p := range ps {
		written[p] = cmp.Or(t.written[p], connect.NoOffset)
	}
	var durable connect.Offsets
	err := t.call("Revoke", func(ctx context.Context) (err error) {
		durable, err = t.writer.(connect.Revoker).Revoke(ctx, written)
		return err
	})
	t.must("revoking", cmp.Or(err, t.trouble()))
	for p := range durable {
		if !slices.Contains(ps, p) {
			t.Fatalf("Revoke reports on %s, which stays", p)
		}
	}
	t.commit("Revoke", durable)
	for _, p := range ps {
		if next, left := t.written[p]; left {
			t.Fatalf("Revoke left %s not durable up to %d", p, next)
		}
		t.forget(p)
	}
	t.audit()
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
	t.closeCleanly()
	t.audit()
}

func (t *task) closeCleanly() {
	t.Helper()
	t.must("closing the writer", t.writer.Close())
	t.writer = nil
}

// close drops the Writer with no final Flush, as after an error.
func (t *task) close() {
	if t.writer != nil {
		_ = t.writer.Close() // the worker only logs this
		t.writer, t.mayRepeat = nil, true
	}
}
