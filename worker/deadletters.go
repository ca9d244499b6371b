package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
)

const (
	// The other partitions wait while letters are sent, so a retry gets less time.
	deadLetterTimeout, deadLetterRetryTimeout = 15 * time.Second, 3 * time.Second

	// A letter keeps its record's timestamp only up to this age. Retention would
	// soon delete an older one, and brokers refuse one from the future.
	maxLetterAge    = time.Hour
	timestampHeader = "__sinkworker.timestamp"

	contextPrefix = "__connect.errors."
	replaysHeader = "__sinkworker.replays" // how many it has failed
	stoppedHeader = "__sinkworker.stopped" // its record failed the task, and will be read again

	// Letters are sent in groups of this size, so that no batch outgrows the
	// topic's limit unless a single letter does.
	deadLetterGroupBytes = 256 << 10

	// maxDeadLetterBytes is also the limit of a topic that we create, since it
	// must hold whatever the source topics do, and our headers.
	maxDeadLetterBytes = 96 << 20

	// maxReported bounds the sent letters that a partition remembers.
	maxReported = 10_000
)

// deadLetters is one task's way to the dead-letter topic. It connects when it
// first has a letter.
type deadLetters struct {
	plan   *plan
	taskID int
	log    *slog.Logger

	producer *kgo.Client
	prepared bool
	failing  bool
	waiting  []letter
}

type letter struct {
	*kgo.Record
	from   *partition
	source *kgo.Record
}

// recordID tells a record from one that takes its offset after the broker has
// lost the end of the log.
type recordID struct {
	offset, timestamp int64
	epoch             int32
}

func idOf(r *kgo.Record) recordID { return recordID{r.Offset, timestampOf(r), r.LeaderEpoch} }

// reported holds a partition's bad records that are dealt with, and which a
// retry may read again. Without it, an outage would fill the topic with copies.
type reported map[recordID]struct{}

func (r reported) has(source *kgo.Record) bool {
	_, found := r[idOf(source)]
	return found
}

func (r *reported) add(id recordID) {
	if *r == nil {
		*r = reported{}
	}
	if len(*r) < maxReported {
		(*r)[id] = struct{}{}
	}
}

func (r *reported) forgetBefore(offset int64) {
	maps.DeleteFunc(*r, func(id recordID, _ struct{}) bool { return id.offset < offset })
	if len(*r) == 0 {
		*r = nil
	}
}

// prepare creates the topic when the task starts, as Connect does. Only a
// config error stops the task here: the rest can wait for the first letter.
func (d *deadLetters) prepare(ctx context.Context) error {
	if d.plan.errors.topic == "" || d.prepared {
		return nil
	}
	d.prepared = true
	err := d.ensureTopic(ctx)
	if err != nil && !staysDown(err) {
		d.log.Warn("a bad record will have to wait", "error", err)
		return nil
	}
	return err
}

func (d *deadLetters) ensureTopic(ctx context.Context) error {
	policy := &d.plan.errors
	ctx, cancel := context.WithTimeout(ctx, deadLetterTimeout)
	defer cancel()
	client, err := d.plan.admin.NewClient(fmt.Sprintf("connector-dlq-adminclient-%s-%d", d.plan.name, d.taskID), d.log)
	if err != nil {
		return err
	}
	defer client.Close()
	topics, err := kadm.NewClient(client).ListTopics(ctx, policy.topic)
	if err == nil && topics.Has(policy.topic) && topics[policy.topic].Err == nil {
		return nil
	}

	err = kafka.NewTopic{
		Copies: policy.copies, CopiesAreSet: policy.copiesAreSet,
		Preferred: map[string]string{"max.message.bytes": strconv.Itoa(maxDeadLetterBytes)},
	}.Create(ctx, client, policy.topic)
	switch {
	case errors.Is(err, kerr.InvalidReplicationFactor) && policy.copiesAreSet:
		return connect.ConfigError(deadCopiesKey, "cannot create %s with %d replicas: %v", policy.topic, policy.copies, err)
	case err != nil:
		return fmt.Errorf("create the dead-letter topic %s: %w", policy.topic, d.plan.admin.Explain(err))
	}
	return nil
}

