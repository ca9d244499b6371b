package commitlog

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"os"
	"slices"

	"github.com/sinkworker/sinkworker/internal/base/disk"
)

// maxKeys bounds the memory of one compaction, to about 50 MB. The next goes on from there.
const maxKeys = 1 << 20

type keyHash [16]byte

func hashOf(key []byte) keyHash {
	sum := sha256.Sum256(key)
	return keyHash(sum[:len(keyHash{})])
}

// A compaction rewrites a log without the records that a later one of the same
// key replaces. Offsets, the start and the end stay as they are.
type compaction struct {
	log      *Log
	segments []*segment // which no longer grow
	stop     <-chan struct{}

	start   int64 // the log's
	limit   int64 // batches that end after it stay as they are
	expired int64 // tombstones and markers below it go
	aborted map[int64][]aborted
	recent  map[int64]bool // the offsets of batches that carry a producer's sequence numbers

	latest         map[keyHash]int64
	keptOf         map[int64]bool // the producers of whose current transaction a batch is kept
	droppedMarkers map[int64]bool
}

var errStopped = errors.New("stopped")

func (l *Log) compact(p Policy, now, limit int64, stop <-chan struct{}) error {
	if p.MinAge > 0 {
		limit = min(limit, l.marks.olderThan(p.MinAge, now))
	}
	c := l.planCompaction(p, limit)
	if c == nil {
		return nil
	}
	// A tombstone outlasts the compaction that removes its key's records, so that
	// no crash can leave those without it.
	c.expired, c.stop = min(l.marks.Compacted, l.marks.olderThan(p.TombstoneAge, now)), stop
	err := l.SyncAll()
	if err == nil {
		err = c.findLatest()
	}
	for err == nil && len(c.segments) > 0 {
		err = c.rewriteNext(p.SegmentBytes)
	}
	if errors.Is(err, errStopped) {
		return nil
	} else if err != nil {
		return err
	}
	l.marks.Compacted = c.limit
	return l.saveMarks()
}

// planCompaction returns nil if too little is new since the last one.
func (l *Log) planCompaction(p Policy, limit int64) *compaction {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := &compaction{log: l, start: l.start, limit: limit}
	var dirty, total int64
	for _, s := range l.segments {
		if s.base >= limit {
			break
		}
		c.segments = append(c.segments, s)
		total += s.size
		if s.base >= l.marks.Compacted {
			dirty += s.size
		}
	}
	if limit <= l.marks.Compacted || total == 0 {
		return nil
	}
	if dirty == 0 { // all that is new lies in the segment that the last compaction ended in
		dirty = c.segments[len(c.segments)-1].size
	}
	if float64(dirty) < p.DirtyRatio*float64(total) {
		return nil
	}

	l.sealed = l.sealed || len(c.segments) == len(l.segments)
	c.latest, c.aborted = map[keyHash]int64{}, map[int64][]aborted{}
	c.recent, c.keptOf, c.droppedMarkers = map[int64]bool{}, map[int64]bool{}, map[int64]bool{}
	for _, a := range l.writers.aborted {
		c.aborted[a.Producer] = append(c.aborted[a.Producer], a)
	}
	for _, p := range l.writers.producers {
		for _, batch := range p.recent {
			c.recent[batch.offset] = true
		}
	}
	return c
}

// each visits a segment's batches until one fails or the broker stops.
func (c *compaction) each(s *segment, visit func(Batch) error) error {
	var failed error
	err := s.scan(0, func(b Batch, _ int64) bool {
		select {
		case <-c.stop:
			failed = errStopped
		default:
			failed = visit(b)
		}
		return failed == nil
	})
	return errors.Join(err, failed)
}

func (c *compaction) isAborted(b Batch) bool {
	id, _ := b.Producer()
	all := c.aborted[id]
	i, _ := slices.BinarySearchFunc(all, b.first(), func(a aborted, offset int64) int { return int(a.marker - offset) })
	return b.Transactional() && i < len(all) && all[i].First <= b.first()
}

// findLatest finds the last offset of each key that is new since the last compaction.
func (c *compaction) findLatest() error {
	for i, s := range c.segments {
		if i+1 < len(c.segments) && c.segments[i+1].base <= c.log.marks.Compacted {
			continue
		}
		err := c.each(s, func(b Batch) error {
			if len(c.latest) >= maxKeys || b.end() > c.limit {
				c.limit = min(c.limit, b.first())
			}
			if b.end() <= c.log.marks.Compacted || b.end() > c.limit || b.has(controlFlag) || c.isAborted(b) {
				return nil
			}
			return b.eachRecord(func(r record) {
				if r.key != nil {
					c.latest[hashOf(r.key)] = r.offset
				}
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// clean returns what stays of a batch, or nil. The last record below the limit
// never goes, so a reader always arrives at the log's end.
func (c *compaction) clean(b Batch) (Batch, error) {
	id, _ := b.Producer()
	if b.has(controlFlag) {
		needed := c.keptOf[id] || b.end() >= c.limit || b.first() >= c.expired
		delete(c.keptOf, id)
		if !needed {
			c.droppedMarkers[b.first()] = true
			return nil, nil
		}
		return b, nil
	}
	if b.end() <= c.limit {
		var err error
		aborted := c.isAborted(b)
		if b, err = b.filter(func(r record) bool { return r.offset == c.limit-1 || !aborted && c.keeps(r) }); err != nil {
			return nil, err
		}
		if b.count() == 0 && !c.recent[b.first()] {
			return nil, nil
		}
	}
	if b.Transactional() {
		c.keptOf[id] = true
	}
	return b, nil
}

func (c *compaction) keeps(r record) bool {
	if r.offset < c.start || r.key != nil && r.tombstone && r.offset < c.expired {
		return false
	}
	return r.key == nil || c.latest[hashOf(r.key)] <= r.offset
}

// rewriteNext cleans as many segments as fit into one, which takes the first one's name.
func (c *compaction) rewriteNext(segmentBytes int64) error {
	merged := newSegment(c.log.dir, c.segments[0].base)
	f, err := os.OpenFile(merged.path+disk.TempSuffix, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(f)
	taken := 0
	for ; err == nil && taken < len(c.segments) && merged.size < segmentBytes; taken++ {
		err = c.each(c.segments[taken], func(b Batch) error {
			kept, err := c.clean(b)
			if err != nil || kept == nil {
				return err
			}
			merged.grow(kept)
			_, err = w.Write(kept)
			return err
		})
	}
	if err = errors.Join(err, w.Flush(), f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	old := c.segments[:taken]
	c.segments = c.segments[taken:]
	return c.replace(old, merged)
}

// replace puts a segment in the place of others. After a crash, [Log.Load] removes
// those that it overlaps, and the rest still hold all of their records.
func (c *compaction) replace(old []*segment, merged *segment) error {
	l := c.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := os.Rename(merged.path+disk.TempSuffix, merged.path); err != nil {
		return err
	}
	at := slices.Index(l.segments, old[0])
	l.segments = slices.Replace(l.segments, at, at+len(old), merged)
	l.writers.aborted = slices.DeleteFunc(l.writers.aborted, func(a aborted) bool { return c.droppedMarkers[a.marker] })
	if err := disk.SyncFolder(l.dir); err != nil {
		return err
	}
	for _, s := range old[1:] {
		if err := os.Remove(s.path); err != nil {
			return err
		}
	}
	return disk.SyncFolder(l.dir)
}
