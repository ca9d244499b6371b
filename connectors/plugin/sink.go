package plugin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin/internal/wire"
)

const (
	timeoutKey = "plugin.timeout.ms"
	classKey   = "connector.class"
)

// sink is the worker's side of one connector's plugin. Its process is started
// when it is first needed, and again whenever it has died.
type sink struct {
	executable
	config      *wire.Config
	timeout     time.Duration
	exactlyOnce bool
	configured  atomic.Pointer[wire.Configured]
	logs        logs

	turn    chan struct{} // guards all below
	process *process
	closed  bool
}

// cursorSink is a sink whose plugin can deliver exactly once.
type cursorSink struct{ *sink }

// newSink has a process check the config, and stops it again, since a sink that
// is made for validation may never be closed.
func newSink(e executable, class string, cfg *connect.Config) connect.Sink {
	s := &sink{
		executable: e, config: &wire.Config{ClassName: class, Properties: cfg.WithPrefix("")},
		timeout: cfg.Millis(timeoutKey), exactlyOnce: cfg.ExactlyOnce(), turn: make(chan struct{}, 1),
	}
	s.logs.latest = slog.New(slog.DiscardHandler) // there is no log yet that hides secrets
	p, reply, err := s.start(context.Background())
	if err != nil {
		// A crash is an outage even now. The config is checked again at Open.
		cfg.Warnf(classKey, "the config could not be checked: %v", err)
		return cursorSink{s}
	}
	_ = p.stop() // the sink has done nothing
	cfg.Report(wire.Each(reply.Problems, (*wire.Problem).Native)...)
	if reply.KeepsCursors || cfg.Err() != nil {
		return cursorSink{s}
	}
	return s
}

func (s *sink) start(ctx context.Context) (*process, *wire.Configured, error) {
	p, err := startProcess(ctx, string(s.executable), &s.logs)
	if err != nil {
		return nil, nil, s.outage(err)
	}
	reply, err := call(ctx, p, startTimeout, p.rpc.Configure, s.config)
	if err != nil {
		return nil, nil, s.outage(p.failed(err))
	}
	s.configured.Store(reply)
	return p, reply, nil
}

// running returns a process that holds the configured sink.
func (s *sink) running(ctx context.Context, task connect.Task) (*process, error) {
	log := task.Log.With("plugin", s.name())
	s.logs.add(task.ID, log)
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.closed {
		return nil, s.outage(errStopped)
	}
	if s.process != nil {
		if s.process.life.Err() == nil {
			return s.process, nil
		}
		// It must be gone before its successor writes.
		log.Info("restarting the plugin", "cause", s.process.failed(errExited))
		s.process = nil
	}

	p, reply, err := s.start(ctx)
	if err != nil {
		return nil, err
	}
	err = connect.Problems(wire.Each(reply.Problems, (*wire.Problem).Native)).Err()
	if err == nil && s.exactlyOnce && !reply.KeepsCursors {
		err = connect.ConfigError(connect.DeliveryGuaranteeKey, "class %s can't deliver exactly once", s.config.ClassName)
	}
	if err != nil {
		return nil, errors.Join(err, p.stop())
	}
	s.process = p
	return p, nil
}

func (s *sink) outage(err error) error {
	return connect.Outage(fmt.Errorf("plugin %s: %w", s.name(), err))
}

// bug reports an impossible answer. It fails the task, since trying again would
// write the same records for ever.
func (s *sink) bug(format string, args ...any) error {
	return connect.ConfigError(classKey, "plugin %s has a bug: %s", s.name(), fmt.Sprintf(format, args...))
}

func (s *sink) Tuning() connect.Tuning {
	reply := s.configured.Load()
	return connect.Tuning{BatchRecords: max(0, int(reply.GetBatchRecords())), FlushInterval: wire.Duration(reply.GetFlushIntervalMs())}
}

func (s *sink) Close() error {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	p := s.process
	if s.process, s.closed = nil, true; p == nil {
		return nil
	}
	return p.stop()
}

func (s cursorSink) Cursors(ctx context.Context, task connect.Task) ([]connect.Cursor, error) {
	p, err := s.running(ctx, task)
	if err != nil {
		return nil, err
	}
	reply, err := call(ctx, p, s.timeout, p.rpc.GetCursors, wire.NewTask(task))
	if err != nil {
		return nil, s.outage(err)
	}
	if reply.Error != nil {
		return nil, reply.Error.Native()
	}
	cursors := wire.Each(reply.Cursors, (*wire.Cursor).Native)
	for _, c := range cursors {
		if c.Topic == "" || c.Index < 0 || c.Next < 0 {
			return nil, s.bug("it holds a cursor for %q at offset %d", c.Partition, c.Next)
		}
	}
	return cursors, nil
}

func (s cursorSink) SetCursors(ctx context.Context, task connect.Task, cursors []connect.Cursor) error {
	p, err := s.running(ctx, task)
	if err != nil {
		return err
	}
	update := &wire.CursorUpdate{Task: wire.NewTask(task), Cursors: wire.Each(cursors, wire.NewCursor)}
	reply, err := call(ctx, p, s.timeout, p.rpc.SetCursors, update)
	if err != nil {
		return s.outage(err)
	}
	return reply.Error.Native()
}
