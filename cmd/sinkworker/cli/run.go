package cli

import (
	"context"
	"errors"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/internal/broker"
	"github.com/sinkworker/sinkworker/internal/config"
	"github.com/sinkworker/sinkworker/worker"
)

func (a *app) runCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "run [WORKER [CONNECTOR...]]",
		Short: "Run the worker and its connectors",
		Long: `Run the worker until SIGTERM or SIGINT, which flush, commit and leave the groups.

WORKER and CONNECTOR are .properties, YAML or JSON files, as for
connect-standalone.sh, and a CONNECTOR may be a folder of them. CONNECT_*
variables override WORKER; with no arguments they are the whole config.
Without bootstrap.servers, the worker starts its embedded broker.`,
		Example: `  sinkworker run worker.properties orders.yaml
  sinkworker run worker.properties connectors/
  CONNECT_BOOTSTRAP_SERVERS=kafka:9092 sinkworker run`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := untilSignalled(cmd.Context())
			defer stop()
			// A file sink on a closed standard output must see an error, not end the process.
			signal.Ignore(syscall.SIGPIPE)

			workerPath, connectorPaths := "", []string(nil)
			if len(args) > 0 {
				workerPath, connectorPaths = args[0], args[1:]
			}
			s, err := a.loadSetup(ctx, workerPath)
			if err != nil {
				return err
			}
			return s.run(ctx, connectorPaths)
		},
	}
}

func (s *setup) run(ctx context.Context, connectorPaths []string) (err error) {
	logProblems(s.log, s.file, s.problems)
	if s.problems.Err() != nil {
		return errReported
	}
	files, err := s.loadConnectors(connectorPaths)
	if err != nil {
		return err
	}
	s.log.Info("starting", "version", readVersion().version, "connectors", len(files))

	var embedded []kgo.Opt
	if s.broker != nil {
		b, startErr := broker.Start(ctx, s.broker)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, b.Close()) }()
		embedded = b.ClientOptions()
	}
	w, _ := worker.New(s.workerOptions(embedded)) // its problems are among the setup's
	defer w.Close()
	for _, file := range files {
		runAllTasks(w.Start(file.Props))
	}

	<-ctx.Done()
	s.log.Info("stopping")
	return nil
}

// loadConnectors logs what is wrong with the files. One bad connector does not
// keep the others from running, so it fails only if none can.
func (s *setup) loadConnectors(paths []string) ([]*config.File, error) {
	files, err := config.LoadConnectors(paths...)
	if err != nil {
		s.log.Error(err.Error())
	}
	checker, _ := worker.New(s.workerOptions(nil))
	valid := 0
	for i, problems := range s.checkConnectors(checker, files) {
		if logProblems(s.log, files[i], problems); problems.Err() == nil {
			valid++
		}
	}
	if valid == 0 && (err != nil || len(files) > 0) {
		return nil, errors.New("none of the connectors can run")
	}
	return files, nil
}

func runAllTasks(c *worker.Connector) {
	ids := make([]int, c.MaxTasks())
	for id := range ids {
		ids[id] = id
	}
	c.Run(ids...)
}
