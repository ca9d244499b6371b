package worker

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/pipeline"
)

// delivery is a task's side of the sink, and the only holder of its Writer. It
// enters what the Writer says in the ledger.
type delivery struct {
	*runner
	ledger      *ledger
	pipeline    *pipeline.Pipeline
	deadLetters *deadLetters
	tuning      connect.Tuning

	writer  connect.Writer
	batch   batch
	stops   map[*partition]stop // met since the last enterStops
	dropped atomic.Int64        // by the sink, in the Write in progress
	outage  outage

	order        *ordering // of what this Writer is yet to get, under transactions.topic
	isUnfinished bool      // the Writer is inside a source transaction

	skips   *[]Place
	skipped partitionSet // whose skips are yet to be committed

	flushAt   time.Time
	flushSoon bool // to learn whether a trouble is over
}

func newDelivery(r *runner, l *ledger) (*delivery, error) {
	chain, err := r.connector.newPipeline()
	if err != nil {
		return nil, err
	}
	chain.WarnWith(r.warn)
	chain.TakeShortcuts(r.plan.sink)
	return &delivery{
		runner: r, ledger: l, pipeline: chain, stops: map[*partition]stop{},
		tuning: r.plan.tuning(), skips: new([]Place), skipped: partitionSet{},
		deadLetters: &deadLetters{plan: r.plan, taskID: r.id, log: r.log},
	}, nil
}

func (d *delivery) openWriter(ctx context.Context) error {
	if err := d.deadLetters.prepare(ctx); err != nil {
		return err
	}
	task := d.connector.sinkTask(d.id, d.log)
	task.Hold, task.Warn = d.holdForSink, d.warnForSink
	writer, err := d.plan.sink.Open(ctx, task)
	if err != nil {
		return fmt.Errorf("open the sink: %w", err)
	}
	d.writer = writer
	d.setWriting(true)
	return nil
}

func (d *delivery) warnForSink(w connect.Warning) {
	if w.Dropped {
		d.dropped.Add(int64(w.Count))
	}
	d.warn(w)
}

// assign hands the joining partitions to the Writer, which it opens if need be.
// It returns those that the Writer took, and their cursors.
func (d *delivery) assign(ctx context.Context) (joined []*partition, cursors connect.Offsets, err error) {
	if d.writer == nil {
		if err := d.openWriter(ctx); err != nil {
			return nil, nil, err
		}
	}
	offered := d.ledger.joining.sorted()
	if len(offered) > 0 {
		ids := make([]connect.Partition, len(offered))
		for i, p := range offered {
			ids[i] = p.Partition
		}
		if cursors, err = d.writer.Assign(ctx, ids); err != nil {
			return nil, nil, d.writerFailed(ctx, fmt.Errorf("assign partitions to the sink: %w", err), false)
		}
	}
	for _, p := range offered {
		if s, held := d.stops[p]; held {
			d.stops[p] = stop{letGo: true, cause: s.cause}
		} else {
			joined = append(joined, p)
		}
	}
	if !d.outage.inDelivery {
		d.endOutage()
	}
	return joined, cursors, nil
}

// readLineage gives partitions the leader epochs of their cursors, where they lack one.
func (d *delivery) readLineage(ctx context.Context) {
	cursors, err := d.plan.sink.(connect.CursorStore).Cursors(ctx, d.connector.sinkTask(d.id, d.log))
	if err != nil {
		d.log.Warn("cannot read the cursors' leader epochs, so a log that was truncated meanwhile may go unnoticed", "error", err)
	}
	for _, cursor := range cursors {
		if p := d.ledger.find(cursor.Partition); p != nil && p.epoch == unknown && p.durable == cursor.Next {
			p.epoch = cursor.Lineage - 1
		}
	}
}

