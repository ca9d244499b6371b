package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sinkworker/sinkworker/internal/control/cluster"
	"github.com/sinkworker/sinkworker/internal/control/rest"
)

// A terminal gets this many rows of holds or lag, and JSON all.
const maxStatusRows = 50

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [CONNECTOR [--topic T]]",
		Short: "Show what a running worker's connectors do, and what is stuck",
		Long: `List the connectors, the unhealthy first. For one, show its tasks, holds,
warnings and lag by partition. For a topic, say why it is read or not.
The exit code is 1 if a connector that was asked about is not healthy.`,
		Example: `  sinkworker status
  sinkworker status orders --topic shop.orders --url https://worker:8443 --user ops`,
		Args: cobra.MaximumNArgs(1),
	}
	r := a.newRemote(cmd)
	topic := cmd.Flags().String("topic", "", "say why this topic is or is not being read")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 0 && *topic != "":
			return usageError{errors.New("--topic needs a connector")}
		case len(args) == 0:
			return a.showConnectors(cmd.Context(), r)
		}
		var status rest.Status
		err := r.call(cmd.Context(), http.MethodGet, connectorPath(args[0], "status"), nil, &status)
		switch {
		case err != nil:
		case *topic != "":
			err = a.showTopic(cmd.Context(), r, status, *topic)
		default:
			err = a.showConnector(cmd.Context(), r, status)
		}
		return cmp.Or(err, requireHealthy(status))
	}
	return cmd
}

func requireHealthy(statuses ...rest.Status) error {
	if slices.ContainsFunc(statuses, func(s rest.Status) bool { return !s.Healthy }) {
		return errReported
	}
	return nil
}

func (a *app) showConnectors(ctx context.Context, r *remote) error {
	var byName map[string]struct{ Status rest.Status }
	if err := r.call(ctx, http.MethodGet, "/connectors", url.Values{"expand": {"status"}}, &byName); err != nil {
		return err
	}
	unhealthy, healthy := []rest.Status{}, []rest.Status{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if s := byName[name].Status; s.Healthy {
			healthy = append(healthy, s)
		} else {
			unhealthy = append(unhealthy, s)
		}
	}
	statuses := append(unhealthy, healthy...)
	if r.json {
		return cmp.Or(a.printJSON(statuses), requireHealthy(statuses...))
	}
	var rows [][]any
	for _, s := range statuses {
		rows = append(rows, []any{
			s.Name, s.Connector.State, yesOrNo(s.Healthy), len(s.Tasks), s.MatchedTopicCount, s.HeldCount,
			len(s.Warnings), lagOf(s), s.RecordsPerSecond, fmt.Sprintf("%.200s", troubleOf(s)),
		})
	}
	a.printTable("CONNECTOR\tSTATE\tHEALTHY\tTASKS\tTOPICS\tHELD\tWARNINGS\tLAG\tRECORDS/S\tTROUBLE", rows)
	return requireHealthy(statuses...)
}

func yesOrNo(yes bool) string { return map[bool]string{true: "yes", false: "no"}[yes] }

func lagOf(s rest.Status) any {
	if s.Lag == nil {
		return "unknown"
	}
	return *s.Lag
}

// troubleOf returns the first reason why a connector is not healthy.
func troubleOf(s rest.Status) string {
	switch {
	case s.Healthy:
		return ""
	case s.Connector.Trace != "":
		return s.Connector.Trace
	case s.Rewinding:
		return "its tasks wait for a rewind"
	}
	for _, t := range s.Tasks {
		if t.Trace != "" || t.Interrupted {
			return t.LastError
		}
	}
	if len(s.Held) > 0 {
		return s.Held[0].Cause
	}
	return "a task has no worker yet"
}

func (a *app) showTopic(ctx context.Context, r *remote, status rest.Status, topic string) error {
	var selection rest.Selection
	if err := r.call(ctx, http.MethodGet, connectorPath(status.Name, "selection"), url.Values{"topic": {topic}}, &selection); err != nil {
		return err
	}
	if r.json {
		return a.printJSON(selection)
	}
	verdict := "is not being read"
	if selection.Read {
		verdict = "is being read"
	}
	a.printf("%s %s: %s\n", printable(topic), verdict, printable(selection.Reason))
	return nil
}

func (a *app) showConnector(ctx context.Context, r *remote, s rest.Status) error {
	lags := []rest.PartitionLag{}
	if s.Connector.Trace == "" {
		// The rest matters most when Kafka does not answer.
		ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
		defer cancel()
		if err := r.call(ctx, http.MethodGet, connectorPath(s.Name, "lag"), nil, &lags); err != nil {
			a.warnf("sinkworker: the lag by partition is not known: %v\n", err)
		}
	}
	if r.json {
		return a.printJSON(struct {
			rest.Status
			Lags []rest.PartitionLag `json:"lag_by_partition"`
		}{s, lags})
	}

	health := "healthy"
	if !s.Healthy {
		health = "not healthy: " + printable(troubleOf(s))
	}
	a.printf("%s is %s and %s\nTopics: %d. Lag: %v. Records a second: %v.\n", s.Name, s.Connector.State, health, s.MatchedTopicCount, lagOf(s), s.RecordsPerSecond)
	printSection(a, "TASK\tSTATE\tWORKER\tPARTITIONS\tLAST ERROR", s.Tasks, func(t rest.TaskStatus) []any {
		return []any{t.ID, t.State, t.WorkerID, t.Partitions, t.LastError}
	})
	printSection(a, "HELD TOPIC\tPARTITION\tOFFSET\tFOR\tCAUSE", s.Held, func(h rest.Hold) []any {
		return []any{h.Topic, h.Partition, h.Offset, time.Since(h.Since).Round(time.Second), h.Cause}
	})
	printSection(a, "WARNING\tCOUNT\tMESSAGE", s.Warnings, func(w cluster.Warning) []any { return []any{w.Kind, w.Count, w.Message} })
	slices.SortStableFunc(lags, func(x, y rest.PartitionLag) int { return cmp.Compare(y.Seconds, x.Seconds) })
	printSection(a, "TOPIC\tPARTITION\tOFFSET\tLAG\tSECONDS", lags, func(l rest.PartitionLag) []any {
		return []any{l.Topic, l.Partition, l.Offset, l.Records, fmt.Sprintf("%.1f", l.Seconds)}
	})
	for _, skip := range s.Skips {
		a.printf("\nA skip of %s waits for its task to get there.\n", skip)
	}
	if len(s.Held) > 0 || slices.ContainsFunc(s.Tasks, func(t rest.TaskStatus) bool { return t.FailedAt != nil }) {
		a.printf("\nTo see what it is stuck on: sinkworker peek %s\n", shellWord(s.Name))
	}
	return nil
}

func printSection[T any](a *app, header string, items []T, row func(T) []any) {
	if len(items) == 0 {
		return
	}
	var rows [][]any
	for _, item := range items[:min(len(items), maxStatusRows)] {
		rows = append(rows, row(item))
	}
	a.printf("\n")
	a.printTable(header, rows)
	if len(items) > len(rows) {
		a.printf("and %d more, which --json lists\n", len(items)-len(rows))
	}
}

// shellWord quotes a name for a command that the operator may paste.
func shellWord(name string) string {
	if strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789._-") == "" {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}
