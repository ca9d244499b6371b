package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sinkworker/sinkworker/worker"
)

// A look at the stuck records ends after this many, or this many bytes.
const (
	maxPeeked      = 20
	maxPeekedBytes = 8 << 20
)

// Peeked is a record, raw and as the sink would get it.
type Peeked struct {
	worker.Peeked
	Converted json.RawMessage
	Cause     string // if the connector is stuck on it
}

type stuckSpot struct {
	Spot
	cause string
}

// stuck returns where tasks have failed and partitions are held.
func (c Connector) stuck() (spots []stuckSpot) {
	for _, t := range c.Tasks {
		if t.FailedAt != nil {
			spots = append(spots, stuckSpot{*t.FailedAt, t.LastError})
		}
	}
	for _, h := range c.Held {
		spots = append(spots, stuckSpot{Spot{h.Topic, h.Partition, h.Offset}, h.Cause})
	}
	return spots
}

// Peek returns the record named, or with nil the first of those that the connector is stuck on.
func (n *Node) Peek(ctx context.Context, name string, at *Spot) (records []Peeked, err error) {
	b, err := n.currentBuild(ctx, name)
	if err != nil {
		return nil, err
	}
	c, err := n.Connector(name)
	if err != nil {
		return nil, err
	}
	if at != nil {
		record, err := b.peekExactly(ctx, *at)
		if err != nil {
			return nil, err
		}
		peeked := Peeked{Peeked: record, Converted: b.Preview(ctx, record)}
		for _, stuck := range c.stuck() {
			if stuck.Spot == *at {
				peeked.Cause = stuck.cause
			}
		}
		return []Peeked{peeked}, nil
	}

	spots, size := c.stuck(), 0
	if i := slices.IndexFunc(c.Tasks, func(t Task) bool { return t.Interrupted }); i >= 0 && len(spots) == 0 {
		if spots, err = b.nextToCommit(ctx, "its task waits out an outage, which this record or one soon after it may cause: "+c.Tasks[i].LastError); err != nil {
			return nil, err
		}
	}
	for i, stuck := range spots {
		if i == maxPeeked || size > maxPeekedBytes {
			break
		}
		record, err := b.Peek(ctx, stuck.Topic, stuck.Partition, stuck.Offset)
		if errors.Is(err, worker.ErrNoSuchOffset) { // it is held with no record waiting
			continue
		}
		if err != nil {
			return nil, err
		}
		records = append(records, Peeked{record, b.Preview(ctx, record), stuck.cause})
		size += len(record.Raw.Key) + len(record.Raw.Value)
	}
	return records, nil
}

// nextToCommit returns the first record of each partition that is behind, the oldest first.
func (b *build) nextToCommit(ctx context.Context, cause string) (spots []stuckSpot, err error) {
	lags, err := b.PartitionLags(ctx)
	slices.SortStableFunc(lags, func(x, y worker.PartitionLag) int { return cmp.Compare(y.Age, x.Age) })
	for _, l := range lags {
		if l.Records > 0 {
			spots = append(spots, stuckSpot{Spot{l.Topic, l.Index, l.Next}, cause})
		}
	}
	return spots, err
}

func (b *build) peekExactly(ctx context.Context, at Spot) (worker.Peeked, error) {
	record, err := b.Peek(ctx, at.Topic, at.Partition, at.Offset)
	if err == nil && record.Offset != at.Offset {
		err = fmt.Errorf("%w: %s holds no record, or no longer does; the next one is at offset %d", worker.ErrNoSuchOffset, at, record.Offset)
	}
	return record, err
}

// PartitionLags returns how far each of a connector's partitions is behind.
func (n *Node) PartitionLags(ctx context.Context, name string) ([]worker.PartitionLag, error) {
	b, err := n.currentBuild(ctx, name)
	if err != nil {
		return nil, err
	}
	return b.PartitionLags(ctx)
}

// ExplainTopic says whether a connector is reading a topic, and why.
func (n *Node) ExplainTopic(ctx context.Context, name, topic string) (read bool, why string, err error) {
	b, err := n.currentBuild(ctx, name)
	if err != nil {
		return false, "", err
	}
	selected, why, err := b.ExplainTopic(ctx, topic)
	if err != nil || !selected {
		return false, why, err
	}
	c, err := n.Connector(name)
	if err != nil {
		return false, "", err
	}
	if c.State != string(Run) {
		return false, why + ", but the connector is " + c.State, nil
	}
	for _, stuck := range c.stuck() {
		if stuck.Topic == topic {
			return false, fmt.Sprintf("%s, but it is stuck at %s: %s", why, stuck.Spot, stuck.cause), nil
		}
	}
	for _, t := range c.Tasks {
		if t.inTrouble() {
			return false, fmt.Sprintf("%s, but task %d, which may own its partitions, is in trouble: %s", why, t.ID, t.LastError), nil
		}
	}
	return true, why, nil
}
