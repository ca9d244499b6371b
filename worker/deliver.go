package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
)

// batch is the write that a task is putting together. Its buffers are reused.
type batch struct {
	connect.Batch
	sources []*kgo.Record // what each of Records was made from
	arena   connect.Arena
	ends    []batchEnd
	bytes   int   // of the sources' keys and values
	counts  Stats // not yet added to the meter

	runs    []run
	headers []connect.RawHeader
}

type batchEnd struct {
	partition *partition
	next      int64
}

// deliver takes one poll through the converters and transforms to the sink.
func (t *task) deliver(ctx context.Context, fetches kgo.Fetches) error {
	b, started := &t.batch, time.Now()
	defer func() {
		t.resizePolls(fetches.NumRecords(), time.Since(started))
		b.reset()
		t.deadLetters.discard()
		fetches.EachRecord((*kgo.Record).Recycle)
	}()

	var err error
	if b.runs, err = t.admit(ctx, fetches, b.runs[:0]); err != nil {
		return err
	}
	for _, run := range b.runs {
		if err = t.convertRun(ctx, run); err != nil {
			break
		}
	}
	// What came before a record that stops us still lands, and only once.
	if writeErr := t.write(ctx); writeErr != nil {
		return writeErr
	}
	if err != nil && !isFatal(err) {
		if settleErr := t.settle(ctx); settleErr != nil {
			return settleErr
		}
		t.outage.inDelivery = true
	}
	return err
}

// convertRun adds a run to the batch, and writes whenever the batch is full.
func (t *task) convertRun(ctx context.Context, run run) error {
	b, limit := &t.batch, int(t.runner.memoryShare())
	end := b.beginRun(run.partition)
	for _, source := range run.records {
		next := source.Offset + 1
		if !source.Attrs.IsControl() {
			if err := t.convert(ctx, run.partition, source); err != nil {
				return err
			}
		}
		if end.next = next; len(b.Records) >= t.tuning.BatchRecords || b.bytes+b.arena.Size() >= limit {
			if err := t.write(ctx); err != nil {
				return err
			}
			if isDue(t.nextFlush(), time.Now()) {
				if err := t.flush(ctx, false); err != nil {
					return err
				}
			}
			end = b.beginRun(run.partition)
		}
	}
	return nil
}

func (b *batch) beginRun(p *partition) *batchEnd {
	b.ends = append(b.ends, batchEnd{p, unknown})
	return &b.ends[len(b.ends)-1]
}

func (t *task) convert(ctx context.Context, p *partition, source *kgo.Record) error {
	b, size := &t.batch, len(source.Key)+len(source.Value)
	b.counts.RecordsIn++
	b.counts.BytesIn += uint64(size)

	n := len(b.Records)
	if n == cap(b.Records) {
		b.Records = append(b.Records, connect.Record{})
	}
	b.Records = b.Records[:n+1] // an earlier record's header slice is reused
	r := &b.Records[n]
	r.Origin, r.Offset, r.Topic, r.Timestamp = p.Partition, source.Offset, p.Topic, timestampOf(source)
	b.headers = b.headers[:0]
	for _, header := range source.Headers {
		b.headers = append(b.headers, connect.RawHeader(header))
	}

	keep, err := t.pipeline.Process(ctx, &b.arena, r, source.Key, source.Value, b.headers)
	if keep && err == nil {
		b.sources, b.bytes = append(b.sources, source), b.bytes+size
		return nil
	}
	b.Records = b.Records[:n]
	if err == nil {
		b.counts.Filtered++
		return nil
	}
	_, isOutage := errors.AsType[*connect.OutageError](err)
	if _, isConfig := asProblem(err); isOutage || isConfig {
		return err
	}
	return t.badRecord(ctx, failureOf(source, err))
}

func timestampOf(source *kgo.Record) int64 {
	if source.Attrs.TimestampType() < 0 {
		return connect.NoTimestamp
	}
	return max(source.Timestamp.UnixMilli(), connect.NoTimestamp)
}

