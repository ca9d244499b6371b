// Package sequence puts the records of Debezium's topics back into the source's
// transactions, and those into the source's order. It does no I/O.
//
// The transaction topic has an END for each transaction, in the order of the
// commits, which counts its events in each table. Each event has its number in
// the transaction and in its table. So the next event is known as soon as each
// unfinished table's next one is at the head of a partition, whatever tables are
// left out, and no more than those heads has to be in memory.
//
// A source that restarts sends again what it had sent. That is told by its
// position in the source's log, compared with that of the last END.
package sequence

import "slices"

// Unit is a transaction, a snapshot, or a piece of a large one, in order.
type Unit[R any] struct {
	Steps  []Step[R]
	Bytes  int
	Ends   bool // after it, the destination is as the source once was
	Resent int  // events among the steps that had come before
}

// Step is one record of a unit.
type Step[R any] struct {
	Record   R
	IsPassed bool // it only moves its partition's offset
}

// Sequencer orders the records that follow one boundary between transactions.
type Sequencer[R any] struct {
	boundaries lane[R] // the transaction topic
	lanes      []*lane[R]
	byTopic    map[string][]*lane[R]
	odd        []*lane[R] // those that are behind, or whose head is no plain event

	last       Stamp // the newest END in a unit
	beforeLast position
	isPastLast bool // records of the transaction topic have been dropped since

	current    *Stamp // the END at the head of boundaries
	isBegun    bool
	inSnapshot bool
	hasLastRow bool

	hasNews, hasSeenEnd, isSurveyed bool

	unit       Unit[R]
	isReturned bool
	carried    []Step[R]
	pieceBytes int
}

// New returns a Sequencer that cuts large transactions into units of about pieceBytes.
func New[R any](transactionTopic string, pieceBytes int) *Sequencer[R] {
	s := &Sequencer[R]{byTopic: make(map[string][]*lane[R]), pieceBytes: pieceBytes}
	s.boundaries.Topic = transactionTopic
	return s
}

// Recall takes the last few records before the transaction topic's offset, in
// order. No unit leaves that offset anywhere but behind the newest END.
func (s *Sequencer[R]) Recall(stamp Stamp) {
	if stamp.kind == end && !s.hasApplied(&stamp) {
		s.last, s.beforeLast = stamp, s.last.at
	}
}

func (s *Sequencer[R]) hasApplied(end *Stamp) bool {
	return end.id == s.last.id || end.at.isAtOrBefore(s.last.at)
}

// Next returns the next unit, which is valid until the next call, or else what it needs.
func (s *Sequencer[R]) Next() (*Unit[R], Need) {
	if s.isReturned {
		clear(s.unit.Steps)
		s.unit, s.carried, s.isReturned = Unit[R]{Steps: append(s.unit.Steps[:0], s.carried...)}, nil, false
	}
	if s.hasNews {
		s.hasNews = false
		for _, l := range s.lanes {
			s.skim(l)
		}
	}
	need := s.advance()
	if need != Nothing && !s.isBegun && !s.inSnapshot && len(s.unit.Steps) > 0 {
		need, s.unit.Ends = Nothing, true // only records that are passed over
	}
	if need != Nothing {
		return nil, need
	}
	s.isReturned = true
	return &s.unit, Nothing
}

func (s *Sequencer[R]) advance() Need {
	switch {
	case s.isBegun:
		return s.takeTransaction()
	case s.inSnapshot:
		return s.takeSnapshot()
	case !s.isSurveyed:
		return Survey
	}
	s.findCurrent()
	if s.findOdd(isAtSnapshot) != nil {
		s.inSnapshot, s.hasLastRow = true, false
		return s.takeSnapshot()
	}
	if s.boundaries.isBehind() || s.findOdd((*lane[R]).isBehind) != nil {
		return Records
	}
	orphan := s.findOrphan()
	if l := s.findOdd(func(l *lane[R]) bool { return s.goesAlone(l.head(), l == orphan) }); l != nil {
		s.take(l, false)
		s.skim(l)
		s.unit.Ends = true
		return Nothing
	}
	if s.current == nil || orphan != nil || s.findOdd(isAtMisfit) != nil {
		return Records
	}
	s.isBegun = true
	return s.takeTransaction()
}

func isAtSnapshot[R any](l *lane[R]) bool { return l.startsWith(snapshot) }
func isAtMisfit[R any](l *lane[R]) bool   { return l.startsWith(misfit) }

// goesAlone reports whether a lane's head is due, and belongs to no transaction.
func (s *Sequencer[R]) goesAlone(e *Entry[R], isOrphan bool) bool {
	if e.Stamp.kind == lone {
		return s.current == nil || !s.current.at.isAtOrBefore(e.Stamp.at)
	}
	return e.Skipped && (e.Stamp.kind == misfit || isOrphan || s.current == nil)
}

