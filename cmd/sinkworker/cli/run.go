package cli

import (
	"context"
	"errors"
	"net"
	"os"
	"os/signal"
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
	var watch bool
	cmd := &cobra.Command{
		Use:   "run [--watch | --until end|TIME [--from TIME]] [WORKER [CONNECTOR...]]",
		Short: "Run the worker and its connectors",
		Long: `Run the worker until SIGTERM or SIGINT, which flush, commit and leave the groups.

WORKER and CONNECTOR are .properties, YAML or JSON files, as for
connect-standalone.sh, and a CONNECTOR may be a directory of them. CONNECT_*
variables override WORKER; with no arguments they are the whole config.
Without bootstrap.servers, the worker starts its embedded broker.
Either may be a manifest with KafkaConnect and KafkaConnector resources.
SIGHUP reads the connectors' files and their secrets again.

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
			if s.watches = watch; len(connectorPaths) == 0 && s.file.HasConnectors {
				connectorPaths = []string{workerPath}
			}
			if ends {
				return s.runUntil(ctx, connectorPaths, worker.Window{From: from.at, Until: until.at}, a.newProgress("Delivering"))
			}
			return s.run(ctx, connectorPaths, reloads)
		},
	}
	cmd.Flags().Var(&until, "until", "deliver up to a TIME, or to the topics' present end, and exit")
	cmd.Flags().Var(&from, "from", "with --until, where the partitions that have no offset yet start")
	cmd.Flags().BoolVar(&watch, "watch", false, "follow the connectors' files as they are added, changed and removed")
	cmd.MarkFlagsMutuallyExclusive("watch", "until")
	return cmd
}

func (s *setup) run(ctx context.Context, connectorPaths []string, reloads chan os.Signal) (err error) {
	logProblems(s.log, s.file, s.problems)
	if s.problems.Err() != nil {
		return errReported
	}
	if s.watches {
		watching, stop := context.WithCancel(ctx)
		defer stop()
		go watchFiles(watching, connectorPaths, config.Version(connectorPaths...), reloads)
	}
	files := s.loadConnectors(connectorPaths)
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
	if ctx.Err() == nil && !s.watches && len(files) > 0 && countValid(files) == 0 && node.HasOnlyFiles() {
		return errors.New("none of the connectors can run")
	}
	releaseProgramPages()
	s.followReloads(ctx, node, connectorPaths, files, reloads)
	s.log.Info("stopping")
	return nil
}
