package http

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/lanes"
)

var errTombstone = errors.New("it is a tombstone, which this connector is not set to send or ignore")

// buffers hold the lanes' text. An idle lane keeps none, and a new writer after an outage grows none.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

type writer struct {
	sink *sink
	log  *slog.Logger

	// These are reused by each write.
	lanes  []*lane
	laneOf map[connect.Partition]int
}

func (w *writer) Assign(context.Context, []connect.Partition) (connect.Offsets, error) {
	return nil, nil
}

// Write returns once the endpoint has answered for every record.
func (w *writer) Write(ctx context.Context, batch *connect.Batch) error {
	write := &lanes.Write{Batch: batch, Log: w.log}
	return write.Run(w.spread(batch.Records), func(i int) error { return w.lanes[i].run(ctx, write) })
}

// spread deals the partitions out to lanes, and returns how many it used. Quiet partitions share a lane, and so a
// request, where batches have room for them.
func (w *writer) spread(records []connect.Record) (used int) {
	s := w.sink
	count := min(s.inFlight, (len(records)+s.batchSize-1)/s.batchSize)
	for len(w.lanes) < count {
		w.lanes = append(w.lanes, &lane{sink: s})
	}
	for _, l := range w.lanes {
		l.queue = l.queue[:0]
	}
	clear(w.laneOf)

	var current *lane
	var delivered span
	for i := range records {
		r := &records[i]
		if i == 0 || r.Origin != records[i-1].Origin {
			n, ok := w.laneOf[r.Origin]
			if !ok {
				n = len(w.laneOf) % count
				w.laneOf[r.Origin] = n
			}
			current, delivered = w.lanes[n], s.progress.of(r.Origin)
		}
		if !delivered.holds(r.Offset) {
			current.queue = append(current.queue, i)
		}
	}
	return min(count, len(w.laneOf))
}

func (w *writer) Flush(_ context.Context, c connect.Checkpoint) (connect.Offsets, error) {
	w.sink.progress.forget(c.Written)
	return c.Written, nil
}

func (w *writer) Close() error { return nil }

// lane sends some partitions' records, one request at a time.
type lane struct {
	*sink
	queue []int // the indexes of its records in the batch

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
	defer func() {
		*buffer, l.text = l.text, nil
		buffers.Put(buffer)
	}()
	for _, index := range l.queue {
		if write.Failed() {
			return nil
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
		if l.onNull == "log" {
			write.Log.Info("passing over a tombstone", "topic", r.Origin.Topic, "partition", r.Origin.Index, "offset", r.Offset)
		}
		return nil
	}

	start := len(l.text)
	url, bad := l.url.url(r, l.spell)
	switch {
	case tombstone && l.onNull == "fail":
		bad = errTombstone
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
		return l.discard(ctx, write, item{index: index}, bad)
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
	return err
}

func (l *lane) discard(ctx context.Context, write *lanes.Write, bad item, cause error) error {
	if err := write.Discard(ctx, l.onError, connect.Rejection{Index: bad.index, Err: cause}); err != nil {
		return err
	}
	l.progress.advance(write.Records, []item{bad})
	return nil
}
