package worker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/subscription"
)

const leaveTimeout = 3 * time.Second

// source is a task's side of Kafka, and the only holder of its client.
type source struct {
	*runner
	client *kgo.Client

	rebalances chan *rebalance
	leave      func()        // calls leaveGroup once
	closed     chan struct{} // tells the client's callbacks that nobody will answer

	topics        map[string]subscription.Topic // as handed to the client
	formerIDs     map[string]connect.TopicID
	doubted       map[string]bool // paused until resubscribeAt
	resubscribeAt time.Time
}

func newSource(r *runner) (s *source, err error) {
	s = &source{
		runner: r, rebalances: make(chan *rebalance), closed: make(chan struct{}),
		formerIDs: map[string]connect.TopicID{}, doubted: map[string]bool{},
	}
	s.leave = sync.OnceFunc(s.leaveGroup)
	p := r.plan
	opts := append(p.consumer.GroupOptions(p.group.ID, p.exactlyOnce, r.memoryShare), s.groupOptions()...)
	if p.transactionTopic != "" {
		opts = append(opts, kgo.FetchMaxWait(orderedFetchWait))
	}
	s.client, err = p.consumer.NewClient(fmt.Sprintf("connector-consumer-%s-%d", p.name, r.id), r.log, opts...)
	if err != nil {
		return nil, connect.ConfigError("consumer.*", "%v", err)
	}
	return s, nil
}

// poll returns all that is fetched. If nothing is, it tries for as long as wait runs.
func (s *source) poll(wait func(polled <-chan struct{})) kgo.Fetches {
	//nolint:staticcheck // a nil context asks the client not to wait
	fetches := s.client.PollFetches(nil)
	if len(fetches) > 0 {
		return fetches
	}
	ctx, cancel := context.WithCancel(context.Background())
	polled := make(chan struct{})
	go func() {
		defer close(polled)
		fetches = s.client.PollFetches(ctx)
	}()
	wait(polled)
	cancel()
	<-polled
	return fetches
}

// follow makes the client match the partitions' states. It changes all at once:
// each pause copies the client's whole list, and each seek ends every fetch.
func (s *source) follow(moved partitionSet) {
	var pause, resume []*partition
	seeks := make(map[string]map[int32]kgo.EpochOffset)
	for p := range moved {
		switch {
		case (p.state == parked || p.state == done) && !p.paused:
			p.paused, pause = true, append(pause, p)
		case (p.state == seeking || p.state == gone) && p.paused:
			p.paused, resume = false, append(resume, p)
		}
		if p.state == seeking && p.read != p.written {
			setIn(seeks, p.Topic, p.Index, kgo.EpochOffset{Epoch: p.epoch, Offset: p.written})
		}
	}
	s.client.SetOffsets(seeks)
	s.setPauses(pause, resume)
}

func (s *source) setPauses(pause, resume []*partition) {
	if len(resume) > 0 {
		s.client.ResumeFetchPartitions(indexesOf(resume))
	}
	if len(pause) > 0 {
		s.client.PauseFetchPartitions(indexesOf(pause))
	}
}

// listOffsets asks for one end of each log. A partition with no answer is left out.
func (s *source) listOffsets(ctx context.Context, end int64, partitions []*partition) Offsets {
	ctx, cancel := context.WithTimeout(ctx, s.worker.commitTimeout)
	defer cancel()
	return kafka.ListOffsets(ctx, s.client, end, indexesOf(partitions))
}

// laterStarts returns where partitions with no offset start now: see [runner.startTime].
func (s *source) laterStarts(ctx context.Context, at time.Time, partitions []*partition) Offsets {
	ctx, cancel := context.WithTimeout(ctx, s.worker.commitTimeout)
	defer cancel()
	return kafka.OffsetsAt(ctx, s.client, at, s.plan.readsCommitted(), indexesOf(partitions))
}

// epochEnds returns where each partition's leader epoch ends in today's log.
func (s *source) epochEnds(ctx context.Context, partitions []*partition) Offsets {
	ctx, cancel := context.WithTimeout(ctx, s.worker.commitTimeout)
	defer cancel()
	epochs := make(map[string]map[int32]int32)
	for _, p := range partitions {
		if p.epoch != unknown {
			setIn(epochs, p.Topic, p.Index, p.epoch)
		}
	}
	return kafka.EpochEnds(ctx, s.client, epochs)
}

// leaveGroup touches none of the task's state, so that another goroutine can
// free the partitions of a task that is stuck in its sink.
func (s *source) leaveGroup() {
	close(s.closed)
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	if err := s.client.LeaveGroupContext(ctx); err != nil {
		s.log.Warn("cannot leave the group; the other members will wait out the session", "error", err)
		go s.client.Close() // it would wait for the same broker
		return
	}
	s.client.Close()
}

func indexesOf(partitions []*partition) map[string][]int32 {
	byTopic := make(map[string][]int32)
	for _, p := range partitions {
		byTopic[p.Topic] = append(byTopic[p.Topic], p.Index)
	}
	return byTopic
}

func indexesOfTopics(topics []subscription.Topic) map[string][]int32 {
	byTopic := make(map[string][]int32, len(topics))
	for _, topic := range topics {
		for index := range topic.Partitions {
			byTopic[topic.Name] = append(byTopic[topic.Name], index)
		}
	}
	return byTopic
}

func setIn[V any](byTopic map[string]map[int32]V, topic string, index int32, value V) {
	if byTopic[topic] == nil {
		byTopic[topic] = make(map[int32]V)
	}
	byTopic[topic][index] = value
}
