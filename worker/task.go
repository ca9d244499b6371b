package worker

import (
	"context"
	"maps"
	"slices"
	"time"
)

// leastChoreInterval keeps a zero in the config from making the loop spin.
const leastChoreInterval = 10 * time.Millisecond

// task is one run of one task: a member of the connector's group. Its goroutine
// owns every field; see the package's invariants.
type task struct {
	*runner
	source   *source
	ledger   *ledger
	delivery *delivery

	transactions *transactions // nil unless records are put in the source's order

	fetched, probes queue
	pending         *rebalance // received, and not yet answered
	topicsChanged   <-chan struct{}
	paused          bool
	commitAt        time.Time
}

func newTask(r *runner) (t *task, err error) {
	t = &task{runner: r, ledger: newLedger()}
	if t.delivery, err = newDelivery(r, t.ledger); err != nil {
		return nil, err
	}
	if t.source, err = newSource(r); err != nil {
		return nil, err
	}
	t.transactions = newTransactions(t)
	return t, nil
}

// run works until the task is stopped or fails, then saves what it can.
func (t *task) run() (failure error) {
	for failure == nil && t.stopping.Err() == nil {
		ctx, hurry := t.hurry.current()
		switch err := t.step(ctx, hurry); {
		case err == nil:
		case endsTask(err):
			failure = err
		case ctx.Err() != nil:
			t.warnUnfinished(err)
		default:
			t.delivery.backOff(err)
		}
		t.publish(t.ledger)
	}
	ctx, _ := t.hurry.current()
	if err := t.settle(ctx); err != nil {
		t.warnUnfinished(err)
	}
	t.forget(slices.Collect(maps.Values(t.ledger.partitions)))
	return failure
}

func (t *task) warnUnfinished(err error) {
	t.log.Warn("the sink did not finish; what was not durable will be read again", "error", err, shutdownKey, t.worker.grace.Milliseconds())
}

// step does the one most urgent thing.
func (t *task) step(ctx context.Context, hurry <-chan struct{}) error {
	switch now := time.Now(); {
	case t.isRebalancing():
		return t.answerRebalance(ctx)
	case t.topicsHaveChanged():
		return t.followTopics(ctx)
	case t.paused != t.connector.paused.Load():
		if t.paused = !t.paused; t.paused {
			return t.settle(ctx)
		}
	case t.delivery.skips != t.connector.skips.Load():
		t.followSkips()
	case len(t.delivery.skipped) > 0 && !t.delivery.isUnfinished:
		return t.commitSkips(ctx)
	case len(t.ledger.moved) > 0:
		t.fetched.dropStale()
		t.probes.dropStale()
		t.source.follow(t.ledger.moved)
		t.ledger.followed()
	case isDue(t.nextCommit(), now):
		err := t.delivery.flush(ctx, false)
		t.commit(ctx, false)
		t.delivery.batch = batch{} // so that a task that falls idle holds no buffers
		return err
	case isDue(t.delivery.nextFlush(), now):
		return t.delivery.flush(ctx, false)
	case isDue(t.source.resubscribeAt, now):
		return t.resubscribe(ctx)
	case t.paused:
		t.wait(nil, time.Time{})
	case now.Before(t.delivery.outage.retryAt):
		t.wait(nil, t.delivery.outage.retryAt)
	case t.delivery.writer == nil || len(t.ledger.joining) > 0:
		return t.join(ctx)
	case now.Before(t.connector.nextBatchAt()):
		t.wait(nil, t.connector.nextBatchAt())
	case len(t.probes) > 0:
		return t.delivery.deliver(ctx, &t.probes, hurry)
	case isDue(t.ledger.retryAt, now):
		t.probes = t.ledger.retry(now)
		return t.delivery.prepareForProbes(ctx, t.probes)
	case t.transactions != nil:
		return t.transactions.advance(ctx, hurry)
	case len(t.fetched) > 0:
		return t.delivery.deliver(ctx, &t.fetched, hurry)
	default:
		return t.admit(ctx, t.source.poll(func(polled <-chan struct{}) { t.wait(polled, t.ledger.retryAt) }))
	}
	return nil
}

// wait returns when step may have something to do, and no later than until.
func (t *task) wait(polled <-chan struct{}, until time.Time) {
	until = earliest(until, t.nextCommit(), t.delivery.nextFlush(), t.source.resubscribeAt, time.Now().Add(time.Hour))
	select {
	case t.pending = <-t.source.rebalances:
	case <-polled:
	case <-time.After(time.Until(until)):
	case <-t.topicsChanged:
	case <-t.woken:
	case <-t.stopping.Done():
	}
}

// A zero time means never.
func isDue(at, now time.Time) bool { return !at.IsZero() && !now.Before(at) }

func earliest(times ...time.Time) (first time.Time) {
	for _, at := range times {
		if first.IsZero() || isDue(at, first) {
			first = at
		}
	}
	return first
}

func (t *task) nextCommit() time.Time {
	if len(t.ledger.undurable) == 0 && len(t.ledger.uncommitted) == 0 {
		return time.Time{}
	}
	if t.commitAt.IsZero() {
		t.commitAt = time.Now().Add(t.worker.flushInterval)
	}
	return t.commitAt
}

func (t *task) commit(ctx context.Context, last bool) {
	t.commitAt = time.Time{}
	for _, p := range t.source.commit(ctx, t.ledger.uncommitted, last) {
		t.ledger.commit(p)
	}
}

// settle makes durable all that can be, commits and closes the Writer.
func (t *task) settle(ctx context.Context) error {
	err := t.delivery.flush(ctx, true)
	t.commit(ctx, true)
	t.delivery.closeWriter() // last, since the status then says PAUSED
	return err
}

// giveUp makes the partitions durable, commits them and forgets them.
func (t *task) giveUp(ctx context.Context, partitions []*partition) error {
	if len(partitions) == 0 {
		return nil
	}
	err := t.delivery.revoke(ctx, partitions)
	t.commit(ctx, true)
	t.forget(partitions)
	return err
}

func (t *task) forget(partitions []*partition) {
	for _, p := range partitions {
		t.connector.tails.left(p, t.paused || p.hold != nil || t.delivery.outage.failures > 0 || t.stopping.Err() != nil)
		t.ledger.remove(p)
	}
	// What failed may be gone, or another task's now, so an open Writer is proof enough.
	t.delivery.outage.inDelivery = false
	if t.delivery.writer != nil {
		t.delivery.endOutage()
	}
	t.setTrouble(cannotCommit, false)
}

// close must come after the last commit, since it gives up the partitions.
func (t *task) close() {
	defer t.source.leave()
	t.delivery.close()
}