// findCurrent reads the transaction topic up to the END of a new transaction.
func (s *Sequencer[R]) findCurrent() {
	l := &s.boundaries
	for e := l.head(); e != nil && s.current == nil; e = l.head() {
		switch stamp := e.Stamp; {
		case stamp.kind == unfit && !e.Skipped:
			return
		case stamp.kind == end && !s.hasApplied(&stamp):
			s.current = &stamp
		case stamp.kind == end && stamp.id == s.last.id, stamp.kind == unfit, stamp.kind == blank && !s.isPastLast:
			s.isPastLast = false
			s.take(l, true)
		default:
			s.isPastLast = true
			l.pop()
		}
	}
}

func (s *Sequencer[R]) takeTransaction() Need {
	for s.unit.Bytes < s.pieceBytes {
		first, need := s.nextPart()
		if need != Nothing {
			return need
		}
		if first == nil {
			s.endTransaction()
			break
		}
		l := s.byTopic[first.topic][first.next]
		first.taken, first.next = l.head().Stamp.topicOrder, -1
		s.take(l, false)
		s.skim(l)
	}
	return Nothing
}

// nextPart returns the part that has the transaction's next event, or nil if none is left.
func (s *Sequencer[R]) nextPart() (first *part, need Need) {
	var lowest int64
	for i := range s.current.parts {
		p := &s.current.parts[i]
		if p.taken >= p.count {
			continue
		}
		l := s.laneOfNext(p)
		if l == nil && s.boundaries.head().Skipped && s.findOdd((*lane[R]).isBehind) == nil {
			l = s.laneAfterGap(p)
		} else if l == nil {
			return nil, Records
		}
		if l != nil && (first == nil || l.head().Stamp.order < lowest) {
			first, lowest = p, l.head().Stamp.order
		}
	}
	return first, Nothing
}

// laneOfNext returns the lane that starts with a part's next event, if there is one.
func (s *Sequencer[R]) laneOfNext(p *part) *lane[R] {
	lanes := s.byTopic[p.topic]
	if p.next >= 0 {
		return lanes[p.next]
	}
	for i, l := range lanes {
		s.skim(l)
		if e := l.head(); e != nil && e.Stamp.id == s.current.id && e.Stamp.topicOrder == p.taken+1 {
			p.next = i
			return l
		}
	}
	for _, l := range lanes {
		if s.isInTheWay(l.head()) {
			s.take(l, false)
			return s.laneOfNext(p)
		}
	}
	// With all other heads ruled out, a skipped record that can't be decoded is that event.
	i := slices.IndexFunc(lanes, func(l *lane[R]) bool { return l.startsWith(unfit) && l.head().Skipped })
	if i < 0 || slices.ContainsFunc(lanes, (*lane[R]).isBehind) {
		return nil
	}
	p.next, lanes[i].head().Stamp.topicOrder = i, p.taken+1
	return lanes[i]
}

// isInTheWay reports whether a head is of no transaction, and may hide an event of the current one.
func (s *Sequencer[R]) isInTheWay(e *Entry[R]) bool {
	return e != nil && (e.Stamp.kind == snapshot || e.Stamp.kind != change && s.goesAlone(e, false))
}

// laneAfterGap is laneOfNext for a transaction whose missing events the operator has given up on.
func (s *Sequencer[R]) laneAfterGap(p *part) (first *lane[R]) {
	for i, l := range s.byTopic[p.topic] {
		if e := l.head(); e != nil && e.Stamp.id == s.current.id && (first == nil || e.Stamp.order < first.head().Stamp.order) {
			first, p.next = l, i
		}
	}
	return first
}

func (s *Sequencer[R]) endTransaction() {
	s.last, s.beforeLast = *s.current, s.last.at
	s.current, s.isBegun, s.isPastLast = nil, false, false
	s.take(&s.boundaries, true)
	for _, p := range s.last.parts {
		for _, l := range s.byTopic[p.topic] {
			s.skim(l)
		}
	}
	s.unit.Ends = true
}

// takeSnapshot ends the snapshot when a survey after its last row finds no more of it.
func (s *Sequencer[R]) takeSnapshot() Need {
	for l := s.findOdd(isAtSnapshot); l != nil; l = s.findOdd(isAtSnapshot) {
		if steps := s.unit.Steps; s.unit.Bytes >= s.pieceBytes && len(steps) > 1 {
			// One step stays behind, so that the unit that ends the snapshot is not empty.
			s.unit.Steps, s.carried = steps[:len(steps)-1], []Step[R]{steps[len(steps)-1]}
			return Nothing
		}
		s.hasLastRow = s.hasLastRow || l.head().Stamp.isLast
		s.take(l, false)
		s.skim(l)
	}
	switch {
	case s.findOdd((*lane[R]).isBehind) != nil:
		return Records
	case s.isSurveyed:
		s.inSnapshot, s.unit.Ends = false, true
		return Nothing
	case s.hasLastRow || s.boundaries.head() != nil:
		return SnapshotEnd
	}
	return SnapshotLull
}
