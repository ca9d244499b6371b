package worker

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters"
	"github.com/sinkworker/sinkworker/internal/records/transforms"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type props = map[string]string

// fixture is a broker that speaks Kafka's protocol, and a destination in memory.
type fixture struct {
	*testing.T
	broker   *kfake.Cluster
	client   *kgo.Client
	admin    *kadm.Client
	store    *store
	registry *connect.Registry
	log      logBuffer
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return newSerialFixture(t)
}

func newSerialFixture(t *testing.T) *fixture {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(100*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	f := &fixture{T: t, broker: broker, registry: new(connect.Registry)}
	f.store = &store{cursors: map[partitionName]connect.Cursor{}, owners: map[connect.Partition]*memoryWriter{}, broken: map[string]error{}}
	f.client = f.newClient()
	f.admin = kadm.NewClient(f.client)
	converters.Register(f.registry)
	transforms.Register(f.registry)
	f.registry.Sinks.Add(connect.Class[connect.Sink]{
		Name: "memory",
		Keys: connect.Keys{{Name: "password", Type: connect.PasswordKey}},
		New: func(cfg *connect.Config) (connect.Sink, error) {
			return &memorySink{store: f.store, exactlyOnce: cfg.ExactlyOnce()}, nil
		},
	})
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(f.log.String())
		}
	})
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) newClient(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(f.broker.ListenAddrs()...), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(10*time.Millisecond), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	f.check(err)
	f.Cleanup(client.Close)
	return client
}

func (f *fixture) newWorker(more props) *Worker {
	f.Helper()
	all := props{
		"bootstrap.servers": f.broker.ListenAddrs()[0], "state.dir": f.TempDir(),
		"topics.discovery.interval.ms": "20", "offset.flush.interval.ms": "20",
		"consumer.fetch.max.wait.ms": "20", "consumer.heartbeat.interval.ms": "50",
	}
	maps.Copy(all, more)
	w, problems := New(Options{Props: all, Registry: f.registry, Log: slog.New(slog.NewTextHandler(&f.log, nil))})
	f.check(problems.Err())
	f.Cleanup(w.Close)
	return w
}

func connectorProps(more props) props {
	all := props{"name": "c", "connector.class": "memory", "topics.pattern": `in.*`, "errors.retry.delay.max.ms": "20"}
	maps.Copy(all, more)
	return all
}

func (f *fixture) startOn(w *Worker, more props) *Connector {
	f.Helper()
	c := w.Start(connectorProps(more))
	f.check(c.err)
	c.Run(0)
	return c
}

func (f *fixture) start(more props) *Connector { return f.startOn(f.newWorker(nil), more) }

func (f *fixture) createTopic(name string, partitions int32) {
	f.Helper()
	_, err := f.admin.CreateTopic(f.Context(), partitions, 1, nil, name)
	f.check(err)
}

func (f *fixture) deleteTopic(name string) {
	f.Helper()
	_, err := f.admin.DeleteTopic(f.Context(), name)
	f.check(err)
	f.client.PurgeTopicsFromClient(name)
}

func (f *fixture) produce(topic string, partition int32, values ...string) {
	f.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)})
	}
	f.check(f.client.ProduceSync(f.Context(), records...).FirstErr())
}

func (f *fixture) consume(topic string, count int) []*kgo.Record {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), patience)
	defer cancel()
	client := f.newClient(kgo.ConsumeTopics(topic))
	var records []*kgo.Record
	for len(records) < count {
		records = append(records, client.PollFetches(ctx).Records()...)
		f.check(ctx.Err())
	}
	return records
}

const patience = 30 * time.Second

func (f *fixture) eventually(what string, done func() bool) {
	f.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("timed out waiting until %s; the store holds %q", what, f.store.values())
		}
	}
}

// awaitStore waits for as many durable values as wanted, and compares them in any order.
func (f *fixture) awaitStore(want ...string) {
	f.Helper()
	f.eventually(fmt.Sprint(len(want), " values are durable"), func() bool { return len(f.store.values()) >= len(want) })
	got := f.store.values()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		f.Fatalf("durable values (-want +got):\n%s", diff)
	}
}

func (f *fixture) committed(topic string, partition int32) int64 {
	offsets, _ := f.admin.FetchOffsets(f.Context(), "connect-c")
	if offset, ok := offsets.Lookup(topic, partition); ok {
		return offset.At
	}
	return -1
}

func (f *fixture) awaitCommit(topic string, partition int32, want int64) {
	f.Helper()
	f.eventually(fmt.Sprintf("%s-%d is committed at %d", topic, partition, want), func() bool { return f.committed(topic, partition) == want })
}

func (f *fixture) awaitLog(text string) {
	f.Helper()
	f.eventually("the log says "+text, func() bool { return strings.Contains(f.log.String(), text) })
}

func (f *fixture) awaitState(c *Connector, want State) TaskStatus {
	f.Helper()
	var task TaskStatus
	f.eventually("the task is "+string(want), func() bool {
		task = c.Status().Tasks[0]
		return task.State == want
	})
	return task
}

func (f *fixture) awaitPartitions(c *Connector, want int) {
	f.Helper()
	f.eventually(fmt.Sprint("the task owns ", want), func() bool { return c.Status().Tasks[0].Partitions == want })
}

func (f *fixture) awaitFailures(c *Connector, count uint64) {
	f.Helper()
	f.eventually("the task has retried", func() bool { return c.Stats().DestinationErrors >= count })
}

// awaitHolds waits for exactly these holds, each given as topic-partition@offset.
func (f *fixture) awaitHolds(c *Connector, want ...string) (held []Hold) {
	f.Helper()
	f.eventually(fmt.Sprint("the holds are ", want), func() bool {
		held = c.Status().Held
		return slices.EqualFunc(held, want, func(h Hold, want string) bool {
			return fmt.Sprintf("%s-%d@%d", h.Topic, h.Partition, h.Offset) == want
		})
	})
	return held
}

// answerWithError fails each request of a kind for as long as failing is set.
func (f *fixture) answerWithError(key kmsg.Key, failing *atomic.Bool, fail func(kmsg.Response)) {
	f.broker.ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.broker.KeepControl()
		reply := request.ResponseKind()
		fail(reply)
		return reply, nil, failing.Load()
	})
}

func numbers(from, to int) []string {
	var values []string
	for n := from; n < to; n++ {
		values = append(values, fmt.Sprint(n))
	}
	return values
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
