package sinktest

import (
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

const (
	connectorName = "sinktest"
	clusterID     = "sinktest-cluster"
	textEnd       = "世界" // of every record's text
)

// world stands in for Kafka: the partitions' logs and the group's offsets.
type world struct {
	testing.TB
	dest        Destination
	exactlyOnce bool

	logs      map[connect.Partition][]*entry
	committed connect.Offsets
	lastID    int64

	// mayRepeat is set once records were read again, so that a sink without
	// cursors can't help repeating them.
	mayRepeat bool

	brokenTopic string // the only one whose partitions may be held
}

type kind int

const (
	plain kind = iota
	bad
	tombstone
	filtered
	dropped
)

// entry is one record in a partition's log.
type entry struct {
	Row
	kind       kind
	partition  connect.Partition
	offset     int64
	lineage    int32
	routedTo   string
	deadLetter bool
}

func (e *entry) String() string { return fmt.Sprintf("%s offset %d", e.partition, e.offset) }

func newWorld(t testing.TB, dest Destination, exactlyOnce bool) *world {
	return &world{
		TB: t, dest: dest, exactlyOnce: exactlyOnce,
		logs: make(map[connect.Partition][]*entry), committed: make(connect.Offsets),
	}
}

// partitions returns n partitions, spread over the topics.
func partitions(n int) []connect.Partition {
	topics := Topics()
	ps := make([]connect.Partition, n)
	for i := range ps {
		topic := i % len(topics)
		ps[i] = connect.Partition{Topic: topics[topic], TopicID: connect.TopicID{1, byte(topic)}, Index: int32(i / len(topics))}
	}
	return ps
}

// produce appends n plain records to each partition.
func (w *world) produce(n int, ps ...connect.Partition) {
	for range n {
		for _, p := range ps {
			w.add(p, plain)
		}
	}
}

func (w *world) add(p connect.Partition, k kind) *entry {
	w.lastID++
	e := &entry{kind: k, partition: p, offset: w.end(p), lineage: 1 + int32(len(w.logs[p])/8), routedTo: p.Topic}
	if len(w.logs[p])%7 == 5 {
		e.offset += 2 // compaction and transaction markers leave gaps
	}
	e.Row = Row{ID: w.lastID, Text: fmt.Sprintf("#%d at %s: \"é\\\t'\n%s", w.lastID, e, textEnd)}
	w.logs[p] = append(w.logs[p], e)
	return e
}

// end returns the offset after the partition's last record.
func (w *world) end(p connect.Partition) int64 {
	if log := w.logs[p]; len(log) > 0 {
		return log[len(log)-1].offset + 1
	}
	return 0
}

func (w *world) ends(ps ...connect.Partition) connect.Offsets {
	ends := make(connect.Offsets)
	for _, p := range ps {
		ends[p] = w.end(p)
	}
	return ends
}

// from returns the partition's records from an offset on.
func (w *world) from(p connect.Partition, offset int64) []*entry {
	i, _ := slices.BinarySearchFunc(w.logs[p], offset, func(e *entry, offset int64) int { return int(e.offset - offset) })
	return w.logs[p][i:]
}

// newSink makes a sink, as a worker that has just started would, and returns a
// function that stops it.
func (w *world) newSink() (sink connect.Sink, stop func()) {
	w.Helper()
	return w.newSinkWith(w.dest.props(w.exactlyOnce))
}

func (w *world) newSinkWith(props map[string]string) (sink connect.Sink, stop func()) {
	w.Helper()
	sink, problems := w.dest.Class.Build(props)
	w.must("making the sink", problems.Err())
	if _, ok := sink.(connect.CursorStore); w.exactlyOnce && !ok {
		w.Fatalf("%T is no CursorStore, so it can't deliver exactly once", sink)
	}
	stop = sync.OnceFunc(func() {
		if closer, ok := sink.(io.Closer); ok {
			if err := closer.Close(); err != nil {
				w.Errorf("closing the sink: %v", err)
			}
		}
	})
	w.Cleanup(stop)
	return sink, stop
}

func (w *world) identity(id int) connect.Task {
	log := slog.New(slog.NewTextHandler(w.Output(), nil))
	return connect.Task{Connector: connectorName, ID: id, ClusterID: clusterID, Log: log, Warn: w.checkWarning}
}

func (w *world) checkWarning(warning connect.Warning) {
	if warning.Kind == "" || warning.Message == "" || warning.Count < 0 {
		w.Errorf("a warning needs a kind, a message and a count: %+v", warning)
	}
	if strings.Contains(warning.Message, textEnd) {
		w.Errorf("a warning holds a record's value: %s", warning.Message)
	}
}

func (w *world) must(doing string, err error) {
	w.Helper()
	if err != nil {
		w.Fatalf("%s: %v", doing, err)
	}
}

// audit checks that every record below the committed offsets has landed or was
// rejected, intact and in order, and that nothing else has.
func (w *world) audit() {
	w.Helper()
	byRow := make(map[Row]*entry)
	for _, log := range w.logs {
		for _, e := range log {
			byRow[e.Row] = e
		}
	}
	landed := make(map[*entry]bool)
	latest := make(map[connect.Partition]*entry)
	for _, row := range w.dest.Read() {
		switch e := byRow[row]; {
		case e == nil:
			w.Fatalf("the destination holds %#v, which is no record's value; does the sink keep borrowed memory?", row)
		case e.kind != plain || e.deadLetter:
			w.Fatalf("%s landed, and must not have", e)
		case landed[e] && (w.exactlyOnce || !w.mayRepeat):
			w.Fatalf("%s landed twice", e)
		case !landed[e]:
			if before := latest[e.partition]; w.dest.Order == Appended && before != nil && before.offset > e.offset {
				w.Fatalf("%s landed after offset %d", e, before.offset)
			}
			landed[e], latest[e.partition] = true, e
		}
	}
	for p, log := range w.logs {
		w.auditLog(log[:len(log)-len(w.from(p, w.committed[p]))], landed)
	}
}

func (w *world) auditLog(committed []*entry, landed map[*entry]bool) {
	w.Helper()
	seen := make(map[int64]bool)
	for _, e := range slices.Backward(committed) {
		replaced := w.dest.Order == LastPerKey && seen[e.ID]
		seen[e.ID] = true
		switch {
		case e.kind == bad && !e.deadLetter:
			w.Fatalf("the bad record at %s was reported durable, and never rejected", e)
		case replaced && landed[e]:
			w.Fatalf("%s is there, though a later record has its key", e)
		case e.kind == plain && !replaced && !landed[e]:
			w.Fatalf("%s was reported durable, and is not in the destination", e)
		}
	}
}
