package worker

import (
	"log/slog"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
)

// errorPolicy is a connector's errors.* keys.
type errorPolicy struct {
	tolerate      bool
	holds         bool // errors.scope=partition
	log           bool
	logMessages   bool
	alarmAfter    time.Duration
	maxDelay      time.Duration
	topic         string
	copies        int16
	copiesAreSet  bool
	contextHeader bool
}

func (p *plan) errorPolicy(cfg *connect.Config) errorPolicy {
	policy := errorPolicy{
		tolerate:      cfg.String(toleranceKey) == "all",
		holds:         cfg.String(scopeKey) == "partition",
		log:           cfg.Bool(logErrorsKey),
		logMessages:   cfg.Bool(logMessagesKey),
		alarmAfter:    cfg.Millis(retryForKey),
		maxDelay:      max(cfg.Millis(retryDelayKey), leastChoreInterval),
		topic:         cfg.String(deadTopicKey),
		copies:        int16(cfg.Int(deadCopiesKey)),
		copiesAreSet:  cfg.IsSet(deadCopiesKey),
		contextHeader: cfg.Bool(deadContextKey),
	}
	switch {
	case policy.topic == "" && policy.tolerate:
		cfg.Warnf(toleranceKey, "bad records will be dropped, since %s is not set", deadTopicKey)
	case policy.topic == "":
	case !kafka.IsTopicName(policy.topic):
		cfg.Errorf(deadTopicKey, "%.300q %s", policy.topic, kafka.NotTopicName)
	case p.reads(policy.topic) && !p.selector.IsPattern():
		cfg.Errorf(deadTopicKey, "this connector's own subscription selects %q, so it would read its dead-letter records for ever: "+
			"choose another name, or remove it from topics", policy.topic)
	}
	if policy.copies == 0 {
		cfg.Errorf(deadCopiesKey, "it must be at least 1, or -1 for the broker's default")
	}
	return policy
}

// levelAfter returns the log level for a trouble that began at since.
func (policy *errorPolicy) levelAfter(since time.Time) slog.Level {
	if policy.alarmAfter > 0 && time.Since(since) > policy.alarmAfter {
		return slog.LevelError
	}
	return slog.LevelWarn
}
