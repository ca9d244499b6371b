package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sinkworker/sinkworker/internal/control/config"
	"github.com/sinkworker/sinkworker/worker"
)

func (a *app) validateCommand() *cobra.Command {
	var workerPath string
	cmd := &cobra.Command{
		Use:   "validate [--worker WORKER] [CONNECTOR...]",
		Short: "Check configs without connecting to anything",
		Long: `Check configs without connecting to anything. Every problem is printed as
"file:line: key: cause". The exit code is 1 if any is an error, not a warning.`,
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

	files, err := config.LoadConnectors(connectorPaths...)
	if err != nil {
		a.printf("%v\n", err)
		valid = false
	}
	checker, _ := worker.New(s.workerOptions(nil))
	for i, problems := range s.checkConnectors(checker, files) {
		if printProblems(a.stdout, files[i], problems); problems.Err() == nil {
			a.printf("%s: ok\n", files[i].Path)
		} else {
			valid = false
		}
	}
	return valid
}
