package preview

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
)

// MaxTail is the most records that may be asked of one topic.
const MaxTail = 100_000

const (
	maxTailBytes = 256 << 20
	tailTimeout  = 5 * time.Minute
)

var errTailTooLarge = fmt.Errorf("the records take more than %d MiB: ask for fewer", maxTailBytes>>20)

// Tail reads the ends of topics, through a [kafka.Reader].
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
			return nil, err
		}
		if last = newest(last, samples, t.Records); sizeOf(last...) > maxTailBytes {
			return nil, errTailTooLarge
		}
	}
	return last, nil
}

func (t Tail) logsOf(ctx context.Context, topic string) (logs []kafka.Range, err error) {
	metadata, err := kadm.NewClient(t.Client).Metadata(ctx, topic)
	if err = cmp.Or(err, metadata.Topics[topic].Err); err != nil {
		return nil, err
	}
	indexes := map[string][]int32{topic: slices.Sorted(maps.Keys(metadata.Topics[topic].Partitions))}
	starts := kafka.ListOffsets(ctx, t.Client, kafka.LogStart, indexes)[topic]
	ends := kafka.OffsetsAt(ctx, t.Client, time.Time{}, t.ReadCommitted, indexes)[topic]
	if len(starts)+len(ends) < 2*len(indexes[topic]) {
		return nil, errors.New("no broker answers for some of its partitions")
	}
	for _, index := range indexes[topic] {
		logs = append(logs, kafka.Range{Partition: connect.Partition{Topic: topic, Index: index}, From: starts[index], To: ends[index]})
	}
	return logs, nil
}

// readBack reads ever longer stretches before the end until it has enough
// records: compaction and transactions leave offsets that hold none.
func (t Tail) readBack(ctx context.Context, l kafka.Range) ([]Sample, error) {
	var samples []Sample
	for to, span := l.To, int64(t.Records); to > l.From && len(samples) < t.Records; span *= 2 {
		from := max(l.From, to-span)
		earlier, err := t.readStretch(ctx, kafka.Range{Partition: l.Partition, From: from, To: to}, t.Records-len(samples))
		if err != nil {
			return nil, err
		}
		if samples, to = append(earlier, samples...), from; sizeOf(samples...) > maxTailBytes {
			return nil, errTailTooLarge
		}
	}
	return samples, nil
}

// readStretch returns up to limit of the stretch's last records.
func (t Tail) readStretch(ctx context.Context, stretch kafka.Range, limit int) (samples []Sample, _ error) {
	size := 0
	for records, err := range (kafka.Reader{Client: t.Client, ReadCommitted: t.ReadCommitted}).Read(ctx, stretch) {
		if err != nil {
			return nil, err
		}
		for _, r := range records {
			samples = append(samples, SampleOf(r))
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

// SampleOf copies the record, which would otherwise keep its whole batch alive.
func SampleOf(r *kgo.Record) Sample {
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
