package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
)

// errStopped is Reject's answer to a Writer that can't cut a batch by itself.
var errStopped = errors.New("the batch must stop at a rejected record")

// deliver takes one batch from the queue through the converters and transforms to the sink.
func (d *delivery) deliver(ctx context.Context, q *queue, hurry <-chan struct{}) error {
	b := &d.batch
	defer b.reset()
	defer d.meter.update(b.drainCounts)

	started := time.Now()
	d.fill(ctx, q)
	d.connector.spend(len(b.Records), started)
	d.sendDeadLetters(ctx) // first, since a sink's cursor is a commit too
	err := d.write(ctx, hurry)
	for d.tuning.RollsBack && errors.Is(b.refusal, errStopped) && errors.Is(err, errStopped) {
		err = d.write(ctx, hurry)
	}
	switch {
	case errors.Is(b.refusal, errStopped): // whatever the sink made of it
		d.closeWriter()
	case b.refusal != nil:
		return d.writerFailed(ctx, b.refusal, true)
	case err != nil:
		d.outage.inDelivery = true
		return d.writerFailed(ctx, fmt.Errorf("write to the sink: %w", err), true)
	default:
		d.enterWritten()
	}
	return d.enterStops(ctx)
}

// write hands the sink what is left of the batch after its cuts.
func (d *delivery) write(ctx context.Context, hurry <-chan struct{}) error {
	b := &d.batch
	b.dropCut()
	b.rejected, b.refusal = nil, nil
	d.dropped.Store(0)
	if len(b.Next) == 0 {
		return nil
	}
	b.Reject, b.Hurry = d.reject, hurry
	started := time.Now()
	if err := d.writer.Write(ctx, &b.Batch); err != nil {
		return err
	}
	d.meter.update(func(s *Stats) { s.WriteLatency.observe(time.Since(started)) })
	return nil
}

// reject is [connect.Batch.Reject].
func (d *delivery) reject(ctx context.Context, rejections ...connect.Rejection) error {
	b := &d.batch
	if b.refusal != nil {
		return b.refusal
	}
	stopped := false
	for _, rejection := range rejections {
		if rejection.Index < 0 || rejection.Index >= len(b.sources) || rejection.Err == nil {
			b.refusal = connect.Bug("the %s sink rejected record %d of %d with cause %v", d.plan.class, rejection.Index, len(b.sources), rejection.Err)
			return b.refusal
		}
		record, source := &b.Records[rejection.Index], b.sources[rejection.Index]
		switch {
		case b.IsCut(record):
		case d.badRecord(d.ledger.find(record.Origin), failure{source: source, stage: sinkStage, class: d.plan.class, err: rejection.Err}):
			if b.rejected == nil {
				b.rejected = make(map[*kgo.Record]bool)
			}
			b.rejected[source] = true
		default:
			stopped = true
		}
	}
	if sent := d.sendDeadLetters(ctx); (stopped || !sent) && !d.tuning.Cuts {
		b.refusal = errStopped
	}
	return b.refusal
}

// enterWritten moves each partition to where the Writer has left the batch's end.
func (d *delivery) enterWritten() {
	b := &d.batch
	for _, s := range b.spans {
		p := s.partition
		next, advanced := b.Next[p.Partition]
		if advanced {
			d.flushSoon = d.flushSoon || p.hold != nil && p.written <= p.hold.offset && next > p.hold.offset
			d.ledger.wrote(p, min(next, s.next))
			if d.order == nil {
				d.connector.finish.reached(p)
			}
		}
		if !advanced || next < s.next {
			d.ledger.enter(p, seeking)
		}
	}
	for p, s := range d.stops {
		if left := b.firstFrom(p, p.written); left != nil && left.Offset < s.offset {
			delete(d.stops, p) // the Writer cut the batch earlier, so the stop is met again
		}
	}
	records, bytes := b.taken()
	b.counts.RecordsOut += uint64(max(records-int(d.dropped.Load()), 0))
	b.counts.BytesOut += uint64(bytes)

	if len(b.spans) > 0 && len(d.ledger.undurable) == 0 {
		d.stopBackingOff() // the sink has answered, and all that it left out is held
	}
	d.flushSoon = d.flushSoon || d.outage.failures > 0
}

// prepareForProbes makes sure that a Writer which a probe may close has nothing to lose.
func (d *delivery) prepareForProbes(ctx context.Context, probes queue) error {
	if len(probes) == 0 || d.tuning.Cuts || d.tuning.RollsBack {
		return nil
	}
	return d.flush(ctx, false)
}
