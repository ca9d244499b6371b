package sinktest

import (
	"context"
	"errors"
	"maps"

	"github.com/sinkworker/sinkworker/connect"
)

// wantResume checks that the sink's cursors, if it keeps any, are at the ends.
func (w *world) wantResume(sink connect.Sink, ps ...connect.Partition) {
	w.Helper()
	if !w.exactlyOnce {
		return
	}
	t := w.start(sink, 0, ps...)
	w.wantOffsets("Assign", t.resumed, w.ends(ps...))
	t.finish()
}

func (w *world) wantOffsets(call string, got, want connect.Offsets) {
	w.Helper()
	if !maps.Equal(got, want) {
		w.Fatalf("%s returned %v, want %v", call, got, want)
	}
}

func (w *world) wantFenced(zombie *task) {
	w.Helper()
	if err := zombie.deliver(true); !errors.Is(err, connect.ErrFenced) {
		w.Fatalf("a writer that lost its partition got %v, want ErrFenced", err)
	}
	zombie.close()
}

// resume loses the group's offsets, which the cursors make needless.
func resume(w *world) {
	ps := partitions(4)
	sink, stop := w.newSink()
	t := w.start(sink, 0, ps...)
	w.wantOffsets("the first Assign", t.resumed, nil)
	w.produce(20, ps[:3]...)
	t.finish()
	stop()

	clear(w.committed)
	sink, _ = w.newSink()
	t = w.start(sink, 1, ps...)
	w.wantOffsets("Assign", t.resumed, w.ends(ps[:3]...))
	w.produce(5, ps...)
	t.finish()
}

func fencing(w *world) {
	ps := partitions(2)
	here, _ := w.newSink()
	there, _ := w.newSink()

	// The zombie wakes before its successor has written anything.
	zombie := w.start(here, 0, ps...)
	w.produce(5, ps...)
	zombie.checkpoint()
	successor := w.start(there, 0, ps...)
	w.produce(5, ps...)
	w.wantFenced(zombie)
	successor.checkpoint()

	// This one wakes later, with writes that it had not flushed.
	zombie = successor
	w.produce(5, ps...)
	w.must("writing", zombie.drain())
	successor = w.start(here, 1, ps...)
	w.produce(5, ps...)
	successor.checkpoint()
	w.wantFenced(zombie)
	successor.finish()
}

func recreatedTopic(w *world) {
	old := partitions(1)[0]
	w.produce(10, old)
	sink, _ := w.newSink()
	w.start(sink, 0, old).finish()

	fresh := old
	fresh.TopicID = connect.TopicID{2}
	w.produce(15, fresh)
	t := w.start(sink, 0, fresh)
	w.wantOffsets("Assign", t.resumed, connect.Offsets{fresh: 0})
	t.close()

	// The group may still hold the old topic's offset, so the sink must not
	// forget where to start just because it was asked once.
	t = w.start(sink, 0, fresh)
	w.wantOffsets("the second Assign", t.resumed, connect.Offsets{fresh: 0})
	t.finish()
	w.wantResume(sink, fresh)
}

func foreignCluster(w *world) {
	p := partitions(1)[0]
	w.produce(5, p)
	sink, _ := w.newSink()
	w.start(sink, 0, p).finish()

	foreign := w.identity(0)
	foreign.ClusterID = "another-cluster"
	for range 2 {
		_, err := w.open(sink, foreign, p)
		if _, ok := errors.AsType[connect.Problem](err); !ok {
			w.Fatalf("taking over a cursor from another cluster gave %v, want a config error", err)
		}
	}
	w.wantResume(sink, p)

	// Resetting the offsets is the way out.
	w.storeCursors(sink, foreign, connect.Cursor{Partition: p, ClusterID: foreign.ClusterID, Next: connect.NoOffset})
	t, err := w.open(sink, foreign, p)
	w.must("opening after a reset", err)
	w.wantOffsets("Assign after a reset", t.resumed, nil)
}

func setCursors(w *world) {
	ps := partitions(4)
	skipped, forgotten, untouched, unseen := ps[0], ps[1], ps[2], ps[3]
	sink, _ := w.newSink()
	w.wantOffsets("Cursors, before any write,", w.cursors(sink, w.identity(0)), nil)
	w.produce(5, ps[:3]...)
	w.start(sink, 0, ps[:3]...).finish()
	w.wantOffsets("Cursors", w.cursors(sink, w.identity(0)), w.ends(ps[:3]...))

	zombies := []*task{w.start(sink, 0, skipped), w.start(sink, 1, forgotten)}
	w.add(skipped, filtered)
	w.add(unseen, filtered)
	w.storeCursors(sink, w.identity(0),
		connect.Cursor{Partition: skipped, ClusterID: clusterID, Next: w.end(skipped)},
		connect.Cursor{Partition: unseen, ClusterID: clusterID, Next: w.end(unseen)},
		connect.Cursor{Partition: forgotten, ClusterID: clusterID, Next: connect.NoOffset})
	want := w.ends(skipped, untouched, unseen)
	w.wantOffsets("Cursors, after SetCursors,", w.cursors(sink, w.identity(0)), want)

	w.produce(3, ps...)
	for _, zombie := range zombies {
		w.wantFenced(zombie)
	}
	t := w.start(sink, 0, ps...)
	w.wantOffsets("Assign, after SetCursors,", t.resumed, want)
	t.finish()
}

