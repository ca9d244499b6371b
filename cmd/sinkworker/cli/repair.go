package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/sinkworker/sinkworker/internal/control/cluster"
	"github.com/sinkworker/sinkworker/internal/control/rest"
)

// addRecordFlags returns a function for the query that names the record, which is empty if none is named.
func addRecordFlags(cmd *cobra.Command) func() (url.Values, error) {
	topic := cmd.Flags().String("topic", "", "the record's topic")
	partition := cmd.Flags().String("partition", "", "the `NUMBER` of its partition")
	offset := cmd.Flags().String("offset", "", "its offset, a `NUMBER`")
	return func() (url.Values, error) {
		if *topic+*partition+*offset == "" {
			return nil, nil
		}
		_, badPartition := strconv.ParseUint(*partition, 10, 31)
		_, badOffset := strconv.ParseUint(*offset, 10, 63)
		if *topic == "" || badPartition != nil || badOffset != nil {
			return nil, errUnnamedRecord
		}
		return url.Values{"topic": {*topic}, "partition": {*partition}, "offset": {*offset}}, nil
	}
}

var errUnnamedRecord = usageError{errors.New("name the record with --topic, --partition and --offset; the last two are whole numbers from 0")}

func (a *app) peekCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "peek CONNECTOR [--topic T --partition P --offset O]",
		Short: "Show the records that a connector is stuck on",
		Long: `Show the first 20 records at which a running worker's connector has failed or
holds a partition, or else the one named: raw, and as the sink would get it.
Nothing is delivered or committed.`,
		Example: `  sinkworker peek orders
  sinkworker peek orders --topic shop.orders --partition 0 --offset 1042 --json`,
		Args: cobra.ExactArgs(1),
	}
	r, record := a.newRemote(cmd), addRecordFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		query, err := record()
		if err != nil {
			return err
		}
		var answer json.RawMessage
		if err := r.call(cmd.Context(), http.MethodPost, connectorPath(args[0], "peek"), query, &answer); err != nil {
			return err
		}
		if r.json {
			return a.printJSON(answer)
		}
		var records []peeked
		if err := json.Unmarshal(answer, &records); err != nil {
			return err
		}
		if len(records) == 0 {
			a.printf("%s is not stuck on any record.\n", args[0])
		}
		for _, p := range records {
			a.printRecord(args[0], p)
		}
		return nil
	}
	return cmd
}

type peeked struct {
	cluster.Spot
	Timestamp          int64
	Key, Value         *string
	KeyBase64          string `json:"key_base64"`
	ValueBase64        string `json:"value_base64"`
	Headers, Converted json.RawMessage
	Cause              string
}

func (a *app) printRecord(connector string, p peeked) {
	line := func(label, text string) { a.printf("  %-10s %s\n", label+":", printable(text)) }
	data := func(label string, text *string, base64 string) {
		switch {
		case text != nil:
			line(label, *text)
		case base64 != "":
			line(label, base64+" (Base64)")
		default:
			line(label, "(null)")
		}
	}
	a.printf("%s-%d at offset %d\n", p.Topic, p.Partition, p.Offset)
	if p.Timestamp >= 0 {
		line("time", time.UnixMilli(p.Timestamp).Format(time.RFC3339Nano))
	}
	data("key", p.Key, p.KeyBase64)
	data("value", p.Value, p.ValueBase64)
	line("headers", string(p.Headers))
	line("converted", string(p.Converted))
	if p.Cause != "" {
		line("cause", p.Cause)
		line("to skip", fmt.Sprintf("sinkworker skip %s --topic %s --partition %d --offset %d", shellWord(connector), p.Topic, p.Partition, p.Offset))
	}
}

func (a *app) skipCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "skip CONNECTOR --topic T --partition P --offset O",
		Short: "Skip one record, and go on",
		Long: `Skip exactly one record, and copy it to the dead-letter topic if there is one.
The command returns once the task that owns the partition has committed past it.
For a paused or stopped connector it returns at once, and the skip waits.`,
		Example: "  sinkworker skip orders --topic shop.orders --partition 0 --offset 1042",
		Args:    cobra.ExactArgs(1),
	}
	r, record := a.newRemote(cmd), addRecordFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		query, err := record()
		if err != nil || query == nil {
			return errUnnamedRecord
		}
		var skipped rest.Skipped
		if err := r.call(cmd.Context(), http.MethodPost, connectorPath(args[0], "skip"), query, &skipped); err != nil {
			return err
		}
		if r.json {
			return a.printJSON(skipped)
		}
		a.printf("%s\n", skipped.Message)
		return nil
	}
	return cmd
}

func (a *app) rewindCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rewind CONNECTOR --to TIME|earliest [--topics PATTERN] [--dry-run] [--force]",
		Short: "Deliver a connector's records again, from a time on",
		Long: `Move a connector's offsets and cursors back, and leave it in the state that it had.
It says first how many records are delivered again. Where they would land twice,
as in files, objects or plain inserts, it needs --force.

` + timeHelp,
		Example: `  sinkworker rewind orders --to 90m --dry-run
  sinkworker rewind orders --to earliest --topics 'shop\.eu\..*'`,
		Args: cobra.ExactArgs(1),
	}
	r, to := a.newRemote(cmd), timeFlag{word: "earliest", at: time.UnixMilli(0)}
	cmd.Flags().Var(&to, "to", "a TIME, or earliest")
	_ = cmd.MarkFlagRequired("to") // declared just above
	topics := cmd.Flags().String("topics", "", "only the topics whose whole names match this `PATTERN`")
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would be done, and change nothing")
	force := cmd.Flags().Bool("force", false, "rewind even if records land twice")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("topics") && *topics == "" { // an unset variable must not mean all
			return usageError{errors.New("--topics is empty")}
		}
		var answer rest.Rewound
		rewind := func(dryRun bool) error {
			return r.call(cmd.Context(), http.MethodPost, connectorPath(args[0], "rewind"), url.Values{
				"to": {to.at.UTC().Format(time.RFC3339Nano)}, "topics": {*topics},
				"dry_run": {strconv.FormatBool(dryRun)}, "force": {strconv.FormatBool(*force)},
			}, &answer)
		}
		err := rewind(true)
		if err != nil {
			return err
		}
		if !r.json {
			a.printRewind(answer)
		}
		if !*dryRun {
			err = rewind(false)
		}
		if r.json {
			return errors.Join(err, a.printJSON(answer))
		}
		if answer.Done {
			a.printf("Rewound.\n")
		}
		return err
	}
	return cmd
}

func (a *app) printRewind(plan rest.Rewound) {
	a.printf("The rewind delivers %s again.\n", counted(plan.Records, "record"))
	if plan.Uncommitted > 0 {
		a.printf("That may rise to %d, with those that have landed and are not committed yet.\n", plan.Records+plan.Uncommitted)
	}
	if plan.Doubles && plan.Records+plan.Uncommitted > 0 {
		a.printf("This destination would hold them twice, so it takes --force.\n")
	}
}
