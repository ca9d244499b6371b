package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// commit stores durable offsets in the group, and returns the partitions that
// it took. A failure costs at most a replay, so it is only reported. The last
// commit before partitions are given up outlasts a rebalance that is under way.
func (s *source) commit(ctx context.Context, partitions partitionSet, last bool) []*partition {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.worker.commitTimeout)
	defer cancel()
	for {
		taken, err := s.commitOnce(ctx, partitions)
		rebalancing := errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.IllegalGeneration) ||
			errors.Is(err, kerr.StaleMemberEpoch)
		switch {
		case rebalancing && !last:
		case rebalancing && ctx.Err() == nil:
			time.Sleep(5 * leastChoreInterval)
			continue
		case err != nil:
			s.setTrouble(cannotCommit, true)
			s.noteKafkaError("cannot commit offsets to group "+s.plan.group.ID, err)
		default:
			s.setTrouble(cannotCommit, false)
		}
		return taken
	}
}

// commitOnce sends its own request, where the client's would wait for a
// rebalance to end and could not carry our topic IDs.
func (s *source) commitOnce(ctx context.Context, partitions partitionSet) (taken []*partition, err error) {
	asked := make(map[partitionName]*partition, len(partitions))
	for p := range partitions {
		if current, subscribed := s.topics[p.Topic]; subscribed && current.ID == p.TopicID {
			asked[partitionName{p.Topic, p.Index}] = p
		}
	}
	if len(asked) == 0 {
		return nil, nil
	}
	request, names := s.commitRequest(asked)
	if request.MemberID == "" || request.Generation < 0 {
		return nil, kerr.RebalanceInProgress // the broker would take it for an administrator's commit
	}
	started := time.Now()
	reply, err := request.RequestWith(ctx, s.client)
	if err != nil {
		return nil, err
	}
	s.meter.update(func(stats *Stats) { stats.CommitLatency.observe(time.Since(started)) })

	for _, topic := range reply.Topics {
		for _, answer := range topic.Partitions {
			p := asked[partitionName{cmp.Or(topic.Topic, names[topic.TopicID]), answer.Partition}]
			switch failure := kerr.ErrorForCode(answer.ErrorCode); {
			case p == nil:
			case failure == nil:
				taken = append(taken, p)
			case errors.Is(failure, kerr.UnknownTopicID) || errors.Is(failure, kerr.UnknownTopicOrPartition):
				// The topic was deleted, and the listing will soon say so.
			case err == nil:
				err = fmt.Errorf("%s: %w", p.Partition, failure)
			}
		}
	}
	return taken, err
}

func (s *source) commitRequest(asked map[partitionName]*partition) (request *kmsg.OffsetCommitRequest, names map[[16]byte]string) {
	request, names = kmsg.NewPtrOffsetCommitRequest(), make(map[[16]byte]string)
	request.Group = s.plan.group.ID
	request.MemberID, request.Generation = s.client.GroupMetadata()

	byTopic := make(map[string][]kmsg.OffsetCommitRequestTopicPartition)
	for _, p := range asked {
		commit := kmsg.NewOffsetCommitRequestTopicPartition()
		commit.Partition, commit.Offset, commit.LeaderEpoch = p.Index, p.durable, p.epoch
		byTopic[p.Topic] = append(byTopic[p.Topic], commit)
	}
	for name, commits := range byTopic {
		topic := kmsg.NewOffsetCommitRequestTopic()
		topic.Topic, topic.TopicID, topic.Partitions = name, s.topics[name].ID, commits
		stamp := stampOf(s.connector.clusterID(), topic.TopicID, s.plan.exactlyOnce)
		for i := range commits {
			commits[i].Metadata = &stamp
		}
		request.Topics, names[topic.TopicID] = append(request.Topics, topic), name
	}
	return request, names
}
