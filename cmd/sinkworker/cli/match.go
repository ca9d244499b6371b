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
			selector, err := subscription.NewPattern(args[0])
			if err != nil {
				return err
			}
			names := args[1:]
			switch {
			case len(names) > 0:
			case workerPath != "":
				if names, err = a.clusterTopics(cmd.Context(), workerPath); err != nil {
					return err
				}
			default:
				lines := bufio.NewScanner(transform.NewReader(a.stdin, unicode.BOMOverride(transform.Nop)))
				if err := a.printMatches(selector, namesIn(lines)); err != nil || lines.Err() == nil {
					return err
				}
				return fmt.Errorf("read standard input, where a line may hold 64 KiB: %w", lines.Err())
			}
			return a.printMatches(selector, slices.Values(names))
		},
	}
	addWorkerFlag(cmd, &workerPath, "list the topics of this worker's cluster")
	return cmd
}

func (a *app) printMatches(selector *subscription.Selector, names iter.Seq[string]) error {
	for name := range names {
		selected, err := selector.Selects(name)
		if err != nil {
			return err
		}
		if selected {
			a.printf("%s\n", name)
		}
	}
	return nil
}

func namesIn(lines *bufio.Scanner) iter.Seq[string] {
	return func(yield func(string) bool) {
		for lines.Scan() {
			name := strings.TrimSpace(lines.Text())
			if name != "" && !yield(name) {
				return
			}
		}
	}
}

// clusterTopics returns the names that a pattern may select: all but the internal ones.
func (a *app) clusterTopics(ctx context.Context, workerPath string) ([]string, error) {
	s, err := a.loadSetup(ctx, workerPath)
	if err != nil {
		return nil, err
	}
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
	var names []string
	for _, topic := range topics {
		if !topic.Internal {
			names = append(names, topic.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}
