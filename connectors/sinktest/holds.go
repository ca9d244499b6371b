package sinktest

import (
	"errors"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

func topicBreaks(w *world)             { brokenTopic(w, 10) }
func topicBrokenFromTheStart(w *world) { brokenTopic(w, 0) }

// brokenTopic breaks one topic's destination after some records of each partition.
func brokenTopic(w *world, before int) {
	if w.dest.BreakTopic == nil || w.dest.MendTopic == nil {
		w.Skip("the destination has no BreakTopic and MendTopic")
	}
	ps := partitions(6)
	sink, _ := w.newSink()
	t := w.newTask(sink, w.identity(0))
	if before > 0 {
		w.produce(before, ps...)
		t.retry(ps, false)
	}

	func() {
		w.brokenTopic = Topics()[1]
		w.dest.BreakTopic(w.brokenTopic)
		defer w.dest.MendTopic(w.brokenTopic)
		for _, final := range []bool{false, false, true} {
			w.produce(10, ps...)
			t.retry(ps, final)
		}
		t.wantOnlyBrokenHeld(ps)
		t.closeCleanly()
		w.produce(5, ps...)
		t.retry(ps, false)
	}()
	w.audit()

	t.retry(ps, true) // work that began before the repair may yet report its failure
	w.brokenTopic = ""
	w.produce(5, ps...)
	t.retry(ps, false)
	t.finish()
	w.wantOffsets("the final Flush", w.committed, w.ends(ps...))
	w.wantResume(sink, ps...)
}

// retry ends the holds, and delivers. After a PartitionError it goes on with a
// new Writer for the rest.
func (t *task) retry(ps []connect.Partition, final bool) {
	t.Helper()
	clear(t.held)
	for {
		err := t.attempt(ps, final)
		blame, confined := errors.AsType[*connect.PartitionError](err)
		if !confined || t.trouble() != nil {
			t.must("delivering beside a broken topic", err)
			return
		}
		held := len(t.held)
		for _, p := range blame.Partitions {
			t.held[p] = err
		}
		if len(t.held) == held {
			t.Fatalf("a PartitionError names no partition that was flowing: %v", err)
		}
		t.must("delivering beside a broken topic", t.trouble())
		if t.writer != nil {
			_ = t.writer.Close() // not t.close, which would excuse repeats
			t.writer = nil
		}
	}
}

func (t *task) attempt(ps []connect.Partition, final bool) error {
	if t.writer == nil {
		if err := t.openWriter(); err != nil {
			return err
		}
	}
	joining := slices.DeleteFunc(slices.Clone(ps), func(p connect.Partition) bool {
		return t.held[p] != nil || slices.Contains(t.assigned, p)
	})
	if len(joining) > 0 {
		if err := t.assign(joining...); err != nil {
			return err
		}
	}
	return t.deliver(final)
}

func (t *task) wantOnlyBrokenHeld(ps []connect.Partition) {
	t.Helper()
	for _, p := range ps {
		switch broken, done := p.Topic == t.brokenTopic, t.committed[p] == t.end(p); {
		case broken && done:
			t.Fatalf("%s was reported durable while its destination was broken", p)
		case !broken && !done:
			t.Fatalf("%s is durable only up to %d, though its destination works", p, t.committed[p])
		}
	}
}

// stopAtBadRecord checks Cuts and RollsBack: two partitions stop exactly at
// their bad records, and the third goes on with the same Writer.
func stopAtBadRecord(w *world) {
	sink, _ := w.newSink()
	if tuning := tuningOf(sink); !tuning.Cuts && !tuning.RollsBack {
		w.Skip("the sink has neither Cuts nor RollsBack")
	}
	if w.dest.Spoil == nil {
		w.Skip("the destination has no Spoil")
	}
	ps := partitions(3)
	want := connect.Offsets{ps[0]: w.add(ps[0], bad).offset}
	w.produce(4, ps...)
	want[ps[1]] = w.add(ps[1], bad).offset
	w.produce(1, ps...)
	w.add(ps[1], bad)
	w.produce(20, ps...)
	want[ps[2]] = w.end(ps[2])

	t := w.start(sink, 0, ps...)
	t.intolerant = true
	if err := t.drain(); !errors.Is(err, errNotTolerated) {
		w.Fatalf("the bad records must be rejected; Write returned %v", err)
	}
	clear(t.held)
	w.must("flushing", t.flush(true))
	t.closeCleanly()
	w.audit()
	if !w.dest.LandsAhead {
		t.wantNothingAhead()
	}

	t = w.start(sink, 0, ps...)
	w.wantOffsets("stopping at bad records", t.position, want)
	t.finish()
}

// wantNothingAhead checks that no record landed which was left for later.
func (t *task) wantNothingAhead() {
	t.Helper()
	rows := t.dest.Read()
	for p, position := range t.position {
		for _, e := range t.from(p, position) {
			if slices.Contains(rows, e.Row) {
				t.Fatalf("%s landed, though the batch was cut at %d", e, position)
			}
		}
	}
}
