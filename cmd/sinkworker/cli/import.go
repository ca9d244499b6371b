package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/control/config"
	"github.com/sinkworker/sinkworker/internal/control/migrate"
	"github.com/sinkworker/sinkworker/worker"
)

func (a *app) importCommand() *cobra.Command {
	var dir, workerPath string
	cmd := &cobra.Command{
		Use:   "import URL --out DIR [--worker WORKER]",
		Short: "Copy the sink connectors of a running Kafka Connect into files",
		Long: `Write a config file for each sink connector of the Kafka Connect at URL, and
report which will run here and what the others lack. Nothing at URL changes.
The files hold whatever passwords the configs hold. Another sinkworker masks
them unless it has rest.show.secrets=true, and each mask is reported.`,
		Example: `  sinkworker import http://connect:8083 --out connectors/
  sinkworker import https://admin:$PASSWORD@connect:8443 --out connectors/ --worker worker.properties`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a.offline = true
			s, err := a.loadSetup(cmd.Context(), workerPath)
			if err == nil {
				err = a.requireValid(s)
			}
			if err != nil {
				return err
			}
			return a.importConnectors(cmd.Context(), s, args[0], dir)
		},
	}
	cmd.Flags().StringVar(&dir, "out", "", "the directory to write to")
	_ = cmd.MarkFlagRequired("out") // declared just above
	addWorkerFlag(cmd, &workerPath, "the worker's config, for its plugins, providers and converters")
	return cmd
}

func (a *app) importConnectors(ctx context.Context, s *setup, url, dir string) error {
	connectors, err := migrate.Fetch(ctx, url)
	if err != nil {
		return err
	}
	var total summary
	unsaved := 0
	for _, c := range connectors {
		if !c.IsSink {
			a.printf("%q is skipped: only sinks run here\n", c.Name)
			total.sources++
			continue
		}
		problems, err := a.importSink(s, c, dir)
		if err != nil {
			a.printf("%q is not imported: %v\n", c.Name, err)
			unsaved, problems = unsaved+1, connect.ProblemsOf(err)
		}
		total.add(c.Name, problems)
	}
	total.print(a.stdout)
	if unsaved > 0 {
		return fmt.Errorf("%d of them could not be written", unsaved)
	}
	return nil
}

// importSink checks the file that it wrote, so that each problem has a line.
func (a *app) importSink(s *setup, c migrate.Connector, dir string) (connect.Problems, error) {
	path, err := c.Save(dir)
	if err != nil {
		return nil, err
	}
	files, err := config.LoadConnectors(path)
	if err != nil {
		return nil, err
	}
	checker, _ := worker.New(s.workerOptions(nil))
	problems := s.checkConnectors(checker, files)[0]
	for _, key := range []string{"key.converter", "value.converter"} {
		if c.Config[key] == "" && s.props[key] == "" {
			problems = append(problems, connect.Problem{
				Key: key, Warning: true, Message: "it comes from Connect's worker config, which its API does not show: copy it into this worker's",
			})
		}
	}
	if problems.Err() == nil {
		a.printf("%q will run: %s\n", c.Name, path)
	} else {
		a.printf("%q will not run as it is: %s\n", c.Name, path)
	}
	for _, p := range inFileOrder(files[0], problems) {
		a.printf("  %s\n", describe(files[0], p))
	}
	return problems, nil
}
