package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/sequence"
)

const (
	// A transaction that has waited this long shows in the status.
	stallTime = 5 * time.Second

	// A snapshot is over when no row has come for this long. The longer time is for
	// one whose last row is in a topic that is left out. It must be less than what
	// a sink lets an open transaction idle.
	snapshotGrace, snapshotLull = time.Second, 10 * time.Second

	// A partition that is resumed is not fetched until the broker has answered for the others.
	orderedFetchWait = 20 * time.Millisecond

	// The records that wait for their turn get this many times the task's memory.
	waitingShares = 4
)

// transactions is the stage between a task's queue and its delivery that a
// connector with transactions.topic has. Whatever goes wrong in a transaction
// closes the Writer, and the order is then made anew from what is durable.
type transactions struct {
	*task
	stamper *sequence.Stamper
	arena   connect.Arena
	headers []connect.RawHeader

	suspect *Hold // the record that the last failure was at, until it is durable
	stalled *Hold
}

// ordering is the part of that stage which lasts as long as one Writer.
type ordering struct {
	*sequence.Sequencer[run]
	hasRecalled bool

	movedAt          time.Time // when a batch was last delivered
	blockedAt        time.Time
	sortedSnapshotAt time.Time

	group     queue // whole transactions that share a commit, or one piece of a large one
	groupEnds bool
	spare     *sequence.Unit[run] // it starts the next group
}

func newTransactions(t *task) *transactions {
	if t.plan.transactionTopic == "" {
		return nil
	}
	return &transactions{task: t, stamper: sequence.NewStamper(t.plan.transactionTopic, t.plan.reads)}
}

// advance delivers one batch, or gets what the next one needs.
func (t *transactions) advance(ctx context.Context, hurry <-chan struct{}) error {
	if t.delivery.order == nil {
		t.delivery.order = &ordering{Sequencer: sequence.New[run](t.plan.transactionTopic, int(t.memoryShare()/2)), movedAt: time.Now()}
	}
	o := t.delivery.order
	if err := t.sort(ctx, o); err != nil {
		return err
	}
	t.clearSuspect()

	need := sequence.Nothing
	if len(o.group) == 0 {
		need = t.gather(o)
	}
	if len(o.group) > 0 {
		defer func() { o.movedAt = time.Now() }()
		t.showStall(nil)
		return t.deliver(ctx, o, hurry)
	}

	wakeAt := t.surveyTime(o, need)
	if isDue(wakeAt, time.Now()) {
		if err := t.survey(ctx, o); !errors.Is(err, errUnassigned) {
			return err
		}
		wakeAt = time.Now().Add(5 * leastChoreInterval)
	}
	wakeAt = earliest(wakeAt, t.watchForStall(o), t.ledger.retryAt)
	t.limitFetching(o)
	return t.admit(ctx, t.source.poll(func(polled <-chan struct{}) { t.wait(polled, wakeAt) }))
}

// sort hands what was fetched to the sequencer.
func (t *transactions) sort(ctx context.Context, o *ordering) error {
	for _, r := range t.fetched {
		p := r.partition
		for i, record := range r.records {
			stamp, err := t.stamp(ctx, record)
			if err != nil {
				return err
			}
			if stamp.IsSnapshot() {
				o.sortedSnapshotAt = time.Now()
			}
			o.Add(p.Partition, sequence.Entry[run]{
				Record: run{partition: p, records: r.records[i : i+1]}, Offset: record.Offset, Bytes: sizeOf(record),
				Stamp: stamp, Skipped: t.isSkipped(p, record),
			})
		}
		o.Expect(p.Partition, p.end)
		if r.err != nil {
			t.delivery.stopAt(p, p.written, r.err)
		}
	}
	t.fetched = nil
	return t.delivery.enterStops(ctx)
}

func (t *transactions) isSkipped(p *partition, record *kgo.Record) bool {
	return t.delivery.nextSkip(p, record.Offset) == record.Offset
}

