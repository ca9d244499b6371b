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

// run is consecutive records of one partition.
type run struct {
	partition *partition
	records   []*kgo.Record
}

// admit sorts a poll into the runs to deliver. It notes how far the client has
// read in every partition, even when it returns an error, so that a rewind
// misses none.
func (t *task) admit(ctx context.Context, fetches kgo.Fetches, runs []run) ([]run, error) {
	var errs []error
	wentBack := make(map[*partition]int64)
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for i := range topic.Partitions {
				fetched := &topic.Partitions[i]
				p := t.partitions[partitionName{topic.Topic, fetched.Partition}]
				if fetched.Err != nil {
					errs = append(errs, t.fetchFailed(topic.Topic, p, fetched.Err))
				}
				if p == nil || len(fetched.Records) == 0 || t.isOtherTopic(p, topic.TopicID) {
					continue
				}

				switch first := fetched.Records[0].Offset; {
				case p.read == unknown:
					t.rebase(p, first)
				case first < p.read:
					errs, wentBack[p] = append(errs, t.wentBack(p, first)), first
				case first > p.read && fetched.LogStartOffset > p.read:
					errs = append(errs, t.expired(p, p.read, first))
				}
				p.read = fetched.Records[len(fetched.Records)-1].Offset + 1
				runs = append(runs, run{p, fetched.Records})
				t.meter.noteActive(p.Topic)
			}
		}
	}
	t.pauseHeld()
	if err := errors.Join(errs...); err != nil || len(wentBack) == 0 {
		return runs, err
	}

	// A Writer's offsets never go back, so these records are read again for a new one.
	err := t.settle(ctx)
	for p, offset := range wentBack {
		t.rebase(p, offset)
	}
	return runs[:0], err
}

// isOtherTopic reports whether the client has moved on to a re-created topic
// before the listing has.
func (t *task) isOtherTopic(p *partition, fetched connect.TopicID) bool {
	if none := (connect.TopicID{}); fetched == p.TopicID || fetched == none || p.TopicID == none {
		return false
	}
	t.holdTopic(p.Topic, true)
	t.runner.connector.listing.catalog.Refresh()
	return true
}

// fetchFailed reports an error from a poll, and returns it if the task can't go on.
func (t *task) fetchFailed(topic string, p *partition, err error) error {
	if tooLarge, ok := errors.AsType[*kgo.ErrDecompressTooLarge](err); ok {
		return fatalError{fmt.Errorf("the record batch at topic %s, partition %d, offset %d decompresses to more than the limit of %d MiB; "+
			"to pass over it, stop the connector and alter its offset to %d",
			topic, tooLarge.Partition, tooLarge.Offset, kafka.MaxBatchBytes>>20, tooLarge.NextOffset)}
	}
	_, truncated := errors.AsType[*kgo.ErrDataLoss](err)
	switch {
	case errors.Is(err, context.Canceled):
	case topic == "":
		t.noteKafkaError("cannot take part in group "+t.plan.group.ID+"; retrying", err)
	case truncated:
		t.noteKafkaError("the broker has lost records of topic "+topic, err, "topic", topic)
	default:
		t.noteKafkaError("cannot read topic "+topic+"; retrying, and the other topics go on", err, "topic", topic)
		t.holdTopic(topic, p == nil || errors.Is(err, kerr.UnknownTopicID) || errors.Is(err, kerr.InconsistentTopicID))
	}
	return nil
}
