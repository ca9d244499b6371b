package plugin

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin/internal/wire"
)

// call sends a call, and acts on the plugin's answers up to the result. The
// batch is nil except for a write.
func (w *writer) call(ctx context.Context, call *wire.Call, batch *sharedBatch) (*wire.Result, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	defer w.abandonWith(ctx)()
	var hurry <-chan struct{}
	if batch != nil && !call.GetWrite().Hurried && w.process.agreed.has(wire.Capability_HURRY) {
		hurry = batch.Hurry
	}

	for patience := w.sink.timeout; ; {
		began := time.Now()
		answer, err := w.exchange(call, hurry, patience)
		patience -= time.Since(began)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, io.EOF):
			return nil, w.sink.bug("it ended a writer's stream with no result")
		case err != nil:
			return nil, w.sink.outage(err)
		}

		if err := w.hold(answer.Holds); err != nil {
			return nil, err
		}
		if err := w.cut(batch, answer.Cuts); err != nil {
			return nil, err
		}
		if result := answer.GetResult(); result != nil {
			return result, w.conclude(result, batch)
		}
		if answer.GetReject() == nil || batch == nil {
			return nil, w.sink.bug("its answer is no result, nor a rejection during a write")
		}
		call = &wire.Call{Call: &wire.Call_Verdict_{Verdict: w.judge(ctx, batch, answer.GetReject())}}
	}
}

func (w *writer) hold(holds []*wire.Hold) error {
	for _, hold := range holds {
		p, next := hold.At.GetPartition().Native(), hold.At.GetNext()
		switch offered, assigned := w.offered[p]; {
		case !w.process.agreed.has(wire.Capability_HOLD):
			return w.sink.bug("it held a partition without having announced the capability")
		case !assigned:
			return w.sink.bug("it held %.300q, which it was not assigned", p)
		case next < connect.NoOffset || offered > 0 && next > offered:
			return w.sink.bug("it held %s at offset %d, which it was never given", p, next)
		case hold.Cause == nil:
			return w.sink.bug("it held %s without a cause", p)
		}
		if reached, ok := w.reached[p]; ok {
			w.reached[p] = min(reached, next)
		}
		w.task.Hold(p, next, hold.Cause.Native())
	}
	return nil
}

func (w *writer) cut(batch *sharedBatch, cuts []*wire.Offset) error {
	if len(cuts) == 0 {
		return nil
	}
	for _, cut := range cuts {
		if batch == nil || cut.Next < connect.NoOffset {
			return w.sink.bug("it cut %.300q at offset %d, which is in no batch", cut.Partition.Native(), cut.Next)
		}
	}
	batch.cutAsTold(cuts)
	return nil
}

// conclude passes on a result's warnings, and returns the call's error.
func (w *writer) conclude(result *wire.Result, batch *sharedBatch) error {
	var records int
	var refusal error
	if batch != nil {
		records, refusal = len(batch.Records), batch.refusal
	}
	if err := w.sink.warn(w.process, w.task, result.Warnings, records); err != nil {
		return err
	}
	switch {
	case refusal == nil:
		return result.Error.Native()
	case result.Error == nil:
		return w.sink.bug("its write succeeded, though its Reject had failed with: %v", refusal)
	case !result.Error.Refused && (result.Error.Bug || w.process.agreed.has(wire.Capability_ROLLS_BACK)):
		return result.Error.Native() // the refusal would tell the worker that nothing was written
	}
	return refusal
}

// judge gives the rejected records to the worker.
func (w *writer) judge(ctx context.Context, batch *sharedBatch, reject *wire.Answer_Reject) *wire.Call_Verdict {
	if batch.refusal == nil {
		batch.refusal = w.reject(ctx, batch, reject)
	}
	return &wire.Call_Verdict{Accepted: batch.refusal == nil, Reason: wire.NewError(batch.refusal).GetMessage(), Cuts: batch.newCuts()}
}

func (w *writer) reject(ctx context.Context, batch *sharedBatch, reject *wire.Answer_Reject) error {
	var rejections []connect.Rejection
	for _, r := range reject.Rejections {
		if r.Index < 0 || int(r.Index) >= len(batch.Records) {
			return w.sink.bug("it rejected record %d of a batch of %d", r.Index, len(batch.Records))
		}
		reason := errNoReason
		if r.Reason != "" {
			reason = errors.New(r.Reason)
		}
		rejections = append(rejections, connect.Rejection{Index: int(r.Index), Err: reason})
	}
	return batch.Reject(ctx, rejections...)
}
