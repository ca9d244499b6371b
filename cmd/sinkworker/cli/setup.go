package cli

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin"
	"github.com/sinkworker/sinkworker/internal/base/loglevel"
	"github.com/sinkworker/sinkworker/internal/base/redact"
	"github.com/sinkworker/sinkworker/internal/broker"
	"github.com/sinkworker/sinkworker/internal/control/cluster"
	"github.com/sinkworker/sinkworker/internal/control/config"
	"github.com/sinkworker/sinkworker/internal/control/mask"
	"github.com/sinkworker/sinkworker/internal/control/rest"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/worker"
)

// setup is a worker's config, read and checked. Making one connects to nothing.
type setup struct {
	file      *config.File
	props     map[string]string // with placeholders resolved
	secrets   []string
	providers *config.Providers
	problems  connect.Problems

	registry *connect.Registry
	stateDir string
	broker   *broker.Config // nil if bootstrap.servers is set
	rest     *rest.Config
	cluster  *cluster.Config
	log      *slog.Logger
	levels   *loglevel.Levels
	watches  bool // the connectors' files
}

// loadSetup reads the worker's file, if there is one, and the environment.
func (a *app) loadSetup(ctx context.Context, path string) (*setup, error) {
	file, err := config.LoadWorker(path, a.environ)
	if err != nil {
		return nil, err
	}
	return a.newSetup(ctx, file), nil
}

func (a *app) newSetup(ctx context.Context, file *config.File) *setup {
	s := &setup{file: file}
	var providersErr, resolveErr error
	newProviders := config.NewProviders
	if a.offline {
		newProviders = config.NewOfflineProviders
	}
	s.providers, providersErr = newProviders(file.Props)
	s.props, s.secrets, resolveErr = s.providers.ResolveWorker(file.Props)

	keys := workerKeys()
	cfg := processKeys().With(javaKeys()...).Parse(s.props)
	cfg.Report(file.Problems...)
	cfg.Report(connect.ProblemsOf(providersErr)...)
	cfg.Report(connect.ProblemsOf(resolveErr)...)
	cfg.Report(s.providers.Undeclared(file.Props)...)
	s.log, s.levels = newLogger(a.stderr, cfg)
	pluginPath := cfg.List(pluginPathKey)
	if len(pluginPath) == 0 {
		pluginPath = plugin.BesideProgram()
	}
	s.registry = withPlugins(ctx, a.registry, pluginPath, s.log)

	core := worker.Keys().Parse(s.props)
	s.stateDir = core.String(stateDirKey)
	s.reserveOwnFiles(pluginPath)
	var problems connect.Problems
	s.rest, problems = rest.Configure(s.props)
	cfg.Report(problems...)
	s.cluster, problems = cluster.Configure(s.props)
	cfg.Report(problems...)
	_, problems = worker.New(s.workerOptions(nil))
	cfg.Report(problems...)

	others := maps.Clone(s.props)
	maps.DeleteFunc(others, func(name, _ string) bool { return strings.HasPrefix(name, "broker.") })
	cfg.Report(keys.Unknown(others)...)
	if !core.IsSet(kafka.BootstrapKey) {
		s.broker, problems = broker.Configure(s.props, broker.Options{
			DataDir: filepath.Join(s.stateDir, "broker"), PrincipalBuilders: a.builders, Log: s.log,
		})
		cfg.Report(problems...)
	} else if len(others) < len(s.props) {
		cfg.Warnf(kafka.BootstrapKey, "it is set, so no embedded broker starts and the broker.* keys have no effect")
	}

	s.problems = redact.New(s.secrets...).Problems(withoutEchoes(cfg.Problems(), connect.ProblemsOf(resolveErr)))
	return s
}

func (s *setup) workerOptions(embedded func() (net.Conn, error)) worker.Options {
	options := worker.Options{
		Props: s.cluster.WithConsumerDefaults(s.props), Registry: s.registry, Log: s.log,
		Resolve: s.providers.Resolve, Secrets: s.secrets, EmbeddedBroker: embedded,
	}
	if len(s.secrets) > 0 {
		options.LatestProps = s.providers.LatestWorker
	}
	return options
}

// checkConnectors returns the problems of each connector's file.
func (s *setup) checkConnectors(w *worker.Worker, files []*config.File) []connect.Problems {
	configs := make([]map[string]string, len(files))
	for i, file := range files {
		configs[i] = file.Props
		_, masks := mask.Masker{Registry: s.registry}.Restore(file.Props, nil) // as in a file saved from the REST API
		file.Problems = append(file.Problems, connect.ProblemsOf(masks)...)
	}
	problems := make([]connect.Problems, len(files))
	for i, report := range w.Check(configs...) {
		problems[i] = slices.Concat(files[i].Problems, s.providers.Undeclared(files[i].Props), report.Problems)
	}
	return problems
}

// requireValid prints the errors of the worker's config, for a command that
// only borrows it.
func (a *app) requireValid(s *setup) error {
	if errs := connect.ProblemsOf(s.problems.Err()); len(errs) > 0 {
		printProblems(a.stderr, s.file, errs)
		return errReported
	}
	return nil
}
