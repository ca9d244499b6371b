package cli

import (
	"context"
	"errors"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sinkworker/sinkworker/internal/broker"
	"github.com/sinkworker/sinkworker/internal/control/cluster"
	"github.com/sinkworker/sinkworker/internal/control/config"
	"github.com/sinkworker/sinkworker/internal/control/rest"
	"github.com/sinkworker/sinkworker/worker"
)

func (a *app) runCommand() *cobra.Command {
	until, from := timeFlag{word: "end"}, timeFlag{}
	cmd := &cobra.Command{
		Use:   "run [--until end|TIME [--from TIME]] [WORKER [CONNECTOR...]]",
		Short: "Run the worker and its connectors",
		Long: `Run the worker until SIGTERM or SIGINT, which flush, commit and leave the groups.

WORKER and CONNECTOR are .properties, YAML or JSON files, as for
connect-standalone.sh, and a CONNECTOR may be a folder of them. CONNECT_*
variables override WORKER; with no arguments they are the whole config.
Without bootstrap.servers, the worker starts its embedded broker.
SIGHUP reads the connectors' files again.

With --until it delivers up to there, commits and exits: with 0, or with 1 if
anything failed or is held. It then serves no API and joins no cluster.
` + timeHelp,
		Example: `  sinkworker run worker.properties orders.yaml
  sinkworker run worker.properties connectors/
  sinkworker run --until end worker.properties archive.yaml
  CONNECT_BOOTSTRAP_SERVERS=kafka:9092 sinkworker run`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ends := cmd.Flags().Changed("until")
			switch {
			case !ends && !from.at.IsZero():
				return usageError{errors.New("--from needs --until; for a worker that runs on, see auto.offset.reset")}
			case ends && len(args) < 2:
				return usageError{errors.New("--until needs a worker's file and at least one connector's")}
			case !until.at.IsZero() && from.at.After(until.at):
				return usageError{errors.New("--from is later than --until")}
			}
			ctx, stop := untilSignalled(cmd.Context())
			defer stop()
			// A file sink on a closed standard output must see an error, not end the process.
			signal.Ignore(syscall.SIGPIPE)
			reloads := make(chan os.Signal, 1)
			signal.Notify(reloads, syscall.SIGHUP)

			workerPath, connectorPaths := "", []string(nil)
			if len(args) > 0 {
				workerPath, connectorPaths = args[0], args[1:]
			}
			s, err := a.loadSetup(ctx, workerPath)
			if err != nil {
				return err
			}
			if ends {
				return s.runUntil(ctx, connectorPaths, worker.Window{From: from.at, Until: until.at}, a.newProgress("Delivering"))
			}
			return s.run(ctx, connectorPaths, reloads)
		},
	}
	cmd.Flags().Var(&until, "until", "deliver up to a TIME, or to the topics' present end, and exit")
	cmd.Flags().Var(&from, "from", "with --until, where the partitions that have no offset yet start")
	return cmd
}

func (s *setup) run(ctx context.Context, connectorPaths []string, reloads <-chan os.Signal) (err error) {
	logProblems(s.log, s.file, s.problems)
	if s.problems.Err() != nil {
		return errReported
	}
	files, complete := s.loadConnectors(connectorPaths)
	version := readVersion()
	s.log.Info("starting", "version", version.version, "connectors", len(files))

	var embedded func() (net.Conn, error)
	var b *broker.Broker
	if s.broker != nil {
		if b, err = broker.Start(ctx, s.broker); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, b.Close()) }()
		embedded = b.Dial
	}
	server, err := rest.Listen(ctx, s.rest)
	if err != nil {
		return err
	}
	options := s.workerOptions(embedded)
	options.MemoryLimit = limitMemory(s.log)
	node, err := cluster.New(cluster.Options{
		Options: options, Config: s.cluster, StateDir: s.stateDir, WorkerID: server.WorkerID(), Levels: s.levels,
	})
	if err != nil {
		server.Close()
		return err
	}
	defer node.Close()
	defer server.Close()
	server.Serve(rest.Backend{Node: node, Registry: s.registry, Levels: s.levels, Log: s.log, Version: version.version, Commit: version.commit})

	if err := node.Start(ctx, files); err != nil && ctx.Err() == nil {
		return err
	}
	if b != nil && ctx.Err() == nil {
		b.KeepUnread(node.Readers)
		defer b.KeepUnread(nil) // before the node closes and forgets its connectors
	}
	// A bad connector does not keep the others from running.
	if ctx.Err() == nil && countValid(files) == 0 && (!complete || len(files) > 0) && node.HasOnlyFiles() {
		return errors.New("none of the connectors can run")
	}
	releaseProgramPages()
	for ctx.Err() == nil {
		select {
		case <-reloads:
			s.reload(ctx, node, connectorPaths)
		case <-ctx.Done():
		}
	}
	s.log.Info("stopping")
	return nil
}

func (s *setup) reload(ctx context.Context, node *cluster.Node, connectorPaths []string) {
	files, complete := s.loadConnectors(connectorPaths)
	switch err := node.LoadFiles(ctx, files, complete); {
	case err != nil:
		s.log.Error("cannot reload the connectors' files", "error", err)
	case !complete || countValid(files) < len(files):
		s.log.Warn("reloaded the connectors' files; where one is invalid, its connector runs on as it was")
	default:
		s.log.Info("reloaded the connectors' files", "connectors", len(files))
	}
}

// loadConnectors logs what is wrong with the files. The list is complete if
// every file could be read.
func (s *setup) loadConnectors(paths []string) (files []cluster.File, complete bool) {
	read, err := config.LoadConnectors(paths...)
	if err != nil {
		s.log.Error(err.Error())
	}
	complete = err == nil
	checker, _ := worker.New(s.workerOptions(nil))
	for i, problems := range s.checkConnectors(checker, read) {
		logProblems(s.log, read[i], problems)
		if read[i].Problems.Err() != nil { // the worker would see nothing wrong with it, and run it
			complete = false
			continue
		}
		files = append(files, cluster.File{
			Name: strings.TrimSpace(read[i].Props["name"]), Config: read[i].Props,
			Initial: cluster.Target(read[i].InitialState), Invalid: problems.Err() != nil,
		})
	}
	return files, complete
}

func countValid(files []cluster.File) (valid int) {
	for _, file := range files {
		if !file.Invalid {
			valid++
		}
	}
	return valid
}
