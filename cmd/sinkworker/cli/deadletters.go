package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/sinkworker/sinkworker/internal/control/rest"
	"github.com/sinkworker/sinkworker/worker"
)

func (a *app) deadLettersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dead-letters CONNECTOR [--replay]",
		Short: "Sum up a connector's dead-letter queue, or replay it",
		Long: `Sum up the dead-letter records that wait, by topic and cause. --replay delivers
them through the connector's present config, while it runs. It overwrites no
newer value of the same key, and a second run repeats nothing. A record that
fails again stays in the dead-letter topic.`,
		Example: `  sinkworker dead-letters orders
  sinkworker dead-letters orders --replay`,
		Args: cobra.ExactArgs(1),
	}
	r := a.newRemote(cmd)
	replay := cmd.Flags().Bool("replay", false, "deliver the dead-letter records")
	force := cmd.Flags().Bool("force", false, "also replay those that may overwrite newer values, as when later records have expired")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *replay {
			return r.replay(cmd.Context(), args[0], *force)
		}
		if *force {
			return usageError{errors.New("--force needs --replay")}
		}
		var sum worker.DeadLetters
		if err := r.call(cmd.Context(), http.MethodGet, connectorPath(args[0], "dead-letters"), nil, &sum); err != nil {
			return err
		}
		if r.json {
			return a.printJSON(sum)
		}
		a.printDeadLetters(args[0], sum)
		return nil
	}
	return cmd
}

func (a *app) printDeadLetters(connector string, sum worker.DeadLetters) {
	a.printf("%s waiting in %s, and %d replayed.\n", counted(sum.Waiting, "dead-letter record"), sum.Topic, sum.Replayed)
	if sum.Waiting > 0 {
		var rows [][]any
		for _, c := range sum.Causes {
			rows = append(rows, []any{c.Topic, c.Count, c.Latest.Local().Format(time.DateTime), c.Stage, c.Cause})
		}
		a.printTable("TOPIC\tRECORDS\tLATEST\tSTAGE\tCAUSE", rows)
		a.printf("Once the causes are fixed: sinkworker dead-letters %s --replay\n", shellWord(connector))
	}
	if sum.Stopped > 0 {
		a.printf("%d more copied when a task failed. The connector reads those again, so they are not replayed.\n", sum.Stopped)
	}
	if sum.Unplaced > 0 {
		a.printf("%d more without the context headers, which a replay needs: set errors.deadletterqueue.context.headers.enable=true.\n", sum.Unplaced)
	}
}

func (r *remote) replay(ctx context.Context, connector string, force bool) error {
	last, err := r.followReplay(ctx, connector, force)
	if err != nil {
		return err
	}
	if r.json {
		err = r.app.printJSON(last)
	} else if last.Done || last.Letters > 0 {
		r.app.printf("Of %s: %d delivered, %d superseded by newer values, and %d failed again.\n",
			counted(last.Letters, "dead-letter record"), last.Delivered, last.Superseded, last.Failed)
		if last.Failed > 0 {
			r.app.printf("Those stay in the dead-letter topic; for their causes: sinkworker dead-letters %s\n", shellWord(connector))
		}
	}
	if !last.Done {
		return fmt.Errorf("the replay has stopped, and a new one goes on from there: %s", printable(last.Error))
	}
	return err
}

func (r *remote) followReplay(ctx context.Context, connector string, force bool) (line rest.ReplayLine, _ error) {
	answer, err := r.send(ctx, http.MethodPost, connectorPath(connector, "dead-letters/replay"), url.Values{"force": {strconv.FormatBool(force)}})
	if err != nil {
		return line, err
	}
	defer func() { _ = answer.Body.Close() }()
	progress := r.app.newProgress("records")
	defer progress.end()
	for lines := json.NewDecoder(answer.Body); !line.Done && line.Error == ""; {
		if err := lines.Decode(&line); err != nil {
			return line, fmt.Errorf("the worker's answer broke off (%w): run the replay again, and it goes on from where it was", err)
		}
		progress.update(int64(line.Delivered+line.Superseded+line.Failed), int64(line.Letters))
	}
	return line, nil
}
