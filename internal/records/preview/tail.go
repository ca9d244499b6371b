package preview

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/connect"
)

// MaxTail is the most records that may be asked of one topic.
const MaxTail = 100_000

const (
	maxTailBytes = 256 << 20
	fetchBytes   = 1 << 20
	tailTimeout  = 5 * time.Minute
)

var errTailTooLarge = fmt.Errorf("the records take more than %d MiB: ask for fewer", maxTailBytes>>20)

// Tail reads the ends of topics. It fetches directly from each leader, so it
// joins no group, commits nothing, and never waits for a record to arrive.
type Tail struct {
	Client        *kgo.Client
	Records       int // of each topic, from 1 to MaxTail
	ReadCommitted bool
}

// Read returns a topic's last records, oldest first. Within a partition their
// offsets order them, and between partitions their timestamps.
func (t Tail) Read(ctx context.Context, topic string) ([]Sample, error) {
	ctx, cancel := context.WithTimeout(ctx, tailTimeout)
	defer cancel()
	logs, err := t.logsOf(ctx, topic)
	if err != nil {
		return nil, err
	}
	var last []Sample
	for _, l := range logs {
		samples, err := t.readBack(ctx, l)
		if err != nil {
			return nil, fmt.Errorf("partition %d: %w", l.Index, err)
		}
		if last = newest(last, samples, t.Records); sizeOf(last...) > maxTailBytes {
			return nil, errTailTooLarge
		}
	}
	return last, nil
}

// partitionLog is where a partition's records are.
type partitionLog struct {
	connect.Partition
	leader     int32
	start, end int64
}

func (t Tail) logsOf(ctx context.Context, topic string) ([]partitionLog, error) {
	admin := kadm.NewClient(t.Client)
	listEnds := admin.ListEndOffsets
	if t.ReadCommitted {
		listEnds = admin.ListCommittedOffsets
	}
	metadata, err := admin.Metadata(ctx, topic)
	if err != nil {
		return nil, err
	}
	detail := metadata.Topics[topic]
	if detail.Err != nil {
		return nil, detail.Err
	}
	starts, err := admin.ListStartOffsets(ctx, topic)
	if err != nil {
		return nil, err
	}
	ends, err := listEnds(ctx, topic)
	if err != nil {
		return nil, err
	}
	var logs []partitionLog
	for _, p := range detail.Partitions.Sorted() {
		start, end := starts[topic][p.Partition], ends[topic][p.Partition]
		if err := cmp.Or(start.Err, end.Err); err != nil {
			return nil, fmt.Errorf("partition %d: %w", p.Partition, err)
		}
		logs = append(logs, partitionLog{
			connect.Partition{Topic: topic, TopicID: connect.TopicID(detail.ID), Index: p.Partition}, p.Leader, start.Offset, end.Offset,
		})
	}
	return logs, nil
}

// readBack reads ever longer stretches before the end until it has enough
// records: compaction and transactions leave offsets that hold none.
func (t Tail) readBack(ctx context.Context, l partitionLog) ([]Sample, error) {
	var samples []Sample
	for to, span := l.end, int64(t.Records); to > l.start && len(samples) < t.Records; span *= 2 {
		from := max(l.start, to-span)
		earlier, err := t.readStretch(ctx, l, from, to, t.Records-len(samples))
		if err != nil {
			return nil, err
		}
		if samples, to = append(earlier, samples...), from; sizeOf(samples...) > maxTailBytes {
			return nil, errTailTooLarge
		}
	}
	return samples, nil
}

// readStretch returns up to limit of the last records in [from, to).
func (t Tail) readStretch(ctx context.Context, l partitionLog, from, to int64, limit int) ([]Sample, error) {
	var samples []Sample
	for size := 0; from < to; {
		records, next, err := t.fetch(ctx, l, from)
		if err != nil {
			return nil, err
		}
		if next <= from {
			break
		}
		from = next
		for _, r := range records {
			if r.Offset >= to {
				break
			}
			samples = append(samples, sampleOf(r))
			size += sizeOf(samples[len(samples)-1])
			if len(samples) > limit {
				size -= sizeOf(samples[0])
				samples[0], samples = Sample{}, samples[1:]
			}
		}
		if size > maxTailBytes {
			return nil, errTailTooLarge
		}
	}
	return samples, nil
}

func (t Tail) fetch(ctx context.Context, l partitionLog, offset int64) (_ []*kgo.Record, next int64, _ error) {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = l.Index, offset, fetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: l.Topic, TopicID: l.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	opts := kgo.ProcessFetchPartitionOpts{Topic: l.Topic, Partition: l.Index, Offset: offset}
	if t.ReadCommitted {
		request.IsolationLevel, opts.IsolationLevel = 1, kgo.ReadCommitted()
	}
	reply, err := request.RequestWith(ctx, t.Client.Broker(int(l.leader)))
	if err != nil {
		return nil, 0, err
	}
	if len(reply.Topics) == 0 || len(reply.Topics[0].Partitions) == 0 {
		return nil, offset, kerr.ErrorForCode(reply.ErrorCode)
	}
	fetched, next := kgo.ProcessFetchPartition(opts, &reply.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	return fetched.Records, next, fetched.Err
}

// sampleOf copies the record, which would otherwise keep its whole batch alive.
func sampleOf(r *kgo.Record) Sample {
	s := Sample{
		Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: max(r.Timestamp.UnixMilli(), connect.NoTimestamp),
		Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value),
	}
	for _, h := range r.Headers {
		s.Headers = append(s.Headers, connect.RawHeader{Key: h.Key, Value: bytes.Clone(h.Value)})
	}
	return s
}

func sizeOf(samples ...Sample) (size int) {
	for _, s := range samples {
		size += len(s.Key) + len(s.Value)
		for _, h := range s.Headers {
			size += len(h.Key) + len(h.Value)
		}
	}
	return size
}

// newest merges two lists from their ends, and stops at limit.
func newest(a, b []Sample, limit int) []Sample {
	var out []Sample
	for len(out) < limit && len(a)+len(b) > 0 {
		if len(b) == 0 || len(a) > 0 && a[len(a)-1].Timestamp > b[len(b)-1].Timestamp {
			out, a = append(out, a[len(a)-1]), a[:len(a)-1]
		} else {
			out, b = append(out, b[len(b)-1]), b[:len(b)-1]
		}
	}
	slices.Reverse(out)
	return out
}
