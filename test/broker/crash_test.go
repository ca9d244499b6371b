//go:build servers

package broker

import (
	"context"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestAcknowledgedRecordsSurviveKill(t *testing.T) {
	t.Parallel()
	out := filepath.Join(t.TempDir(), "out.jsonl")
	worker := harness.StartWorker(t, harness.Props{"broker.num.partitions": "3", "broker.log.segment.bytes": "1048576"}, harness.Props{
		"name": "copy", "connector.class": "file", "topics.pattern": "auto-.*", "file": out,
		// Had the group to wait for the member that was killed, this test would time out.
		"consumer.override.session.timeout.ms": "300000",
	})
	kafka := worker.Broker()

	var acknowledged atomic.Int64
	for _, topic := range []string{"auto-a", "auto-b", "auto-c"} { // each is created by its first record
		ctx, cancel := context.WithCancel(t.Context())
		producer := kafka.NewClient(kgo.AllowAutoTopicCreation(), kgo.ProducerLinger(0))
		before, done := acknowledged.Load(), make(chan struct{})
		go func() {
			defer close(done)
			for n := before; ; n++ {
				record := &kgo.Record{Topic: topic, Partition: int32(n % 3), Value: harness.Numbered{N: n}.JSON()}
				if producer.ProduceSync(ctx, record).FirstErr() != nil {
					return
				}
				acknowledged.Store(n + 1)
			}
		}()
		harness.Eventually(t, "records to be acknowledged", func() bool { return acknowledged.Load() > before+500 })
		harness.WaitNumbered(t, out, 0, before+1) // the sink is a member of its group
		worker.Kill()                             // in the middle of producing
		cancel()
		producer.Close() // so that no retry can repair a loss
		<-done
		worker.Start()
		kafka = worker.Broker()
	}

	// The sink is at least once, so only a reader of its own shows what the log holds.
	held := map[string]bool{}
	reader := kafka.NewClient(kgo.ConsumeTopics("auto-a", "auto-b", "auto-c"), kgo.FetchMaxWait(100*time.Millisecond))
	ctx := kafka.Context()
	for n := range acknowledged.Load() {
		for want := string(harness.Numbered{N: n}.JSON()); !held[want]; {
			fetches := reader.PollFetches(ctx)
			if err := fetches.Err(); err != nil {
				t.Fatalf("record %d of %d is missing: %v", n, acknowledged.Load(), err)
			}
			fetches.EachRecord(func(r *kgo.Record) { held[string(r.Value)] = true })
		}
	}
	harness.WaitNumbered(t, out, 0, acknowledged.Load())
}

func TestASecondWorkerCannotOpenTheFolder(t *testing.T) {
	t.Parallel()
	first := harness.StartWorker(t, nil)
	first.WaitLog("embedded broker listening")
	second := harness.StartWorker(t, harness.Props{"broker.log.dirs": filepath.Join(first.Props["state.dir"], "broker")})
	if code := second.Wait(); code != 1 || !strings.Contains(second.Log(), "in use by another sinkworker") {
		t.Errorf("the second worker exits with %d:\n%s", code, second.Log())
	}
	if code := first.Stop(); code != 0 {
		t.Errorf("the first worker exits with %d", code)
	}
}
