package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/redact"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/internal/records/pipeline"
	"github.com/sinkworker/sinkworker/internal/records/preview"
	"github.com/sinkworker/sinkworker/subscription"
)

func (a *app) previewCommand() *cobra.Command {
	var workerPath string
	var lastRecords int
	cmd := &cobra.Command{
		Use:   "preview [--worker WORKER] [--from-cluster N] CONNECTOR",
		Short: "Show what a connector's converters and transforms make of records",
		Long: `Run records through a connector's converters and transforms, and print what the
sink would get, one line of JSON each. No sink is opened and nothing is committed.

Each line of standard input is a sample, in which only topic is required:
  {"topic","partition","offset","timestamp","key","value","headers":[{"key","value"}]}
Keys and values are text or null, or bytes under key_base64 and value_base64.

A record that fails is a result like any other. The exit code is 1 for an invalid
config, a line that is no sample, or a server that does not answer.`,
		Example: `  echo '{"topic":"orders","value":"{\"id\":1}"}' | sinkworker preview orders.yaml
  sinkworker preview --worker worker.properties --from-cluster 10 orders.yaml`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("from-cluster") && (lastRecords < 1 || lastRecords > preview.MaxTail) {
				return usageError{fmt.Errorf("--from-cluster takes a number from 1 to %d", preview.MaxTail)}
			}
			return a.preview(cmd.Context(), workerPath, args[0], lastRecords)
		},
	}
	addWorkerFlag(cmd, &workerPath, "the worker whose converters, config providers and cluster apply")
	cmd.Flags().IntVar(&lastRecords, "from-cluster", 0, "read the last `N` records of each subscribed topic instead of standard input")
	return cmd
}

func (a *app) preview(ctx context.Context, workerPath, connectorPath string, lastRecords int) error {
	s, err := a.loadSetup(ctx, workerPath)
	if err != nil {
		return err
	}
	if err := a.requireValid(s); err != nil {
		return err
	}
	file, err := loadConnector(connectorPath)
	if err != nil {
		return err
	}

	props, secrets, unresolved := s.providers.Resolve(file.Props)
	chain, problems := pipeline.New(s.registry, s.props, props)
	used := pipeline.ConnectorKeys
	var selector *subscription.Selector
	if lastRecords > 0 {
		cfg := subscription.Keys().Parse(props)
		selector, _ = subscription.NewSelector(cfg) // it records its errors on cfg
		_, clientProblems := kafka.Source{Worker: s.props, Connector: props}.Settings(kafka.Consumer)
		problems = slices.Concat(problems, cfg.Problems(), connect.ProblemsOf(clientProblems.Err()))
		used = slices.Concat(used, subscription.Keys(), kafka.ConnectorKeys)
	}
	// The sink's secrets need not be within reach.
	for _, p := range slices.Concat(file.Problems, s.providers.Undeclared(file.Props), connect.ProblemsOf(unresolved)) {
		if _, ok := used.Find(p.Key); ok {
			problems = append(problems, p)
		}
	}
	secrets = slices.Concat(secrets, s.secrets, chain.Secrets())
	if printProblems(a.stderr, file, redact.New(secrets...).Problems(problems)); problems.Err() != nil {
		return errReported
	}

	printer := preview.NewPrinter(chain, a.stdout, secrets...)
	if lastRecords > 0 {
		return a.previewCluster(ctx, s, props, selector, lastRecords, printer)
	}
	return a.previewSamples(ctx, printer)
}

func (a *app) previewSamples(ctx context.Context, printer *preview.Printer) (outcome error) {
	for sample, err := range preview.Samples(a.stdin) {
		if err != nil {
			a.warnf("sinkworker: standard input, %v\n", err)
			outcome = errReported
		} else if err := printer.Print(ctx, sample); err != nil {
			return err
		}
	}
	return outcome
}

func (a *app) previewCluster(ctx context.Context, s *setup, props map[string]string,
	selector *subscription.Selector, lastRecords int, printer *preview.Printer,
) error {
	client, settings, err := s.clusterClient(props)
	if err != nil {
		return err
	}
	defer client.Close()
	_, listing, err := kafka.ListTopics(ctx, client)
	if err != nil {
		return fmt.Errorf("list topics: %w", settings.Explain(err))
	}
	cfg := subscription.Keys().Parse(props)
	topics, err := subscribed(selector, listing, cfg.IsSet("topics"))
	if err != nil {
		return err
	}
	tail := preview.Tail{Client: client, Records: lastRecords, ReadCommitted: settings.ReadsCommitted(cfg.ExactlyOnce())}
	printed := 0
	for _, topic := range topics {
		samples, err := tail.Read(ctx, topic)
		if err != nil {
			return fmt.Errorf("read %s: %w", topic, settings.Explain(err))
		}
		for _, sample := range samples {
			if err := printer.Print(ctx, sample); err != nil {
				return err
			}
		}
		printed += len(samples)
	}
	if printed == 0 {
		a.warnf("sinkworker: no records: %d of the cluster's topics are selected by %s\n", len(topics), selector)
	}
	return nil
}

// subscribed returns the selected topics' names in order. Only a list of names
// can select an internal topic.
func subscribed(selector *subscription.Selector, listing []subscription.Topic, isList bool) ([]string, error) {
	var names []string
	for _, topic := range listing {
		selected, err := selector.Selects(topic.Name)
		if err != nil {
			return nil, err
		}
		if selected && (isList || topic.WhyLeftOut() == "") {
			names = append(names, topic.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}
