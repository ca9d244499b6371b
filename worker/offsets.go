package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/subscription"
)

// Offsets holds a number for each partition, by topic and index.
type Offsets map[string]map[int32]int64

// ErrNoSuchOffset is the error for an offset in a partition that the cluster
// does not have, or past the end of its log.
var ErrNoSuchOffset = errors.New("no such offset")

// Offsets returns where the connector would resume, wherever its tasks run: the
// group's offsets, overruled by the sink's cursors under exactly-once delivery.
func (c *Connector) Offsets(ctx context.Context) (Offsets, error) {
	commits, err := c.groupCommits(ctx)
	if err != nil {
		return nil, c.explain(err)
	}
	offsets := make(Offsets)
	for name, commit := range commits {
		setIn(offsets, name.topic, name.index, commit.offset)
	}
	if !c.plan.exactlyOnce {
		return offsets, nil
	}
	cursors, err := c.cursors(ctx)
	existing, _ := c.listing.catalog.Topics() // without a listing, every cursor counts
	for _, cursor := range cursors {
		if _, exists := subscription.Find(existing, cursor.Topic); exists && isGone(existing, cursor.Topic, cursor.TopicID) {
			continue // it is an earlier topic's
		}
		if cursor.Next == connect.NoOffset {
			continue
		}
		if commit := commits[partitionName{cursor.Topic, cursor.Index}]; commit.by != byAtLeastOnce || cursor.Next > commit.offset {
			setIn(offsets, cursor.Topic, cursor.Index, cursor.Next)
		}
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

func (c *Connector) explain(err error) error {
	if errors.Is(err, ErrNoSuchOffset) || errors.Is(err, ErrNoDeadLetters) {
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

func (c *Connector) groupCommits(ctx context.Context) (map[partitionName]groupCommit, error) {
	admin, err := c.admin(ctx)
	if err != nil {
		return nil, err
	}
	fetched, err := admin.FetchOffsets(ctx, c.plan.group.ID)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("read the offsets of group %s: %w", c.plan.group.ID, err)
	}
	commits := make(map[partitionName]groupCommit)
	fetched.Each(func(o kadm.OffsetResponse) {
		if o.Err == nil && o.At >= 0 {
			commits[partitionName{o.Topic, o.Partition}] = groupCommit{o.At, o.LeaderEpoch, readStamp(&o.Metadata, c.clusterID(), connect.TopicID{})}
		}
	})
	return commits, nil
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
			stamp := stampOf(cursor.ClusterID, cursor.TopicID, c.plan.exactlyOnce)
			commits.Add(kadm.Offset{Topic: cursor.Topic, Partition: cursor.Index, At: cursor.Next, LeaderEpoch: unknown, Metadata: stamp})
		} else {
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
		answers.EachError(func(_ string, _ int32, failure error) {
			if !errors.Is(failure, kerr.UnknownTopicOrPartition) { // a deleted topic may have left a cursor
				err = failure
			}
		})
		if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return fmt.Errorf("delete offsets of group %s: %w", c.plan.group.ID, err)
		}
	}
	if !c.plan.exactlyOnce {
		stored, _ := c.cursors(ctx) // it fails only under exactly-once
		exists := make(map[partitionName]bool, len(stored))
		for _, cursor := range stored {
			exists[partitionName{cursor.Topic, cursor.Index}] = true
		}
		cursors = slices.DeleteFunc(cursors, func(cursor connect.Cursor) bool { return !exists[partitionName{cursor.Topic, cursor.Index}] })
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
	indexes := make(map[string][]int32)
	for topic, partitions := range offsets {
		if counts[topic] > 0 {
			indexes[topic] = slices.DeleteFunc(slices.Collect(maps.Keys(partitions)), func(index int32) bool { return index < 0 || index >= counts[topic] })
		}
	}
	ends := kafka.ListOffsets(ctx, c.listing.client, kafka.LogEnd, indexes)
	var cursors []connect.Cursor
	for topic, partitions := range offsets {
		for index, next := range partitions {
			p := connect.Partition{Topic: topic, TopicID: ids[topic], Index: index}
			if next >= 0 && (index < 0 || index >= counts[topic]) {
				return nil, fmt.Errorf("%s: %w: the cluster has no such partition", p, ErrNoSuchOffset)
			}
			if end, answered := ends[topic][index]; answered && next > end {
				return nil, fmt.Errorf("%s: %w: %d is past the end of the log, which is at %d", p, ErrNoSuchOffset, next, end)
			}
			cursors = append(cursors, connect.Cursor{Partition: p, ClusterID: clusterID, Next: max(next, connect.NoOffset)})
		}
	}
	return cursors, nil
}

// cursors returns those in the sink. At least once, there may be some from an
// earlier config, which must not undo a change of offsets later; but then a
// destination that is down does not stand in the change's way.
func (c *Connector) cursors(ctx context.Context) ([]connect.Cursor, error) {
	store, keepsCursors := c.plan.sink.(connect.CursorStore)
	switch {
	case !keepsCursors:
		return nil, nil
	case c.plan.exactlyOnce:
		return store.Cursors(ctx, c.sinkTask(0, c.log))
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	cursors, err := store.Cursors(ctx, c.sinkTask(0, c.log))
	if err != nil {
		c.log.Warn("cannot look for cursors in the sink; if this connector ever delivered exactly once, change its offsets again before it next does", "error", err)
		return nil, nil
	}
	return cursors, nil
}

func (c *Connector) setCursors(ctx context.Context, cursors []connect.Cursor) error {
	if len(cursors) == 0 {
		return nil
	}
	return c.plan.sink.(connect.CursorStore).SetCursors(ctx, c.sinkTask(0, c.log), cursors)
}
