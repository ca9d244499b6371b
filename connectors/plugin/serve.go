package plugin

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"os/signal"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin/internal/wire"
	"github.com/sinkworker/sinkworker/internal/base/throttle"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Serve offers the classes to the worker that started this process, and returns
// when the worker is done with it. Call it from main, before anything is printed
// to standard output. What is printed later goes to the worker's log, as does
// [connect.Task.Log].
func Serve(classes ...connect.Class[connect.Sink]) {
	if h := handshake(); os.Getenv(h.MagicCookieKey) != h.MagicCookieValue {
		fmt.Fprintf(os.Stderr, "This is a sinkworker plugin. Name it %sNAME and put it in a directory on the worker's plugin.path.\n", namePrefix)
		os.Exit(2)
	}
	exitWithWorker()
	// A service manager signals every process, and the worker has yet to flush.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)

	var level slog.Level
	_ = level.UnmarshalText([]byte(os.Getenv(logLevelEnv))) // else INFO
	s := &server{classes: classes, memory: inheritMemory(), log: slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))}
	slog.SetDefault(s.log)

	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: handshake(),
		Plugins:         goplugin.PluginSet{serviceName: &service{server: s}},
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error, Output: os.Stderr, DisableTime: true}),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options,
				grpc.ForceServerCodecV2(wire.Codec()), grpc.MaxRecvMsgSize(maxCallBytes), grpc.ReadBufferSize(bufferBytes),
				grpc.StaticStreamWindowSize(windowBytes), grpc.StaticConnWindowSize(windowBytes))...)
		},
	})
}

// exitWithWorker ends this process, and those that it started, when the worker
// is gone, however it went.
func exitWithWorker() {
	fd, err := strconv.Atoi(os.Getenv(lifelineEnv))
	if err != nil {
		return
	}
	syscall.CloseOnExec(fd)
	go func() {
		if _, err := io.Copy(io.Discard, os.NewFile(uintptr(fd), "lifeline")); err == nil {
			_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL) // fails unless we lead our group
			os.Exit(1)
		}
	}()
}

// server is the plugin's side of the protocol.
type server struct {
	wire.UnimplementedSinkServer
	classes []connect.Class[connect.Sink]
	memory  []byte // shared with the worker, or nil
	log     *slog.Logger
	sink    atomic.Pointer[configuredSink]
	logged  throttle.Throttle // warnings that can't be sent
}

type configuredSink struct {
	connect.Sink
	agreed capabilities
}

func (s *server) Describe(context.Context, *wire.Empty) (*wire.Description, error) {
	return &wire.Description{Classes: wire.Each(s.classes, func(c connect.Class[connect.Sink]) *wire.Class {
		return &wire.Class{Name: c.Name, Aliases: c.Aliases, Help: c.Help, Keys: wire.Each(c.Keys, wire.NewKey)}
	})}, nil
}

func (s *server) Configure(_ context.Context, config *wire.Config) (*wire.Configured, error) {
	for _, class := range s.classes {
		if class.Name != config.ClassName {
			continue
		}
		sink, problems := class.Build(config.Properties)
		reply := &wire.Configured{Problems: wire.Each(problems, wire.NewProblem)}
		_, reply.KeepsCursors = sink.(connect.CursorStore)
		if problems.Err() != nil {
			return reply, nil
		}
		var tuning connect.Tuning
		if tuner, ok := sink.(connect.Tuner); ok {
			tuning = tuner.Tuning()
		}
		reply.BatchRecords = int32(min(tuning.BatchRecords, math.MaxInt32))
		reply.RetryRecords = int32(min(tuning.RetryRecords, math.MaxInt32))
		reply.FlushIntervalMs = (tuning.FlushInterval + time.Millisecond - 1).Milliseconds()
		reply.FlushEveryWrite = tuning.FlushInterval == connect.EveryWrite
		reply.Idempotent = tuning.Idempotent
		reply.Truncates = tuning.Truncates
		reply.Capabilities = s.agree(config.Understood, sink, tuning)
		s.sink.Store(&configuredSink{sink, reply.Capabilities})
		return reply, nil
	}
	return nil, status.Errorf(codes.NotFound, "it has no class %q", config.ClassName)
}

// sinkAs returns the configured sink as one of its interfaces.
func sinkAs[T any](s *server) (as T, err error) {
	ok := false
	if sink := s.sink.Load(); sink != nil {
		as, ok = sink.Sink.(T)
	}
	if !ok {
		return as, status.Error(codes.FailedPrecondition, "no sink that can do this is configured")
	}
	return as, nil
}

// task returns a task without Hold, and the place where its warnings wait.
func (s *server) task(t *wire.Task) (connect.Task, *warnings) {
	log := s.log.With(taskField, t.GetId())
	waiting := &warnings{log: log, logged: &s.logged, agreed: s.sink.Load().agreed}
	return connect.Task{Connector: t.GetConnector(), ID: int(t.GetId()), ClusterID: t.GetClusterId(), Log: log, Warn: waiting.add}, waiting
}

func (s *server) GetCursors(ctx context.Context, t *wire.Task) (*wire.Cursors, error) {
	store, err := sinkAs[connect.CursorStore](s)
	if err != nil {
		return nil, err
	}
	task, waiting := s.task(t)
	var cursors []connect.Cursor
	err = connect.Safely(func() (err error) {
		cursors, err = store.Cursors(ctx, task)
		return err
	})
	return &wire.Cursors{Error: wire.NewError(err), Cursors: wire.Each(cursors, wire.NewCursor), Warnings: waiting.takeLast()}, nil
}

func (s *server) SetCursors(ctx context.Context, update *wire.CursorUpdate) (*wire.Result, error) {
	store, err := sinkAs[connect.CursorStore](s)
	if err != nil {
		return nil, err
	}
	task, waiting := s.task(update.Task)
	err = connect.Safely(func() error { return store.SetCursors(ctx, task, wire.Each(update.Cursors, (*wire.Cursor).Native)) })
	return &wire.Result{Error: wire.NewError(err), Warnings: waiting.takeLast()}, nil
}

func (s *server) Close(context.Context, *wire.Empty) (*wire.Result, error) {
	result := new(wire.Result)
	if closer, err := sinkAs[io.Closer](s); err == nil {
		result.Error = wire.NewError(connect.Safely(closer.Close))
	}
	return result, nil
}
