package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Kafka is a test's connection to a cluster.
type Kafka struct {
	Bootstrap string
	Client    *kgo.Client
	Admin     *kadm.Client

	// Encode makes the value of a numbered record. It is [Numbered.JSON] unless the test replaces it.
	Encode func(Numbered) []byte

	t       T
	options []kgo.Opt
	created sync.Map // of topic names
}

// Attach connects to any cluster, such as an embedded broker or, from a subtest, the parent's [Cluster].
func Attach(t T, bootstrap string, options ...kgo.Opt) *Kafka {
	t.Helper()
	k := &Kafka{Bootstrap: bootstrap, Encode: Numbered.JSON, t: t, options: options}
	k.Client = k.NewClient()
	k.Admin = kadm.NewClient(k.Client)
	return k
}

// NewClient returns another client, which is closed when the test ends. It writes each record to the partition
// that the record names.
func (k *Kafka) NewClient(options ...kgo.Opt) *kgo.Client {
	k.t.Helper()
	client := k.dial(options...)
	k.t.Cleanup(client.Close)
	return client
}

func (k *Kafka) dial(options ...kgo.Opt) *kgo.Client {
	k.t.Helper()
	client, err := kgo.NewClient(slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(strings.Split(k.Bootstrap, ",")...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
		kgo.UnknownTopicRetries(-1),
		kgo.DisableClientMetrics(),
	}, k.options, options)...)
	Check(k.t, err)
	return client
}

// Context returns a context that ends after [Patience].
func (k *Kafka) Context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	k.t.Cleanup(cancel)
	return ctx
}

// NewTopic creates a topic with a [Unique] name and returns it.
func (k *Kafka) NewTopic(name string, partitions int) string {
	k.t.Helper()
	name = Unique(name)
	k.CreateTopics(partitions, name)
	return name
}

// CreateTopics creates topics and waits until they can be used.
func (k *Kafka) CreateTopics(partitions int, topics ...string) {
	k.t.Helper()
	k.CreateTopicsWith(nil, partitions, topics...)
}

// CreateTopicsWith is CreateTopics with a config, such as max.message.bytes.
func (k *Kafka) CreateTopicsWith(config Props, partitions int, topics ...string) {
	k.t.Helper()
	pointers := map[string]*string{}
	for key, value := range config {
		pointers[key] = &value
	}
	for batch := range slices.Chunk(topics, 200) {
		created, err := k.Admin.CreateTopics(k.Context(), int32(partitions), -1, pointers, batch...)
		Check(k.t, errors.Join(err, created.Error()))
		for _, topic := range batch {
			k.created.Store(topic, true)
		}
		k.waitPartitions(partitions, batch)
	}
}

// GrowTopic raises a topic's number of partitions to total.
func (k *Kafka) GrowTopic(topic string, total int) {
	k.t.Helper()
	grown, err := k.Admin.UpdatePartitions(k.Context(), total, topic)
	Check(k.t, errors.Join(err, grown.Error()))
	k.waitPartitions(total, []string{topic})
}

// DeleteTopics deletes topics and waits until they are gone.
func (k *Kafka) DeleteTopics(topics ...string) {
	k.t.Helper()
	deleted, err := k.Admin.DeleteTopics(k.Context(), topics...)
	Check(k.t, errors.Join(err, deleted.Error()))
	k.waitPartitions(0, topics)
	k.Client.PurgeTopicsFromClient(topics...)
}

func (k *Kafka) deleteCreatedTopics() {
	var topics []string
	for topic := range k.created.Range {
		topics = append(topics, topic.(string))
	}
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	_, _ = k.Admin.DeleteTopics(ctx, topics...) // only tidying up
}

func (k *Kafka) waitPartitions(want int, topics []string) {
	k.t.Helper()
	Retry(k.t, "a change of topics", func() error {
		counts, err := k.partitionCounts(topics...)
		for _, topic := range topics {
			if err == nil && counts[topic] != want {
				err = fmt.Errorf("%s has %d partitions, want %d", topic, counts[topic], want)
			}
		}
		return err
	})
}

// partitionCounts asks the brokers themselves, where kadm would answer from a cache. It fails until they agree.
func (k *Kafka) partitionCounts(topics ...string) (map[string]int, error) {
	ask := func(broker kmsg.Requestor) (*kmsg.MetadataResponse, map[string]int, error) {
		request := kmsg.NewPtrMetadataRequest()
		for _, topic := range topics {
			request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
		}
		metadata, err := request.RequestWith(k.Context(), broker)
		if err != nil {
			return nil, nil, err
		}
		counts := map[string]int{}
		for _, topic := range metadata.Topics {
			counts[*topic.Topic] = len(topic.Partitions)
		}
		return metadata, counts, nil
	}
	metadata, counts, err := ask(k.Client)
	if err != nil || len(metadata.Brokers) == 1 {
		return counts, err
	}
	for _, broker := range metadata.Brokers {
		if _, own, err := ask(k.Client.Broker(int(broker.NodeID))); err != nil || !maps.Equal(own, counts) {
			return nil, errors.Join(err, fmt.Errorf("broker %d sees %v, and another %v", broker.NodeID, own, counts))
		}
	}
	return counts, nil
}

// Produce writes records and waits until they are acknowledged.
func (k *Kafka) Produce(records ...*kgo.Record) {
	k.t.Helper()
	client := k.dial() // a new one knows of new partitions and re-created topics
	defer client.Close()
	Check(k.t, client.ProduceSync(k.Context(), records...).FirstErr())
}

// ProduceValues writes values without keys to a topic's first partition.
func (k *Kafka) ProduceValues(topic string, values ...string) {
	k.t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Value: []byte(value)})
	}
	k.Produce(records...)
}

// Consume reads a topic from its start until it has at least count records.
func (k *Kafka) Consume(topic string, count int) []*kgo.Record {
	k.t.Helper()
	client := k.dial(kgo.ConsumeTopics(topic), kgo.FetchMaxWait(200*time.Millisecond))
	defer client.Close()
	var records []*kgo.Record
	for ctx := k.Context(); len(records) < count; {
		records = append(records, client.PollFetches(ctx).Records()...)
		if ctx.Err() != nil {
			k.t.Fatalf("waited %v for %d records in %s, and got %d", Patience, count, topic, len(records))
		}
	}
	return records
}

// Committed returns a group's committed offsets in a topic, by partition. A connector's group is "connect-" and its name.
func (k *Kafka) Committed(group, topic string) map[int32]int64 {
	k.t.Helper()
	fetched, err := k.Admin.FetchOffsets(k.Context(), group)
	if !errors.Is(err, kerr.GroupIDNotFound) {
		Check(k.t, err)
	}
	offsets := map[int32]int64{}
	for partition, committed := range fetched[topic] {
		if committed.At >= 0 {
			offsets[partition] = committed.At
		}
	}
	return offsets
}

// WaitCommitted waits until a group has committed the end of each partition of the topics.
func (k *Kafka) WaitCommitted(group string, topics ...string) {
	k.t.Helper()
	Retry(k.t, group+" to commit", func() error {
		ends, err := k.Admin.ListEndOffsets(k.Context(), topics...)
		if err = errors.Join(err, ends.Error()); err != nil {
			return err
		}
		for _, topic := range topics {
			committed := k.Committed(group, topic)
			for partition, end := range ends[topic] {
				if committed[partition] != end.Offset {
					return fmt.Errorf("%s/%d is at %d of %d", topic, partition, committed[partition], end.Offset)
				}
			}
		}
		return nil
	})
}
