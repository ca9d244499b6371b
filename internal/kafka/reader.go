package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/backoff"
)

const (
	readerFetchBytes = 1 << 20
	readerMemory     = 32 << 20
	readerAttempts   = 8
)

// Reader reads ranges of offsets straight from their leaders. It joins no group,
// commits nothing, never waits for a record to arrive, and holds one fetch at a time.
type Reader struct {
	Client        *kgo.Client
	ReadCommitted bool
}

// Range is a partition's offsets from From up to, and without, To. Its topic's ID may be zero.
type Range struct {
	connect.Partition
	From, To int64
}

// Read yields the range's records in order, a fetch at a time. Transaction markers are left out.
func (r Reader) Read(ctx context.Context, of Range) iter.Seq2[[]*kgo.Record, error] {
	return r.read(ctx, of, readerFetchBytes)
}

// First returns the range's first record, or nil if it has none.
func (r Reader) First(ctx context.Context, of Range) (*kgo.Record, error) {
	for records, err := range r.read(ctx, of, 1) { // a broker always sends one whole batch
		if err != nil {
			return nil, err
		}
		return records[0], nil
	}
	return nil, nil
}

func (r Reader) read(ctx context.Context, of Range, fetchBytes int32) iter.Seq2[[]*kgo.Record, error] {
	return func(yield func([]*kgo.Record, error) bool) {
		cursor := readCursor{Reader: r, Range: of, fetchBytes: fetchBytes, budget: newFetchBudget(func() int64 { return readerMemory }, 0, 0)}
		for failures := 0; cursor.From < cursor.To; {
			records, err := cursor.fetch(ctx)
			switch {
			case err == nil:
				failures = 0
			case ctx.Err() == nil && failures < readerAttempts && (kerr.IsRetriable(err) || kgo.IsRetryableBrokerErr(err)):
				failures, cursor.leader = failures+1, nil
				_ = backoff.Sleep(ctx, backoff.Policy{First: 20 * time.Millisecond, Longest: time.Second}.After(failures)) // the next fetch sees it end
			default:
				yield(nil, fmt.Errorf("read %s at offset %d: %w", of.Partition, cursor.From, err))
				return
			}
			if len(records) > 0 && !yield(records, nil) {
				return
			}
		}
	}
}

// readCursor is what is left of a range.
type readCursor struct {
	Reader
	Range
	fetchBytes int32
	budget     *fetchBudget
	leader     *kgo.Broker
}

func (c *readCursor) findLeader(ctx context.Context) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &c.Topic}}
	reply, err := request.RequestWith(ctx, c.Client)
	if err != nil {
		return err
	}
	for _, topic := range reply.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return err
		}
		if c.TopicID = cmp.Or(c.TopicID, topic.TopicID); c.TopicID != topic.TopicID {
			return errors.New("the topic was re-created meanwhile")
		}
		for _, partition := range topic.Partitions {
			if partition.Partition == c.Index && partition.Leader >= 0 {
				c.leader = c.Client.Broker(int(partition.Leader))
				return nil
			}
		}
	}
	return kerr.LeaderNotAvailable
}

func (c *readCursor) fetch(ctx context.Context) ([]*kgo.Record, error) {
	if c.leader == nil {
		if err := c.findLeader(ctx); err != nil {
			return nil, err
		}
	}
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = c.Index, c.From, c.fetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: c.Topic, TopicID: c.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	opts := kgo.ProcessFetchPartitionOpts{Topic: c.Topic, Partition: c.Index, Offset: c.From}
	if c.ReadCommitted {
		request.IsolationLevel, opts.IsolationLevel = 1, kgo.ReadCommitted()
	}
	reply, err := request.RequestWith(ctx, c.leader)
	if err != nil {
		return nil, err
	}
	if len(reply.Topics) == 0 || len(reply.Topics[0].Partitions) == 0 {
		return nil, cmp.Or(kerr.ErrorForCode(reply.ErrorCode), error(kerr.UnknownTopicOrPartition))
	}

	c.budget.inflated.Store(0)
	fetched, next := kgo.ProcessFetchPartition(opts, &reply.Topics[0].Partitions[0], c.budget, nil)
	switch {
	case next > c.From: // an error past these records comes again
		c.From = next
	case fetched.Err != nil:
		return nil, fetched.Err
	default:
		c.From = c.To // the log, or its stable part, ends here
	}
	return slices.DeleteFunc(fetched.Records, func(r *kgo.Record) bool { return r.Offset >= c.To }), nil
}
