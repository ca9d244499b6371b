package plugin

import (
	"cmp"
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
	configured  atomic.Pointer[wire.Configured] // the first answer, on which the tasks rely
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
		executable: e, config: &wire.Config{ClassName: class, Properties: cfg.WithPrefix(""), Understood: allCapabilities()},
		timeout: cfg.Millis(timeoutKey), exactlyOnce: cfg.ExactlyOnce(), turn: make(chan struct{}, 1),
	}
	s.logs.latest = slog.New(slog.DiscardHandler) // there is no log yet that hides secrets
	p, reply, err := s.start(context.Background())
	if connect.ScopeOf(err) == connect.TaskScope {
		err = fmt.Errorf("plugin %s panicked", s.name()) // its words may hold a secret
	}
	if err != nil {
		// The config is checked again at Open.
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
	p.agreed = reply.Capabilities
	s.configured.CompareAndSwap(nil, reply)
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
	if err := s.check(reply); err != nil {
		return nil, errors.Join(err, p.stop())
	}
	s.process = p
	return p, nil
}

// check says why a process that gave this reply can't serve the connector.
func (s *sink) check(reply *wire.Configured) error {
	if err := connect.Problems(wire.Each(reply.Problems, (*wire.Problem).Native)).Err(); err != nil {
		return err
	}
	if s.exactlyOnce && !reply.KeepsCursors {
		return connect.ConfigError(connect.DeliveryGuaranteeKey, "class %s can't deliver exactly once", s.config.ClassName)
	}
	relied, has := s.Tuning(), tuningOf(reply)
	if relied.Cuts && !has.Cuts || relied.RollsBack && !has.RollsBack || relied.Truncates && !has.Truncates {
		return connect.ConfigError(classKey,
			"plugin %s was replaced by one that can't stop exactly at a bad record, or take a truncate: restart the connector to use it", s.name())
	}
	if s.TakesWrittenJSON() && !capabilities(reply.Capabilities).has(wire.Capability_JSON_TEXT) {
		return connect.ConfigError(classKey, "plugin %s was replaced by one that takes no JSON as text: restart the connector to use it", s.name())
	}
	return nil
}

// outage reports the failure of a process. If that is a panic, its scope prevails.
func (s *sink) outage(err error) error {
	return connect.Outage(fmt.Errorf("plugin %s: %w", s.name(), err))
}

// bug reports an impossible answer. It fails the task, since trying again would
// write the same records for ever.
func (s *sink) bug(format string, args ...any) error {
	return connect.ConfigError(classKey, "plugin %s has a bug: %s", s.name(), fmt.Sprintf(format, args...))
}

func (s *sink) Tuning() connect.Tuning { return tuningOf(s.configured.Load()) }

func (s *sink) TakesWrittenJSON() bool {
	return capabilities(s.configured.Load().GetCapabilities()).has(wire.Capability_JSON_TEXT)
}

func tuningOf(reply *wire.Configured) connect.Tuning {
	announced := capabilities(reply.GetCapabilities())
	tuning := connect.Tuning{
		BatchRecords: max(0, int(reply.GetBatchRecords())), FlushInterval: wire.Duration(reply.GetFlushIntervalMs()),
		Cuts: announced.has(wire.Capability_CUTS), RollsBack: announced.has(wire.Capability_ROLLS_BACK),
		RetryRecords: max(0, int(reply.GetRetryRecords())), Truncates: reply.GetTruncates(), Idempotent: reply.GetIdempotent(),
	}
	if reply.GetFlushEveryWrite() {
		tuning.FlushInterval = connect.EveryWrite
	}
	return tuning
}

// warn passes on the warnings of a call that was given so many records.
func (s *sink) warn(p *process, task connect.Task, warnings []*wire.Warning, records int) error {
	left := int64(records)
	for _, warning := range warnings {
		switch {
		case !p.agreed.has(wire.Capability_WARN) || warning.Dropped && !p.agreed.has(wire.Capability_DROP):
			return s.bug("it sent a warning without having announced the capability")
		case warning.Count < 0 || warning.Dropped && warning.Count > left:
			return s.bug("its warning %.80q counts %d in a call with %d records", warning.Kind, warning.Count, records)
		case warning.Dropped:
			left -= warning.Count
		}
		task.Warn(warning.Native())
	}
	return nil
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
	if err := cmp.Or(s.warn(p, task, reply.Warnings, 0), reply.Error.Native()); err != nil {
		return nil, err
	}
	cursors := wire.Each(reply.Cursors, (*wire.Cursor).Native)
	for _, c := range cursors {
		if c.Topic == "" || c.Index < 0 || c.Next < connect.NoOffset {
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
	return cmp.Or(s.warn(p, task, reply.Warnings, 0), reply.Error.Native())
}
