package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/internal/records/preview"
	"github.com/sinkworker/sinkworker/subscription"
)

// convertTimeout bounds the wait for a schema registry.
const convertTimeout = 5 * time.Second

// Peeked is one record, read outside the connector's group.
type Peeked struct {
	Place
	Raw preview.Sample
}

// Peek returns a partition's first record at or after an offset: compaction and
// transactions leave offsets that hold none. It reads only the connector's topics.
func (c *Connector) Peek(ctx context.Context, topic string, index int32, from int64) (Peeked, error) {
	peeked, err := c.peek(ctx, topic, index, from)
	return peeked, c.explain(err)
}

func (c *Connector) peek(ctx context.Context, name string, index int32, from int64) (Peeked, error) {
	topics, err := c.selectedNow(ctx)
	if err != nil {
		return Peeked{}, err
	}
	topics = slices.DeleteFunc(topics, func(t subscription.Topic) bool { return t.Name != name })
	if len(topics) == 0 {
		return Peeked{}, fmt.Errorf("%w: the connector reads no topic %.300q", ErrNoSuchOffset, name)
	}
	if index < 0 || index >= topics[0].Partitions {
		return Peeked{}, fmt.Errorf("%w: topic %s has the partitions 0 to %d", ErrNoSuchOffset, name, topics[0].Partitions-1)
	}
	p, indexes := connect.Partition{Topic: name, TopicID: topics[0].ID, Index: index}, map[string][]int32{name: {index}}
	start, hasStart := kafka.ListOffsets(ctx, c.listing.client, kafka.LogStart, indexes)[name][index]
	end, hasEnd := kafka.ListOffsets(ctx, c.listing.client, kafka.LogEnd, indexes)[name][index]
	if !hasStart || !hasEnd {
		return Peeked{}, fmt.Errorf("no broker answers for %s", p)
	}
	record, err := c.reader().First(ctx, kafka.Range{Partition: p, From: max(from, start), To: end})
	if err != nil {
		return Peeked{}, err
	}
	if record == nil {
		return Peeked{}, fmt.Errorf("%w: %s has no record from offset %d on; its log ends at %d", ErrNoSuchOffset, p, from, end)
	}
	return Peeked{Place{p, record.Offset}, preview.SampleOf(record)}, nil
}

// Preview returns what the sink would get for a record, or why it would get
// nothing, as the preview command writes it.
func (c *Connector) Preview(ctx context.Context, record Peeked) json.RawMessage {
	ctx, cancel := context.WithTimeout(ctx, convertTimeout)
	defer cancel()
	var line bytes.Buffer
	err := connect.Safely(func() error {
		chain, err := c.newPipeline()
		if err != nil {
			return err
		}
		return preview.NewPrinter(chain, &line).Print(ctx, record.Raw)
	})
	if err != nil {
		return append(connect.AppendJSONString([]byte(`{"error":`), c.plan.redactor.Text(err.Error())), '}')
	}
	return line.Bytes()
}
