package broker

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/internal/broker/commitlog"
)

const (
	maxFetchBytes = 16 << 20
	maxFetchWait  = time.Minute

	// leaderEpoch is every partition's, for ever: readers see only what is durable,
	// so there is never a truncation to tell them of.
	leaderEpoch = 0

	readCommitted       = 1 // an isolation level
	firstFetchByTopicID = 13
)

// fetch makes no fetch session, so clients name all of their partitions each time.
func (s *session) fetch(req *kmsg.FetchRequest) (kmsg.Response, error) {
	s.releaseMemory() // it may wait for records
	if req.SessionEpoch > 0 {
		return &kmsg.FetchResponse{Version: req.Version, ErrorCode: kerr.FetchSessionIDNotFound.Code}, nil
	}
	topics, names := s.b.fetchedTopics(req)
	denied, err := s.deniedTopics(names, kmsg.ACLOperationRead)
	if err != nil {
		return nil, err
	}
	changed := make(chan struct{}, 1)
	for i, t := range req.Topics {
		for _, p := range t.Partitions {
			if log := topics[i].log(p.Partition); log != nil {
				log.Watch(changed)
				defer log.Unwatch(changed)
			}
		}
	}

	deadline := time.NewTimer(min(time.Duration(req.MaxWaitMillis)*time.Millisecond, maxFetchWait))
	defer deadline.Stop()
	for late := false; ; {
		response, enough := s.b.read(req, topics, denied)
		if enough || late {
			if s.restricted {
				s.logDenials(req, response)
			}
			return response, nil
		}
		select {
		case <-changed:
		case <-deadline.C:
			late = true
		case <-s.b.ctx.Done():
			return nil, errClosed
		}
	}
}

// fetchedTopics returns a request's topics in its order, with nil for an unknown one, and their names.
func (b *Broker) fetchedTopics(req *kmsg.FetchRequest) (topics []*topic, names []string) {
	all, settled := b.catalog.Load(), false
	for i := range req.Topics {
		wanted := &req.Topics[i]
		find := func() *topic {
			if req.Version >= firstFetchByTopicID {
				return all.byID[wanted.TopicID]
			}
			return all.byName[wanted.Topic]
		}
		if !settled && find() == nil {
			all, settled = b.settledCatalog(), true
		}
		t := find()
		if t != nil {
			wanted.Topic = t.name
		}
		if topics = append(topics, t); wanted.Topic != "" {
			names = append(names, wanted.Topic)
		}
	}
	return topics, names
}

// read answers a fetch with what there is, and reports whether that is worth sending at once.
func (b *Broker) read(req *kmsg.FetchRequest, topics []*topic, denied map[string]bool) (response *kmsg.FetchResponse, enough bool) {
	response = req.ResponseKind().(*kmsg.FetchResponse)
	room, size := min(int(req.MaxBytes), maxFetchBytes), 0
	for i, t := range req.Topics {
		answers := make([]kmsg.FetchResponseTopicPartition, len(t.Partitions))
		for j, p := range t.Partitions {
			answer := &answers[j]
			answer.Default()
			answer.Partition, answer.RecordBatches = p.Partition, []byte{} // librdkafka refuses null
			switch log := topics[i].log(p.Partition); {
			case denied[t.Topic]:
				answer.ErrorCode = kerr.TopicAuthorizationFailed.Code
			case topics[i] == nil && req.Version >= firstFetchByTopicID:
				answer.ErrorCode = kerr.UnknownTopicID.Code
			case log == nil:
				answer.ErrorCode = kerr.UnknownTopicOrPartition.Code
			case p.CurrentLeaderEpoch > leaderEpoch:
				answer.ErrorCode = kerr.UnknownLeaderEpoch.Code
			default:
				excerpt, err := log.Read(commitlog.Query{
					Offset: p.FetchOffset, MaxBytes: min(int(p.PartitionMaxBytes), room-size),
					AtLeastOne: size == 0, ReadCommitted: req.IsolationLevel == readCommitted,
				})
				fillFetched(answer, excerpt)
				answer.ErrorCode = b.codeOf(topicPartition{t.Topic, p.Partition}, err)
				if excerpt.More && room-size <= int(p.PartitionMaxBytes) {
					room = 0 // the response is full, so read no more batches in vain
				}
				size += len(excerpt.Batches)
				enough = enough || excerpt.More && size > 0
			}
			enough = enough || answer.ErrorCode != 0
		}
		response.Topics = append(response.Topics, kmsg.FetchResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: answers})
	}
	return response, enough || size >= int(req.MinBytes)
}

func fillFetched(answer *kmsg.FetchResponseTopicPartition, e commitlog.Excerpt) {
	answer.LogStartOffset, answer.LastStableOffset, answer.HighWatermark = e.Start, e.Stable, e.End
	if len(e.Batches) > 0 {
		answer.RecordBatches = e.Batches
	}
	for _, t := range e.Aborted {
		answer.AbortedTransactions = append(answer.AbortedTransactions,
			kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: t.Producer, FirstOffset: t.First})
	}
}
