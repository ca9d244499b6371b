package cli

import (
	"bufio"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/subscription"
	"github.com/sinkworker/sinkworker/worker"
)

func (a *app) matchCommand() *cobra.Command {
	var workerPath string
	cmd := &cobra.Command{
		Use:   "match PATTERN [TOPIC...]",
		Short: "Print the topics that a pattern selects",
		Long: `Print the topics that a Java pattern selects, one a line. The pattern must match
the whole name. With no TOPIC, the names come from standard input, or from the
cluster if --worker is given. The exit code is 1 only for an invalid pattern or
another failure, not when nothing matches.`,
		Example: `  sinkworker match 'orders\..*' orders.eu orders-old
  sinkworker match --worker worker.properties '(?!_).*'`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg := subscription.Keys().Parse(map[string]string{"topics.pattern": args[0]})
			selector, err := subscription.NewSelector(cfg)
			if err != nil {
				return err
			}
			for _, doubt := range cfg.Problems() {
				a.warnf("warning: %s\n", doubt.Message)
			}
			whyLeftOut, topics := subscription.Topic.WhyLeftOut, []subscription.Topic{}
			for _, name := range args[1:] {
				topics = append(topics, subscription.Topic{Name: name})
			}
			if workerPath != "" {
				s, err := a.loadSetup(cmd.Context(), workerPath)
				if err == nil && len(topics) == 0 {
					topics, err = a.clusterTopics(cmd.Context(), s)
				}
				if err != nil {
					return err
				}
				w, _ := worker.New(s.workerOptions(nil))
				whyLeftOut = w.WhyLeftOut
			}
			if workerPath != "" || len(topics) > 0 {
				return a.printMatches(selector, slices.Values(topics), whyLeftOut)
			}
			lines := bufio.NewScanner(transform.NewReader(a.stdin, unicode.BOMOverride(transform.Nop)))
			if err := a.printMatches(selector, topicsIn(lines), whyLeftOut); err != nil || lines.Err() == nil {
				return err
			}
			return fmt.Errorf("read standard input, where a line may hold 64 KiB: %w", lines.Err())
		},
	}
	addWorkerFlag(cmd, &workerPath, "list the topics of this worker's cluster")
	return cmd
}

func (a *app) printMatches(selector *subscription.Selector, topics iter.Seq[subscription.Topic], whyLeftOut func(subscription.Topic) string) error {
	for topic := range topics {
		switch selected, err := selector.Selects(topic.Name); {
		case err != nil:
			return err
		case selected && whyLeftOut(topic) != "":
			fmt.Fprintf(a.stderr, "%s is left out, since %s; to read it, name it in topics\n", topic.Name, whyLeftOut(topic))
		case selected:
			a.printf("%s\n", topic.Name)
		}
	}
	return nil
}

func topicsIn(lines *bufio.Scanner) iter.Seq[subscription.Topic] {
	return func(yield func(subscription.Topic) bool) {
		for lines.Scan() {
			name := strings.TrimSpace(lines.Text())
			if name != "" && !yield(subscription.Topic{Name: name}) {
				return
			}
		}
	}
}

func (a *app) clusterTopics(ctx context.Context, s *setup) ([]subscription.Topic, error) {
	if err := a.requireValid(s); err != nil {
		return nil, err
	}
	client, settings, err := s.clusterClient(nil)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	_, topics, err := kafka.ListTopics(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("list topics: %w", settings.Explain(err))
	}
	slices.SortFunc(topics, func(a, b subscription.Topic) int { return strings.Compare(a.Name, b.Name) })
	return topics, nil
}
