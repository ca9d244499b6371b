package worker

import (
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/throttle"
)

// trouble is a way in which a task can't reach Kafka.
type trouble uint8

const (
	outOfGroup trouble = 1 << iota
	cannotCommit
)

// reporter tells operators of one task: in the log, the status and the metrics.
// It is safe for concurrent use.
type reporter struct {
	plan     *plan
	log      *slog.Logger
	meter    *meter
	throttle throttle.Throttle

	mu       sync.Mutex
	current  TaskStatus
	held     []Hold
	troubles trouble
	writing  bool
}

func (r *reporter) update(change func(*TaskStatus)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.current)
}

// publish shows the ledger in the status, if it has changed.
func (r *reporter) publish(l *ledger) {
	if !l.changed {
		return
	}
	l.changed = false
	held := l.holds()
	r.update(func(s *TaskStatus) {
		if len(held) < len(r.held) {
			r.log.Info("partitions are no longer held", "released", len(r.held)-len(held), "still_held", len(held))
		}
		s.Partitions, r.held = len(l.partitions), held
	})
}

func (r *reporter) fail(err error, restartAt time.Time) {
	r.update(func(s *TaskStatus) {
		*s = TaskStatus{ID: s.ID, State: Failed, LastError: err.Error(), LastErrorAt: time.Now(), NextRetry: restartAt}
		if placed, ok := errors.AsType[placedError](err); ok && placed.place.Offset >= 0 {
			s.FailedAt = &placed.place
		}
		r.held, r.troubles = nil, 0
	})
}

func (r *reporter) setWriting(writing bool) {
	r.update(func(*TaskStatus) { r.writing = writing })
}

func (r *reporter) setTrouble(kind trouble, present bool) {
	r.update(func(*TaskStatus) {
		if r.troubles &^= kind; present {
			r.troubles |= kind
		}
	})
}

func (r *reporter) status(paused bool) (TaskStatus, []Hold) {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := r.current
	if status.State == Running && paused && !r.writing {
		status.State, status.NextRetry = Paused, time.Time{}
	}
	status.Interrupted = status.State != Failed && (r.troubles != 0 || !status.NextRetry.IsZero())
	return status, r.held
}

func (r *reporter) noteError(err error) {
	r.update(func(s *TaskStatus) { s.LastError, s.LastErrorAt = err.Error(), time.Now() })
}

// countError adds a failure to the metric of its kind. A bad record is counted where it is met.
func (r *reporter) countError(err error) {
	r.meter.update(func(s *Stats) {
		switch {
		case is[recordError](err):
		case is[kafkaError](err):
			s.KafkaErrors++
		case staysDown(err):
			s.ConfigErrors++
		default:
			s.DestinationErrors++
		}
	})
}

// noteKafkaError reports a failure that the client retries by itself.
func (r *reporter) noteKafkaError(message string, err error, attrs ...any) {
	err = r.plan.consumer.Explain(err)
	r.countError(kafkaError{err})
	r.noteError(errors.New(message + ": " + err.Error()))
	if r.throttle.Allow(message) {
		r.log.Warn(message, append(attrs, "error", err)...)
	}
}

func (r *reporter) warn(w connect.Warning) {
	r.meter.warn(w)
	if r.throttle.Allow("warning " + w.Kind) {
		r.log.Warn(w.Message, "kind", w.Kind, "count", w.Count)
	}
}
