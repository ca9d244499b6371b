package kafka

import (
	"context"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/subscription"
)

const listTimeout = 30 * time.Second

// ListTopics returns the cluster's ID and every topic that the client may
// describe. It always asks a broker: the client's cache misses new topics.
func ListTopics(ctx context.Context, client *kgo.Client) (clusterID string, topics []subscription.Topic, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	reply, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
	if err != nil {
		return "", nil, err
	}
	topics = make([]subscription.Topic, 0, len(reply.Topics))
	for _, t := range reply.Topics {
		if t.Topic != nil && t.ErrorCode != kerr.UnknownTopicOrPartition.Code && len(t.Partitions) > 0 {
			topics = append(topics, subscription.Topic{
				Name: *t.Topic, ID: t.TopicID, Partitions: int32(len(t.Partitions)), Internal: t.IsInternal,
			})
		}
	}
	if reply.ClusterID != nil {
		clusterID = *reply.ClusterID
	}
	return clusterID, topics, nil
}

// ClusterID asks a broker for the cluster's ID.
func ClusterID(ctx context.Context, client *kgo.Client) (string, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // nil would ask for all
	reply, err := request.RequestWith(ctx, client)
	if err != nil || reply.ClusterID == nil {
		return "", err
	}
	return *reply.ClusterID, nil
}

// The ends of a log that [ListOffsets] can ask for.
const (
	LogStart int64 = -2
	LogEnd   int64 = -1

	// stableEnd is the start of the oldest open transaction, or else LogEnd.
	stableEnd int64 = math.MinInt64
)

// ListOffsets returns one end of each partition's log. A partition with no answer is left out.
func ListOffsets(ctx context.Context, client *kgo.Client, end int64, partitions map[string][]int32) map[string]map[int32]int64 {
	request := kmsg.NewPtrListOffsetsRequest()
	if end == stableEnd {
		request.IsolationLevel, end = 1, LogEnd
	}
	for name, indexes := range partitions {
		topic := kmsg.NewListOffsetsRequestTopic()
		topic.Topic = name
		for _, index := range indexes {
			partition := kmsg.NewListOffsetsRequestTopicPartition()
			partition.Partition, partition.Timestamp = index, end
			topic.Partitions = append(topic.Partitions, partition)
		}
		request.Topics = append(request.Topics, topic)
	}
	offsets := make(map[string]map[int32]int64, len(partitions))
	for _, shard := range client.RequestSharded(ctx, request) {
		reply, ok := shard.Resp.(*kmsg.ListOffsetsResponse)
		if !ok || shard.Err != nil {
			continue
		}
		for _, topic := range reply.Topics {
			if offsets[topic.Topic] == nil {
				offsets[topic.Topic] = make(map[int32]int64, len(topic.Partitions))
			}
			for _, partition := range topic.Partitions {
				if partition.ErrorCode == 0 && (partition.Offset >= 0 || end >= 0) { // no record may be as late as a time
					offsets[topic.Topic][partition.Partition] = partition.Offset
				}
			}
		}
	}
	return offsets
}

// OffsetsAt returns each partition's first offset at or after a time, or else
// its end. A zero time is the end, and the epoch the start. For a reader of
// committed records, the end is where the oldest open transaction starts. A
// partition with no answer is left out.
func OffsetsAt(ctx context.Context, client *kgo.Client, at time.Time, readCommitted bool, partitions map[string][]int32) map[string]map[int32]int64 {
	end := LogEnd
	if readCommitted {
		end = stableEnd
	}
	switch {
	case at.IsZero():
		return ListOffsets(ctx, client, end, partitions)
	case at.UnixMilli() <= 0:
		return ListOffsets(ctx, client, LogStart, partitions)
	}
	offsets, found := ListOffsets(ctx, client, end, partitions), ListOffsets(ctx, client, at.UnixMilli(), partitions)
	for topic, ends := range offsets {
		for index, end := range ends {
			if offset, answered := found[topic][index]; !answered {
				delete(ends, index)
			} else if offset >= 0 {
				ends[index] = min(offset, end)
			}
		}
	}
	return offsets
}

// EpochEnds returns the offset at which each partition's log leaves a leader
// epoch. A partition with no answer is left out.
func EpochEnds(ctx context.Context, client *kgo.Client, epochs map[string]map[int32]int32) map[string]map[int32]int64 {
	if len(epochs) == 0 {
		return nil
	}
	answers, _ := kadm.NewClient(client).OffsetForLeaderEpoch(ctx, epochs) // the error sums up those left out
	ends := make(map[string]map[int32]int64, len(answers))
	for topic, partitions := range answers {
		ends[topic] = make(map[int32]int64, len(partitions))
		for index, answer := range partitions {
			if answer.Err == nil && answer.EndOffset >= 0 {
				ends[topic][index] = answer.EndOffset
			}
		}
	}
	return ends
}
