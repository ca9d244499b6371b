package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/internal/records/sequence"
)

const (
	surveyTimeout = 15 * time.Second

	// recalledRecords holds two ENDs, with their BEGINs and Kafka's markers.
	recalledRecords = 16
)

var errUnassigned = errors.New("a selected partition is not the task's yet")

// surveyTime returns when the sequencer is due a survey, or zero for never.
func (t *transactions) surveyTime(o *ordering, need sequence.Need) time.Time {
	switch need {
	case sequence.Survey:
		return o.movedAt
	case sequence.SnapshotEnd:
		return o.sortedSnapshotAt.Add(snapshotGrace)
	case sequence.SnapshotLull:
		return o.sortedSnapshotAt.Add(snapshotLull)
	}
	return time.Time{}
}

// survey tells the sequencer which partitions have records that it has not had.
// It asks Kafka itself, since the shared listing may lack the newest topics.
func (t *transactions) survey(ctx context.Context, o *ordering) error {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	topics, err := t.connector.selectedNow(ctx)
	if err != nil {
		return kafkaError{fmt.Errorf("cannot list topics: %w", err)}
	}
	var partitions []*partition
	for _, topic := range topics {
		if topic.Name == t.plan.transactionTopic && topic.Partitions > 1 {
			return connect.ConfigError(connect.TransactionsKey, "%s has %d partitions, which lose the order of the commits: "+
				"make it anew with one, and have the source start over", topic.Name, topic.Partitions)
		}
		for index := range topic.Partitions {
			p := t.ledger.find(connect.Partition{Topic: topic.Name, TopicID: topic.ID, Index: index})
			if p == nil {
				return errUnassigned
			}
			partitions = append(partitions, p)
		}
	}

	starts := t.source.listOffsets(ctx, kafka.LogStart, partitions)
	ends, err := t.connector.offsetsAt(ctx, topics, time.Time{})
	if err != nil {
		return kafkaError{err}
	}
	for _, p := range partitions {
		start := starts[p.Topic][p.Index]
		if end := ends[p.Partition]; max(p.read, start) < end || p.state == parked {
			o.Expect(p.Partition, end)
		}
		if p.Topic == t.plan.transactionTopic && !o.hasRecalled {
			if err := t.recall(ctx, o, kafka.Range{Partition: p.Partition, From: max(start, p.written-recalledRecords), To: p.written}); err != nil {
				return err
			}
		}
	}
	o.hasRecalled = true
	o.Surveyed()
	return nil
}

// recall finds the newest transaction that the sink has, so that none before it is applied again.
func (t *transactions) recall(ctx context.Context, o *ordering, latest kafka.Range) error {
	if latest.From >= latest.To {
		return nil
	}
	for records, err := range t.connector.reader().Read(ctx, latest) {
		if err != nil {
			return kafkaError{fmt.Errorf("cannot read the last transaction in %s: %w", latest.Topic, err)}
		}
		for _, record := range records {
			record.Topic = latest.Topic
			stamp, err := t.stamp(ctx, record)
			if err != nil {
				return err
			}
			o.Recall(stamp)
		}
	}
	return nil
}
