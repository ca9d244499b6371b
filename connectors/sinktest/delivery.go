package sinktest

import (
	"errors"
	"maps"

	"github.com/sinkworker/sinkworker/connect"
)

func delivery(w *world) {
	ps := partitions(4)
	sink, _ := w.newSink()
	t := w.start(sink, 0, ps...)
	t.checkpoint() // with nothing written
	for _, n := range []int{1, 30} {
		w.produce(n, ps...)
		t.checkpoint()
	}
	w.produce(5, ps[0])
	t.finish()
}

// order writes the same few keys over and over, within and across batches.
func order(w *world) {
	ps := partitions(2)
	for i := range 100 {
		for _, p := range ps {
			if e := w.add(p, plain); w.dest.Order == LastPerKey {
				e.ID = w.logs[p][i%3].ID
			}
		}
	}
	sink, _ := w.newSink()
	w.start(sink, 0, ps...).finish()
}

func rebalance(w *world) {
	ps := partitions(6)
	w.produce(10, ps...)
	here, _ := w.newSink()
	there, _ := w.newSink()

	first := w.start(here, 0, ps[:2]...)
	w.must("writing", first.drain())
	w.must("adding partitions", first.assign(ps[2:]...))
	first.finish()

	// Another task and another worker join, and all three write by turns.
	tasks := []*task{w.start(here, 0, ps[:2]...), w.start(here, 1, ps[2:4]...), w.start(there, 2, ps[4:]...)}
	for range 2 {
		w.produce(5, ps...)
		for _, t := range tasks {
			t.checkpoint()
		}
	}

	// Two of them leave.
	tasks[0].finish()
	tasks[1].finish()
	w.produce(5, ps...)
	w.must("adding partitions", tasks[2].assign(ps[:4]...))
	tasks[2].finish()
}

func outage(w *world) {
	if w.dest.Break == nil || w.dest.Mend == nil {
		w.Skip("the destination has no Break and Mend")
	}
	ps := partitions(3)
	w.produce(10, ps...)
	sink, _ := w.newSink()
	t := w.start(sink, 0, ps...)
	t.checkpoint()

	func() {
		w.dest.Break()
		defer w.dest.Mend()
		w.produce(10, ps...)
		w.wantOutage(t.deliver(true))
		t.close()

		retry, err := w.open(sink, w.identity(0), ps...)
		if err == nil {
			err = retry.deliver(true)
			retry.close()
		}
		w.wantOutage(err)
	}()

	w.produce(5, ps...)
	w.start(sink, 0, ps...).finish()
}

func (w *world) wantOutage(err error) {
	w.Helper()
	if err == nil {
		w.Fatal("records were reported durable while the destination was broken")
	}
	if _, ok := errors.AsType[connect.Problem](err); ok {
		w.Fatalf("an outage was reported as a config error, which fails the task: %v", err)
	}
}

func (w *world) needSpoil() {
	if w.dest.Spoil == nil {
		w.Skip("the destination has no Spoil")
	}
}

func badRecordTolerated(w *world) {
	w.needSpoil()
	ps := partitions(2)
	for _, k := range []kind{bad, plain, plain, bad, bad, plain, plain, plain, bad} {
		w.add(ps[0], k)
		w.add(ps[1], plain)
	}
	sink, _ := w.newSink()
	t := w.start(sink, 0, ps...)
	t.checkpoint()
	w.add(ps[0], bad) // a batch of nothing else
	t.checkpoint()
	w.produce(2, ps[1])
	t.finish()
	w.wantResume(sink, ps...)
}

func badRecordNotTolerated(w *world) {
	w.needSpoil()
	p := partitions(1)[0]
	w.produce(4, p)
	culprit := w.add(p, bad)
	w.produce(4, p)
	sink, _ := w.newSink()
	t := w.start(sink, 0, p)
	t.intolerant = true
	if err := t.drain(); !errors.Is(err, errNotTolerated) {
		w.Fatalf("Write must reject the bad record and return Reject's error; it returned %v", err)
	}
	t.close()

	t = w.start(sink, 0, p)
	if t.position[p] > culprit.offset {
		w.Fatalf("the cursor moved to %d, past the bad record at %s", t.position[p], culprit)
	}
	t.finish()
}

