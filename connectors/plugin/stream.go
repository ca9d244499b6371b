package plugin

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/sinkworker/sinkworker/connectors/plugin/internal/wire"
	"google.golang.org/grpc"
)

// stream is the worker's end of one Run call. A process that keeps it waiting
// is killed.
type stream struct {
	sink    *sink
	process *process
	rpc     wire.Sink_RunClient
	release context.CancelFunc

	sendTurn  sync.Mutex // hurrying and abandoning a call come from other goroutines
	sendEnded bool
}

func openStream(s *sink, p *process) (*stream, error) {
	defer p.killAfter(s.timeout).Stop()
	life, release := context.WithCancel(p.life)
	rpc, err := p.rpc.Run(life, grpc.ForceCodecV2(wire.Codec()))
	if err != nil {
		release()
		return nil, s.outage(p.failed(err))
	}
	return &stream{sink: s, process: p, rpc: rpc, release: release}, nil
}

// abandonWith has the plugin abandon the call in progress if ctx ends first.
func (s *stream) abandonWith(ctx context.Context) (callReturned func()) {
	returned := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer s.process.killAfter(grace).Stop()
		s.endSending()
		<-returned
	})
	return func() {
		stop()
		close(returned)
	}
}

// exchange sends a message and waits for the answer, passing on a hurry meanwhile.
func (s *stream) exchange(call *wire.Call, hurry <-chan struct{}, timeout time.Duration) (*wire.Answer, error) {
	defer s.process.killAfter(timeout).Stop()
	if err := s.send(call); err != nil {
		return nil, err
	}
	if hurry != nil {
		defer s.relay(hurry)()
	}
	return s.receive()
}

// relay sends a hurry when it comes, and never after stop has returned, when it
// could reach the next write.
func (s *stream) relay(hurry <-chan struct{}) (stop func()) {
	stopped := make(chan struct{})
	var relaying sync.WaitGroup
	relaying.Go(func() {
		select {
		case <-hurry:
			_ = s.send(&wire.Call{Call: &wire.Call_Hurry{Hurry: &wire.Empty{}}}) // receive meets the same failure
		case <-stopped:
		}
	})
	return func() {
		close(stopped)
		relaying.Wait()
	}
}

func (s *stream) send(call *wire.Call) error {
	s.sendTurn.Lock()
	defer s.sendTurn.Unlock()
	if s.sendEnded {
		return context.Canceled
	}
	if err := s.rpc.Send(call); err != nil && !errors.Is(err, io.EOF) { // after EOF, Recv has the cause
		return s.process.failed(err)
	}
	return nil
}

func (s *stream) receive() (*wire.Answer, error) {
	answer, err := s.rpc.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, s.process.failed(err)
	}
	return answer, err
}

func (s *stream) endSending() {
	s.sendTurn.Lock()
	defer s.sendTurn.Unlock()
	s.sendEnded = true
	_ = s.rpc.CloseSend() // it never fails
}

// end ends the stream, and returns its last result. That is nil if the process is gone.
func (s *stream) end() (last *wire.Result, err error) {
	defer s.release()
	if s.process.life.Err() != nil {
		s.process.wait()
		return nil, nil
	}
	defer s.process.killAfter(grace).Stop()
	s.endSending()
	for {
		answer, err := s.receive()
		if errors.Is(err, io.EOF) {
			return last, nil
		} else if err != nil {
			return nil, s.sink.outage(err)
		}
		last = answer.GetResult()
	}
}
