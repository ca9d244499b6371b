package plugin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin/internal/wire"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// startTimeout is how long a plugin has to start and describe itself, and
	// again to check a config.
	startTimeout = 10 * time.Second

	// grace is how long a plugin has to abandon a call, close or exit.
	grace = 5 * time.Second

	panicExitCode = 2 // of a Go program
)

var (
	errStopped = errors.New("it was stopped")
	errExited  = errors.New("it exited")
	errHung    = errors.New("it did not answer in time")
)

// process is one run of a plugin's executable.
type process struct {
	rpc         wire.SinkClient
	description *wire.Description
	agreed      capabilities // once it is configured
	memory      *sharedMemory

	// life ends, with the cause, when the process is killed. So does every call.
	life context.Context
	kill context.CancelCauseFunc

	cmd    *exec.Cmd
	client *goplugin.Client
	stderr *logWriter
	gone   chan struct{} // closed once it has been waited for
}

// startProcess starts a plugin and asks for its description.
func startProcess(ctx context.Context, path string, logs *logs) (*process, error) {
	// The folder keeps other users from the socket. Neither is needed once we
	// are connected, so even a worker that is killed leaves nothing behind.
	socketFolder, err := os.MkdirTemp("", "sinkworker")
	if err != nil {
		return nil, fmt.Errorf("making a directory for its socket (see TMPDIR): %w", err)
	}
	defer os.RemoveAll(socketFolder)
	lifeline, held, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer lifeline.Close()

	p := &process{stderr: &logWriter{logs: logs, level: slog.LevelWarn}, gone: make(chan struct{})}
	p.life, p.kill = context.WithCancelCause(context.Background())
	p.cmd = exec.CommandContext(p.life, path)
	p.cmd.Env = append(environment(),
		lifelineEnv+"=3", logLevelEnv+"="+lowestLevel(logs.of("")).String(), goplugin.EnvUnixSocketDir+"="+socketFolder)
	p.cmd.ExtraFiles = []*os.File{lifeline}
	if p.memory = newSharedMemory(); p.memory.file != nil {
		p.cmd.Env, p.cmd.ExtraFiles = append(p.cmd.Env, memoryEnv+"=4"), append(p.cmd.ExtraFiles, p.memory.file)
	}
	p.cmd.SysProcAttr = processAttributes()
	p.cmd.Cancel = func() error { return syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) }
	p.client = goplugin.NewClient(p.clientConfig(logs))

	connected := make(chan error, 1)
	go func() {
		defer close(p.gone)
		defer held.Close()
		defer p.memory.file.Close()
		pinThread()
		connected <- p.connect()
		<-p.life.Done()
		p.client.Kill()
		if p.cmd.Process != nil {
			_ = p.cmd.Cancel() // what it started, if it exited by itself
		}
	}()

	defer context.AfterFunc(ctx, func() { p.kill(ctx.Err()) })()
	defer p.killAfter(startTimeout).Stop()
	select {
	case err = <-connected:
	case <-p.life.Done():
		err = context.Cause(p.life)
	}
	if err != nil {
		return nil, p.failed(err)
	}
	return p, nil
}

func (p *process) clientConfig(logs *logs) *goplugin.ClientConfig {
	return &goplugin.ClientConfig{
		HandshakeConfig:  handshake(),
		Plugins:          goplugin.PluginSet{serviceName: &service{onExit: func() { p.kill(errExited) }}},
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC},
		Cmd:              p.cmd,
		SkipHostEnv:      true,
		Logger:           hclog.New(&hclog.LoggerOptions{Level: hclog.Off}),
		Stderr:           p.stderr,
		SyncStderr:       &logWriter{logs: logs, level: slog.LevelWarn},
		SyncStdout:       &logWriter{logs: logs, level: slog.LevelInfo},
		GRPCDialOptions: []grpc.DialOption{
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxAnswerBytes), grpc.MaxCallSendMsgSize(maxCallBytes)),
			grpc.WithWriteBufferSize(bufferBytes),
			grpc.WithStaticStreamWindowSize(windowBytes), grpc.WithStaticConnWindowSize(windowBytes), // or each answer costs a ping
			grpc.WithIdleTimeout(0), // there is no socket to come back to
		},
	}
}

// environment is the worker's, without its config, which may hold its secrets.
func environment() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "CONNECT_") })
}

func (p *process) connect() error {
	client, err := p.client.Client()
	if err != nil {
		summary, _, _ := strings.Cut(err.Error(), "\n") // a page of guesses follows
		if line, ok := strings.CutPrefix(summary, "Unrecognized remote plugin message: "); ok && line == "" {
			return errors.New("it gave no handshake")
		} else if ok {
			return fmt.Errorf("it printed %.200q in place of a handshake", line)
		}
		return errors.New(summary)
	}
	rpc, err := client.Dispense(serviceName)
	if err != nil {
		return err
	}
	p.rpc = rpc.(wire.SinkClient)
	p.description, err = p.rpc.Describe(p.life, &wire.Empty{})
	return err
}

// killAfter kills the process as hung, unless the timer is stopped.
func (p *process) killAfter(timeout time.Duration) *time.Timer {
	return time.AfterFunc(timeout, func() { p.kill(errHung) })
}

// failed ends a process that a call could not reach, and says what happened.
func (p *process) failed(err error) error {
	if s, ok := status.FromError(err); ok && s.Code() == codes.Unavailable {
		err = errExited
	} else if ok {
		err = errors.New(s.Message())
	}
	p.kill(err)
	err = context.Cause(p.life)
	if !p.wait() || p.cmd.ProcessState == nil {
		return err
	}
	if cause := p.stderr.panicked.Load(); cause != nil && p.cmd.ProcessState.ExitCode() == panicExitCode {
		return connect.Bug("%s", *cause)
	}
	return fmt.Errorf("%w (%v)", err, p.cmd.ProcessState)
}

// wait waits for a killed process. It gives up on one that has handed its
// output to something that we can't kill.
func (p *process) wait() bool {
	select {
	case <-p.gone:
		return true
	case <-time.After(grace):
		return false
	}
}

// call makes one unary call. A process that fails it, or takes too long, is ended.
func call[In, Out any](ctx context.Context, p *process, timeout time.Duration,
	method func(context.Context, In, ...grpc.CallOption) (Out, error), in In,
) (Out, error) {
	defer p.killAfter(timeout).Stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.life, cancel)()
	out, err := method(ctx, in)
	if err != nil && ctx.Err() != nil && p.life.Err() == nil {
		return out, ctx.Err()
	} else if err != nil {
		return out, p.failed(err)
	}
	return out, nil
}

// stop closes the sink and lets the process exit, if it will.
func (p *process) stop() error {
	if p.life.Err() != nil {
		p.wait()
		return nil
	}
	result, err := call(context.Background(), p, grace, p.rpc.Close, &wire.Empty{})
	if err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		p.client.Kill() // asks first
	}()
	select {
	case <-exited:
	case <-time.After(grace):
	}
	p.kill(errStopped)
	p.wait()
	return result.Error.Native()
}
