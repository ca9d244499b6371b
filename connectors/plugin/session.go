package plugin

import (
	"cmp"
	"context"
	"errors"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin/internal/wire"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var errOutOfTurn = status.Error(codes.InvalidArgument, "the call is unknown or out of turn")

// session is the plugin's side of one Writer.
type session struct {
	server   *server
	agreed   capabilities
	stream   wire.Sink_RunServer
	calls    chan received // closed when the worker ends its side
	writer   connect.Writer
	warnings *warnings
	decoder  wire.Decoder

	// Of the call in progress:
	batch     *sharedBatch // nil except in a write
	holds     []*wire.Hold // not yet sent
	holdCause error        // of a hold that the worker would not understand
}

type received struct {
	call  *wire.Call
	hurry chan struct{} // for a write
}

func (s *server) Run(stream wire.Sink_RunServer) error {
	sink, err := sinkAs[connect.Sink](s)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	session := &session{server: s, agreed: s.sink.Load().agreed, stream: stream, calls: make(chan received), warnings: new(warnings)}
	go func() {
		defer cancel()
		session.receive(ctx)
	}()

	err = session.serve(ctx, sink)
	var closeErr error
	if session.writer != nil {
		closeErr = connect.Safely(session.writer.Close)
	}
	if err != nil {
		return err
	}
	result := &wire.Result{Error: wire.NewError(closeErr), Warnings: session.warnings.takeLast()}
	return session.send(&wire.Answer{Answer: &wire.Answer_Result{Result: result}})
}

// receive listens during calls too, to learn when one is to be hurried or abandoned.
func (s *session) receive(ctx context.Context) {
	defer close(s.calls)
	var inbox wire.Inbox
	var hurry chan struct{} // of the latest write, until it is closed
	for s.stream.RecvMsg(&inbox) == nil {
		next := received{call: inbox.Call}
		if next.call.GetWrite() != nil {
			hurry = make(chan struct{})
			next.hurry = hurry
		}
		if hurry != nil && (next.call.GetHurry() != nil || next.call.GetWrite().GetHurried()) {
			close(hurry)
			hurry = nil
		}
		if next.call.GetHurry() != nil {
			continue
		}
		select {
		case s.calls <- next:
		case <-ctx.Done():
			return
		}
	}
}

func (s *session) serve(ctx context.Context, sink connect.Sink) error {
	for next := range s.calls {
		method, err := s.methodFor(next, sink)
		if err != nil {
			return err
		}
		var offsets connect.Offsets
		err = connect.Safely(func() (err error) {
			offsets, err = method(ctx)
			return err
		})
		if err := s.send(&wire.Answer{Answer: &wire.Answer_Result{Result: s.result(next.call, offsets, err)}}); err != nil {
			return err
		}
		s.batch, s.holdCause = nil, nil
	}
	return nil
}

// methodFor returns what a call asks of the sink.
func (s *session) methodFor(next received, sink connect.Sink) (func(context.Context) (connect.Offsets, error), error) {
	revoker, revokes := s.writer.(connect.Revoker)
	switch call := next.call; {
	case s.writer == nil && call.GetOpen() != nil:
		return func(ctx context.Context) (connect.Offsets, error) { return nil, s.open(ctx, sink, call.GetOpen()) }, nil
	case s.writer != nil && call.GetAssign() != nil:
		partitions := wire.Each(call.GetAssign().Partitions, (*wire.Partition).Native)
		return func(ctx context.Context) (connect.Offsets, error) { return s.writer.Assign(ctx, partitions) }, nil
	case s.writer != nil && call.GetWrite() != nil:
		if err := s.readBatch(call.GetWrite(), next.hurry); err != nil {
			return nil, status.Error(codes.InvalidArgument, err.Error())
		}
		return func(ctx context.Context) (connect.Offsets, error) { return nil, s.writer.Write(ctx, s.batch.Batch) }, nil
	case s.writer != nil && call.GetFlush() != nil:
		checkpoint := connect.Checkpoint{Written: wire.NativeOffsets(call.GetFlush().Written), Final: call.GetFlush().Final}
		return func(ctx context.Context) (connect.Offsets, error) { return s.writer.Flush(ctx, checkpoint) }, nil
	case revokes && call.GetRevoke() != nil:
		written := wire.NativeOffsets(call.GetRevoke().Written)
		return func(ctx context.Context) (connect.Offsets, error) { return revoker.Revoke(ctx, written) }, nil
	}
	return nil, errOutOfTurn
}

func (s *session) open(ctx context.Context, sink connect.Sink, described *wire.Task) error {
	ctx, cancel := context.WithCancel(ctx) // it covers only the call, as in the worker
	defer cancel()
	task, waiting := s.server.task(described)
	task.Hold, s.warnings = s.hold, waiting
	writer, err := sink.Open(ctx, task)
	if err == nil {
		s.writer = writer
	}
	return err
}

func (s *session) readBatch(write *wire.Call_Write, hurry <-chan struct{}) error {
	encoded := write.Records
	if start, size, memory := write.SharedStart, write.SharedSize, s.server.memory; size > 0 {
		if start > uint64(len(memory)) || size > uint64(len(memory))-start {
			return errors.New("the batch lies outside the shared memory")
		}
		encoded = memory[start : start+size]
	}
	records, err := s.decoder.Decode(encoded)
	if err != nil {
		return err
	}
	lineage := make(map[connect.Partition]int32, len(write.Next))
	for _, next := range write.Next {
		lineage[next.Partition.Native()] = next.Lineage
	}
	s.batch = share(&connect.Batch{Records: records, Next: wire.NativeOffsets(write.Next), Lineage: lineage, Reject: s.reject, Hurry: hurry})
	return nil
}

// result fails a call that left out records which the worker can't be told of,
// since it would commit past them.
func (s *session) result(call *wire.Call, offsets connect.Offsets, err error) *wire.Result {
	err = cmp.Or(err, s.holdCause)
	if err == nil && s.batch != nil && s.batch.Cuts() != nil && !s.agreed.has(wire.Capability_HURRY) {
		err = errors.New("the sink left part of a batch for later, which this worker is too old to allow")
	}
	result := &wire.Result{Error: wire.NewError(err), Offsets: wire.NewOffsets(offsets), Warnings: s.warnings.take()}
	if s.batch != nil && s.batch.refusal != nil && errors.Is(err, s.batch.refusal) {
		result.Error.Refused = true
	}
	if _, revokes := s.writer.(connect.Revoker); revokes && call.GetOpen() != nil {
		result.Revokes = s.agreed.has(wire.Capability_REVOKE)
	}
	return result
}

// send adds the holds and cuts since the last answer.
func (s *session) send(answer *wire.Answer) error {
	answer.Holds, s.holds = s.holds, nil
	if s.batch != nil {
		answer.Cuts = s.batch.newCuts()
	}
	return s.stream.Send(answer)
}

func (s *session) hold(p connect.Partition, next int64, cause error) {
	if s.batch != nil {
		s.batch.Cut(p, next)
	}
	if !s.agreed.has(wire.Capability_HOLD) {
		s.holdCause = cmp.Or(s.holdCause, cause, errNoReason)
		return
	}
	s.holds = append(s.holds, &wire.Hold{At: &wire.Offset{Partition: wire.NewPartition(p), Next: next}, Cause: wire.NewError(cause)})
}

// reject always waits for the verdict, so that the stream stays in step. The
// worker sends one or ends its side.
func (s *session) reject(_ context.Context, rejections ...connect.Rejection) error {
	reject := &wire.Answer_Reject{Rejections: wire.Each(rejections, func(r connect.Rejection) *wire.Rejection {
		return &wire.Rejection{Index: int32(r.Index), Reason: wire.NewError(r.Err).GetMessage()}
	})}
	if err := s.send(&wire.Answer{Answer: &wire.Answer_Reject_{Reject: reject}}); err != nil {
		return err
	}
	verdict := (<-s.calls).call.GetVerdict()
	if verdict == nil {
		return context.Canceled
	}
	s.batch.cutAsTold(verdict.Cuts)
	if !verdict.Accepted && s.batch.refusal == nil {
		s.batch.refusal = errors.New(verdict.Reason)
	}
	return s.batch.refusal
}