func (d *delivery) nextFlush() time.Time {
	switch {
	case len(d.ledger.undurable) == 0 || d.isUnfinished || d.tuning.FlushInterval <= 0 && !d.flushSoon:
		return time.Time{}
	case d.flushSoon || d.flushAt.IsZero():
		return time.Now().Add(-time.Second)
	}
	return d.flushAt
}

// flush asks the Writer what is durable.
func (d *delivery) flush(ctx context.Context, final bool) error {
	if len(d.ledger.undurable) == 0 || d.isUnfinished {
		return nil
	}
	written := make(connect.Offsets, len(d.ledger.undurable))
	for p := range d.ledger.undurable {
		written[p.Partition] = p.written
	}
	durable, err := d.writer.Flush(ctx, connect.Checkpoint{Written: written, Final: final})
	if err != nil {
		d.outage.inDelivery = true
		return d.writerFailed(ctx, fmt.Errorf("flush the sink: %w", err), false)
	}
	d.confirm(durable)

	interval := d.tuning.FlushInterval
	if len(d.ledger.undurable) > 0 {
		interval = max(interval, leastChoreInterval)
	}
	d.flushAt, d.flushSoon = time.Now().Add(interval), false
	return d.enterStops(ctx)
}

func (d *delivery) confirm(durable connect.Offsets) {
	for id, next := range durable {
		p := d.ledger.find(id)
		if s, held := d.stops[p]; held && !s.letGo {
			next = min(next, s.offset) // the Writer has said that it kept nothing from there on
		}
		if p != nil && d.ledger.confirm(p, next) {
			d.connector.finish.reached(p)
			d.endOutage()
		}
	}
}

// revoke makes partitions durable, and takes them out of the Writer.
func (d *delivery) revoke(ctx context.Context, partitions []*partition) error {
	written := make(connect.Offsets)
	for _, p := range partitions {
		if p.inWriter && p.written > p.durable {
			written[p.Partition] = p.written
		} else if p.inWriter {
			written[p.Partition] = connect.NoOffset
		}
	}
	if len(written) == 0 && d.order == nil {
		return nil
	}
	revoker, ok := d.writer.(connect.Revoker)
	if !ok || d.order != nil {
		defer d.closeWriter()
		return d.flush(ctx, true)
	}
	durable, err := revoker.Revoke(ctx, written)
	if err != nil {
		return d.writerFailed(ctx, fmt.Errorf("revoke partitions from the sink: %w", err), false)
	}
	d.confirm(durable)
	for id := range written {
		d.ledger.letGo(d.ledger.find(id))
	}
	return d.enterStops(ctx)
}

// writerFailed closes the Writer after a call's error. It returns the error
// unless some partitions are to blame for it, which it holds instead.
func (d *delivery) writerFailed(ctx context.Context, err error, inWrite bool) error {
	clear(d.stops) // what the Writer said of the failed call is void
	if blame, ok := errors.AsType[*connect.PartitionError](err); ok {
		for _, id := range blame.Partitions {
			if p := d.ledger.find(id); p != nil && p.state != parked { // else it has had its turn
				d.stops[p] = stop{offset: p.written, letGo: !inWrite, cause: blame.Err}
			}
		}
		if len(d.stops) == 0 {
			err = blame.Err
		}
	}
	d.closeWriter()
	if len(d.stops) == 0 {
		return err
	}
	return d.enterStops(ctx)
}

// closeWriter gives up whatever is not durable. It will be read again.
func (d *delivery) closeWriter() {
	writer := d.writer
	if writer == nil {
		return
	}
	d.writer, d.flushAt = nil, time.Time{}
	d.order, d.isUnfinished = nil, false
	for _, p := range d.ledger.partitions {
		if p.inWriter {
			d.ledger.letGo(p)
		}
	}
	defer d.setWriting(false)
	if err := writer.Close(); err != nil {
		d.log.Warn("cannot close the sink's writer", "error", err)
	}
}

func (d *delivery) close() {
	defer d.deadLetters.close()
	d.closeWriter()
}