func restart(w *world) {
	ps := partitions(4)
	for range 2 {
		sink, stop := w.newSink()
		t := w.start(sink, 0, ps...)
		w.produce(10, ps...)
		t.checkpoint()
		w.produce(15, ps...)
		w.must("writing", t.drain())
		t.close()
		stop()
		w.audit()
	}
	sink, _ := w.newSink()
	w.start(sink, 0, ps...).finish()
}

func manyPartitions(w *world) {
	ps := partitions(150)
	w.produce(1, ps...)
	w.produce(3, ps[:10]...)
	sink, _ := w.newSink()
	w.start(sink, 0, ps...).finish()
	w.wantResume(sink, ps...)
}

// tombstones lets a sink write, skip or reject them, but not stall on them.
func tombstones(w *world) {
	p := partitions(1)[0]
	for _, k := range []kind{tombstone, plain, tombstone, tombstone, plain, tombstone} {
		w.add(p, k)
	}
	sink, _ := w.newSink()
	w.start(sink, 0, p).finish()
	w.wantResume(sink, p)
}

func filteredBatches(w *world) {
	ps := partitions(3)
	sink, _ := w.newSink()
	t := w.start(sink, 0, ps...)
	w.add(ps[0], filtered)
	t.checkpoint()
	w.produce(3, ps[1])
	w.add(ps[1], filtered)
	w.add(ps[2], filtered)
	t.checkpoint()
	w.add(ps[1], filtered)
	t.finish()
	w.wantResume(sink, ps...)
}

// routedTopic checks that offsets stay with a record's origin when a transform
// sends it elsewhere.
func routedTopic(w *world) {
	p := partitions(1)[0]
	for i := range 12 {
		w.add(p, plain).routedTo = Topics()[1+i%2]
	}
	if w.dest.Order == Appended {
		w.dest.Order = Unordered // order can't be seen across topics
	}
	sink, _ := w.newSink()
	w.start(sink, 0, p).finish()
	w.wantResume(sink, p)
}

// revoke takes partitions from a Writer that has unflushed records of them and
// of others, and later gives them back.
func revoke(w *world) {
	ps := partitions(6)
	leaving, idle, staying := ps[:3], ps[2], ps[3:]
	here, _ := w.newSink()
	t := w.start(here, 0, ps...)
	if _, ok := t.writer.(connect.Revoker); !ok {
		w.Skip("the Writer is no Revoker")
	}
	w.produce(10, ps[:2]...)
	w.produce(10, staying...)
	w.must("writing", t.drain())
	t.revoke(leaving...)

	there, _ := w.newSink()
	successor := w.start(there, 1, leaving...)
	w.produce(5, ps...)
	successor.finish()
	t.checkpoint()

	w.must("adding partitions", t.assign(leaving...))
	w.produce(5, ps...)
	t.checkpoint()
	t.revoke(idle)
	t.finish()
	w.wantResume(here, ps...)
}

// hurry lets a sink write all of a hurried batch, or cut it anywhere.
func hurry(w *world) {
	ps := partitions(4)
	sink, _ := w.newSink()
	t := w.start(sink, 0, ps...)
	w.produce(3, ps...)
	t.checkpoint()

	w.produce(30, ps...)
	close(t.hurry)
	entries := t.poll()
	offered := maps.Clone(t.position)
	w.must("writing in a hurry", t.write(entries))
	if w.dest.Hurries && maps.Equal(t.position, offered) {
		w.Fatal("Write cut nothing from a batch that was hurried from its start")
	}
	w.must("flushing", t.flush(false))
	w.audit()
	t.wantNothingAhead()

	t.hurry = make(chan struct{})
	t.finish()
	w.wantResume(sink, ps...)
}

func drops(w *world) {
	if w.dest.Drop == nil {
		w.Skip("the destination has no Drop")
	}
	ps := partitions(2)
	for _, k := range []kind{dropped, plain, dropped, dropped, plain, dropped} {
		w.add(ps[0], k)
		w.add(ps[1], plain)
	}
	props := w.dest.props(w.exactlyOnce)
	maps.Copy(props, w.dest.DropProps)
	sink, _ := w.newSinkWith(props)
	t := w.start(sink, 0, ps...)
	t.intolerant = true
	t.finish()
	if got := t.drops.Load(); got != 4 {
		w.Fatalf("the sink dropped 4 records, and its warnings count %d", got)
	}
	w.wantResume(sink, ps...)
}
