package http

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/httpclient"
	"github.com/sinkworker/sinkworker/connectors/internal/lanes"
)

var (
	errUnsendable      = errors.New("it is a tombstone, which this class can't send: remove such records with the Filter transform")
	errTombstone       = errors.New("it is a tombstone, which this connector is not set to send or ignore: set " + nullsKey + " to delete or ignore")
	errLoggedTombstone = errors.New("it is a tombstone")
)

// buffers hold the lanes' text and bodies. An idle lane keeps none, and a new writer after an outage grows none.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

type writer struct {
	*lanes.Writer
	sink   *sink
	sender string   // ends each idempotency key, so that two connectors' differ
	stalls sync.Map // by partition: until when its probes are short

	// These are reused by each write.
	lanes  []*lane
	laneOf map[connect.Partition]*lane
}

func (w *writer) Write(ctx context.Context, batch *connect.Batch) error {
	return w.Deliver(ctx, batch, func(ctx context.Context, write *lanes.Write) error {
		return write.Run(w.spread(batch.Records), w.sink.inFlight, func(i int) error { return w.lanes[i].run(ctx, write) })
	})
}

func (w *writer) Close() error { return nil }

// spread gives each partition a lane, and returns how many it used. Quiet partitions share one, and so a request,
// where a batch has room for them and they may have the same URL.
func (w *writer) spread(records []connect.Record) (used int) {
	clear(w.laneOf)
	var current *lane
	for i := range records {
		r := &records[i]
		switch {
		case i > 0 && r.Origin == records[i-1].Origin:
		case w.laneOf[r.Origin] != nil:
			current = w.laneOf[r.Origin]
		case i > 0 && len(current.queue) < w.sink.batchSize && (!w.sink.url.varies() || r.Topic == records[i-1].Topic):
			w.laneOf[r.Origin] = current
		default:
			if used == len(w.lanes) {
				w.lanes = append(w.lanes, &lane{sink: w.sink, sender: w.sender, stalls: &w.stalls})
			}
			current = w.lanes[used]
			current.queue, w.laneOf[r.Origin] = current.queue[:0], current
			used++
		}
		current.queue = append(current.queue, i)
	}
	return used
}

// lane sends some partitions' records, one request at a time.
type lane struct {
	*sink
	sender  string
	stalls  *sync.Map
	queue   []int // the indexes of its records in the batch
	overdue bool  // its turn is over
	started time.Time

	misses []int // the deletes that met 404 before any request had succeeded
	missed *httpclient.Reply

	// The request that is being put together.
	target target
	items  []item
	text   []byte
}

// target is what the records of one request have in common.
type target struct {
	url, batchKey string
	delete        bool
}

// item is a record whose text lies in its lane's.
type item struct{ index, start, end int }

func (l *lane) run(ctx context.Context, write *lanes.Write) error {
	buffer := buffers.Get().(*[]byte)
	l.items, l.text = l.items[:0], (*buffer)[:0]
	l.started, l.overdue = time.Now(), false
	defer func() {
		l.holdMisses(write)
		*buffer, l.text = l.text, nil
		buffers.Put(buffer)
	}()
	for _, index := range l.queue {
		if l.overdue {
			return nil
		}
		if write.IsStopped(index) || write.IsDone(index) {
			continue
		}
		if err := l.add(ctx, write, index); err != nil {
			return err
		}
	}
	return l.sendPending(ctx, write, len(l.text))
}

// add puts a record into the pending request, after sending that if the record can't join it.
func (l *lane) add(ctx context.Context, write *lanes.Write, index int) error {
	r := &write.Records[index]
	tombstone := r.Value.Value.IsNull()
	if tombstone && (l.onNull == "ignore" || l.onNull == "log") {
		var logged error
		if l.onNull == "log" {
			logged = errLoggedTombstone
		}
		write.Discard(index, lanes.IgnoredTombstone, logged)
		return nil
	}

	start := len(l.text)
	url, bad := l.url.url(r, l.spell)
	switch {
	case tombstone && l.onNull == "fail":
		bad = errTombstone
	case tombstone && l.onNull == "":
		bad = errUnsendable
	case !tombstone && bad == nil:
		l.text, bad = l.appendRecord(l.text, r)
	}
	to := target{url, l.batchKey.identity(r), tombstone}
	size := len(l.prefix) + len(l.text) + len(l.items)*len(l.separator) + len(l.suffix)
	if bad != nil || to != l.target || size > l.batchBytes {
		if err := l.sendPending(ctx, write, start); err != nil {
			return err
		}
		start = 0
	}
	if bad != nil {
		return l.discard(write, index, bad)
	}
	l.target, l.items = to, append(l.items, item{index, start, len(l.text)})
	if tombstone || len(l.items) == l.batchSize {
		return l.sendPending(ctx, write, len(l.text))
	}
	return nil
}

// sendPending sends the items, whose text ends at end. What follows that moves to the front.
func (l *lane) sendPending(ctx context.Context, write *lanes.Write, end int) error {
	if len(l.items) == 0 {
		return nil
	}
	err := l.deliver(ctx, write, l.items)
	l.items, l.text = l.items[:0], append(l.text[:0], l.text[end:]...)
	l.overdue = write.Interrupted() || time.Since(l.started) > lanes.Turn
	return err
}

// discard leaves a record alone if one before it may not have been sent.
func (l *lane) discard(write *lanes.Write, index int, cause error) error {
	l.holdMisses(write)
	if write.Interrupted() || write.IsStopped(index) {
		return nil
	}
	write.Discard(index, l.onError, cause)
	return write.RejectNow()
}
