package elasticsearch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/httpclient"
	"github.com/sinkworker/sinkworker/connectors/internal/lanes"
	"github.com/sinkworker/sinkworker/internal/base/backoff"
)

const (
	// longestWait is the most that a write waits for a busy server. A longer wait is the worker's.
	longestWait = 5 * time.Second

	// probeWait takes the place of shardWait in a request for an index that is known to be in trouble.
	probeWait = 500 * time.Millisecond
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

// attempt makes one request. If it returns actions to send again, the error says why.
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
	switch v := judge("", &result{reply.Status, cause}); {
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
	size := 0
	for _, a := range actions {
		size += a.end - a.start
	}
	if start, end := actions[0].start, actions[len(actions)-1].end; end-start == size {
		return w.lines[start:end] // they are neighbours, as is usual
	}
	body := make([]byte, 0, size)
	for _, a := range actions {
		body = append(body, w.lines[a.start:a.end]...)
	}
	return body
}

// settle judges each item of a reply, and returns like attempt.
func (w *writer) settle(ctx context.Context, write *lanes.Write, actions []*action, reply *httpclient.Reply) (again []*action, why error) {
	results, ok := parseResults(reply.Body, len(actions))
	if !ok {
		return nil, reply.Outage(notOurServer)
	}
	waiting, creations := map[uint64]bool{}, map[string]error{}
	for i, a := range actions {
		r := &results[i]
		describe := func() error {
			return fmt.Errorf("%s in %s: status %d: %s", a.operation, a.target.name, r.Status, r.Error)
		}
		asOutage := func() error { return &connect.OutageError{Err: describe(), RetryAfter: reply.RetryAfter()} }
		v := judge(a.operation, r)
		if _, tried := creations[a.target.name]; v == noIndex && !w.streams && !w.existing && !tried {
			err := w.createIndex(ctx, a.target.name)
			if err != nil && !concernsOneIndex(err) {
				return nil, err
			}
			creations[a.target.name] = err
		}
		switch {
		case v == outage, v == noIndex && (w.streams || w.existing):
			write.Hold(a.record, asOutage())
		case v == noIndex && creations[a.target.name] != nil:
			write.Hold(a.record, creations[a.target.name])
		case v == isStream:
			write.Hold(a.record, streamMismatch(r.Error))
		case v == busy && a.probe:
			write.Suspect(a.record, asOutage())
		case v == busy || v == noIndex:
			again, waiting[a.identity] = append(again, a), true
			if why == nil {
				why = busyItem{asOutage()}
			}
		case waiting[a.identity]:
			again = append(again, a) // it overtook an earlier action on its document, and must come after it again
		case v == malformed:
			write.Discard(a.record, w.onMalformed, describe())
		case v == superseded && w.isStale(a, r):
			write.Discard(a.record, nil, describe())
		case v == superseded:
			write.Discard(a.record, w.superseded, nil)
		default:
			write.Done(a.record)
		}
	}
	return again, why
}

// isStale reports whether a conflict makes a bad record. The record's own version never does, since that is a replay.
func (s *settings) isStale(a *action, r *result) bool {
	if s.onConflict != "fail" && s.onConflict != "report" || a.version == unversioned {
		return false
	}
	held, known := r.Error.heldVersion()
	return !known || held != a.version
}
