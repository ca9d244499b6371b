// Package cli is the sinkworker command. A custom build is a main package that
// calls [Main] with its own classes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sinkworker/sinkworker/auth"
	"github.com/sinkworker/sinkworker/connect"
)

// Option adds something to a custom build.
type Option func(*app)

// WithClasses lets register add sinks, converters, transforms and predicates,
// after the built-in ones.
func WithClasses(register func(*connect.Registry)) Option {
	return func(a *app) { register(a.registry) }
}

// WithPrincipalBuilder makes name a value of broker.principal.builder.class.
func WithPrincipalBuilder(name string, builder auth.PrincipalBuilder) Option {
	return func(a *app) { a.builders[name] = builder }
}

// Main runs the command line and exits: with 0 on success, 1 on failure, 2
// if the call was wrong, and 3 if verify can't tell.
func Main(options ...Option) {
	a := newApp(os.Stdin, os.Stdout, os.Stderr, os.Environ())
	for _, option := range options {
		option(a)
	}
	os.Exit(a.execute(context.Background(), os.Args[1:]))
}

// app is what the commands share.
type app struct {
	registry *connect.Registry
	builders map[string]auth.PrincipalBuilder

	stdin          io.Reader
	stdout, stderr io.Writer
	environ        []string

	offline bool // the command only checks configs, perhaps far from their secrets
}

func newApp(stdin io.Reader, stdout, stderr io.Writer, environ []string) *app {
	return &app{
		registry: builtIn(), builders: make(map[string]auth.PrincipalBuilder),
		stdin: stdin, stdout: stdout, stderr: stderr, environ: environ,
	}
}

// errReported is a failure whose details have been printed already.
var errReported = errors.New("failed")

// usageError is a wrong call that only the command itself can recognise.
type usageError struct{ error }

func (a *app) execute(ctx context.Context, args []string) (exitCode int) {
	root := &cobra.Command{
		Use:           "sinkworker",
		Short:         "Run Kafka Connect sink pipelines from one static binary",
		Example:       "  sinkworker demo\n  sinkworker run worker.properties sink.yaml",
		Version:       readVersion().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetArgs(append([]string{}, args...))
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.AddCommand(a.commands()...)

	// Cobra checks arguments and flags first, so an error before this is a wrong call.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateRequiredFlags()
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	_, wrongCall := errors.AsType[usageError](err)
	switch {
	case err == nil && len(args) == 0:
		return 2
	case err == nil:
		return 0
	case wrongCall || !started:
		a.warnf("sinkworker: %v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())
		return 2
	case errors.Is(err, errUndecided):
		return 3
	case !errors.Is(err, errReported):
		a.warnf("sinkworker: %v\n", err)
	}
	return 1
}

func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.runCommand(),
		a.demoCommand(),
		a.statusCommand(),
		a.peekCommand(),
		a.skipCommand(),
		a.rewindCommand(),
		a.deadLettersCommand(),
		a.validateCommand(),
		a.matchCommand(),
		a.previewCommand(),
		a.verifyCommand(),
		a.pluginsCommand(),
		a.importCommand(),
		a.versionCommand(),
	}
}

// untilSignalled returns a context that ends at SIGINT or SIGTERM. A second
// signal ends the process at once.
func untilSignalled(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// printf and warnf have nowhere to report a failed write.
func (a *app) printf(format string, args ...any) { _, _ = fmt.Fprintf(a.stdout, format, args...) }
func (a *app) warnf(format string, args ...any)  { _, _ = fmt.Fprintf(a.stderr, format, args...) }
