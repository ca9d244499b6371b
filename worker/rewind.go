package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/subscription"
)

// Rewind is what going back to a time would do.
type Rewind struct {
	Offsets Offsets // for [Connector.AlterOffsets]; only those that move
	Records int64   // the offsets that are delivered again
	Doubles bool    // the destination would then hold those records twice
	Topics  int     // that it covers

	// Uncommitted offsets lie past the commits. Those that running tasks have
	// delivered already are delivered again too.
	Uncommitted int64
}

// PlanRewind changes nothing. A nil selector covers all of the connector's
// topics, and the epoch stands for their earliest records.
func (c *Connector) PlanRewind(ctx context.Context, to time.Time, only *subscription.Selector) (Rewind, error) {
	current, err := c.Offsets(ctx)
	if err != nil {
		return Rewind{}, err
	}
	selected, err := c.selectedNow(ctx)
	if err != nil {
		return Rewind{}, c.explain(err)
	}
	var topics []subscription.Topic
	for _, topic := range selected {
		wanted := true
		if only != nil {
			if wanted, err = only.Selects(topic.Name); err != nil {
				return Rewind{}, err
			}
		}
		if wanted {
			topics = append(topics, topic)
		}
	}
	targets, err := c.offsetsAt(ctx, topics, to)
	if err != nil {
		return Rewind{}, c.explain(err)
	}
	ends, err := c.offsetsAt(ctx, topics, time.Time{})
	rewind := Rewind{Offsets: Offsets{}, Doubles: !c.plan.tuning().Idempotent, Topics: len(topics)}
	for p, target := range targets {
		now := current[p.Topic][p.Index]
		rewind.Uncommitted += max(ends[p]-max(now, target), 0)
		if target < now {
			setIn(rewind.Offsets, p.Topic, p.Index, target)
			rewind.Records += now - target
		}
	}
	return rewind, c.explain(err)
}

// selectedNow asks a broker, where the watch may be a moment behind.
func (c *Connector) selectedNow(ctx context.Context) (selected []subscription.Topic, err error) {
	if c.err != nil {
		return nil, c.err
	}
	_, topics, err := kafka.ListTopics(ctx, c.listing.client)
	for _, topic := range topics {
		if c.plan.reads(topic.Name) && (!c.plan.selector.IsPattern() || c.worker.WhyLeftOut(topic) == "") {
			selected = append(selected, topic)
		}
	}
	return selected, err
}

// offsetsAt is [kafka.OffsetsAt] for every partition of the topics, or an error.
func (c *Connector) offsetsAt(ctx context.Context, topics []subscription.Topic, at time.Time) (map[connect.Partition]int64, error) {
	answers := kafka.OffsetsAt(ctx, c.listing.client, at, c.plan.readsCommitted(), indexesOfTopics(topics))
	offsets := make(map[connect.Partition]int64)
	for _, topic := range topics {
		for index := range topic.Partitions {
			p := connect.Partition{Topic: topic.Name, TopicID: topic.ID, Index: index}
			offset, answered := answers[p.Topic][index]
			if !answered {
				return nil, fmt.Errorf("no broker answers for %s", p)
			}
			offsets[p] = offset
		}
	}
	return offsets, nil
}

// rangesOf returns what the topics' partitions hold from a time on, in order.
func (c *Connector) rangesOf(ctx context.Context, from time.Time, topics ...subscription.Topic) (ranges []kafka.Range, err error) {
	starts, err := c.offsetsAt(ctx, topics, from)
	if err != nil {
		return nil, err
	}
	ends, err := c.offsetsAt(ctx, topics, time.Time{})
	for _, topic := range topics {
		for index := range topic.Partitions {
			p := connect.Partition{Topic: topic.Name, TopicID: topic.ID, Index: index}
			ranges = append(ranges, kafka.Range{Partition: p, From: starts[p], To: ends[p]})
		}
	}
	return ranges, err
}
