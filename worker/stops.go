package worker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
)

// stop is where a partition can't go on. Stops are gathered during a call to the
// Writer, and become holds, or the task's failure, after it.
type stop struct {
	offset int64
	letGo  bool        // the Writer has dropped the partition, so offset means nothing
	record *kgo.Record // the next one, if it is at hand
	cause  error       // nil if the partition has reached its hold, or was only hurried
	bad    *failure    // if the record is at fault
}

// addStop keeps a partition's earliest stop, and cuts the batch there.
func (d *delivery) addStop(p *partition, s stop) {
	if s.letGo {
		s.offset = connect.NoOffset
	}
	if earlier, found := d.stops[p]; !found || s.letGo || s.offset < earlier.offset {
		d.stops[p] = s
		d.batch.Cut(p.Partition, s.offset)
	}
}

func (d *delivery) stopAt(p *partition, offset int64, cause error) {
	d.addStop(p, stop{offset: offset, cause: cause})
}

func (d *delivery) stopAtRecord(p *partition, record *kgo.Record, cause error) {
	d.addStop(p, stop{offset: record.Offset, record: record, cause: cause})
}

// holdForSink is [connect.Task.Hold].
func (d *delivery) holdForSink(id connect.Partition, next int64, cause error) {
	p := d.ledger.find(id)
	if p == nil {
		d.log.Warn("the sink holds a partition that the task does not own", "partition", id.String(), "error", cause)
		return
	}
	if blame, ok := errors.AsType[*connect.PartitionError](cause); ok {
		cause = blame.Err
	}
	s := stop{offset: next, letGo: next == connect.NoOffset, cause: cmp.Or(cause, errors.New("the sink gives no cause"))}
	if next >= p.written {
		s.record = d.batch.firstFrom(p, next)
	}
	d.addStop(p, s)
}

// firstFrom returns p's first record in the batch at or after offset, or nil.
func (b *batch) firstFrom(p *partition, offset int64) *kgo.Record {
	for _, s := range b.spans {
		if s.partition != p {
			continue
		}
		if i := slices.IndexFunc(s.records, func(r *kgo.Record) bool { return r.Offset >= offset }); i >= 0 {
			return s.records[i]
		}
	}
	return nil
}

// enterStops holds the partitions that have stopped. It returns the cause that
// ends the task, if there is one.
func (d *delivery) enterStops(ctx context.Context) (failure error) {
	if len(d.stops) == 0 {
		return nil
	}
	stops, stopped := d.stops, partitionSet{}
	d.stops = make(map[*partition]stop)
	for p := range stops {
		stopped.include(p, true)
	}
	for _, p := range stopped.sorted() {
		s := stops[p]
		if s.letGo {
			d.ledger.letGo(p)
			s.offset = p.durable
		}
		d.ledger.unwrite(p, s.offset)
		if failure == nil && s.bad != nil && !d.plan.errors.holds {
			s.cause = cmp.Or(d.reportBeforeFailing(ctx, p, *s.bad), s.cause)
		}
		switch {
		case s.cause == nil:
		case d.failsTask(s.cause):
			failure = cmp.Or[error](failure, placedError{s.cause, Place{p.Partition, s.offset}})
		case ctx.Err() == nil || isLasting(s.cause): // else a hurry is the cause
			d.hold(p, s)
		}
		d.place(p, s)
	}
	return failure
}

// failsTask applies errors.scope to the cause of a stop.
func (d *delivery) failsTask(cause error) bool {
	return endsTask(cause) && (!d.plan.errors.holds || !staysDown(cause))
}

func (d *delivery) hold(p *partition, s stop) {
	if p.hold != nil && p.hold.isLasting() {
		return // a retry of the new cause would go past the old one
	}
	now, cause := time.Now(), truncate(d.plan.redactor.Text(s.cause.Error()), maxCauseBytes)
	h := d.ledger.hold(p, max(s.offset, p.durable), cause, now)
	wait, least := d.plan.retryWait(h.attempts, s.cause)
	h.notBefore, h.retryAt = now.Add(max(wait/2, least)), now.Add(wait)
	if isLasting(s.cause) {
		h.retryAt = time.Time{}
	}
	d.countError(s.cause)
	d.noteError(errors.New(cause))
	if d.throttle.Allow("hold " + p.Topic) {
		d.log.Log(context.Background(), d.plan.errors.levelAfter(h.since), "a partition is held; the others go on, and nothing is lost",
			"topic", p.Topic, "partition", p.Index, "offset", h.offset, "error", cause, "attempt", h.attempts)
	}
}

// place says what a stopped partition waits for. One whose Writer has closed
// goes on joining, so that it is written up to its hold.
func (d *delivery) place(p *partition, s stop) {
	switch {
	case p.isHeld() && s.letGo:
		d.ledger.park(p)
	case !p.inWriter:
	case p.isHeld():
		if s.record != nil {
			d.ledger.keepProbe(p, s.record, int(d.memoryShare()/4))
		}
		d.ledger.park(p)
	default:
		d.ledger.enter(p, seeking)
	}
}
