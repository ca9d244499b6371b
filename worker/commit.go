package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/connect"
)

// stampVersion starts the metadata of each commit, which goes on to name the
// cluster and the topic's ID. Brokers before Kafka 4.2 take commits by topic
// name, so a late one can land on a re-created topic; the stamp exposes it.
const stampVersion = "sinkworker/1"

func stampOf(clusterID string, id connect.TopicID) string {
	return stampVersion + " " + clusterID + " " + id.String()
}

// isStampOfEarlierTopic ignores another cluster's stamp: a mirroring tool
// copies it along with an offset that it has translated.
func isStampOfEarlierTopic(stamp, clusterID string, id connect.TopicID) bool {
	none := connect.TopicID{}
	stamped, ours := strings.CutPrefix(stamp, stampVersion+" "+clusterID+" ")
	return ours && id != none && stamped != none.String() && stamped != id.String()
}

func (t *task) nextCommit() time.Time {
	if len(t.undurable) == 0 && len(t.uncommitted) == 0 {
		return time.Time{}
	}
	if t.commitAt.IsZero() {
		t.commitAt = time.Now().Add(t.worker.flushInterval)
	}
	return t.commitAt
}

// commit stores the durable offsets in the group. A failure costs at most a
// replay, so it is only reported. The last commit before partitions are given
// up outlasts a rebalance that is under way.
func (t *task) commit(ctx context.Context, last bool) {
	t.commitAt = time.Time{}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), t.worker.commitTimeout)
	defer cancel()
	for {
		err := t.commitOnce(ctx)
		rebalancing := errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.IllegalGeneration) ||
			errors.Is(err, kerr.StaleMemberEpoch)
		switch {
		case err == nil || rebalancing && !last:
			return
		case rebalancing && ctx.Err() == nil:
			time.Sleep(5 * leastChoreInterval)
		default:
			t.noteKafkaError("cannot commit offsets to group "+t.plan.group.ID, err)
			return
		}
	}
}

// commitOnce sends its own request, where the client's would wait for a
// rebalance to end and could not carry our topic IDs.
func (t *task) commitOnce(ctx context.Context) error {
	request, names := t.commitRequest()
	if len(request.Topics) == 0 {
		return nil
	}
	if request.MemberID == "" || request.Generation < 0 {
		return kerr.RebalanceInProgress // the broker would take it for an administrator's commit
	}
	started := time.Now()
	reply, err := request.RequestWith(ctx, t.client)
	if err != nil {
		return err
	}
	t.meter.update(func(s *Stats) { s.CommitLatency.observe(time.Since(started)) })

	for _, topic := range reply.Topics {
		for _, answer := range topic.Partitions {
			p := t.partitions[partitionName{cmp.Or(topic.Topic, names[topic.TopicID]), answer.Partition}]
			switch failure := kerr.ErrorForCode(answer.ErrorCode); {
			case p == nil:
			case failure == nil:
				p.committed = p.durable
				delete(t.uncommitted, p)
			case errors.Is(failure, kerr.UnknownTopicID) || errors.Is(failure, kerr.UnknownTopicOrPartition):
				// The topic was deleted, and the listing will soon say so.
			case err == nil:
				err = fmt.Errorf("%s: %w", p.Partition, failure)
			}
		}
	}
	return err
}

func (t *task) commitRequest() (request *kmsg.OffsetCommitRequest, names map[[16]byte]string) {
	request, names = kmsg.NewPtrOffsetCommitRequest(), make(map[[16]byte]string)
	request.Group = t.plan.group.ID
	request.MemberID, request.Generation = t.client.GroupMetadata()
	clusterID := *t.runner.connector.listing.clusterID.Load()

	byTopic := make(map[string][]kmsg.OffsetCommitRequestTopicPartition)
	for p := range t.uncommitted {
		if current, subscribed := t.topics[p.Topic]; subscribed && current.ID == p.TopicID {
			commit := kmsg.NewOffsetCommitRequestTopicPartition()
			commit.Partition, commit.Offset = p.Index, p.durable
			byTopic[p.Topic] = append(byTopic[p.Topic], commit)
		}
	}
	for name, commits := range byTopic {
		topic := kmsg.NewOffsetCommitRequestTopic()
		topic.Topic, topic.TopicID, topic.Partitions = name, t.topics[name].ID, commits
		stamp := stampOf(clusterID, topic.TopicID)
		for i := range commits {
			commits[i].Metadata = &stamp
		}
		request.Topics, names[topic.TopicID] = append(request.Topics, topic), name
	}
	return request, names
}
