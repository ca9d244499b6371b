package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
)

const (
	deadLetterTimeout = 15 * time.Second

	// Letters are sent in groups of this size, so that no batch outgrows the
	// topic's limit unless a single letter does.
	deadLetterGroupBytes = 256 << 10

	// maxDeadLetterBytes is also the limit of a topic that we create, since it
	// must hold whatever the source topics do, and our headers.
	maxDeadLetterBytes = 96 << 20

	maxCauseBytes = 8 << 10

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
	waiting  []letter
}

type letter struct {
	*kgo.Record
	from   *partition
	source recordID
}

// recordID tells a record from one that takes its offset after the broker has
// lost the end of the log.
type recordID struct {
	offset, timestamp int64
	epoch             int32
}

// reported holds a partition's records whose letters are acknowledged, and which
// a retry may read again. Without it, an outage would fill the topic with copies.
type reported map[recordID]struct{}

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
	if err != nil && !isFatal(err) {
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

// add queues the record as it was read, unless an earlier attempt has sent it.
// It is copied, since the producer may outlive the fetch's buffers.
func (d *deadLetters) add(from *partition, f failure) {
	source := f.source
	id := recordID{source.Offset, timestampOf(source), source.LeaderEpoch}
	if _, sent := from.reported[id]; sent {
		return
	}
	record := &kgo.Record{Topic: d.plan.errors.topic, Key: bytes.Clone(source.Key), Value: bytes.Clone(source.Value)}
	if id.timestamp != connect.NoTimestamp {
		record.Timestamp = source.Timestamp
	}
	for _, header := range source.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: strings.Clone(header.Key), Value: bytes.Clone(header.Value)})
	}
	if d.plan.errors.contextHeader {
		record.Headers = append(record.Headers, d.contextHeaders(f)...)
	}
	d.waiting = append(d.waiting, letter{record, from, id})
}

func (d *deadLetters) contextHeaders(f failure) []kgo.RecordHeader {
	const exception = "org.apache.kafka.connect.errors.DataException" // what readers of dead letters look for
	clean := func(text string) string {
		text = d.plan.redactor.Text(text)
		return strings.ToValidUTF8(text[:min(len(text), maxCauseBytes)], "")
	}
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
		headers = append(headers, kgo.RecordHeader{Key: "__connect.errors." + header[0], Value: []byte(header[1])})
	}
	return headers
}

// send returns once every queued letter is acknowledged. After a failure they
// stay queued, so that nothing is written past them.
func (d *deadLetters) send(ctx context.Context) (sent int, err error) {
	for len(d.waiting) > 0 {
		n, size := 1, d.waiting[0].size()
		for ; n < len(d.waiting) && size+d.waiting[n].size() <= deadLetterGroupBytes; n++ {
			size += d.waiting[n].size()
		}
		if err := d.produce(ctx, d.waiting[:n]); err != nil {
			d.close()
			return sent, err
		}
		for _, l := range d.waiting[:n] {
			l.from.reported.add(l.source)
		}
		sent, d.waiting = sent+n, d.waiting[n:]
	}
	return sent, nil
}

func (l letter) size() int {
	const framing = 32
	size := framing + len(l.Key) + len(l.Value)
	for _, header := range l.Headers {
		size += framing + len(header.Key) + len(header.Value)
	}
	return size
}

func (d *deadLetters) produce(ctx context.Context, letters []letter) error {
	settings := d.plan.producer
	if d.producer == nil {
		if err := d.ensureTopic(ctx); isFatal(err) {
			return err
		}
		var err error
		d.producer, err = settings.NewClient(fmt.Sprintf("connector-dlq-producer-%s-%d", d.plan.name, d.taskID), d.log,
			settings.Compression(), kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(maxDeadLetterBytes))
		if err != nil {
			return err
		}
	}

	ctx, cancel := context.WithTimeout(ctx, deadLetterTimeout)
	defer cancel()
	records := make([]*kgo.Record, len(letters))
	for i, l := range letters {
		records[i] = l.Record
	}
	if err := kafka.Produce(ctx, d.producer, records); err != nil {
		return fmt.Errorf("write to the dead-letter topic %s: %w", d.plan.errors.topic, settings.Explain(err))
	}
	return nil
}

// discard forgets unsent letters, whose records will be read again.
func (d *deadLetters) discard() { d.waiting = nil }

func (d *deadLetters) close() {
	if d.producer != nil {
		d.producer.Close()
		d.producer = nil
	}
}
