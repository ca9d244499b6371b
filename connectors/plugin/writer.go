package plugin

import (
	"context"
	"errors"
	"maps"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin/internal/wire"
)

var errNoReason = errors.New("the plugin gave no reason")

// writer is the worker's side of one Writer. It believes no answer that can't
// be true.
type writer struct {
	*stream
	task connect.Task

	encoder wire.Encoder
	slot    *slot           // where batches are encoded
	buf     []byte          // or here, if it is nil
	offered connect.Offsets // for each of its partitions, the furthest that it has seen
	reached connect.Offsets // the most that can be durable
}

// revoker is a writer whose plugin's Writer is a [connect.Revoker].
type revoker struct{ *writer }

func (s *sink) Open(ctx context.Context, task connect.Task) (connect.Writer, error) {
	p, err := s.running(ctx, task)
	if err != nil {
		return nil, err
	}
	w := &writer{task: task, offered: make(connect.Offsets), reached: make(connect.Offsets)}
	w.encoder.Rounds = !p.agreed.has(wire.Capability_PRECISE)
	if w.stream, err = openStream(s, p); err != nil {
		return nil, err
	}
	result, err := w.call(ctx, &wire.Call{Call: &wire.Call_Open{Open: wire.NewTask(task)}}, nil)
	if err != nil {
		_ = w.Close() // err says more
		return nil, err
	}
	if p.agreed.has(wire.Capability_SHARED_MEMORY) {
		w.slot = p.memory.take()
	}
	if result.Revokes && p.agreed.has(wire.Capability_REVOKE) {
		return revoker{w}, nil
	}
	return w, nil
}

func (w *writer) Assign(ctx context.Context, partitions []connect.Partition) (connect.Offsets, error) {
	asked := make(connect.Offsets, len(partitions))
	for _, p := range partitions {
		asked[p] = 0
	}
	maps.Copy(w.offered, asked)
	assign := &wire.Call_Assign{Partitions: wire.Each(partitions, wire.NewPartition)}
	result, err := w.call(ctx, &wire.Call{Call: &wire.Call_Assign_{Assign: assign}}, nil)
	if err != nil {
		return nil, err
	}
	resume := wire.NativeOffsets(result.Offsets)
	for p, offset := range resume {
		if _, ok := asked[p]; !ok {
			return nil, w.sink.bug("it named an offset to resume %.300q at, which it was not assigned", p)
		} else if offset < 0 {
			return nil, w.sink.bug("it asked to resume %s at offset %d", p, offset)
		}
	}
	maps.Copy(w.offered, resume)
	maps.Copy(w.reached, resume)
	return resume, nil
}

// encode returns a write of the records, which is valid until the next.
func (w *writer) encode(records []connect.Record) *wire.Call_Write {
	room := w.buf
	if w.slot != nil {
		room = w.slot.bytes
	}
	encoded := w.encoder.Append(room[:0], records)
	switch {
	case w.slot != nil && &encoded[0] == &room[0]:
		return &wire.Call_Write{SharedStart: uint64(w.slot.start), SharedSize: uint64(len(encoded))}
	case cap(encoded) <= wire.MaxKeptBuffer:
		w.buf = encoded
	}
	return &wire.Call_Write{Records: encoded}
}

func (w *writer) Write(ctx context.Context, batch *connect.Batch) error {
	write := w.encode(batch.Records)
	if n := w.encoder.Rounded; n > 0 {
		w.task.Warn(connect.Warning{Kind: "rounded", Count: n, Message: "the plugin takes only doubles and whole milliseconds: " +
			"build it again with this version, or give it the capability PRECISE"})
	}
	write.Next = wire.NewOffsets(batch.Next)
	if w.process.agreed.has(wire.Capability_LINEAGE) {
		for _, next := range write.Next {
			next.Lineage = batch.Lineage[next.Partition.Native()]
		}
	}
	select {
	case <-batch.Hurry:
		write.Hurried = w.process.agreed.has(wire.Capability_HURRY)
	default:
	}
	for p, next := range batch.Next {
		w.offered[p] = max(w.offered[p], next)
	}
	if _, err := w.call(ctx, &wire.Call{Call: &wire.Call_Write_{Write: write}}, share(batch)); err != nil {
		return err
	}
	maps.Copy(w.reached, batch.Next)
	return nil
}

func (w *writer) Flush(ctx context.Context, c connect.Checkpoint) (connect.Offsets, error) {
	flush := &wire.Call_Flush{Written: wire.NewOffsets(c.Written), Final: c.Final}
	return w.makeDurable(ctx, &wire.Call{Call: &wire.Call_Flush_{Flush: flush}}, c.Written)
}

func (w revoker) Revoke(ctx context.Context, written connect.Offsets) (connect.Offsets, error) {
	revoke := &wire.Call_Revoke{Written: wire.NewOffsets(written)}
	durable, err := w.makeDurable(ctx, &wire.Call{Call: &wire.Call_Revoke_{Revoke: revoke}}, written)
	for p := range written {
		delete(w.offered, p)
		delete(w.reached, p)
	}
	return durable, err
}

func (w *writer) makeDurable(ctx context.Context, call *wire.Call, written connect.Offsets) (connect.Offsets, error) {
	for p, next := range written {
		if next != connect.NoOffset {
			w.offered[p], w.reached[p] = max(w.offered[p], next), next
		}
	}
	result, err := w.call(ctx, call, nil)
	if err != nil {
		return nil, err
	}
	durable := wire.NativeOffsets(result.Offsets)
	for p, offset := range durable {
		if offset == connect.NoOffset && written[p] == connect.NoOffset {
			delete(durable, p) // a Revoke that returns what it was given
		} else if reached, ok := w.reached[p]; !ok || offset < 0 || offset > reached {
			return nil, w.sink.bug("it reported %.300q durable up to offset %d, which it was never given or has held", p, offset)
		}
	}
	return durable, nil
}

// Close returns once the plugin's Writer is closed or its process is gone, so
// that it can't write behind its successor.
func (w *writer) Close() error {
	last, err := w.end()
	if w.slot != nil {
		w.slot.release()
		w.slot = nil
	}
	if err != nil {
		return err
	}
	return errors.Join(last.GetError().Native(), w.sink.warn(w.process, w.task, last.GetWarnings(), 0))
}
