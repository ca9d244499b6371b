package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
)

// admit enters a poll in the ledger, and queues its records.
func (t *task) admit(ctx context.Context, fetches kgo.Fetches) error {
	restarts := make(map[*partition]int64)
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for i := range topic.Partitions {
				fetched := &topic.Partitions[i]
				if p := t.ownerOf(topic, fetched); p != nil {
					t.admitRun(p, fetched, restarts)
				}
			}
		}
	}
	if err := t.delivery.enterStops(ctx); err != nil || len(restarts) == 0 {
		return err
	}

	// A Writer's offsets never go back, so it gets these partitions anew.
	err := t.delivery.revoke(ctx, t.ledger.matching(func(p *partition) bool { _, found := restarts[p]; return found }))
	for p, offset := range restarts {
		t.ledger.endHold(p)
		t.ledger.enter(p, joining) // the last flush may have parked it
		t.ledger.skipTo(p, offset)
		p.epoch, p.end = unknown, offset
	}
	return err
}

// ownerOf returns nil if what was fetched is not, or no longer, one of the task's partitions.
func (t *task) ownerOf(topic kgo.FetchTopic, fetched *kgo.FetchPartition) *partition {
	p, err := t.ledger.partitions[partitionName{topic.Topic, fetched.Partition}], fetched.Err
	switch none := (connect.TopicID{}); {
	case topic.Topic == "": // the group's errors are reported as they happen
	case err != nil && p == nil || errors.Is(err, kerr.UnknownTopicID) || errors.Is(err, kerr.InconsistentTopicID):
		t.noteKafkaError("cannot read topic "+topic.Topic+"; retrying, and the other topics go on", err, "topic", topic.Topic)
		t.source.doubt(topic.Topic)
	case p != nil && topic.TopicID != p.TopicID && topic.TopicID != none && p.TopicID != none:
		t.source.doubt(topic.Topic) // the client has moved on to a re-created topic before the listing has
	default:
		return p
	}
	return nil
}

// admitRun queues one partition's part of a poll. If its log has gone back and
// delivery may follow it, restarts gets the offset to go on from.
func (t *task) admitRun(p *partition, fetched *kgo.FetchPartition, restarts map[*partition]int64) {
	r := run{partition: p, records: fetched.Records}
	from, to := p.read, p.read // where the client went on, and how far it got
	if loss, truncated := errors.AsType[*kgo.ErrDataLoss](fetched.Err); truncated {
		t.noteKafkaError("the broker has lost records of topic "+p.Topic, loss, "topic", p.Topic)
		from, to = min(loss.ResetTo, p.read), min(loss.ResetTo, p.read)
	} else if fetched.Err != nil {
		r.err = t.fetchError(p, fetched.Err)
	}
	if n := len(r.records); n > 0 {
		from, to = r.records[0].Offset, r.records[n-1].Offset+1
		t.meter.noteActive(p.Topic)
	}

	var refusal error
	switch {
	case p.read == unknown:
		t.ledger.rebase(p, from)
	case from < p.read:
		if refusal = t.wentBack(p, p.read, from); refusal == nil {
			restarts[p] = from
		}
	case from > p.read && fetched.LogStartOffset > p.read:
		refusal = t.expired(p, p.read, from)
	}
	p.read, p.end = to, max(p.end, fetched.HighWatermark)

	switch n := len(r.records); {
	case refusal != nil:
		t.delivery.stopAt(p, p.written, refusal)
	case p.state != flowing:
	case n > 0:
		p.epoch = max(p.epoch, r.records[n-1].LeaderEpoch)
		t.fetched = append(t.fetched, r)
	case r.err != nil:
		t.fetched = append(t.fetched, r)
	}
}

func (t *task) fetchError(p *partition, err error) error {
	if tooLarge, ok := errors.AsType[*kgo.ErrDecompressTooLarge](err); ok {
		return lastingError{recordError(fmt.Sprintf(
			"the record batch at topic %s, partition %d, offset %d decompresses to more than the limit of %d MiB; "+
				"to skip it, stop the connector and alter its offset to %d",
			p.Topic, p.Index, tooLarge.Offset, kafka.MaxBatchBytes>>20, tooLarge.NextOffset))}
	}
	return kafkaError{fmt.Errorf("cannot read topic %s: %w", p.Topic, t.plan.consumer.Explain(err))}
}
