package elasticsearch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/lanes"
	"github.com/sinkworker/sinkworker/internal/base/backoff"
)

const (
	// longestWait is the most that a write waits for a busy server. A longer wait is the worker's.
	longestWait = 5 * time.Second

	// probeWait takes the place of shardWait in a request for an index that is known to be in trouble.
	probeWait = 500 * time.Millisecond

	// amendWait comes before a record is written over a higher version.
	amendWait = 100 * time.Millisecond
)

// busyItem is why an action of a request that was answered must be sent again.
type busyItem struct{ error }

func (e busyItem) Unwrap() error { return e.error }

// sendLane sends actions in order, in requests that are bounded by count and bytes.
func (w *writer) sendLane(ctx context.Context, write *lanes.Write, actions []*action) error {
	for len(actions) > 0 && !write.Interrupted() {
		n, size := 1, actions[0].end-actions[0].start
		for ; n < min(len(actions), w.batchSize); n++ {
			if size += actions[n].end - actions[n].start; size > w.bulkBytes {
				break
			}
		}
		if err := w.deliver(ctx, write, actions[:n]); err != nil {
			return err
		}
		actions = slices.DeleteFunc(actions[n:], func(a *action) bool { return write.IsStopped(a.record) })
	}
	return nil
}

// deliver sends what a busy server turned away again, for as long as it takes some. Were that left to the worker, a
// server that turns away a little of each request would let each partition advance by only a few records at a time.
func (w *writer) deliver(ctx context.Context, write *lanes.Write, actions []*action) error {
	delays := backoff.Policy{First: w.backoff, Longest: longestWait}
	for failures, since := 1, time.Now(); !write.Interrupted(); failures++ {
		again, err := w.attempt(ctx, write, actions)
		if len(again) == 0 {
			return err
		}
		if len(again) < len(actions) {
			failures, since = 1, time.Now()
		}
		if err == nil { // none met trouble; the wait lets a task that was frozen learn that its partitions are gone
			if err := backoff.Sleep(ctx, amendWait); err != nil {
				return err
			}
			actions = again
			continue
		}
		wait := delays.After(failures)
		if asked, ok := errors.AsType[*connect.OutageError](err); ok {
			wait = max(wait, asked.RetryAfter)
		}
		spent := failures > w.retries || wait > longestWait
		if _, ok := errors.AsType[busyItem](err); ok && (spent || failures > 1 && time.Since(since)+wait > lanes.Turn) {
			for _, a := range again {
				write.Suspect(a.record, err)
			}
			return nil
		}
		if spent {
			return err
		}
		if err := backoff.Sleep(ctx, wait); err != nil {
			return err
		}
		actions = again
	}
	return nil
}

// attempt makes one request. If it returns actions to send again, an error says why; with none, they were amended.
func (w *writer) attempt(ctx context.Context, write *lanes.Write, actions []*action) (again []*action, err error) {
	wait := w.shardWait
	if slices.ContainsFunc(actions, func(a *action) bool { return a.probe }) {
		wait = min(wait, probeWait)
	}
	reply, err := w.cluster.call(ctx, http.MethodPost, fmt.Sprintf(bulkPath, wait.Milliseconds()), w.body(actions))
	if err != nil {
		return nil, err
	}
	if reply.OK() {
		return w.settle(ctx, write, actions, reply)
	}
	cause := causeOf(reply)
	switch v := judge("", &result{Status: reply.Status, Error: cause}); {
	case v == busy || reply.Status >= http.StatusInternalServerError:
		return actions, reply.Outage(cause.String())
	case v != malformed && reply.Status != http.StatusRequestEntityTooLarge:
		return nil, reply.Outage(cause.String())
	case len(actions) == 1:
		write.Discard(actions[0].record, w.onMalformed, reply.Err(cause.String()))
		return nil, nil
	}
	// The request is too large, or one of its lines can't be read.
	if err := w.deliver(ctx, write, actions[:len(actions)/2]); err != nil {
		return nil, err
	}
	return nil, w.deliver(ctx, write, actions[len(actions)/2:])
}

func (w *writer) body(actions []*action) []byte {
	size, amended := 0, false
	for _, a := range actions {
		size, amended = size+a.end-a.start, amended || a.head != nil
	}
	if start, end := actions[0].start, actions[len(actions)-1].end; end-start == size && !amended {
		return w.lines[start:end] // they are neighbours, as is usual
	}
	body := make([]byte, 0, size)
	for _, a := range actions {
		if a.head == nil {
			body = append(body, w.lines[a.start:a.end]...)
		} else {
			body = append(append(body, a.head...), w.lines[a.document:a.end]...)
		}
	}
	return body
}
