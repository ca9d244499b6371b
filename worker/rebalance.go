package worker

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
)

// rebalance is a change of assignment that the client waits on.
type rebalance struct {
	// assigned holds where the client would start each new partition. The task
	// corrects it in place.
	assigned map[string]map[int32]kgo.Offset
	commits  map[partitionName]groupCommit

	removed map[string][]int32
	lost    bool // another member may own them already

	answered chan struct{}
}

type groupCommit struct {
	offset int64
	stamp  string
}

// rebalanceOptions returns the client's callbacks. They run on its goroutines,
// one at a time, and touch the task only through its channels.
func (t *task) rebalanceOptions() []kgo.Opt {
	var commits map[partitionName]groupCommit
	remove := func(lost bool) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(ctx context.Context, _ *kgo.Client, removed map[string][]int32) {
			if len(removed) > 0 || lost {
				_ = t.ask(ctx, &rebalance{removed: removed, lost: lost}) // fails only when the task is over
			}
		}
	}
	return []kgo.Opt{
		kgo.OnOffsetsFetched(func(_ context.Context, _ *kgo.Client, reply *kmsg.OffsetFetchResponse) error {
			commits = t.runner.connector.commitsOf(reply)
			return nil
		}),
		kgo.AdjustFetchOffsetsFn(func(ctx context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			event := &rebalance{assigned: offsets, commits: commits}
			commits = nil
			return offsets, t.ask(ctx, event)
		}),
		kgo.OnPartitionsRevoked(remove(false)),
		kgo.OnPartitionsLost(remove(true)),
	}
}

func (t *task) ask(ctx context.Context, event *rebalance) error {
	event.answered = make(chan struct{})
	select {
	case t.rebalances <- event:
	case <-ctx.Done():
		return ctx.Err()
	case <-t.closed:
		return context.Canceled
	}
	select {
	case <-event.answered:
		return nil
	case <-t.closed:
		return context.Canceled
	}
}

func (t *task) answerRebalance(ctx context.Context) error {
	event := t.pending
	t.pending = nil
	defer close(event.answered)

	if event.assigned != nil {
		t.accept(ctx, event)
		return nil
	}
	before := len(t.partitions)
	if event.lost {
		if before > 0 {
			t.log.Warn("lost the partitions; their next owner repeats what was not committed", "partitions", before)
			t.closeWriter()
			t.drop(func(*partition) bool { return true })
		}
		return nil
	}
	revoked := func(p *partition) bool { return slices.Contains(event.removed[p.Topic], p.Index) }
	if !t.owns(revoked) {
		return nil
	}
	err := t.settle(ctx)
	t.drop(revoked)
	t.log.Info("partitions revoked", "revoked", before-len(t.partitions), "owned", len(t.partitions))
	return err
}

// accept takes on new partitions. It does not wait for the sink, which may be
// down: prepareWriter moves them to the sink's cursors before they are polled.
func (t *task) accept(ctx context.Context, event *rebalance) {
	before, unplaced := len(t.partitions), partitionSet{}
	for name, offsets := range event.assigned {
		if _, subscribed := t.topics[name]; !subscribed {
			delete(event.assigned, name)
			continue
		}
		for index := range offsets {
			if t.partitions[partitionName{name, index}] != nil {
				continue
			}
			if p := t.newPartition(name, index, event.commits); p.read == unknown && !p.fromStart {
				unplaced.add(p)
			}
		}
	}
	if len(unplaced) > 0 && t.plan.group.Reset == kafka.ResetLater {
		t.skipAhead(ctx, unplaced)
		for p := range unplaced {
			p.read = p.durable
		}
	}

	for name, offsets := range event.assigned {
		for index := range offsets {
			switch p := t.partitions[partitionName{name, index}]; {
			case p.read == unknown && p.fromStart:
				offsets[index] = kgo.NewOffset().AtStart()
			case p.read != unknown && p.read != offsets[index].EpochOffset().Offset:
				offsets[index] = kgo.NewOffset().At(p.read).WithEpoch(-1)
			}
		}
	}
	if added := len(t.partitions) - before; added > 0 {
		t.log.Info("partitions assigned", "assigned", added, "owned", len(t.partitions))
		t.publishPartitions()
	}
}

func (t *task) newPartition(topic string, index int32, commits map[partitionName]groupCommit) *partition {
	name, id := partitionName{topic, index}, connect.TopicID(t.topics[topic].ID)
	former, known := t.formerIDs[topic]
	p := &partition{
		Partition: connect.Partition{Topic: t.topics[topic].Name, TopicID: id, Index: index},
		fromStart: known && former != id,
		committed: unknown,
	}
	if commit, ok := commits[name]; ok {
		if isStampOfEarlierTopic(commit.stamp, *t.runner.connector.listing.clusterID.Load(), id) {
			t.log.Warn("topic was re-created, so it is read from its start", "topic", topic, "partition", index)
			p.fromStart = true
		} else {
			p.committed = commit.offset
		}
	}
	p.read, p.written, p.durable = p.committed, p.committed, p.committed
	t.partitions[name] = p
	t.joining.add(p)
	return p
}

// commitsOf returns the offsets in a reply. New brokers name topics by ID alone.
func (c *Connector) commitsOf(reply *kmsg.OffsetFetchResponse) map[partitionName]groupCommit {
	var names map[[16]byte]string
	commits := make(map[partitionName]groupCommit)
	for _, group := range reply.Groups {
		for _, topic := range group.Topics {
			if topic.Topic == "" && names == nil {
				names = c.topicNames()
			}
			if topic.Topic == "" {
				topic.Topic = names[topic.TopicID]
			}
			for _, p := range topic.Partitions {
				if p.ErrorCode != 0 || p.Offset < 0 {
					continue
				}
				commit := groupCommit{offset: p.Offset}
				if p.Metadata != nil {
					commit.stamp = *p.Metadata
				}
				commits[partitionName{topic.Topic, p.Partition}] = commit
			}
		}
	}
	return commits
}

func (c *Connector) topicNames() map[[16]byte]string {
	topics, _ := c.listing.catalog.Topics() // after a failed listing, the last good one
	names := make(map[[16]byte]string, len(topics))
	for _, topic := range topics {
		names[topic.ID] = topic.Name
	}
	return names
}
