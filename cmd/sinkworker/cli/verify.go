package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/broker"
	"github.com/sinkworker/sinkworker/internal/control/config"
	"github.com/sinkworker/sinkworker/worker"
)

// errUndecided is a failure to find out, whose details have been printed already.
var errUndecided = errors.New("can't tell")

func (a *app) verifyCommand() *cobra.Command {
	var workerPath string
	var repair, asJSON bool
	cmd := &cobra.Command{
		Use:   "verify [--worker WORKER] [--repair] [--json] CONNECTOR",
		Short: "Compare a connector's destination with its topics",
		Long: `Read a connector's topics through its converters and transforms, up to its
committed offsets, and compare them with the destination. CONNECTOR is its file.
The connector may be running: no offset moves, and only --repair writes.

The exit code is 0 if the two are equal, or were made so; 1 if they differ; and
3 if it can't tell.`,
		Example: `  sinkworker verify --worker worker.properties orders.yaml
  sinkworker verify --worker worker.properties --repair --json orders.yaml`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := untilSignalled(cmd.Context())
			defer stop()
			verdict, err := a.verify(ctx, workerPath, args[0], repair)
			return a.reportVerdict(verdict, err, asJSON)
		},
	}
	addWorkerFlag(cmd, &workerPath, "the worker whose converters, config providers and cluster apply")
	cmd.Flags().BoolVar(&repair, "repair", false, "write missing and different rows again, and delete those whose last record is a delete")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (a *app) verify(ctx context.Context, workerPath, connectorPath string, repair bool) (none worker.Verdict, _ error) {
	none.Notes, none.Examples = []string{}, []worker.Example{}
	s, err := a.loadSetup(ctx, workerPath)
	if err != nil {
		return none, err
	}
	if a.requireValid(s) != nil {
		return none, errors.New("the worker's config is invalid")
	}
	file, err := loadConnector(connectorPath)
	if err != nil {
		return none, err
	}
	embedded, release, err := s.borrowBroker(ctx)
	if err != nil {
		return none, err
	}
	defer release()
	w, _ := worker.New(s.workerOptions(embedded))
	defer w.Close()
	if err := s.checkConnectors(w, []*config.File{file})[0].Err(); err != nil {
		printProblems(a.stderr, file, connect.ProblemsOf(err))
		return none, errors.New("the connector's config is invalid")
	}
	progress := a.newProgress("verifying")
	defer progress.end()
	return w.Verify(ctx, file.Props, worker.VerifyOptions{Repair: repair, Progress: progress.update})
}

// borrowBroker reaches the embedded broker, if there is one: in the worker that runs
// it, or else by opening its log here.
func (s *setup) borrowBroker(ctx context.Context) (dial func() (net.Conn, error), release func(), err error) {
	if s.broker == nil {
		return nil, func() {}, nil
	}
	if dial, err = s.embeddedDialer(); err == nil {
		var conn net.Conn
		if conn, err = dial(); err == nil {
			return dial, func() {}, conn.Close()
		}
	}
	if _, missing := os.Stat(s.broker.DataDir()); missing != nil {
		return nil, nil, fmt.Errorf("no embedded broker runs or has run here; if the topics are in a cluster, give --worker: %w", err)
	}
	b, failure := broker.Start(ctx, s.broker)
	if failure != nil {
		return nil, nil, errors.Join(err, failure)
	}
	return b.Dial, func() { _ = b.Close() }, nil // nothing was produced
}

func (a *app) reportVerdict(verdict worker.Verdict, failure error, asJSON bool) error {
	report := struct {
		worker.Verdict
		Error string `json:"error,omitempty"`
	}{Verdict: verdict}
	if failure != nil {
		report.Inconclusive, report.Error = true, failure.Error()
		a.warnf("sinkworker: cannot verify: %v\n", failure)
	}
	if asJSON {
		_ = a.printJSON(report) // as for printf
	} else if failure == nil {
		a.printVerdict(verdict)
	}
	switch {
	case failure == nil && verdict.Left() > 0:
		return errReported
	case report.Inconclusive:
		return errUndecided
	}
	return nil
}

func (a *app) printVerdict(v worker.Verdict) {
	a.printf("checked %d: %d missing, %d different, %d extra, %d unknown\n", v.Checked, v.Missing, v.Different, v.Extra, v.Unknown)
	if v.Filtered+v.DeadLetters+v.Skipped+v.Pending > 0 {
		a.printf("records left out: %d filtered, %d in the dead-letter topic, %d skipped, %d not yet committed\n", v.Filtered, v.DeadLetters, v.Skipped, v.Pending)
	}
	var rows [][]any
	for _, e := range v.Examples {
		record := ""
		if e.Topic != "" {
			record = fmt.Sprintf("%s-%d@%d", e.Topic, *e.Partition, *e.Offset)
		}
		rows = append(rows, []any{e.Kind, e.Target, e.Key + e.Where, record, strings.Join(e.Fields, ", ")})
	}
	if rows != nil {
		a.printTable("\nEXAMPLE\tIN\tAT\tRECORD\tFIELDS", rows)
	}
	for _, note := range v.Notes {
		a.printf("note: %s\n", printable(note))
	}
	switch {
	case v.Left() > 0 && v.Repaired > 0:
		a.printf("repaired %d, and %d are left\n", v.Repaired, v.Left())
	case v.Left() > 0:
		a.printf("the destination differs from the topics\n")
	case v.Repaired > 0:
		a.printf("repaired all %d\n", v.Repaired)
	case v.Inconclusive:
		a.printf("no difference was found, but not everything could be checked\n")
	default:
		a.printf("the destination matches the topics\n")
	}
}
