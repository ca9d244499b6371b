package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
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
// returns false if the partition stops at the record.
func (d *delivery) badRecord(p *partition, f failure) bool {
	policy := &d.plan.errors
	switch {
	case !policy.tolerate:
		if p.hold == nil || p.hold.offset != f.source.Offset { // else it is a retry
			d.logBadRecord(f)
		}
		cause := recordError(fmt.Sprintf("bad record at %s (to skip such records, set %s=all and %s)", f.describe(), toleranceKey, deadTopicKey))
		d.addStop(p, stop{offset: f.source.Offset, record: f.source, cause: cause, bad: &f})
		return false
	case p.reported.has(f.source):
	case policy.topic != "":
		d.logBadRecord(f)
		d.deadLetters.add(p, f)
	default:
		d.logBadRecord(f)
		p.reported.add(idOf(f.source))
		d.meter.warn(connect.Warning{Kind: "dropped", Message: "bad record at " + f.describe(), Count: 1, Dropped: true})
	}
	return true
}

// reportBeforeFailing sends the dead letter of a record that fails the task, as Connect does.
func (d *delivery) reportBeforeFailing(ctx context.Context, p *partition, f failure) error {
	if d.plan.errors.topic == "" || p.reported.has(f.source) {
		return nil
	}
	d.deadLetters.add(p, f, kgo.RecordHeader{Key: stoppedHeader, Value: []byte("true")})
	sent, _, err := d.deadLetters.send(ctx)
	d.batch.counts.DeadLetters += uint64(sent)
	return err
}

// sendDeadLetters reports whether all are acknowledged. If not, each partition
// stops at its first record whose letter is not.
func (d *delivery) sendDeadLetters(ctx context.Context) bool {
	sent, unsent, err := d.deadLetters.send(ctx)
	d.batch.counts.DeadLetters += uint64(sent)
	for _, l := range unsent {
		d.stopAtRecord(l.from, l.source, err)
	}
	return err == nil
}

func (d *delivery) logBadRecord(f failure) {
	d.batch.counts.RecordErrors++
	policy, source := &d.plan.errors, f.source
	if !policy.log && (!policy.tolerate || !d.throttle.Allow("bad record")) {
		return
	}
	d.noteError(errors.New("bad record at " + f.describe()))
	attrs := []any{
		"topic", source.Topic, "partition", source.Partition, "offset", source.Offset,
		"stage", f.stage, "class", f.class, "error", f.err.Error(),
	}
	switch {
	case !policy.log && policy.topic == "":
		d.log.Warn("dropping bad records; set "+logErrorsKey+" to see each", attrs...)
	case !policy.log:
		d.log.Warn("sending bad records to "+policy.topic+"; set "+logErrorsKey+" to see each", attrs...)
	case policy.logMessages:
		start := func(b []byte) string { return string(b[:min(len(b), maxLoggedBytes)]) }
		d.log.Error("bad record", append(attrs, "key", start(source.Key), "value", start(source.Value))...)
	default:
		d.log.Error("bad record", attrs...)
	}
}
