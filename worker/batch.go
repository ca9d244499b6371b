package worker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
)

// batch is the write that a task is putting together. Its buffers are reused.
type batch struct {
	connect.Batch
	spans   []span
	sources []*kgo.Record // what each of Records was made from
	bytes   int           // of the sources' keys and values
	arena   connect.Arena
	headers []connect.RawHeader
	counts  Stats // not yet added to the meter

	rejected map[*kgo.Record]bool // by the sink, and tolerated
	refusal  error                // what Reject returned
}

// span is the part of a run that a batch covers.
type span struct {
	partition *partition
	records   []*kgo.Record
	next      int64
}

// fill converts queued records until the batch is full, or a partition stops.
func (d *delivery) fill(ctx context.Context, q *queue) {
	b, budget := &d.batch, int(d.memoryShare())
	if b.Next == nil {
		b.Next, b.Lineage = connect.Offsets{}, map[connect.Partition]int32{}
	}
	for len(*q) > 0 && len(d.stops) == 0 && !b.isFull(d.tuning.BatchRecords, budget) {
		r := (*q)[0]
		p := r.partition
		n := d.convertRun(ctx, r, budget)
		s := span{p, q.take(n), p.written}
		if n < len(r.records) && r.records[n].Offset >= p.until {
			s.next = p.until // across any gap
		} else if n > 0 {
			s.next = s.records[n-1].Offset + 1
		}
		if s.next > p.written {
			b.spans = append(b.spans, s)
			b.Next[p.Partition], b.Lineage[p.Partition] = s.next, p.epoch+1
		}
		if r.err != nil && n == len(r.records) {
			d.stopAt(p, s.next, r.err)
		}
	}
}

func (b *batch) isFull(records, bytes int) bool {
	return len(b.Records) >= records || b.bytes+b.arena.Size() >= bytes
}

// convertRun adds a run's records to the batch, and returns how many it dealt with.
func (d *delivery) convertRun(ctx context.Context, r run, budget int) int {
	if r.isPassed {
		d.batch.counts.RecordsIn += uint64(len(r.records))
		d.batch.counts.Filtered += uint64(len(r.records))
		return len(r.records)
	}
	p := r.partition
	barrier, skip := p.until, d.nextSkip(p, p.written)
	if p.isHeld() {
		barrier = min(barrier, p.hold.offset)
	}
	limit := d.tuning.BatchRecords
	if p.hold != nil && p.hold.waiting {
		limit = max(limit, d.tuning.RetryRecords)
	}
	for i, source := range r.records {
		switch {
		case d.batch.isFull(limit, budget):
			return i
		case source.Offset >= barrier:
			d.stopAtRecord(p, source, nil)
			return i
		case source.Attrs.IsControl():
		case source.Offset >= skip && d.nextSkip(p, source.Offset) == source.Offset:
			d.skip(p, source)
		case !d.convert(ctx, p, source):
			return i
		}
	}
	return len(r.records)
}

// convert adds a record to the batch, or filters it, or reports it as bad. It
// returns false if its partition stops there.
func (d *delivery) convert(ctx context.Context, p *partition, source *kgo.Record) bool {
	b, size := &d.batch, len(source.Key)+len(source.Value)
	b.counts.RecordsIn++
	b.counts.BytesIn += uint64(size)

	n := len(b.Records)
	if n == cap(b.Records) {
		b.Records = append(b.Records, connect.Record{})
	}
	b.Records = b.Records[:n+1] // an earlier record's header slice is reused
	r := &b.Records[n]
	r.Origin, r.Offset, r.Topic, r.Timestamp = p.Partition, source.Offset, p.Topic, timestampOf(source)
	b.headers = appendHeaders(b.headers[:0], source)

	keep, err := d.pipeline.Process(ctx, &b.arena, r, source.Key, source.Value, b.headers)
	if keep && err == nil {
		b.sources, b.bytes = append(b.sources, source), b.bytes+size
		return true
	}
	b.Records = b.Records[:n]
	switch {
	case err == nil:
		b.counts.Filtered++
		return true
	case ctx.Err() != nil:
		d.stopAtRecord(p, source, nil)
	case connect.ScopeOf(err) != connect.Unscoped:
		d.stopAtRecord(p, source, err)
	default:
		return d.badRecord(p, failureOf(source, err))
	}
	return false
}

// dropCut takes the records that were cut out of the batch, so that a Writer
// which knows nothing of cuts can have it.
func (b *batch) dropCut() {
	if b.Cuts() == nil {
		return
	}
	kept := 0
	for i, source := range b.sources {
		if b.IsCut(&b.Records[i]) {
			b.bytes -= len(source.Key) + len(source.Value)
			continue
		}
		// Swapped, since no two records may share a header slice.
		b.Records[kept], b.Records[i] = b.Records[i], b.Records[kept]
		b.sources[kept] = source
		kept++
	}
	for _, s := range b.spans {
		if b.Next[s.partition.Partition] <= s.partition.written {
			delete(b.Next, s.partition.Partition)
		}
	}
	b.Batch, b.sources = connect.Batch{Records: b.Records[:kept], Next: b.Next, Lineage: b.Lineage}, b.sources[:kept]
}

// taken returns how many records the Writer has taken, and their bytes.
func (b *batch) taken() (records, bytes int) {
	if b.Cuts() == nil && len(b.rejected) == 0 {
		return len(b.sources), b.bytes
	}
	for i, source := range b.sources {
		if !b.rejected[source] && !b.IsCut(&b.Records[i]) {
			records, bytes = records+1, bytes+len(source.Key)+len(source.Value)
		}
	}
	return records, bytes
}

func (b *batch) drainCounts(s *Stats) {
	s.RecordsIn += b.counts.RecordsIn
	s.BytesIn += b.counts.BytesIn
	s.RecordsOut += b.counts.RecordsOut
	s.BytesOut += b.counts.BytesOut
	s.Filtered += b.counts.Filtered
	s.DeadLetters += b.counts.DeadLetters
	s.RecordErrors += b.counts.RecordErrors
	b.counts = Stats{}
}

func (b *batch) reset() {
	for _, s := range b.spans {
		recycle(s.records)
	}
	clear(b.spans)
	clear(b.Next)
	clear(b.Lineage)
	b.Batch = connect.Batch{Records: b.Records[:0], Next: b.Next, Lineage: b.Lineage}
	b.spans, b.sources, b.bytes = b.spans[:0], b.sources[:0], 0
	b.arena.Reset()
}