// write hands the batch to the sink, and closes the Writer if that fails.
func (t *task) write(ctx context.Context) error {
	b := &t.batch
	defer b.reset()
	defer t.meter.update(b.drainCounts)

	if b.Next == nil {
		b.Next = make(connect.Offsets)
	}
	for _, end := range b.ends {
		if end.next != unknown {
			b.Next[end.partition.Partition] = end.next
		}
	}
	if len(b.Next) == 0 {
		return nil
	}
	if err := t.writeBatch(ctx); err != nil {
		t.outage.inDelivery = true
		return err
	}
	for _, end := range b.ends {
		if end.next != unknown {
			end.partition.written = end.next
			t.undurable.add(end.partition)
		}
	}
	return nil
}

func (t *task) writeBatch(ctx context.Context) error {
	// A sink's cursor is a commit too, so the dead letters must be safe first.
	if err := t.sendDeadLetters(ctx); err != nil {
		if flushErr := t.settle(ctx); flushErr != nil {
			return flushErr
		}
		return err
	}

	b := &t.batch
	var refusal error
	rejected, rejectedBytes, stoppedAt := 0, 0, 0
	b.Reject = func(ctx context.Context, rejections ...connect.Rejection) error {
		if refusal == nil && len(rejections) > 0 {
			refusal, stoppedAt = t.reject(ctx, rejections), rejections[0].Index
		}
		for _, rejection := range rejections {
			if refusal == nil {
				source := b.sources[rejection.Index]
				rejected, rejectedBytes = rejected+1, rejectedBytes+len(source.Key)+len(source.Value)
			}
		}
		return refusal
	}
	started := time.Now()
	err := t.writer.Write(ctx, &b.Batch)
	if _, stops := errors.AsType[fatalError](refusal); stops && t.tuning.RollsBack && errors.Is(err, refusal) {
		b.cutAt(stoppedAt)
		return cmp.Or(t.write(ctx), refusal)
	}
	if refusal != nil { // whatever the sink made of it
		err = refusal
	} else if err != nil {
		err = fmt.Errorf("write to the sink: %w", err)
	}
	if err != nil {
		t.closeWriter()
		return err
	}
	t.meter.update(func(s *Stats) {
		s.WriteLatency.observe(time.Since(started))
		s.RecordsOut += uint64(max(len(b.sources)-rejected, 0))
		s.BytesOut += uint64(max(b.bytes-rejectedBytes, 0))
	})
	return nil
}

func (t *task) reject(ctx context.Context, rejections []connect.Rejection) error {
	for _, rejection := range rejections {
		if rejection.Index < 0 || rejection.Index >= len(t.batch.sources) || rejection.Err == nil {
			return fmt.Errorf("bug in the %s sink: it rejected record %d of %d with cause %v",
				t.plan.class, rejection.Index, len(t.batch.sources), rejection.Err)
		}
		f := failure{source: t.batch.sources[rejection.Index], stage: sinkStage, class: t.plan.class, err: rejection.Err}
		if err := t.badRecord(ctx, f); err != nil {
			return err
		}
	}
	return t.sendDeadLetters(ctx)
}

func (b *batch) drainCounts(s *Stats) {
	s.RecordsIn += b.counts.RecordsIn
	s.BytesIn += b.counts.BytesIn
	s.Filtered += b.counts.Filtered
	s.Dropped += b.counts.Dropped
	s.DeadLetters += b.counts.DeadLetters
	s.RecordErrors += b.counts.RecordErrors
	b.counts = Stats{}
}

// cutAt drops a record and all that were read after it.
func (b *batch) cutAt(index int) {
	r := &b.Records[index]
	run := slices.IndexFunc(b.ends, func(end batchEnd) bool { return end.partition.Partition == r.Origin && end.next > r.Offset })
	b.ends[run].next = r.Offset
	for _, source := range b.sources[index:] {
		b.bytes -= len(source.Key) + len(source.Value)
	}
	b.Records, b.sources, b.ends = b.Records[:index], b.sources[:index], b.ends[:run+1]
	clear(b.Next)
}

func (b *batch) reset() {
	b.Records, b.sources, b.ends, b.bytes = b.Records[:0], b.sources[:0], b.ends[:0], 0
	b.Reject = nil
	clear(b.Next)
	b.arena.Reset()
}
