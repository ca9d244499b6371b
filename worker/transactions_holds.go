package worker

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/sinkworker/sinkworker/internal/records/sequence"
)

// holdAt shows the record that a transaction failed at, and returns what to
// back off from. The task may fail only the second time, when the transactions
// that shared its commit have gone ahead.
func (t *transactions) holdAt(p *partition, s stop) error {
	cause := s.cause.Error()
	if s.bad != nil {
		cause = "bad record at " + s.bad.describe()
	}
	cause += " (its whole transaction waits, and all after it; skip applies it without this record)"

	h := &Hold{Topic: p.Topic, Partition: p.Index, Offset: max(s.offset, p.durable), Cause: t.shown(cause), Since: time.Now()}
	if h.isAt(t.suspect) {
		if t.delivery.failsTask(s.cause) {
			return placedError{recordError(cause), Place{p.Partition, h.Offset}}
		}
		h.Since = t.suspect.Since
	}
	wait, _ := t.plan.retryWait(t.delivery.outage.failures+1, s.cause)
	h.NextRetry = time.Now().Add(wait)
	t.suspect = h
	t.show()
	return errors.New(cause)
}

func (h *Hold) isAt(other *Hold) bool {
	return other != nil && h.Topic == other.Topic && h.Partition == other.Partition && h.Offset == other.Offset
}

func (t *transactions) isSuspect(step sequence.Step[run]) bool {
	r := step.Record.records[0]
	return t.suspect.isAt(&Hold{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset})
}

func (t *transactions) clearSuspect() {
	if t.suspect == nil {
		return
	}
	if p := t.ledger.partitions[partitionName{t.suspect.Topic, t.suspect.Partition}]; p == nil || p.durable > t.suspect.Offset {
		t.suspect = nil
		t.show()
	}
}

// watchForStall shows what the sequencer has long waited for, and returns when to look again.
func (t *transactions) watchForStall(o *ordering) time.Time {
	obstacle, now := o.Obstacle(), time.Now()
	if obstacle == nil {
		o.blockedAt = time.Time{}
		t.showStall(nil)
		return time.Time{}
	}
	if !o.blockedAt.After(o.movedAt) {
		o.blockedAt = now
	}
	if showAt := o.blockedAt.Add(stallTime); now.Before(showAt) {
		return showAt
	}
	cause := obstacle.Cause
	if _, exists := t.source.topics[t.plan.transactionTopic]; !exists {
		cause += fmt.Sprintf("; the topic %s does not exist", t.plan.transactionTopic)
	}
	t.showStall(&Hold{
		Topic: obstacle.Topic, Partition: obstacle.Index, Offset: obstacle.Offset,
		Cause: t.shown(cause), Since: o.blockedAt, NextRetry: now.Add(stallTime),
	})
	return now.Add(stallTime)
}

func (t *transactions) showStall(h *Hold) {
	if h == nil && t.stalled == nil {
		return
	}
	if h != nil && t.throttle.Allow("stall") {
		t.log.Warn("a transaction can't be completed, so all after it wait", "topic", h.Topic, "partition", h.Partition, "offset", h.Offset, "error", h.Cause)
	}
	t.stalled = h
	t.show()
}

func (t *transactions) show() {
	t.ledger.blocking, t.ledger.changed = cmp.Or(t.stalled, t.suspect), true
}

func (t *transactions) shown(cause string) string {
	return truncate(t.plan.redactor.Text(cause), maxCauseBytes)
}
