package worker

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// rebalance is a change of assignment that the client waits on.
type rebalance struct {
	// assigned holds where the client would start each new partition. The task
	// corrects it in place.
	assigned map[string]map[int32]kgo.Offset
	commits  *kmsg.OffsetFetchResponse

	removed map[string][]int32
	lost    bool // another member may own them already

	answer func()
}

// groupOptions returns the client's callbacks. They run on its goroutines, one
// at a time, and touch the task only through its channels.
func (s *source) groupOptions() []kgo.Opt {
	var commits *kmsg.OffsetFetchResponse
	remove := func(lost bool) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(ctx context.Context, _ *kgo.Client, removed map[string][]int32) {
			if len(removed) > 0 || lost {
				_ = s.ask(ctx, &rebalance{removed: removed, lost: lost}, s.worker.grace) // fails only when the task is over
			}
		}
	}
	return []kgo.Opt{
		kgo.WithHooks(s, s.worker.member(s.plan.group.ID)),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { s.setTrouble(outOfGroup, false) }),
		kgo.OnOffsetsFetched(func(_ context.Context, _ *kgo.Client, reply *kmsg.OffsetFetchResponse) error {
			commits = reply
			return nil
		}),
		kgo.AdjustFetchOffsetsFn(func(ctx context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			event := &rebalance{assigned: offsets, commits: commits}
			commits = nil
			return offsets, s.ask(ctx, event, time.Hour) // no other member waits, so no write is cancelled
		}),
		kgo.OnPartitionsRevoked(remove(false)),
		kgo.OnPartitionsLost(remove(true)),
	}
}

// OnGroupManageError implements [kgo.HookGroupManageError].
func (s *source) OnGroupManageError(err error) {
	if !errors.Is(err, context.Canceled) {
		s.setTrouble(outOfGroup, true)
		s.noteKafkaError("cannot take part in group "+s.plan.group.ID+"; retrying", err)
	}
}

func (s *source) ask(ctx context.Context, event *rebalance, grace time.Duration) error {
	answered, stopHurrying := make(chan struct{}), s.hurry.ask(grace)
	defer stopHurrying()
	event.answer = func() {
		stopHurrying() // before the task's next step
		close(answered)
	}
	select {
	case s.rebalances <- event:
	case <-ctx.Done():
		return ctx.Err()
	case <-s.closed:
		return context.Canceled
	}
	select {
	case <-answered:
		return nil
	case <-s.closed:
		return context.Canceled
	}
}

// commitsOf returns the offsets in a reply. New brokers name topics by ID alone.
func (s *source) commitsOf(reply *kmsg.OffsetFetchResponse) map[partitionName]groupCommit {
	commits := make(map[partitionName]groupCommit)
	if reply == nil {
		return commits
	}
	names := make(map[[16]byte]string, len(s.topics))
	for _, topic := range s.topics {
		names[topic.ID] = topic.Name
	}
	for _, group := range reply.Groups {
		for _, topic := range group.Topics {
			if topic.Topic == "" {
				topic.Topic = names[topic.TopicID]
			}
			for _, p := range topic.Partitions {
				if p.ErrorCode == 0 && p.Offset >= 0 {
					by := readStamp(p.Metadata, s.connector.clusterID(), s.topics[topic.Topic].ID)
					commits[partitionName{topic.Topic, p.Partition}] = groupCommit{p.Offset, p.LeaderEpoch, by}
				}
			}
		}
	}
	return commits
}
