package plugin

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"sync"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin/internal/wire"
	"google.golang.org/grpc"
)

// writer is the worker's side of one Writer. It believes no answer that can't
// be true.
type writer struct {
	sink    *sink
	process *process
	stream  wire.Sink_RunClient
	release context.CancelFunc

	sendTurn  sync.Mutex // a cancelled context ends our side from another goroutine
	sendEnded bool

	encoder wire.Encoder
	buf     []byte
	reached connect.Offsets // the most that can be durable
}

func (s *sink) Open(ctx context.Context, task connect.Task) (connect.Writer, error) {
	p, err := s.running(ctx, task)
	if err != nil {
		return nil, err
	}
	life, release := context.WithCancel(p.life)
	w := &writer{sink: s, process: p, release: release, reached: make(connect.Offsets)}
	watchdog := p.killAfter(s.timeout)
	w.stream, err = p.rpc.Run(life, grpc.ForceCodecV2(wire.Codec()))
	if watchdog.Stop(); err != nil {
		release()
		return nil, s.outage(p.failed(err))
	}
	if _, err := w.call(ctx, &wire.Call{Call: &wire.Call_Open{Open: wire.NewTask(task)}}, nil); err != nil {
		_ = w.Close() // err says more
		return nil, err
	}
	return w, nil
}

func (w *writer) Assign(ctx context.Context, partitions []connect.Partition) (connect.Offsets, error) {
	assign := &wire.Call_Assign{Partitions: wire.Each(partitions, wire.NewPartition)}
	resume, err := w.call(ctx, &wire.Call{Call: &wire.Call_Assign_{Assign: assign}}, nil)
	if err != nil {
		return nil, err
	}
	asked := make(map[connect.Partition]bool, len(partitions))
	for _, p := range partitions {
		asked[p] = true
	}
	for p, offset := range resume {
		if !asked[p] {
			return nil, w.sink.bug("it named an offset to resume %.300q at, which it was not assigned", p)
		} else if offset < 0 {
			return nil, w.sink.bug("it asked to resume %s at offset %d", p, offset)
		}
	}
	maps.Copy(w.reached, resume)
	return resume, nil
}

func (w *writer) Write(ctx context.Context, batch *connect.Batch) error {
	w.buf = w.encoder.Append(w.buf[:0], batch.Records)
	write := &wire.Call_Write{Records: w.buf, Next: wire.NewOffsets(batch.Next)}
	if cap(w.buf) > wire.MaxKeptBuffer {
		w.buf = nil
	}
	if _, err := w.call(ctx, &wire.Call{Call: &wire.Call_Write_{Write: write}}, batch); err != nil {
		return err
	}
	maps.Copy(w.reached, batch.Next)
	return nil
}

func (w *writer) Flush(ctx context.Context, c connect.Checkpoint) (connect.Offsets, error) {
	flush := &wire.Call_Flush{Written: wire.NewOffsets(c.Written), Final: c.Final}
	durable, err := w.call(ctx, &wire.Call{Call: &wire.Call_Flush_{Flush: flush}}, nil)
	if err != nil {
		return nil, err
	}
	maps.Copy(w.reached, c.Written)
	for p, offset := range durable {
		if reached, ok := w.reached[p]; !ok || offset < 0 || offset > reached {
			return nil, w.sink.bug("it reported %.300q durable up to offset %d, which it was never given", p, offset)
		}
	}
	return durable, nil
}

// call sends a call and waits for its result. The batch is nil except for a write.
func (w *writer) call(ctx context.Context, call *wire.Call, batch *connect.Batch) (connect.Offsets, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	returned := make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(ctx, func() {
		defer w.process.killAfter(grace).Stop()
		w.endSending()
		<-returned
	})()

	var refusal error // of the worker, to take rejected records
	for patience := w.sink.timeout; ; {
		began := time.Now()
		answer, err := w.exchange(call, patience)
		patience -= time.Since(began)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case refusal != nil && (err != nil || answer.GetResult().GetError() != nil):
			return nil, refusal
		case errors.Is(err, io.EOF):
			return nil, w.sink.bug("it ended a writer's stream with no result")
		case err != nil:
			return nil, w.sink.outage(err)
		case answer.GetResult() != nil && refusal != nil:
			return nil, w.sink.bug("its write succeeded, though its Reject had failed with: %v", refusal)
		case answer.GetResult() != nil:
			return wire.NativeOffsets(answer.GetResult().Offsets), answer.GetResult().Error.Native()
		case answer.GetReject() == nil || batch == nil:
			return nil, w.sink.bug("its answer is no result, nor a rejection during a write")
		}

		if refusal == nil {
			refusal = w.reject(ctx, batch, answer.GetReject())
		}
		verdict := &wire.Call_Verdict{Accepted: refusal == nil, Reason: wire.NewError(refusal).GetMessage()}
		call = &wire.Call{Call: &wire.Call_Verdict_{Verdict: verdict}}
	}
}

func (w *writer) reject(ctx context.Context, batch *connect.Batch, reject *wire.Answer_Reject) error {
	var rejections []connect.Rejection
	for _, r := range reject.Rejections {
		if r.Index < 0 || int(r.Index) >= len(batch.Records) {
			return w.sink.bug("it rejected record %d of a batch of %d", r.Index, len(batch.Records))
		}
		reason := errors.New(cmp.Or(r.Reason, "the plugin gave no reason"))
		rejections = append(rejections, connect.Rejection{Index: int(r.Index), Err: reason})
	}
	return batch.Reject(ctx, rejections...)
}

func (w *writer) exchange(call *wire.Call, timeout time.Duration) (*wire.Answer, error) {
	defer w.process.killAfter(timeout).Stop()
	w.sendTurn.Lock()
	if w.sendEnded {
		w.sendTurn.Unlock()
		return nil, context.Canceled
	}
	err := w.stream.Send(call)
	w.sendTurn.Unlock()
	if err != nil && !errors.Is(err, io.EOF) { // after EOF, Recv has the cause
		return nil, w.process.failed(err)
	}
	return w.receive()
}

func (w *writer) receive() (*wire.Answer, error) {
	answer, err := w.stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, w.process.failed(err)
	}
	return answer, err
}

func (w *writer) endSending() {
	w.sendTurn.Lock()
	defer w.sendTurn.Unlock()
	w.sendEnded = true
	_ = w.stream.CloseSend() // it never fails
}

// Close returns once the plugin's Writer is closed or its process is gone, so
// that it can't write behind its successor.
func (w *writer) Close() error {
	defer w.release()
	if w.process.life.Err() != nil {
		w.process.wait()
		return nil
	}
	defer w.process.killAfter(grace).Stop()
	w.endSending()
	var last error
	for {
		answer, err := w.receive()
		if errors.Is(err, io.EOF) {
			return last
		} else if err != nil {
			return w.sink.outage(err)
		}
		last = answer.GetResult().GetError().Native()
	}
}