// twoConnectors checks that a cursor belongs to one connector.
func twoConnectors(w *world) {
	p := partitions(1)[0]
	w.produce(5, p)
	sink, _ := w.newSink()
	w.start(sink, 0, p).finish()
	t := w.start(sink, 0, p)

	other := w.identity(0)
	other.Connector += "-other"
	otherSink, _ := w.newSink()
	w.wantOffsets("another connector's Cursors", w.cursors(otherSink, other), nil)
	neighbour, err := w.open(otherSink, other, p)
	if connect.ScopeOf(err) != connect.ConfigScope { // a sink may refuse to deliver p a second time
		w.must("opening for another connector", err)
		w.wantOffsets("another connector's Assign", neighbour.resumed, nil)
	}

	w.produce(5, p)
	t.finish()
}

func (w *world) needFullCursors() {
	if !w.dest.FullCursors {
		w.Skip("the destination does not say FullCursors")
	}
}

func lineage(w *world) {
	w.needFullCursors()
	ps := partitions(3)
	sink, _ := w.newSink()
	t := w.start(sink, 0, ps...)
	w.produce(8, ps...)
	t.checkpoint()
	w.produce(10, ps[0])
	w.add(ps[1], filtered)
	t.finish()
	want := make(map[connect.Partition]int32)
	for _, p := range ps {
		want[p] = w.logs[p][len(w.logs[p])-1].lineage
	}
	w.wantLineage("after writes", sink, want)

	w.start(sink, 1, ps...).finish()
	w.wantLineage("after a takeover", sink, want)

	want[ps[0]], want[ps[1]] = 77, 0
	for _, p := range ps[:2] {
		w.storeCursors(sink, w.identity(0), connect.Cursor{Partition: p, ClusterID: clusterID, Next: w.end(p), Lineage: want[p]})
	}
	w.wantLineage("after SetCursors", sink, want)
}

func (w *world) wantLineage(when string, sink connect.Sink, want map[connect.Partition]int32) {
	w.Helper()
	got := make(map[connect.Partition]int32)
	for _, c := range w.readCursors(sink, w.identity(0)) {
		got[c.Partition] = c.Lineage
	}
	if !maps.Equal(got, want) {
		w.Fatalf("%s, the cursors' Lineage is %v, want %v", when, got, want)
	}
}

// staleTopicID gives a partition to a worker that has not yet heard that the
// topic was re-created, and takes it away before that worker writes.
func staleTopicID(w *world) {
	w.needFullCursors()
	p := partitions(1)[0]
	w.produce(10, p)
	sink, _ := w.newSink()
	w.start(sink, 0, p).finish()

	stale := p
	stale.TopicID = connect.TopicID{2}
	w.start(sink, 1, stale).finish()
	w.wantOffsets("Cursors, after a takeover with a stale topic ID,", w.cursors(sink, w.identity(0)), w.ends(p))
	w.wantResume(sink, p)
}

// guaranteeOff resets offsets while a connector runs at least once, so that
// old cursors can't undo the reset when the guarantee is back.
func guaranteeOff(w *world) {
	w.needFullCursors()
	ps := partitions(2)
	kept, reset := ps[0], ps[1]
	off, _ := w.newSinkWith(w.dest.props(false))
	w.wantOffsets("Cursors, with the guarantee never on,", w.cursors(off, w.identity(0)), nil)

	on, stop := w.newSink()
	w.produce(5, ps...)
	w.start(on, 0, ps...).finish()
	stop()

	off, stop = w.newSinkWith(w.dest.props(false))
	w.wantOffsets("Cursors, with the guarantee off,", w.cursors(off, w.identity(0)), w.ends(ps...))
	t := w.start(off, 0, ps...)
	w.wantOffsets("Assign, with the guarantee off,", t.resumed, nil)
	t.finish()
	w.storeCursors(off, w.identity(0), connect.Cursor{Partition: reset, ClusterID: clusterID, Next: connect.NoOffset})
	stop()

	on, _ = w.newSink()
	w.wantOffsets("Assign, with the guarantee on again,", w.start(on, 0, ps...).resumed, w.ends(kept))
}

func (w *world) readCursors(sink connect.Sink, identity connect.Task) []connect.Cursor {
	w.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	cursors, err := sink.(connect.CursorStore).Cursors(ctx, identity)
	w.must("reading the cursors", err)
	return cursors
}

func (w *world) cursors(sink connect.Sink, identity connect.Task) connect.Offsets {
	w.Helper()
	offsets := make(connect.Offsets)
	for _, c := range w.readCursors(sink, identity) {
		if c.ClusterID != clusterID {
			w.Fatalf("the cursor of %s is from cluster %q, want %q", c.Partition, c.ClusterID, clusterID)
		}
		offsets[c.Partition] = c.Next
	}
	return offsets
}

func (w *world) storeCursors(sink connect.Sink, identity connect.Task, cursors ...connect.Cursor) {
	w.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	w.must("setting the cursors", sink.(connect.CursorStore).SetCursors(ctx, identity, cursors))
}
