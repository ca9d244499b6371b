package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/control/config"
	"github.com/sinkworker/sinkworker/worker"
)

func (a *app) validateCommand() *cobra.Command {
	var workerPath string
	cmd := &cobra.Command{
		Use:   "validate [--worker WORKER] [CONNECTOR...]",
		Short: "Check configs without connecting to anything",
		Long: `Check configs without connecting to anything. Every problem is printed as
"file:line: key: cause". The exit code is 1 if any is an error, not a warning.
A key whose secret is absent, as in a CI job, is reported as unchecked. Several
connectors end with a summary of what blocks them.`,
		Example: `  sinkworker validate orders.yaml
  sinkworker validate --worker worker.properties connectors/`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !a.validate(cmd.Context(), workerPath, args) {
				return errReported
			}
			return nil
		},
	}
	addWorkerFlag(cmd, &workerPath, "the worker's config, which is checked too")
	return cmd
}

func addWorkerFlag(cmd *cobra.Command, path *string, usage string) {
	cmd.Flags().StringVar(path, "worker", "", usage)
}

func (a *app) validate(ctx context.Context, workerPath string, connectorPaths []string) (valid bool) {
	a.offline = true
	fleet := config.LoadFleet(connectorPaths...)
	if workerPath == "" && len(fleet.Workers) == 1 {
		workerPath = fleet.Workers[0].Path
	}
	s, err := a.loadSetup(ctx, workerPath)
	if err != nil {
		a.printf("%v\n", err)
		s = a.newSetup(ctx, &config.File{}) // the connectors are still worth checking
	}
	printProblems(a.stdout, s.file, s.problems)
	valid = err == nil && s.problems.Err() == nil
	if valid && (workerPath != "" || len(connectorPaths) == 0) {
		a.printf("%s: ok\n", s.file.Locate(""))
	}

	total := summary{sources: len(fleet.Sources)}
	for _, path := range slices.Sorted(maps.Keys(fleet.Unread)) {
		a.printf("%v\n", fleet.Unread[path])
		total.add(path, connect.Problems{{Message: "the file cannot be read as a config; its own line above says why"}})
	}
	for _, source := range fleet.Sources {
		a.printf("%s\n", describeSource(source))
	}
	checker, _ := worker.New(s.workerOptions(nil))
	for i, problems := range s.checkConnectors(checker, fleet.Sinks) {
		file := fleet.Sinks[i]
		if workerPath == "" { // which providers it has is not known
			problems = unchecked(problems, s.providers.Undeclared(file.Props))
		}
		printProblems(a.stdout, file, problems)
		if problems.Err() == nil && file.Kind == config.Sink {
			a.printf("%s: %s: ok\n", file.Locate("name"), file.Props["name"]) // a manifest may hold many
		} else if problems.Err() == nil {
			a.printf("%s: ok\n", file.Path)
		}
		total.add(file.Props["name"], problems)
	}
	if total.sinks+total.sources > 1 {
		total.print(a.stdout)
	}
	return valid && total.running == total.sinks
}

func unchecked(problems, undeclared connect.Problems) connect.Problems {
	problems = withoutEchoes(problems, undeclared)
	for i, p := range problems {
		if slices.Contains(undeclared, p) {
			problems[i].Message += "; without --worker, the key is unchecked"
		}
	}
	return problems
}
