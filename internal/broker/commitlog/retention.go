package commitlog

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sinkworker/sinkworker/internal/base/disk"
)

// marks are what the batches do not say about a partition.
type marks struct {
	Start     int64     `json:"start"`
	Compacted int64     `json:"compacted,omitempty"` // below it, no key occurs twice
	Arrivals  []arrival `json:"arrivals,omitempty"`  // oldest first
}

// An arrival says that all offsets below End had arrived by Time, in Unix milliseconds.
type arrival struct {
	Time int64 `json:"time"`
	End  int64 `json:"end"`
}

// arrivalsPerPeriod is how finely arrivals are remembered within the retention time.
const arrivalsPerPeriod = 32

func (l *Log) marksPath() string { return filepath.Join(l.dir, "marks.json") }
func (l *Log) saveMarks() error  { return disk.WriteJSON(l.marksPath(), l.marks) }

// end returns the highest end offset that the partition is known to have had.
func (m *marks) end() int64 {
	if n := len(m.Arrivals); n > 0 {
		return max(m.Start, m.Arrivals[n-1].End)
	}
	return m.Start
}

// arrived notes the partition's end offset. An arrival that follows closely on
// the one before gives way to the next, which can only keep records longer. So
// do all that are older than the period, but the last of them.
func (m *marks) arrived(now, end, period int64) {
	if n := len(m.Arrivals); n >= 2 && (period < 0 || now-m.Arrivals[n-2].Time < period/arrivalsPerPeriod) {
		m.Arrivals = m.Arrivals[:n-1]
	}
	for period >= 0 && len(m.Arrivals) >= 2 && now-m.Arrivals[1].Time >= period {
		m.Arrivals = m.Arrivals[1:]
	}
	m.Arrivals = append(m.Arrivals, arrival{now, end})
}

// olderThan returns the offset below which records have reached an age; -1 is never reached.
func (m *marks) olderThan(age, now int64) (offset int64) {
	for _, a := range m.Arrivals {
		if age >= 0 && now-a.Time >= age {
			offset = a.End
		}
	}
	return offset
}

// A Policy says which records a log gives up. Ages are in milliseconds and count
// from a record's arrival, so that no timestamp that a client sends can delete
// or pin records. -1 means no limit.
type Policy struct {
	MaxAge, MaxBytes int64
	KeepUnread       bool // MaxAge spares what is unread

	Compact      bool
	MinAge       int64   // of a record that is compacted
	TombstoneAge int64   // at which a tombstone goes
	DirtyRatio   float64 // the share of new bytes at which compaction is due
	SegmentBytes int64
}

// period is the longest age that the policy asks about.
func (p Policy) period() int64 {
	if p.Compact {
		return max(p.MaxAge, p.MinAge, p.TombstoneAge)
	}
	return p.MaxAge
}

// Clean applies a policy. Compaction spares all from the offset unread on. It
// reports whether records past MaxAge were spared too.
func (l *Log) Clean(p Policy, now time.Time, unread int64, stop <-chan struct{}) (spared bool, err error) {
	l.cleaning.Lock()
	defer l.cleaning.Unlock()
	err = l.SyncAll() // what a failed request may have left
	l.dropIndexes()
	bounds := l.Bounds()
	if bounds.Start == bounds.End {
		return false, err
	}
	if bounds.End > l.marks.end() {
		l.marks.arrived(now.UnixMilli(), bounds.End, p.period())
		err = errors.Join(err, l.saveMarks()) // and go on, which may free a full disk
	}

	start := l.marks.olderThan(p.MaxAge, now.UnixMilli())
	if p.KeepUnread && start > max(unread, bounds.Start) {
		start, spared = unread, true
	}
	start = min(max(start, l.startForSize(p.MaxBytes)), bounds.Stable)
	if start > bounds.Start {
		err = errors.Join(err, l.trim(start))
	}
	if p.Compact {
		err = errors.Join(err, l.compact(p, now.UnixMilli(), min(unread, bounds.Stable), stop))
	}
	return spared, err
}

func (l *Log) dropIndexes() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments[:max(0, len(l.segments)-1)] {
		s.index = nil
	}
}

// startForSize returns the base of the latest segment from which on the log has that many bytes.
func (l *Log) startForSize(limit int64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	var size int64
	for _, s := range slices.Backward(l.segments) {
		if size += s.size; limit >= 0 && size >= limit {
			return s.base
		}
	}
	return 0
}

// DeleteBelow deletes the records below an offset for good, or all for -1, and returns the new start.
func (l *Log) DeleteBelow(offset int64) (start int64, err error) {
	l.cleaning.Lock()
	defer l.cleaning.Unlock()
	bounds := l.Bounds()
	if offset == -1 {
		offset = bounds.End
	}
	switch {
	case offset < 0 || offset > bounds.End:
		return -1, kerr.OffsetOutOfRange
	case offset <= bounds.Start:
		return bounds.Start, nil
	}
	return offset, l.trim(offset)
}

func (l *Log) trim(start int64) error {
	l.marks.Start = start
	l.marks.Arrivals = slices.DeleteFunc(l.marks.Arrivals, func(a arrival) bool { return a.End <= start })
	if err := l.saveMarks(); err != nil {
		// The disk may be full, so free some, but keep the last batch, and with it the end offset.
		return errors.Join(err, l.dropBelow(start-1))
	}
	return l.dropBelow(start)
}

// dropBelow moves the start, and removes the segments that lie before it.
func (l *Log) dropBelow(start int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.start = max(l.start, start)
	l.writers.aborted = slices.DeleteFunc(l.writers.aborted, func(a aborted) bool { return a.marker < start })
	for len(l.segments) > 0 {
		end := l.end
		if len(l.segments) > 1 {
			end = l.segments[1].base
		}
		if end > start {
			break
		}
		if err := os.Remove(l.segments[0].path); err != nil {
			return err
		}
		l.segments = l.segments[1:]
	}
	return nil
}
