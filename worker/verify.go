package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/internal/records/compare"
	"github.com/sinkworker/sinkworker/internal/records/pipeline"
	"github.com/sinkworker/sinkworker/subscription"
)

const (
	// examplesOfEachKind is how many differences a Verdict shows.
	examplesOfEachKind = 10

	// listingTimeout bounds the wait for a cluster that does not answer.
	listingTimeout = 30 * time.Second
)

// VerifyOptions says what [Worker.Verify] does besides comparing.
type VerifyOptions struct {
	Repair   bool
	Progress func(done, total int64) // each record counts once when it is read, and once in the destination
}

// Verdict is how a destination stands against its topics.
type Verdict struct {
	// These count rows, lines or documents.
	Checked   int64 `json:"checked"`
	Missing   int64 `json:"missing"`
	Different int64 `json:"different"`
	Extra     int64 `json:"extra"`
	Unknown   int64 `json:"unknown"` // they may come from records that are gone
	Repaired  int64 `json:"repaired"`

	// These count the records that are not required in the destination.
	Filtered    int64 `json:"filtered"`
	DeadLetters int64 `json:"dead_letters"`
	Skipped     int64 `json:"skipped"`
	Pending     int64 `json:"pending"` // past the committed offsets

	// Inconclusive says that finding no difference does not prove the destination right.
	Inconclusive bool      `json:"inconclusive"`
	Notes        []string  `json:"notes"`
	Examples     []Example `json:"examples"`
}

// Example is one difference, with its last record if it has one.
type Example struct {
	Kind      string   `json:"kind"`
	Target    string   `json:"target"`
	Key       string   `json:"key,omitempty"`
	Where     string   `json:"where,omitempty"`
	Fields    []string `json:"fields,omitempty"`
	Topic     string   `json:"topic,omitempty"`
	Partition *int32   `json:"partition,omitempty"`
	Offset    *int64   `json:"offset,omitempty"`
}

// Left returns how many differences are not repaired.
func (v *Verdict) Left() int64 { return v.Missing + v.Different + v.Extra - v.Repaired }

func (v *Verdict) notef(format string, args ...any) {
	v.Notes = append(v.Notes, fmt.Sprintf(format, args...))
}

// verification is one run of [Worker.Verify].
type verification struct {
	*Connector
	VerifyOptions
	verdict Verdict

	inspector  connect.Inspector
	pipeline   *pipeline.Pipeline
	comparison *compare.Comparison

	topics       []subscription.Topic
	logs         []*logRead
	letters      []uint64 // sorted digests
	done, total  int64
	firstSkipped string
	letterbox    *letterbox // for a repair; nil if it can't be told which letters were replayed
}

// Verify compares a connector's destination with its topics, up to its committed
// offsets. It joins no group and stores nothing, so the tasks may run meanwhile,
// here or elsewhere. An error means that it can't tell.
func (w *Worker) Verify(ctx context.Context, props map[string]string, options VerifyOptions) (Verdict, error) {
	c := w.newConnector(props)
	defer c.plan.closeSink()
	v := &verification{Connector: c, VerifyOptions: options, verdict: Verdict{Notes: []string{}, Examples: []Example{}}}
	if v.Progress == nil {
		v.Progress = func(int64, int64) {}
	}
	err := connect.Safely(func() error { return v.run(ctx) })
	for i, note := range v.verdict.Notes {
		v.verdict.Notes[i] = c.plan.redactor.Text(note)
	}
	return v.verdict, c.explain(err)
}

func (v *verification) run(ctx context.Context) (err error) {
	if v.err != nil {
		return v.err
	}
	sink, canVerify := v.plan.sink.(connect.Verifier)
	if !canVerify {
		return fmt.Errorf("the sink %s can't read back what it has written", v.plan.class)
	}
	if v.pipeline, err = v.newPipeline(); err != nil {
		return err
	}
	if v.listing, err = v.worker.useListing(v.plan); err != nil {
		return err
	}
	defer v.listing.release()
	if err := v.awaitCluster(ctx); err != nil {
		return err
	}
	if v.inspector, err = sink.Inspect(ctx, v.sinkTask(0, v.log)); err != nil {
		return err
	}
	defer v.inspector.Close()
	if v.comparison, err = compare.New(); err != nil {
		return err
	}
	defer v.comparison.Close()

	if err := v.gather(ctx); err != nil {
		return err
	}
	repairs := newRepairs(v)
	v.verdict.Checked, err = v.comparison.Match(ctx, v.hasLost, func(d compare.Difference) {
		v.count(d)
		repairs.add(d)
	})
	if err != nil {
		return err
	}
	v.explainVerdict()
	return repairs.run(ctx)
}