// stamp returns an error only if the record is not at fault.
func (t *transactions) stamp(ctx context.Context, record *kgo.Record) (sequence.Stamp, error) {
	if record.Attrs.IsControl() || record.Value == nil {
		return sequence.Stamp{}, nil
	}
	t.arena.Reset()
	t.headers = appendHeaders(t.headers[:0], record)
	value, err := t.delivery.pipeline.Value(ctx, &t.arena, record.Topic, record.Value, t.headers)
	switch {
	case err != nil && (ctx.Err() != nil || connect.ScopeOf(err) != connect.Unscoped):
		t.delivery.closeWriter() // the queue is only partly sorted
		return sequence.Stamp{}, err
	case err != nil:
		return sequence.Unreadable(errors.New(err.Error())), nil
	case record.Topic == t.plan.transactionTopic:
		return t.stamper.Boundary(value), nil
	}
	return t.stamper.Event(record.Topic, value), nil
}

// gather fills the group. A large transaction and one that has failed each get
// a commit of their own, so that their failure holds back none before them.
func (t *transactions) gather(o *ordering) (need sequence.Need) {
	for bytes, budget := 0, int(t.memoryShare()); bytes < budget && len(o.group) < t.delivery.tuning.BatchRecords; {
		unit := o.spare
		if o.spare = nil; unit == nil {
			if unit, need = o.Next(); unit == nil {
				return need
			}
		}
		goesAlone := !unit.Ends || t.delivery.isUnfinished || t.suspect != nil && slices.ContainsFunc(unit.Steps, t.isSuspect)
		if goesAlone && len(o.group) > 0 {
			o.spare = unit
			break
		}
		for _, step := range unit.Steps {
			r := step.Record
			r.isPassed = step.IsPassed && !t.isSkipped(r.partition, r.records[0])
			o.group = append(o.group, r)
		}
		if unit.Resent > 0 {
			t.warn(connect.Warning{Kind: "resent", Message: "the source sent events again, and they were skipped", Count: unit.Resent})
		}
		if bytes, o.groupEnds = bytes+unit.Bytes, unit.Ends; goesAlone {
			break
		}
	}
	return sequence.Nothing
}

// deliver writes the group's next batch. If a record stops it, nothing since the last commit stays.
func (t *transactions) deliver(ctx context.Context, o *ordering, hurry <-chan struct{}) (err error) {
	d, b := t.delivery, &t.delivery.batch
	defer b.reset()
	defer d.meter.update(b.drainCounts)

	started := time.Now()
	d.fill(ctx, &o.group)
	d.connector.spend(len(b.Records), started)
	d.sendDeadLetters(ctx)
	b.Unfinished = len(o.group) > 0 || !o.groupEnds
	if len(d.stops) == 0 {
		err = d.write(ctx, hurry)
	}
	if err == nil && len(d.stops) == 0 {
		d.isUnfinished = b.Unfinished
		d.enterWritten()
		return nil
	}

	d.outage.inDelivery = true
	defer d.closeWriter()
	defer clear(d.stops)
	for p, s := range d.stops {
		if s.cause != nil && ctx.Err() == nil {
			return t.holdAt(p, s)
		}
	}
	if err != nil {
		return fmt.Errorf("write to the sink: %w", err)
	}
	return ctx.Err()
}

// limitFetching pauses the partitions that have run ahead, and resumes the others.
func (t *transactions) limitFetching(o *ordering) {
	allowance := int(waitingShares*t.memoryShare()) / max(len(t.ledger.partitions), 1)
	var pause, resume []*partition
	for _, p := range t.ledger.partitions {
		switch isAhead := o.Buffered(p.Partition) > allowance; {
		case p.state != flowing:
		case isAhead && !p.paused:
			p.paused, pause = true, append(pause, p)
		case !isAhead && p.paused:
			p.paused, resume = false, append(resume, p)
		}
	}
	t.source.setPauses(pause, resume)
}