// add queues the record as it was read. It is copied, since the producer may
// outlive the fetch's buffers.
func (d *deadLetters) add(from *partition, f failure, notes ...kgo.RecordHeader) {
	source := cloneRecord(f.source)
	record := &kgo.Record{Topic: d.plan.errors.topic, Key: source.Key, Value: source.Value, Headers: source.Headers}
	if age := time.Since(source.Timestamp); age >= 0 && age <= maxLetterAge {
		record.Timestamp = source.Timestamp
	}
	if d.plan.errors.contextHeader {
		record.Headers = slices.Concat(record.Headers, d.contextHeaders(f), notes)
		if stamp := timestampOf(source); record.Timestamp.IsZero() && stamp != connect.NoTimestamp {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: timestampHeader, Value: strconv.AppendInt(nil, stamp, 10)})
		}
	}
	d.waiting = append(d.waiting, letter{record, from, f.source})
}

func (d *deadLetters) contextHeaders(f failure) []kgo.RecordHeader {
	const exception = "org.apache.kafka.connect.errors.DataException" // what readers of dead letters look for
	redactor := d.plan.redactor
	redactor.HidesData = false // the letter holds the record anyway
	clean := func(text string) string { return truncate(redactor.Text(text), maxCauseBytes) }
	var headers []kgo.RecordHeader
	for _, header := range [][2]string{
		{"topic", f.source.Topic},
		{"partition", strconv.Itoa(int(f.source.Partition))},
		{"offset", strconv.FormatInt(f.source.Offset, 10)},
		{"connector.name", d.plan.name},
		{"task.id", strconv.Itoa(d.taskID)},
		{"stage", f.stage},
		{"class.name", f.class},
		{"exception.class.name", exception},
		{"exception.message", clean(f.err.Error())},
		{"exception.stacktrace", clean(exception + ": " + f.describe())},
	} {
		headers = append(headers, kgo.RecordHeader{Key: contextPrefix + header[0], Value: []byte(header[1])})
	}
	return headers
}

// send returns once every queued letter is acknowledged, or with those that are not.
func (d *deadLetters) send(ctx context.Context) (sent int, unsent []letter, err error) {
	unsent, d.waiting = d.waiting, nil
	for len(unsent) > 0 {
		n, size := 1, sizeOf(unsent[0].Record)
		for ; n < len(unsent) && size+sizeOf(unsent[n].Record) <= deadLetterGroupBytes; n++ {
			size += sizeOf(unsent[n].Record)
		}
		err = d.produce(ctx, unsent[:n])
		if d.failing = err != nil; d.failing {
			d.close()
			break
		}
		for _, l := range unsent[:n] {
			l.from.reported.add(idOf(l.source))
		}
		sent, unsent = sent+n, unsent[n:]
	}
	return sent, unsent, err
}

func (d *deadLetters) produce(ctx context.Context, letters []letter) error {
	settings, timeout := d.plan.producer, deadLetterTimeout
	if d.failing {
		timeout = deadLetterRetryTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if d.producer == nil {
		if err := d.ensureTopic(ctx); staysDown(err) {
			return err
		}
		var err error
		d.producer, err = settings.NewClient(fmt.Sprintf("connector-dlq-producer-%s-%d", d.plan.name, d.taskID), d.log,
			settings.Compression(), kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(maxDeadLetterBytes))
		if err != nil {
			return err
		}
	}

	records := make([]*kgo.Record, len(letters))
	for i, l := range letters {
		records[i] = l.Record
	}
	if err := kafka.Produce(ctx, d.producer, records); err != nil {
		return fmt.Errorf("write to the dead-letter topic %s: %w", d.plan.errors.topic, settings.Explain(err))
	}
	return nil
}

func (d *deadLetters) close() {
	if d.producer != nil {
		d.producer.Close()
		d.producer = nil
	}
}
