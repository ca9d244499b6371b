package http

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
)

var errStalled = fmt.Errorf("the path was slow to fail, and gives no reply within %v", lanes.Turn)

// span is the records of one request.
type span struct {
	offset int64 // of the first
	count  int
}

// deliver sends the items in one request, and in halves if the endpoint blames their content.
func (l *lane) deliver(ctx context.Context, write *lanes.Write, items []item) error {
	items = slices.DeleteFunc(items, func(it item) bool { return write.IsStopped(it.index) || write.IsDone(it.index) })
	if len(items) == 0 || write.Interrupted() {
		return nil
	}
	first := &write.Records[items[0].index]
	if blamed, ok := l.halved.Load(first.Origin); ok {
		if blamed := blamed.(span); blamed.offset != first.Offset {
			l.halved.Delete(first.Origin)
		} else if blamed.count <= len(items) {
			return l.deliverHalves(ctx, write, items)
		}
	}

	reply, err := l.send(ctx, write, items)
	switch {
	case err != nil:
		return l.fail(ctx, write, items, nil, err)
	case reply.Status == http.StatusMultiStatus:
		return l.fail(ctx, write, items, reply, reply.Outage("some of the request may have failed, so it does not count as delivered"))
	case reply.OK(), l.target.delete && l.isGone(reply):
		if reply.OK() {
			l.reached.Store(true)
		}
		l.settleMisses(write)
		for _, it := range items {
			write.Done(it.index)
		}
		return nil
	case l.target.delete && reply.Status == http.StatusNotFound && !slices.Contains(l.recordErrors, reply.Status):
		// It changed nothing, so later records may go ahead and show that the URL is right.
		l.misses, l.missed = append(l.misses, items[0].index), reply
		return nil
	case l.hasLasted(first, reply):
		if len(items) > 1 {
			return l.deliverHalves(ctx, write, items)
		}
		return l.crossCheck(ctx, write, items[0], reply)
	case reply.Status == http.StatusRequestEntityTooLarge && reply.RetryAfter() > 0, !slices.Contains(l.recordErrors, reply.Status):
		return l.fail(ctx, write, items, reply, reply.Outage("")) // error pages tend to echo the path, which may be a secret
	case len(items) == 1:
		return l.discard(write, items[0].index, reply.Refusal())
	}
	l.halved.Store(first.Origin, span{first.Offset, len(items)})
	return l.deliverHalves(ctx, write, items)
}

func isDelivered(reply *httpclient.Reply) bool {
	return reply.OK() && reply.Status != http.StatusMultiStatus
}

// isGone reports whether a DELETE had nothing left to do, as in a replay. A wrong route answers 404 too.
func (s *sink) isGone(reply *httpclient.Reply) bool {
	return reply.Status == http.StatusGone || reply.Status == http.StatusNotFound && s.reached.Load()
}

// settleMisses accepts the deletes that met 404, once a request has succeeded. Until then it reports false.
func (l *lane) settleMisses(write *lanes.Write) bool {
	if len(l.misses) > 0 && !l.reached.Load() {
		return false
	}
	for _, index := range l.misses {
		write.Done(index)
	}
	l.misses = l.misses[:0]
	return true
}

// holdMisses holds the partitions of the deletes that can't be accepted yet.
func (l *lane) holdMisses(write *lanes.Write) {
	if l.settleMisses(write) {
		return
	}
	for _, index := range l.misses {
		if !write.AskForMore(index) {
			write.Hold(index, l.missed.Outage("a DELETE found nothing, and the URL may be wrong, since no request has succeeded yet"))
		}
	}
	l.misses = l.misses[:0]
}

func (l *lane) deliverHalves(ctx context.Context, write *lanes.Write, items []item) error {
	if err := l.deliver(ctx, write, items[:len(items)/2]); err != nil {
		return err
	}
	return l.deliver(ctx, write, items[len(items)/2:])
}

// send keeps a path that hangs from taking the task's time. After a slow failure, the partition's probes are short for
// ten times as long. Then one gets the whole timeout again, in case the path works and is only slow.
func (l *lane) send(ctx context.Context, write *lanes.Write, items []item) (*httpclient.Reply, error) {
	partition, started := write.Records[items[0].index].Origin, time.Now()
	if until, ok := l.stalls.Load(partition); ok && write.IsProbe(items[0].index) && started.Before(until.(time.Time)) {
		short, cancel := context.WithTimeoutCause(ctx, lanes.Turn, errStalled)
		defer cancel()
		return l.post(short, write.Records, items)
	}
	reply, err := l.post(ctx, write.Records, items)
	if took := time.Since(started); took > lanes.Turn && (err != nil || !reply.OK()) {
		l.stalls.Store(partition, time.Now().Add(10*took))
	}
	return reply, err
}

// fail holds the items' partitions if their URL may be all that is wrong. Otherwise it returns the cause.
func (l *lane) fail(ctx context.Context, write *lanes.Write, items []item, reply *httpclient.Reply, cause error) error {
	if !l.url.varies() || ctx.Err() != nil || concernsAllPaths(reply, cause) {
		return cause
	}
	hold := write.Hold
	if reply == nil || reply.Status >= http.StatusInternalServerError ||
		reply.Status == http.StatusRequestTimeout || reply.Status == http.StatusTooManyRequests {
		hold = write.Suspect
	}
	for _, it := range items {
		hold(it.index, cause)
	}
	return nil
}

func concernsAllPaths(reply *httpclient.Reply, cause error) bool {
	if reply == nil {
		_, noToken := errors.AsType[*connect.OutageError](cause)
		return noToken || httpclient.IsUnreachable(cause)
	}
	return reply.Status == http.StatusUnauthorized || reply.Status == http.StatusProxyAuthRequired ||
		reply.Status == http.StatusTooManyRequests && reply.RetryAfter() > 0
}
