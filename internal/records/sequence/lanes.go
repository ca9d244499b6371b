package sequence

import (
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

// Entry is a record that waits for its turn. R is the caller's handle on it.
type Entry[R any] struct {
	Record  R
	Offset  int64
	Bytes   int
	Stamp   Stamp
	Skipped bool // by the operator
}

// lane is what has been read of one partition, and is in no unit yet.
type lane[R any] struct {
	connect.Partition
	entries   []Entry[R]
	bytes     int
	next, end int64 // it has had all before next, and its log reaches end at least
	isOdd     bool  // it is in the sequencer's list of those
}

// head returns nil for an empty lane.
func (l *lane[R]) head() *Entry[R] {
	if len(l.entries) == 0 {
		return nil
	}
	return &l.entries[0]
}

func (l *lane[R]) startsWith(k kind) bool { return len(l.entries) > 0 && l.entries[0].Stamp.kind == k }

// isBehind reports that the lane's head is in Kafka, and not here yet.
func (l *lane[R]) isBehind() bool { return len(l.entries) == 0 && l.next < l.end }

func (l *lane[R]) pop() Entry[R] {
	first := l.entries[0]
	l.entries[0], l.entries, l.bytes = Entry[R]{}, l.entries[1:], l.bytes-first.Bytes
	return first
}

func (s *Sequencer[R]) laneOf(p connect.Partition) *lane[R] {
	if p.Topic == s.boundaries.Topic {
		s.boundaries.Partition = p
		return &s.boundaries
	}
	for _, l := range s.byTopic[p.Topic] {
		if l.Index == p.Index {
			return l
		}
	}
	l := &lane[R]{Partition: p}
	s.lanes, s.byTopic[p.Topic] = append(s.lanes, l), append(s.byTopic[p.Topic], l)
	return l
}

// Add takes a partition's next record. It ignores an offset that it has had.
func (s *Sequencer[R]) Add(p connect.Partition, e Entry[R]) {
	l := s.laneOf(p)
	if e.Offset < l.next {
		return
	}
	switch k := e.Stamp.kind; {
	case k == snapshot, k == lone, e.Skipped, k == end && !s.hasSeenEnd:
		s.isSurveyed = false // what came before it in other partitions may not be here
	}
	s.hasSeenEnd = s.hasSeenEnd || e.Stamp.kind == end
	l.entries, l.bytes, l.next = append(l.entries, e), l.bytes+e.Bytes, e.Offset+1
	s.hasNews = true
}

// Expect says that a partition has records before end that are yet to be added.
func (s *Sequencer[R]) Expect(p connect.Partition, end int64) {
	s.laneOf(p).end, s.hasNews = end, true
}

// Surveyed says that Expect has just been called for each partition with records left.
func (s *Sequencer[R]) Surveyed() { s.isSurveyed = true }

// Buffered returns how many bytes of a partition wait. The caller bounds memory
// by fetching no more of those with many: only an empty one is ever waited for.
func (s *Sequencer[R]) Buffered(p connect.Partition) int { return s.laneOf(p).bytes }

// take moves a lane's head into the unit.
func (s *Sequencer[R]) take(l *lane[R], isPassed bool) {
	e := l.pop()
	s.unit.Steps = append(s.unit.Steps, Step[R]{e.Record, isPassed})
	s.unit.Bytes += e.Bytes
}

// skim passes over the records at a lane's head that are not to be delivered,
// and notes whether what is left needs a look between transactions.
func (s *Sequencer[R]) skim(l *lane[R]) {
	for e := l.head(); e != nil && (e.Stamp.kind == blank || s.isResent(l, &e.Stamp)); e = l.head() {
		if e.Stamp.kind != blank {
			s.unit.Resent++
		}
		s.take(l, true)
	}
	e := l.head()
	isOdd := l.isBehind() || e != nil && (e.Stamp.kind != change || e.Skipped)
	if isOdd && !l.isOdd {
		s.odd = append(s.odd, l)
	} else if l.isOdd && !isOdd {
		s.odd = slices.DeleteFunc(s.odd, func(other *lane[R]) bool { return other == l })
	}
	l.isOdd = isOdd
}

// isResent reports whether an event is in a unit already.
func (s *Sequencer[R]) isResent(l *lane[R], e *Stamp) bool {
	switch current := s.current; {
	case e.kind == lone:
		return e.at.isAtOrBefore(s.last.at)
	case e.kind != change:
		return false
	case current != nil && e.id == current.id:
		i := slices.IndexFunc(current.parts, func(p part) bool { return p.topic == l.Topic })
		return i >= 0 && e.topicOrder <= current.parts[i].taken
	case e.id == s.last.id:
		return e.order <= s.last.order
	case current != nil:
		return e.at.isAtOrBefore(s.last.at)
	}
	// It may be of the next transaction, whose position can be one commit short after a restart of the source.
	return e.at.isAtOrBefore(s.beforeLast)
}

func (s *Sequencer[R]) findOdd(match func(*lane[R]) bool) *lane[R] {
	if i := slices.IndexFunc(s.odd, match); i >= 0 {
		return s.odd[i]
	}
	return nil
}
