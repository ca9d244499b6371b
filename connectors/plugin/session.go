package plugin

import (
	"context"
	"errors"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin/internal/wire"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// session is the plugin's side of one Writer.
type session struct {
	server  *server
	stream  wire.Sink_RunServer
	calls   chan *wire.Call // closed when the worker ends its side
	writer  connect.Writer
	decoder wire.Decoder
}

func (s *server) Run(stream wire.Sink_RunServer) error {
	sink, err := sinkAs[connect.Sink](s)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	session := &session{server: s, stream: stream, calls: make(chan *wire.Call)}
	go func() {
		defer cancel()
		session.receive(ctx)
	}()

	err = session.serve(ctx, sink)
	var closeErr error
	if session.writer != nil {
		closeErr = session.writer.Close()
	}
	if err != nil {
		return err
	}
	return session.answer(nil, closeErr)
}

// receive listens during calls too, to learn when one is to be abandoned.
func (s *session) receive(ctx context.Context) {
	defer close(s.calls)
	var inbox wire.Inbox
	for s.stream.RecvMsg(&inbox) == nil {
		select {
		case s.calls <- inbox.Call:
		case <-ctx.Done():
			return
		}
	}
}

func (s *session) serve(ctx context.Context, sink connect.Sink) error {
	for call := range s.calls {
		var offsets connect.Offsets
		var err error
		switch {
		case s.writer == nil && call.GetOpen() != nil:
			err = s.open(ctx, sink, call.GetOpen())
		case s.writer != nil && call.GetAssign() != nil:
			offsets, err = s.writer.Assign(ctx, wire.Each(call.GetAssign().Partitions, (*wire.Partition).Native))
		case s.writer != nil && call.GetWrite() != nil:
			batch := &connect.Batch{Next: wire.NativeOffsets(call.GetWrite().Next), Reject: s.reject}
			if batch.Records, err = s.decoder.Decode(call.GetWrite().Records); err != nil {
				return status.Error(codes.InvalidArgument, err.Error())
			}
			err = s.writer.Write(ctx, batch)
		case s.writer != nil && call.GetFlush() != nil:
			flush := call.GetFlush()
			offsets, err = s.writer.Flush(ctx, connect.Checkpoint{Written: wire.NativeOffsets(flush.Written), Final: flush.Final})
		default:
			return status.Error(codes.InvalidArgument, "the call is unknown or out of turn")
		}
		if err := s.answer(offsets, err); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) open(ctx context.Context, sink connect.Sink, task *wire.Task) error {
	ctx, cancel := context.WithCancel(ctx) // it covers only the call, as in the worker
	defer cancel()
	writer, err := sink.Open(ctx, s.server.task(task))
	if err == nil {
		s.writer = writer
	}
	return err
}

func (s *session) answer(offsets connect.Offsets, err error) error {
	result := &wire.Result{Error: wire.NewError(err), Offsets: wire.NewOffsets(offsets)}
	return s.stream.Send(&wire.Answer{Answer: &wire.Answer_Result{Result: result}})
}

// reject always waits for the verdict, so that the stream stays in step. The
// worker sends one or ends its side.
func (s *session) reject(_ context.Context, rejections ...connect.Rejection) error {
	reject := &wire.Answer_Reject{Rejections: wire.Each(rejections, func(r connect.Rejection) *wire.Rejection {
		return &wire.Rejection{Index: int32(r.Index), Reason: wire.NewError(r.Err).GetMessage()}
	})}
	if err := s.stream.Send(&wire.Answer{Answer: &wire.Answer_Reject_{Reject: reject}}); err != nil {
		return err
	}
	switch verdict := (<-s.calls).GetVerdict(); {
	case verdict == nil:
		return context.Canceled
	case !verdict.Accepted:
		return errors.New(verdict.Reason)
	}
	return nil
}