func (v *verification) awaitCluster(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	if _, _, err := kafka.ListTopics(ctx, v.listing.client); err != nil {
		return fmt.Errorf("list topics: %w", err)
	}
	_, err := v.listing.awaitClusterID(ctx)
	return err
}

// gather's order is what makes it safe beside running tasks: all that is committed
// was durable before the scan, and all that the scan can see is read after it.
func (v *verification) gather(ctx context.Context) (err error) {
	committed, err := v.Offsets(ctx)
	if err != nil {
		return err
	}
	if err := v.findLogs(ctx, committed); err != nil {
		return err
	}
	if len(v.logs) == 0 {
		return fmt.Errorf("no topic is selected by %s", v.plan.selector)
	}
	if !slices.ContainsFunc(v.logs, func(l *logRead) bool { return l.committed != unknown }) {
		return errors.New("the connector has committed no offset: check its name, or let it run first")
	}
	if err := v.readLetters(ctx); err != nil {
		return err
	}
	if err := v.readOn(ctx, v.comparison.Expect); err != nil {
		return err
	}
	for _, target := range v.comparison.Targets() {
		err := v.inspector.Scan(ctx, target, func(item *connect.Item) {
			v.comparison.Found(target, item)
			if v.done++; v.done%1024 == 0 {
				v.Progress(v.done, v.total)
			}
		})
		if err != nil {
			return fmt.Errorf("read %s: %w", target, err)
		}
	}
	if err := v.findLogs(ctx, nil); err != nil {
		return err
	}
	return v.readOn(ctx, v.comparison.Expect)
}

func (v *verification) count(d compare.Difference) {
	counter := &v.verdict.Unknown
	switch d.Kind {
	case compare.Missing:
		counter = &v.verdict.Missing
	case compare.Different:
		counter = &v.verdict.Different
	case compare.Extra:
		counter = &v.verdict.Extra
	}
	if *counter < examplesOfEachKind {
		example := Example{Kind: string(d.Kind), Target: d.Target, Key: d.Key, Where: d.Where, Fields: d.Parts}
		if d.Origin != nil {
			l := v.logs[d.Origin.Partition]
			example.Topic, example.Partition, example.Offset = l.Topic, &l.Index, &d.Origin.Offset
		}
		v.verdict.Examples = append(v.verdict.Examples, example)
	}
	*counter += d.Count
}

// explainVerdict says what can't be known, and what else may lie behind a difference.
func (v *verification) explainVerdict() {
	verdict := &v.verdict
	v.noteLosses()
	if verdict.Skipped > 0 {
		verdict.notef("bad records that have no dead-letter record count as skipped; the first is %s", v.firstSkipped)
	}
	if verdict.Skipped > 0 && verdict.Checked == 0 {
		verdict.Inconclusive = true
		verdict.notef("nothing is left to check: are the worker's file, the config and the destination as they were at delivery?")
	}
	if verdict.Unknown > 0 {
		verdict.Inconclusive = true
		verdict.notef("%d items have no record, and may have come from one that is gone or bad", verdict.Unknown)
	}
	if verdict.Missing > 0 && v.plan.errors.topic == "" {
		verdict.notef("a record that was skipped, or that the destination rejected, counts as missing, since %s is not set", deadTopicKey)
	}
	if verdict.Missing > 0 && v.plan.group.Reset == kafka.ResetLater {
		verdict.notef("the records from before the connector's start count as missing: see auto.offset.reset")
	}
	if verdict.Extra > 0 && !v.plan.exactlyOnce && !v.plan.tuning().Idempotent {
		verdict.notef("a record that was delivered twice, as at-least-once allows, counts as extra")
	}
}
