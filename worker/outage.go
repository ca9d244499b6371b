package worker

import (
	"context"
	"errors"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/backoff"
)

const (
	firstRetryDelay = 100 * time.Millisecond

	// maxRetryAfter caps the wait that a destination may ask for.
	maxRetryAfter = time.Hour
)

// outage is a run of failures of the whole destination, with nothing made
// durable in between.
type outage struct {
	since    time.Time
	failures int
	retryAt  time.Time

	// inDelivery says that a write or flush failed, so a Writer that merely
	// opens is no proof of recovery.
	inDelivery bool
}

// retryWait returns the wait after that many failures, and the least that err allows.
func (p *plan) retryWait(failures int, err error) (wait, least time.Duration) {
	if asked, ok := errors.AsType[*connect.OutageError](err); ok {
		least = min(asked.RetryAfter, maxRetryAfter)
	}
	if errors.Is(err, connect.ErrFenced) {
		// If the partitions are no longer ours, the next heartbeat says so, and
		// we don't take the cursors back from their owner.
		least = max(least, p.group.Heartbeat*3/2)
	}
	return max(backoff.Policy{First: firstRetryDelay, Longest: p.errors.maxDelay}.After(failures), least), least
}

// backOff is the one path for every failure of the whole destination: close the
// Writer, wait, and let the next one start at what is durable.
func (d *delivery) backOff(err error) {
	d.closeWriter()
	o := &d.outage
	if o.failures++; o.since.IsZero() {
		o.since = time.Now()
	}
	wait, _ := d.plan.retryWait(o.failures, err)
	o.retryAt = time.Now().Add(wait)

	d.countError(err)
	d.noteError(err)
	d.update(func(s *TaskStatus) { s.NextRetry = o.retryAt })
	if d.throttle.Allow("outage: " + err.Error()) {
		d.log.Log(context.Background(), d.plan.errors.levelAfter(o.since), "delivery is interrupted; retrying, and nothing is lost",
			"error", err, "attempt", o.failures, "retry_in", wait.Round(time.Millisecond))
	}
}

func (d *delivery) endOutage() {
	if since := d.outage.since; !since.IsZero() {
		d.log.Info("delivery resumed", "after", time.Since(since).Round(time.Millisecond))
		d.throttle.Reset()
	}
	d.stopBackingOff()
	d.outage.since = time.Time{}
}

// stopBackingOff leaves the outage to be reported as over when something lands.
func (d *delivery) stopBackingOff() {
	if d.outage.failures > 0 {
		d.update(func(s *TaskStatus) { s.NextRetry = time.Time{} })
	}
	d.outage = outage{since: d.outage.since}
}
