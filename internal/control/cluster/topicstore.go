package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/throttle"
	"github.com/sinkworker/sinkworker/internal/kafka"
)

const (
	// keyPrefix starts each record's key, and holds the version of the format.
	keyPrefix = "sinkworker/1/"

	// endKey follows a deletion. Compaction could remove a log's last record if
	// that were a tombstone, and no reader would ever reach the end.
	endKey = "end"

	storeTimeout = 15 * time.Second
)

// topicStore keeps entries in the first partition of a compacted topic.
type topicStore struct {
	spec    topicSpec
	client  *kgo.Client
	explain func(error) error
	apply   func(...entry)
	log     *slog.Logger
	done    chan struct{}

	mu       sync.Mutex
	next     int64               // the offset after the last record applied
	advanced chan struct{}       // closed when next moves
	foreign  map[string]struct{} // live keys that are not ours, up to maxForeignKeys
}

const maxForeignKeys = 1000

func openTopicStore(spec topicSpec, newClient clientMaker, explain func(error) error, log *slog.Logger, apply func(...entry)) (*topicStore, error) {
	client, err := newClient(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{spec.name: {0: kgo.NewOffset().AtStart()}}),
		kgo.KeepControlRecords(), // one may be the last in a topic of Java Connect's
		kgo.FetchMaxBytes(4<<20), kgo.FetchMaxWait(2*time.Second),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.RecordDeliveryTimeout(storeTimeout),
	)
	if err != nil {
		return nil, err
	}
	s := &topicStore{
		spec: spec, client: client, explain: explain, apply: apply, log: log,
		done: make(chan struct{}), advanced: make(chan struct{}), foreign: map[string]struct{}{},
	}
	go s.follow()
	return s, nil
}

// prepare creates the topic if it is missing, and reads it to its end. It
// returns how many partitions it has.
func (s *topicStore) prepare(ctx context.Context) (partitions int, err error) {
	admin := kadm.NewClient(s.client)
	topics, err := admin.ListTopics(ctx, s.spec.name)
	if err == nil {
		err = topics[s.spec.name].Err
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		if err = s.spec.Create(ctx, s.client, s.spec.name); err == nil {
			s.client.ForceMetadataRefresh()
		}
	}
	if errors.Is(err, kerr.InvalidReplicationFactor) || errors.Is(err, kerr.InvalidConfig) {
		return 0, connect.ConfigError(s.spec.key, "cannot create the topic %s: %v", s.spec.name, err)
	}
	if err != nil {
		return 0, s.failed("open", err)
	}
	return len(topics[s.spec.name].Partitions), s.catchUp(ctx)
}

// requireCompaction refuses a topic whose retention would delete connectors. It
// trusts one whose config we may not read.
func (s *topicStore) requireCompaction(ctx context.Context) error {
	described, _ := kadm.NewClient(s.client).DescribeTopicConfigs(ctx, s.spec.name)
	for _, topic := range described {
		for _, config := range topic.Configs {
			if config.Key == "cleanup.policy" && config.MaybeValue() != "compact" {
				return connect.ConfigError(s.spec.key, "the topic %s has cleanup.policy=%s, so retention would delete from it: set it to compact",
					s.spec.name, config.MaybeValue())
			}
		}
	}
	return nil
}

// requireOurs refuses a topic that holds somebody else's records.
func (s *topicStore) requireOurs() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.foreign {
		if strings.HasPrefix(key, "sinkworker/") {
			return connect.ConfigError(s.spec.key, "the topic %s was written by a newer release of sinkworker", s.spec.name)
		}
	}
	for key := range s.foreign {
		return connect.ConfigError(s.spec.key, "the topic %s holds records of Java Connect or another program, such as the key %.80q, and was left untouched: "+
			"name a new topic and a new %s, and copy the connectors with `sinkworker import URL --out DIR`", s.spec.name, key, groupKey)
	}
	return nil
}

func (s *topicStore) follow() {
	defer close(s.done)
	var warnings throttle.Throttle
	for {
		fetches := s.client.PollFetches(context.Background())
		if fetches.IsClientClosed() {
			return
		}
		if err := fetches.Err(); err != nil && warnings.Allow("") {
			s.log.Warn("running connectors carry on, but changes are not seen", "error", s.failed("read", err))
		}
		if records := fetches.Records(); len(records) > 0 {
			s.take(records)
		}
	}
}

func (s *topicStore) take(records []*kgo.Record) {
	var ours []entry
	for _, r := range records {
		if key, ok := strings.CutPrefix(string(r.Key), keyPrefix); ok {
			ours = append(ours, entry{key, r.Value})
		} else if !r.Attrs.IsControl() {
			s.noteForeign(string(r.Key), r.Value != nil)
		}
	}
	s.apply(ours...)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.next = records[len(records)-1].Offset + 1
	close(s.advanced)
	s.advanced = make(chan struct{})
}

func (s *topicStore) noteForeign(key string, live bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !live {
		delete(s.foreign, key)
	} else if len(s.foreign) < maxForeignKeys {
		s.foreign[key] = struct{}{}
	}
}

func (s *topicStore) put(ctx context.Context, entries ...entry) error {
	if len(entries) == 0 {
		return nil
	}
	if entries[len(entries)-1].value == nil {
		entries = append(entries[:len(entries):len(entries)], set(endKey, true))
	}
	records := make([]*kgo.Record, len(entries))
	for i, e := range entries {
		records[i] = &kgo.Record{Topic: s.spec.name, Key: []byte(keyPrefix + e.key), Value: e.value}
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := kafka.Produce(ctx, s.client, records); err != nil {
		return fmt.Errorf("%w; the change may still take effect", s.failed("write to", err))
	}
	return s.await(ctx, records[len(records)-1].Offset+1)
}

func (s *topicStore) catchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	partition := map[string][]int32{s.spec.name: {0}}
	end, known := kafka.ListOffsets(ctx, s.client, kafka.LogEnd, partition)[s.spec.name][0]
	if !known {
		return s.failed("read", errors.New("no broker says where it ends"))
	}
	s.mu.Lock()
	untouched := s.next == 0
	s.mu.Unlock()
	if untouched && kafka.ListOffsets(ctx, s.client, kafka.LogStart, partition)[s.spec.name][0] == end {
		return nil
	}
	return s.await(ctx, end)
}

func (s *topicStore) await(ctx context.Context, offset int64) error {
	for {
		s.mu.Lock()
		next, advanced := s.next, s.advanced
		s.mu.Unlock()
		if next >= offset {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return s.failed("read", fmt.Errorf("at offset %d of %d: %w", next, offset, ctx.Err()))
		}
	}
}

func (s *topicStore) failed(action string, err error) error {
	return connect.Outage(fmt.Errorf("cannot %s the topic %s (%s): %w", action, s.spec.name, s.spec.key, s.explain(err)))
}

func (s *topicStore) close() {
	s.client.Close()
	<-s.done
}
