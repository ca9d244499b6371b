package commitlog

import (
	"errors"
	"math"
	"sort"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Bounds are the offsets that readers see.
type Bounds struct {
	Start  int64
	Stable int64 // where the first open transaction begins, or End
	End    int64 // the high watermark
}

// Limit returns where a reader has to stop.
func (b Bounds) Limit(readCommitted bool) int64 {
	if readCommitted {
		return b.Stable
	}
	return b.End
}

// Bounds returns the log's bounds.
func (l *Log) Bounds() Bounds {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bounds()
}

func (l *Log) bounds() Bounds {
	stable := l.durable
	for _, t := range l.writers.open {
		stable = min(stable, t.First)
	}
	return Bounds{l.start, max(l.start, stable), l.durable}
}

// Size returns the bytes of the log's segments.
func (l *Log) Size() (size int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		size += s.size
	}
	return size
}

// A Query asks for the batches from an offset on.
type Query struct {
	Offset        int64
	MaxBytes      int
	AtLeastOne    bool // the first batch is returned even if it is larger
	ReadCommitted bool
}

// An Excerpt answers a [Query].
type Excerpt struct {
	Bounds
	Batches []byte
	More    bool          // MaxBytes has left some out
	Aborted []Transaction // among the batches, for ReadCommitted
}

// Read returns whole batches, of which the first may begin before the offset.
func (l *Log) Read(q Query) (Excerpt, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := Excerpt{Bounds: l.bounds()}
	switch {
	case errors.Is(l.broken, errDeleted):
		return e, errDeleted
	case q.Offset < l.start || q.Offset > l.end:
		return e, kerr.OffsetOutOfRange
	case q.MaxBytes <= 0 && !q.AtLeastOne:
		return e, nil
	}
	end := q.Offset
	err := l.scan(q.Offset, e.Limit(q.ReadCommitted), math.MinInt64, func(b Batch) bool {
		if oversize := len(e.Batches)+len(b) > q.MaxBytes; oversize && (len(e.Batches) > 0 || !q.AtLeastOne) {
			return false
		}
		e.Batches, end = append(e.Batches, b...), b.end()
		return len(e.Batches) < q.MaxBytes
	})
	e.More = end < e.Limit(q.ReadCommitted)
	if len(e.Batches) == 0 {
		return e, err
	}
	if q.ReadCommitted {
		e.Aborted = l.writers.abortedWithin(q.Offset, end)
	}
	return e, nil // the next read meets the error again
}

// scan visits the batches of a range of offsets, except in segments that are all older than since.
func (l *Log) scan(from, to, since int64, visit func(Batch) bool) error {
	more := from < to
	first := max(0, sort.Search(len(l.segments), func(i int) bool { return l.segments[i].base > from })-1)
	for _, s := range l.segments[first:] {
		if !more {
			break
		}
		if s.maxTimestamp < since {
			continue
		}
		err := s.scanFrom(from, func(b Batch) bool {
			more = b.first() < to && visit(b)
			return more
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// A Stamp is a record's offset and timestamp. Both are -1 if there is no such record.
type Stamp struct{ Offset, Timestamp int64 }

// FirstSince finds the first record below an offset whose timestamp is no earlier than since.
func (l *Log) FirstSince(since, below int64) (Stamp, error) {
	return l.search(since, below, false)
}

// Latest finds the first record below an offset that has the highest timestamp.
func (l *Log) Latest(below int64) (Stamp, error) {
	var highest int64
	l.mu.Lock()
	for _, s := range l.segments {
		highest = max(highest, s.maxTimestamp)
	}
	l.mu.Unlock()
	if found, err := l.search(highest, below, true); err != nil || found.Offset >= 0 {
		return found, err
	}
	return l.search(0, below, true) // that record is deleted or not yet readable
}

func (l *Log) search(since, below int64, latest bool) (Stamp, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := Stamp{-1, -1}
	wanted := func(timestamp int64) bool {
		return timestamp >= since && (found.Offset < 0 || latest && timestamp > found.Timestamp)
	}
	var malformed error
	err := l.scan(l.start, below, since, func(b Batch) bool {
		if wanted(b.maxTimestamp()) {
			malformed = b.eachRecord(func(r record) {
				if r.offset >= l.start && wanted(r.timestamp) {
					found = Stamp{r.offset, r.timestamp}
				}
			})
		}
		return malformed == nil && (latest || found.Offset < 0)
	})
	return found, errors.Join(err, malformed)
}
