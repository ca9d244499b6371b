package sequence

import (
	"fmt"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

// Need is what the caller has to do before there can be another unit.
type Need uint8

// The needs. A survey is a call of [Sequencer.Surveyed].
const (
	Nothing      Need = iota // there is a unit
	Records                  // add more of them
	Survey                   // at once
	SnapshotEnd              // a survey, once the last rows have had a moment to arrive
	SnapshotLull             // a survey, once no row has come for long: nothing says that the snapshot is over
)

// Obstacle is a record that can't be delivered, or whose transaction can't be completed.
type Obstacle struct {
	connect.Partition
	Offset int64
	Cause  string
}

func obstacleAt[R any](l *lane[R], format string, args ...any) *Obstacle {
	return &Obstacle{l.Partition, l.head().Offset, fmt.Sprintf(format, args...)}
}

// Obstacle says why Next needs records. It returns nil if nothing waits, or if
// what is needed is known to be on its way.
func (s *Sequencer[R]) Obstacle() *Obstacle {
	if s.inSnapshot {
		return nil
	}
	for _, l := range append(slices.Clip(s.odd), &s.boundaries) {
		if l.startsWith(unfit) || l.startsWith(misfit) {
			return obstacleAt(l, "the record has no place in a transaction: %v", l.head().Stamp.cause)
		}
	}
	if l := s.findOrphan(); l != nil {
		return obstacleAt(l, "transaction %s has no END in %s, which starts later: its records have expired, or the offsets do not match",
			l.head().Stamp.id, s.boundaries.Topic)
	}
	if s.current != nil {
		return s.missingEvent()
	}
	for _, l := range s.lanes {
		switch e := l.head(); {
		case e == nil || e.Stamp.kind != change || s.boundaries.isBehind():
		case e.Stamp.id == s.last.id:
			return obstacleAt(l, "transaction %s has more events than the %d that its END counts", e.Stamp.id, s.last.order)
		default:
			return obstacleAt(l, "transaction %s waits for its END in %s", e.Stamp.id, s.boundaries.Topic)
		}
	}
	return nil
}

func (s *Sequencer[R]) missingEvent() *Obstacle {
	for _, p := range s.current.parts {
		if p.taken == p.count || s.laneOfNext(&p) != nil || slices.ContainsFunc(s.byTopic[p.topic], (*lane[R]).isBehind) {
			continue
		}
		why := "the topic is missing, or the source has not written the event yet"
		if slices.ContainsFunc(s.byTopic[p.topic], func(l *lane[R]) bool { return l.head() != nil }) {
			why = "other events are there, so it may have expired or been compacted"
		}
		return obstacleAt(&s.boundaries, "transaction %s waits for event %d of its %d in %s: %s; to apply it without, skip this record",
			s.current.id, p.taken+1, p.count, p.topic, why)
	}
	return nil
}

// findOrphan returns a lane whose head is older than the first transaction. Once
// that is applied, such an event would pass for a resent one.
func (s *Sequencer[R]) findOrphan() *lane[R] {
	if s.last.kind == end || s.current == nil {
		return nil
	}
	for _, l := range s.lanes {
		if e := l.head(); e != nil && e.Stamp.kind == change && e.Stamp.id != s.current.id && e.Stamp.at.isAtOrBefore(s.current.at) {
			return l
		}
	}
	return nil
}
