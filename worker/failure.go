package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/internal/records/pipeline"
)

const (
	// sinkStage is Connect's name for a failure in the sink itself.
	sinkStage = "TASK_PUT"

	// maxLoggedBytes is how much of a key or value errors.log.include.messages shows.
	maxLoggedBytes = 1024
)

// failure is a record that can never be delivered.
type failure struct {
	source       *kgo.Record
	stage, class string
	err          error
}

func failureOf(source *kgo.Record, err error) failure {
	if staged, ok := errors.AsType[*pipeline.Error](err); ok {
		return failure{source: source, stage: staged.Stage, class: staged.Class, err: staged.Err}
	}
	return failure{source: source, err: err}
}

// describe is safe to keep: it borrows nothing from the record or the cause.
func (f failure) describe() string {
	return fmt.Sprintf("topic %s, partition %d, offset %d: %s %s: %v",
		f.source.Topic, f.source.Partition, f.source.Offset, f.stage, f.class, f.err)
}

// badRecord deals with a failure as the connector's errors.* keys say. It
// returns nil if delivery goes on without the record.
func (t *task) badRecord(ctx context.Context, f failure) error {
	policy, counts := &t.plan.errors, &t.batch.counts
	counts.RecordErrors++
	t.logBadRecord(f)
	if policy.topic != "" {
		t.deadLetters.add(t.partitions[partitionName{f.source.Topic, f.source.Partition}], f)
	}
	if !policy.tolerate {
		// As in Connect, the record is reported before the task fails.
		if err := t.sendDeadLetters(ctx); err != nil {
			return err
		}
		return fatalError{fmt.Errorf("bad record at %s (to pass over such records, set %s=all and %s)",
			f.describe(), toleranceKey, deadTopicKey)}
	}
	if policy.topic == "" {
		counts.Dropped++
	}
	return nil
}

func (t *task) logBadRecord(f failure) {
	policy, source := &t.plan.errors, f.source
	if !policy.log && (!policy.tolerate || !t.warnings.allow("bad record")) {
		return
	}
	t.runner.noteError(errors.New("bad record at " + f.describe()))
	attrs := []any{
		"topic", source.Topic, "partition", source.Partition, "offset", source.Offset,
		"stage", f.stage, "class", f.class, "error", f.err.Error(),
	}
	switch {
	case !policy.log && policy.topic == "":
		t.log.Warn("dropping bad records; set "+logErrorsKey+" to see each", attrs...)
	case !policy.log:
		t.log.Warn("sending bad records to "+policy.topic+"; set "+logErrorsKey+" to see each", attrs...)
	case policy.logMessages:
		start := func(b []byte) string { return string(b[:min(len(b), maxLoggedBytes)]) }
		t.log.Error("bad record", append(attrs, "key", start(source.Key), "value", start(source.Value))...)
	default:
		t.log.Error("bad record", attrs...)
	}
}

func (t *task) sendDeadLetters(ctx context.Context) error {
	sent, err := t.deadLetters.send(ctx)
	t.batch.counts.DeadLetters += uint64(sent)
	return err
}
