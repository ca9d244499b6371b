//go:build servers

package broker

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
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

func TestAnIdempotentProducerOutlastsEveryKindOfRestart(t *testing.T) {
	t.Parallel()
	worker := harness.StartWorker(t, harness.Props{"broker.listeners": "PLAINTEXT://" + harness.FreeAddress(t)})
	kafka := worker.Broker()
	producer := kafka.NewClient(kgo.AllowAutoTopicCreation(), kgo.ProducerLinger(0), kgo.StopProducerOnDataLossDetected(),
		kgo.MaxBufferedRecords(100), kgo.MetadataMinAge(50*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }))

	var acknowledged atomic.Int64
	var stop atomic.Bool
	var producing sync.WaitGroup
	producing.Go(func() {
		for n := int64(0); !stop.Load() && t.Context().Err() == nil; n++ {
			producer.Produce(t.Context(), &kgo.Record{Topic: "t", Value: harness.Numbered{N: n}.JSON()}, func(_ *kgo.Record, err error) {
				if err != nil && !stop.Swap(true) {
					t.Errorf("record %d: %v", n, err)
				}
				acknowledged.Add(1)
			})
		}
	})
	progress := func() {
		before := acknowledged.Load()
		harness.Eventually(t, "records to be acknowledged", func() bool { return acknowledged.Load() > before+500 || stop.Load() })
	}
	for _, signal := range []os.Signal{syscall.SIGTERM, os.Kill, os.Kill, syscall.SIGTERM, os.Kill} {
		progress()
		worker.Signal(signal)
		worker.Wait()
		worker.Start()
	}
	progress()
	stop.Store(true)
	producing.Wait()
	harness.Check(t, producer.Flush(kafka.Context()))

	reader := kafka.NewClient(kgo.ConsumeTopics("t"))
	for ctx, read := kafka.Context(), int64(0); read < acknowledged.Load(); {
		fetches := reader.PollFetches(ctx)
		harness.Check(t, fetches.Err())
		for _, r := range fetches.Records() {
			if string(r.Value) != string(harness.Numbered{N: read}.JSON()) {
				t.Fatalf("record %d is %s", read, r.Value)
			}
			read++
		}
	}
}

func TestMoreTopicsThanDescriptors(t *testing.T) {
	t.Parallel()
	worker := harness.NewWorker(t, nil)
	limited := filepath.Join(t.TempDir(), "limited")
	harness.Check(t, os.WriteFile(limited, []byte("#!/bin/sh\nulimit -n 128\nexec '"+worker.Path+"' \"$@\"\n"), 0o600))
	worker.Path, worker.Args = "/bin/sh", append([]string{limited}, worker.Args...)
	worker.Start()

	var topics []string
	for i := range 300 {
		topics = append(topics, "t"+strconv.Itoa(i))
	}
	for round, end := range []func(){func() {
		if code := worker.Stop(); code != 0 {
			t.Errorf("the worker exits with %d", code)
		}
	}, worker.Kill, func() {}} {
		kafka := worker.Broker()
		var records []*kgo.Record
		for _, topic := range topics {
			records = append(records, &kgo.Record{Topic: topic})
		}
		harness.Check(t, kafka.NewClient(kgo.AllowAutoTopicCreation(), kgo.MetadataMinAge(50*time.Millisecond)).ProduceSync(kafka.Context(), records...).FirstErr())
		reader := kafka.NewClient(kgo.ConsumeTopics(topics...), kgo.FetchMaxWait(100*time.Millisecond))
		for ctx, read := kafka.Context(), 0; read < (round+1)*len(topics); {
			fetches := reader.PollFetches(ctx)
			harness.Check(t, fetches.Err())
			read += fetches.NumRecords()
		}
		if end(); !worker.Running() {
			worker.Start()
		}
	}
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
