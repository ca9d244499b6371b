package worker

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

const (
	firstRetryDelay = 100 * time.Millisecond

	// maxRetryAfter caps the wait that a destination may ask for.
	maxRetryAfter = time.Hour
)

// fatalError fails a task until an operator restarts it.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

func asProblem(err error) (connect.Problem, bool) {
	if _, isRecord := errors.AsType[fatalError](err); isRecord {
		return connect.Problem{}, false
	}
	return errors.AsType[connect.Problem](err)
}

func isFatal(err error) bool {
	_, fatal := errors.AsType[fatalError](err)
	_, isConfig := asProblem(err)
	return fatal || isConfig
}

// outage is a run of failures with nothing made durable in between.
type outage struct {
	since    time.Time
	failures int
	retryAt  time.Time
	delay    time.Duration

	// inDelivery says that a write or flush failed, so a Writer that merely
	// opens is no proof of recovery.
	inDelivery bool
}

// backOff is the one path for every failure that can pass: close the Writer,
// wait, and let the next one start at what is durable.
func (t *task) backOff(err error) {
	t.closeWriter()
	o, policy := &t.outage, &t.plan.errors
	if o.failures++; o.failures == 1 {
		o.since = time.Now()
	}
	o.delay = min(max(2*o.delay, firstRetryDelay), policy.maxDelay)
	wait := o.delay - rand.N(o.delay/4) // so that tasks don't all return at once
	if asked, ok := errors.AsType[*connect.OutageError](err); ok {
		wait = max(wait, min(asked.RetryAfter, maxRetryAfter))
	}
	if errors.Is(err, connect.ErrFenced) {
		// If the partitions are no longer ours, the next heartbeat says so, and
		// we don't take the cursors back from their owner.
		wait = max(wait, t.plan.group.Heartbeat*3/2)
	}
	o.retryAt = time.Now().Add(wait)

	t.meter.update(func(s *Stats) { s.DestinationErrors++ })
	t.runner.noteError(err)
	t.runner.update(func(s *TaskStatus) { s.NextRetry = o.retryAt })
	level := slog.LevelWarn
	if policy.alarmAfter > 0 && time.Since(o.since) > policy.alarmAfter {
		level = slog.LevelError
	}
	if t.warnings.allow("outage: " + err.Error()) {
		t.log.Log(context.Background(), level, "delivery is interrupted; retrying, and nothing is lost",
			"error", err, "attempt", o.failures, "retry_in", wait.Round(time.Millisecond))
	}
}

func (t *task) endOutage() {
	if o := t.outage; o.failures > 0 {
		t.log.Info("delivery resumed", "after", time.Since(o.since).Round(time.Millisecond), "attempts", o.failures)
		t.outage, t.warnings = outage{}, throttle{}
		t.runner.update(func(s *TaskStatus) { s.NextRetry = time.Time{} })
	}
}

// noteKafkaError reports a failure that is retried without closing the Writer.
func (t *task) noteKafkaError(message string, err error, attrs ...any) {
	err = t.plan.consumer.Explain(err)
	t.meter.update(func(s *Stats) { s.KafkaErrors++ })
	t.runner.noteError(errors.New(message + ": " + err.Error()))
	if t.warnings.allow(message) {
		t.log.Warn(message, append(attrs, "error", err)...)
	}
}

// throttle lets each subject through about twice a minute.
type throttle struct {
	seen  map[string]struct{}
	since time.Time
}

const (
	throttleInterval = 30 * time.Second
	throttleSubjects = 1000
)

func (th *throttle) allow(subject string) bool {
	if time.Since(th.since) > throttleInterval {
		th.seen, th.since = make(map[string]struct{}), time.Now()
	}
	if _, seen := th.seen[subject]; seen || len(th.seen) >= throttleSubjects {
		return false
	}
	th.seen[subject] = struct{}{}
	return true
}
