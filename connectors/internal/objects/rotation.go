package objects

import "time"

// maxObjectSize keeps an object well within what S3 takes in one request.
const maxObjectSize = 1 << 30

// Rotation says when a segment is closed. A zero field is a rule that is off.
type Rotation struct {
	Records          int   // in the whole segment
	RecordsPerObject int   // in any of its objects
	Bytes            int64 // in any of its objects, before compression

	// Span closes it before a record whose time is that far past its first
	// record's. With FromNewest the span starts at the latest time seen so far,
	// so that records out of order don't make an object each.
	Span       time.Duration
	FromNewest bool

	// OnNewPath closes it before a record that belongs to another path.
	OnNewPath bool

	// Age closes it that long after its first record arrived.
	Age time.Duration

	// Schedule closes it at each multiple of that long after midnight in Zone.
	Schedule time.Duration
	Zone     *time.Location

	// EachFlush closes it whenever the worker commits offsets.
	EachFlush bool
}

// isFull reports whether the segment ends with the record just added to o.
func (r *Rotation) isFull(seg *segment, o *object) bool {
	size := o.rows[0].Size()
	return r.Records > 0 && seg.records >= r.Records ||
		r.RecordsPerObject > 0 && o.records >= r.RecordsPerObject ||
		r.Bytes > 0 && size >= r.Bytes || o.size >= maxObjectSize
}

// endsBefore reports whether the segment ends before a record of the given time.
func (r *Rotation) endsBefore(seg *segment, millis int64, newPath bool) bool {
	return r.Span > 0 && millis-seg.baseTime >= r.Span.Milliseconds() || r.OnNewPath && newPath
}

// deadline returns when the clock closes a segment that opens now, if it does.
func (r *Rotation) deadline(now time.Time) time.Time {
	var due time.Time
	if r.Age > 0 {
		due = now.Add(r.Age)
	}
	if r.Schedule > 0 {
		year, month, day := now.In(r.Zone).Date()
		midnight := time.Date(year, month, day, 0, 0, 0, 0, r.Zone)
		next := midnight.Add(now.Sub(midnight).Truncate(r.Schedule) + r.Schedule)
		if tomorrow := time.Date(year, month, day+1, 0, 0, 0, 0, r.Zone); r.Schedule <= 24*time.Hour &&
			next.After(tomorrow) && tomorrow.After(now) {
			next = tomorrow
		}
		if due.IsZero() || next.Before(due) {
			due = next
		}
	}
	return due
}

// tick returns how often to look for deadlines and for finished uploads, or 0
// for the worker's own interval.
func (r *Rotation) tick() time.Duration {
	if r.EachFlush {
		return 0
	}
	tick := time.Second
	for _, period := range []time.Duration{r.Age, r.Schedule} {
		if period > 0 {
			tick = min(tick, period/4)
		}
	}
	return max(tick, 20*time.Millisecond)
}
