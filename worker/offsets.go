package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
)

// Offsets holds a number for each partition, by topic and index.
type Offsets map[string]map[int32]int64

func (o Offsets) set(topic string, index int32, offset int64) {
	if o[topic] == nil {
		o[topic] = make(map[int32]int64)
	}
	o[topic][index] = offset
}

// ErrUnknownPartition is the error for altering the offset of a partition that
// the cluster does not have.
var ErrUnknownPartition = errors.New("the cluster has no such partition")

// Offsets returns where the connector would resume, wherever its tasks run: the
// group's offsets, overruled by the sink's cursors under exactly-once delivery.
func (c *Connector) Offsets(ctx context.Context) (Offsets, error) {
	offsets, err := c.groupOffsets(ctx)
	if err != nil {
		return nil, c.explain(err)
	}
	cursors, err := c.cursors(ctx)
	for _, cursor := range cursors {
		offsets.set(cursor.Topic, cursor.Index, cursor.Next)
	}
	return offsets, c.explain(err)
}

// AlterOffsets sets offsets, and forgets those given as [connect.NoOffset]. No
// task of the connector may be running, here or elsewhere.
func (c *Connector) AlterOffsets(ctx context.Context, offsets Offsets) error {
	return c.explain(c.alterOffsets(ctx, offsets))
}

// ResetOffsets forgets every offset. No task of the connector may be running,
// here or elsewhere.
func (c *Connector) ResetOffsets(ctx context.Context) error {
	admin, err := c.admin(ctx)
	if err != nil {
		return c.explain(err)
	}
	// The group goes first, since that fails while it has members.
	if _, err := admin.DeleteGroup(ctx, c.plan.group.ID); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return c.explain(fmt.Errorf("delete group %s: %w", c.plan.group.ID, err))
	}
	cursors, err := c.cursors(ctx)
	if err != nil {
		return c.explain(err)
	}
	for i := range cursors {
		cursors[i].Next = connect.NoOffset
	}
	return c.explain(c.setCursors(ctx, cursors))
}

// Lag returns how many offsets of the selected topics lie past the group's
// commits, wherever the tasks run. It asks the brokers on every call.
func (c *Connector) Lag(ctx context.Context) (lag int64, err error) {
	committed, err := c.groupOffsets(ctx)
	if err != nil {
		return 0, c.explain(err)
	}
	topics, _, _ := c.watch.Snapshot() // a pattern's error shows as the tasks' failure
	all := make(map[string][]int32, len(topics))
	for _, topic := range topics {
		for index := range topic.Partitions {
			all[topic.Name] = append(all[topic.Name], index)
		}
	}
	starts := kafka.ListOffsets(ctx, c.listing.client, kafka.LogStart, all)
	ends := kafka.ListOffsets(ctx, c.listing.client, kafka.LogEnd, all)
	for topic, indexes := range all {
		for _, index := range indexes {
			end, answered := ends[topic][index]
			if !answered {
				return 0, fmt.Errorf("no broker says where partition %d of %s ends", index, topic)
			}
			next, begun := committed[topic][index]
			if !begun && c.plan.group.Reset == kafka.ResetLater {
				next = end
			}
			lag += max(end-max(next, starts[topic][index]), 0)
		}
	}
	return lag, nil
}

func (c *Connector) explain(err error) error {
	if errors.Is(err, ErrUnknownPartition) {
		return err
	}
	return c.plan.redactor.Err(c.plan.consumer.Explain(err))
}

func (c *Connector) admin(ctx context.Context) (*kadm.Client, error) {
	if c.err != nil {
		return nil, c.err
	}
	if _, err := c.listing.awaitClusterID(ctx); err != nil {
		return nil, err
	}
	return kadm.NewClient(c.listing.client), nil
}

func (c *Connector) groupOffsets(ctx context.Context) (Offsets, error) {
	admin, err := c.admin(ctx)
	if err != nil {
		return nil, err
	}
	fetched, err := admin.FetchOffsets(ctx, c.plan.group.ID)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("read the offsets of group %s: %w", c.plan.group.ID, err)
	}
	offsets := make(Offsets)
	fetched.Each(func(o kadm.OffsetResponse) {
		if o.Err == nil && o.At >= 0 {
			offsets.set(o.Topic, o.Partition, o.At)
		}
	})
	return offsets, nil
}

func (c *Connector) alterOffsets(ctx context.Context, offsets Offsets) error {
	admin, err := c.admin(ctx)
	if err != nil {
		return err
	}
	cursors, err := c.cursorsFor(ctx, offsets)
	if err != nil {
		return err
	}
	var commits kadm.Offsets
	var deletions kadm.TopicsSet
	for _, cursor := range cursors {
		if cursor.Next != connect.NoOffset {
			commits.Add(kadm.Offset{Topic: cursor.Topic, Partition: cursor.Index, At: cursor.Next, LeaderEpoch: -1})
		} else if cursor.TopicID != (connect.TopicID{}) {
			deletions.Add(cursor.Topic, cursor.Index)
		}
	}

	// The group goes first, since that fails while it has members.
	if len(commits) > 0 {
		if err := admin.CommitAllOffsets(ctx, c.plan.group.ID, commits); err != nil {
			return fmt.Errorf("alter the offsets of group %s, which must have no members: %w", c.plan.group.ID, err)
		}
	}
	if len(deletions) > 0 {
		answers, err := admin.DeleteOffsets(ctx, c.plan.group.ID, deletions)
		answers.EachError(func(_ string, _ int32, failure error) { err = failure })
		if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return fmt.Errorf("delete offsets of group %s: %w", c.plan.group.ID, err)
		}
	}
	return c.setCursors(ctx, cursors)
}

// cursorsFor ties offsets to the topics that now have their names.
func (c *Connector) cursorsFor(ctx context.Context, offsets Offsets) ([]connect.Cursor, error) {
	clusterID, topics, err := kafka.ListTopics(ctx, c.listing.client)
	if err != nil {
		return nil, err
	}
	ids, counts := make(map[string]connect.TopicID), make(map[string]int32)
	for _, topic := range topics {
		ids[topic.Name], counts[topic.Name] = topic.ID, topic.Partitions
	}
	var cursors []connect.Cursor
	for topic, partitions := range offsets {
		for index, next := range partitions {
			p := connect.Partition{Topic: topic, TopicID: ids[topic], Index: index}
			if next >= 0 && (index < 0 || index >= counts[topic]) {
				return nil, fmt.Errorf("%s: %w", p, ErrUnknownPartition)
			}
			cursors = append(cursors, connect.Cursor{Partition: p, ClusterID: clusterID, Next: max(next, connect.NoOffset)})
		}
	}
	return cursors, nil
}

func (c *Connector) cursors(ctx context.Context) ([]connect.Cursor, error) {
	if !c.plan.exactlyOnce {
		return nil, nil
	}
	return c.plan.sink.(connect.CursorStore).Cursors(ctx, c.sinkTask(0, c.log))
}

func (c *Connector) setCursors(ctx context.Context, cursors []connect.Cursor) error {
	if !c.plan.exactlyOnce || len(cursors) == 0 {
		return nil
	}
	return c.plan.sink.(connect.CursorStore).SetCursors(ctx, c.sinkTask(0, c.log), cursors)
}
