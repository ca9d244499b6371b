package elasticsearch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/httpclient"
	"github.com/sinkworker/sinkworker/connectors/internal/lanes"
)

// longestWait is the most that a write waits for a busy server. A longer wait is the worker's, which can rebalance meanwhile.
const longestWait = 5 * time.Second

// sendLane sends actions in order, in requests that are bounded by count and bytes.
func (w *writer) sendLane(ctx context.Context, write *lanes.Write, actions []*action) error {
	for len(actions) > 0 && !write.Failed() {
		n, size := 1, actions[0].end-actions[0].start
		for ; n < min(len(actions), w.batchSize); n++ {
			if size += actions[n].end - actions[n].start; size > w.bulkBytes {
				break
			}
		}
		if err := w.deliver(ctx, write, actions[:n]); err != nil {
			return err
		}
		actions = actions[n:]
	}
	return nil
}

// deliver sends what a busy server turned away again. Were that left to the worker, which repeats the whole write, a
// server that turns away a little of each request would never see one succeed.
func (w *writer) deliver(ctx context.Context, write *lanes.Write, actions []*action) error {
	for failures, delay := 0, min(w.backoff, longestWait); ; {
		again, err := w.attempt(ctx, write, actions)
		if len(again) == 0 {
			return err
		}
		if len(again) < len(actions) {
			failures, delay = 0, min(w.backoff, longestWait)
		}
		wait := delay - rand.N(delay/4+1)
		if asked, ok := errors.AsType[*connect.OutageError](err); ok {
			wait = max(wait, asked.RetryAfter)
		}
		if failures++; failures > w.retries || wait > longestWait || write.Failed() {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
		actions, delay = again, min(2*delay, longestWait)
	}
}

// attempt makes one request. If it returns actions to send again, the error says why.
func (w *writer) attempt(ctx context.Context, write *lanes.Write, actions []*action) (again []*action, err error) {
	reply, err := w.cluster.call(ctx, http.MethodPost, bulkPath, w.body(actions))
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
		return nil, write.Discard(ctx, w.onMalformed, connect.Rejection{Index: actions[0].record, Err: reply.Err(cause.String())})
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
	var bad, stale []connect.Rejection
	waiting, missing := map[uint64]bool{}, map[string]bool{}
	for i, a := range actions {
		r := &results[i]
		describe := func() error {
			return fmt.Errorf("%s in %s: status %d: %s", a.operation, a.target.name, r.Status, r.Error)
		}
		switch v := judge(a.operation, r); {
		case v == outage, v == noIndex && (w.streams || w.existing):
			return nil, &connect.OutageError{Err: describe(), RetryAfter: reply.RetryAfter()}
		case v == isStream:
			return nil, streamMismatch(r.Error)
		case v == busy || v == noIndex:
			if again, waiting[a.identity] = append(again, a), true; why == nil {
				why = &connect.OutageError{Err: describe(), RetryAfter: reply.RetryAfter()}
			}
			if v == noIndex {
				missing[a.target.name] = true
			}
		case waiting[a.identity]:
			again = append(again, a) // it overtook an earlier action on its document, and must come after it again
		case v == malformed:
			bad = append(bad, connect.Rejection{Index: a.record, Err: describe()})
		case v == superseded && w.isStale(a, r):
			stale = append(stale, connect.Rejection{Index: a.record, Err: describe()})
		case v == superseded:
			w.skips.add(&write.Records[a.record], a)
		}
	}
	err := cmp.Or(write.Discard(ctx, w.onMalformed, bad...), write.Discard(ctx, lanes.Reject, stale...))
	for name := range missing {
		if err == nil {
			err = w.createIndex(ctx, name)
		}
	}
	if err != nil {
		return nil, err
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
