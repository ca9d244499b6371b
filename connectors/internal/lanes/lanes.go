// Package lanes lets a sink send one batch over several connections at once. Each lane keeps its own order.
package lanes

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sinkworker/sinkworker/connect"
)

// Policy is what becomes of a record that can't be delivered.
type Policy int

const (
	// Reject hands it to the worker, which follows the errors.* keys.
	Reject Policy = iota
	// Warn drops it, and logs its place and cause.
	Warn
	// Ignore drops it, and logs that at debug level.
	Ignore
)

// PolicyOf reads the value of a vendor's behavior.on.* key. Where the connector has a dead-letter topic and tolerates
// errors, a record goes there and is not dropped.
func PolicyOf(cfg *connect.Config, behavior string) Policy {
	keys := cfg.WithPrefix("errors.")
	if strings.EqualFold(strings.TrimSpace(keys["tolerance"]), "all") && strings.TrimSpace(keys["deadletterqueue.topic.name"]) != "" {
		return Reject
	}
	switch behavior {
	case "ignore":
		return Ignore
	case "warn", "log":
		return Warn
	}
	return Reject
}

// Write is one batch on its way. Its lanes share it.
type Write struct {
	*connect.Batch
	Log *slog.Logger

	failed  atomic.Bool
	mu      sync.Mutex
	refusal error // from Batch.Reject
}

// Run calls send for each of n lanes at once, and waits for all. A failure cancels no other lane, because a request
// that is given up may still be applied later, out of order; lanes watch [Write.Failed] instead.
func (w *Write) Run(n int, send func(lane int) error) error {
	errs := make([]error, n)
	var group sync.WaitGroup
	run := func(lane int) {
		if errs[lane] = send(lane); errs[lane] != nil {
			w.failed.Store(true)
		}
	}
	for lane := 1; lane < n; lane++ {
		group.Go(func() { run(lane) })
	}
	if n > 0 {
		run(0)
	}
	group.Wait()
	if w.refusal != nil {
		return w.refusal
	}
	return gravest(errs)
}

// Failed reports whether Run will return an error, so that a lane should start no more requests.
func (w *Write) Failed() bool { return w.failed.Load() }

// Discard deals with records by the policy. If it returns nil, delivery goes on without them.
func (w *Write) Discard(ctx context.Context, policy Policy, rejections ...connect.Rejection) error {
	if len(rejections) == 0 {
		return nil
	}
	if policy == Reject {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.refusal == nil {
			w.refusal = w.Reject(ctx, rejections...)
		}
		return w.refusal
	}
	level := slog.LevelWarn
	if policy == Ignore {
		level = slog.LevelDebug
	}
	for _, rejection := range rejections {
		r := &w.Records[rejection.Index]
		w.Log.Log(ctx, level, "dropping a record, as configured",
			"topic", r.Origin.Topic, "partition", r.Origin.Index, "offset", r.Offset, "error", rejection.Err)
	}
	return nil
}

// gravest prefers a config error, and then the outage that asks for the longest wait.
func gravest(errs []error) (worst error) {
	longest := &connect.OutageError{}
	for _, err := range errs {
		if _, ok := errors.AsType[connect.Problem](err); ok {
			return err
		}
		if outage, ok := errors.AsType[*connect.OutageError](err); ok && outage.RetryAfter > longest.RetryAfter {
			worst, longest = err, outage
		} else if worst == nil {
			worst = err
		}
	}
	return worst
}
