package broker

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/internal/base/disk"
)

// commitsFile has, by producer ID, the transactions that commit, from before the
// engine hears of it. An entry counts only while one of its parts has no marker.
const commitsFile = "commits.json"

type commit struct {
	Parts   []part        `json:"parts"`
	Offsets []groupOffset `json:"offsets,omitempty"`
}

// A part is what a transaction has in one partition.
type part struct {
	TopicID     [16]byte `json:"topic_id"`
	Partition   int32    `json:"partition"`
	FirstOffset int64    `json:"first_offset"`
}

type groupPartition struct {
	Group     string `json:"group"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

// A groupOffset is an offset that a transaction commits.
type groupOffset struct {
	groupPartition
	TopicID     [16]byte `json:"topic_id"`
	Offset      int64    `json:"offset"`
	LeaderEpoch int32    `json:"leader_epoch"`
	Metadata    *string  `json:"metadata,omitempty"`
	Replaces    int64    `json:"replaces"` // the group's offset at the decision
}

// txnOffsetCommit notes the offsets that the engine accepts, since it has them in memory only.
func (s *session) txnOffsetCommit(req *kmsg.TxnOffsetCommitRequest) (kmsg.Response, error) {
	ts := s.b.transactions
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if err := ts.settle(req.ProducerID); err != nil {
		return nil, err
	}
	response, err := s.call(req)
	if err != nil {
		return nil, err
	}
	topics := s.b.catalog.Load()
	key := func(name string, id [16]byte, partition int32) groupPartition {
		if t := topics.byID[id]; t != nil { // later versions give no name
			name = t.name
		}
		return groupPartition{req.Group, name, partition}
	}
	accepted := map[groupPartition]bool{}
	for _, t := range response.(*kmsg.TxnOffsetCommitResponse).Topics {
		for _, p := range t.Partitions {
			accepted[key(t.Topic, t.TopicID, p.Partition)] = p.ErrorCode == 0
		}
	}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			if k := key(t.Topic, t.TopicID, p.Partition); accepted[k] && topics.byName[k.Topic] != nil {
				o := groupOffset{groupPartition: k, TopicID: topics.byName[k.Topic].id, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata}
				ts.track(req.TransactionalID, req.ProducerID, req.ProducerEpoch).offsets[k] = o
			}
		}
	}
	return response, nil
}

// currentOffsets returns a function that looks up committed offsets, and asks the engine once for each group.
func (e *engine) currentOffsets() func(groupPartition) int64 {
	groups := map[string]map[string]map[int32]kfake.GroupCommit{}
	return func(k groupPartition) int64 {
		if _, asked := groups[k.Group]; !asked {
			groups[k.Group] = e.commitsOf(k.Group)
		}
		if c, ok := groups[k.Group][k.Topic][k.Partition]; ok {
			return c.Offset
		}
		return -1
	}
}

// decide settles for good that a transaction commits.
func (ts *transactions) decide(t *transaction) error {
	current := ts.b.engine.currentOffsets()
	for k, o := range t.offsets {
		o.Replaces = current(k)
		t.offsets[k] = o
	}
	t.commits = true
	err := ts.saveCommits()
	t.commits = err == nil
	return err
}

// saveCommits makes the decisions durable, and the records that they are about.
func (ts *transactions) saveCommits() error {
	commits, topics := map[int64]commit{}, ts.b.catalog.Load().byName
	for _, t := range ts.open {
		if !t.commits {
			continue
		}
		c := commit{Offsets: slices.Collect(maps.Values(t.offsets))}
		for log, tp := range t.logs {
			if err := log.SyncAll(); err != nil {
				return err
			}
			for _, open := range log.OpenTransactions() {
				if topic := topics[tp.topic]; open.Producer == t.producer && topic.log(tp.partition) == log {
					c.Parts = append(c.Parts, part{topic.id, tp.partition, open.First})
				}
			}
		}
		commits[t.producer] = c
	}
	return disk.WriteJSON(ts.b.dir.file(commitsFile), commits)
}

// commitAgain repeats in the engine a commit that a crash or a failed write cut
// short. It then has the offsets, and tells a producer that asks again the truth.
func (ts *transactions) commitAgain(t *transaction) error {
	if t.stored {
		return nil
	}
	e := ts.b.engine
	described, err := e.call(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{t.id}})
	if err != nil {
		return err
	}
	now := described.(*kmsg.DescribeTransactionsResponse).TransactionStates[0]
	if now.ErrorCode != 0 { // the ID has moved on, so the engine did end the transaction
		return e.dir.syncState()
	}
	if err := e.begin(t.id, now.ProducerID, now.ProducerEpoch); err != nil {
		return err
	}
	current := e.currentOffsets()
	for k, o := range t.offsets {
		if offset := current(k); offset != o.Replaces && offset != o.Offset || ts.b.catalog.Load().byID[o.TopicID] == nil {
			continue // a later commit stands, and a topic that is made anew starts without one
		}
		_, err := e.call(&kmsg.TxnOffsetCommitRequest{
			Version: 5, TransactionalID: t.id, ProducerID: now.ProducerID, ProducerEpoch: now.ProducerEpoch, Group: k.Group, Generation: -1,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: k.Topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{
				{Partition: k.Partition, Offset: o.Offset, LeaderEpoch: o.LeaderEpoch, Metadata: o.Metadata},
			}}},
		})
		if err != nil {
			return err
		}
	}
	ended, err := e.store(e.call, &kmsg.EndTxnRequest{TransactionalID: t.id, ProducerID: now.ProducerID, ProducerEpoch: now.ProducerEpoch, Commit: true})
	if err == nil {
		err = kerr.ErrorForCode(ended.(*kmsg.EndTxnResponse).ErrorCode)
	}
	t.stored = err == nil
	return err
}
