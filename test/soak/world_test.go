//go:build servers

package soak

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// world is a three-broker Kafka, a cluster of workers, the sinks, and a stream of records.
type world struct {
	t      *testing.T
	random *rand.Rand
	start  time.Time
	kafka  *harness.Cluster
	sinks  []*sink

	plugins []string
	workers []*harness.Worker // after the upgrade the first never ends, so that a leak shows
	away    *harness.Worker   // killed, frozen or stopped just now

	source    *source
	stream    *harness.Stream
	topics    []string
	delivered int64 // every sink has committed the numbers below it
}

// newWorld has records flow through the latest release, into the sinks that it has.
func newWorld(t *testing.T, random *rand.Rand, sinks []string) *world {
	w := &world{t: t, random: random, topics: slices.Concat(lastingTopics, passingTopics[:1])}
	old := harness.BuildRelease(t, harness.ReleasedCommits[len(harness.ReleasedCommits)-1])
	w.plugins = []string{filepath.Dir(harness.Build(t, "./examples/sinkworker-plugin-csv"))}
	w.kafka = harness.StartKafka(t, harness.KafkaOptions{Brokers: 3, Proxied: true, Props: harness.Props{
		"auto.create.topics.enable": "false", "broker.session.timeout.ms": "4000", "broker.heartbeat.interval.ms": "500",
	}})
	w.kafka.CreateTopics(3, w.topics...)
	for _, name := range sinks {
		w.sinks = append(w.sinks, w.startSink(name))
	}
	for range 2 {
		worker := w.newWorker()
		worker.Path, worker.Env = old.Program, []string{"CONNECT_PLUGIN_PATH=" + old.Plugins}
		worker.Start()
	}
	w.awaitWorkers(2)

	w.start = time.Now()
	w.source = &source{start: w.start}
	w.stream = w.kafka.StartLoad(harness.Load{PerSecond: *rate, CatchesUp: true, Records: w.source.records}, w.topics...)
	w.connect(false)
	return w
}

// upgrade replaces one worker at a time, the second after a kill, and adds the sinks that are new.
func (w *world) upgrade() {
	for i, end := range []func(*harness.Worker){w.terminate, (*harness.Worker).Kill} {
		w.logf("upgrade a worker")
		worker := w.workers[i]
		end(worker)
		worker.Path, worker.Env = harness.Binary(w.t), nil
		worker.Start()
		w.cutConnections()
		w.awaitDelivery()
	}
	w.connect(true)
}

func (w *world) connect(isNew bool) {
	for _, s := range w.sinks {
		if s.isNew == isNew {
			w.configure(s, s.usual)
			s.isConnected = true
		}
	}
	w.awaitDelivery()
}

// finish ends the streams, replays what can be, and stops the workers.
func (w *world) finish() {
	streams := map[string]*harness.Stream{"numbered records": w.stream}
	for _, s := range w.sinks {
		if s.bank != nil {
			streams[fmt.Sprint("transactions of ", recordsPerTransfer, " records")] = s.bank
		}
	}
	for _, stream := range streams {
		stream.Stop()
	}
	w.awaitDelivery()
	for what, stream := range streams {
		w.logf("sustained: %d %s, %.0f a second up to the last one's delivery", stream.Count(), what, stream.Rate())
	}
	var replays []func() int
	for _, s := range w.numberedSinks() {
		w.configure(s, nil)
		replays = append(replays, w.replay(s))
	}
	for _, wait := range replays {
		wait()
	}
	for _, worker := range w.workers {
		w.terminate(worker)
	}
}

func (w *world) logf(format string, args ...any) {
	w.t.Helper()
	w.t.Logf("%6.1fs %s", time.Since(w.start).Seconds(), fmt.Sprintf(format, args...))
}

func (w *world) newWorker() *harness.Worker {
	worker := harness.NewWorker(w.t, harness.Props{
		"bootstrap.servers": w.kafka.Listener("PROXIED"), "group.id": "soak", "config.storage.topic": "configs",
		"session.timeout.ms": "4000", "heartbeat.interval.ms": "500", "offset.flush.interval.ms": "1000",
		"plugin.path": strings.Join(w.plugins, ","), "pprof.enable": "true",
	})
	w.workers = append(w.workers, worker)
	return worker
}

func (w *world) terminate(worker *harness.Worker) {
	if code := worker.Stop(); code != 0 {
		w.t.Fatalf("a worker exited with %d", code)
	}
}

// configure tells every worker, since each answers once its own tasks have the config.
func (w *world) configure(s *sink, more harness.Props) {
	for _, worker := range w.workers {
		harness.Retry(w.t, "the config of "+s.name, func() error {
			code, answer := worker.REST(http.MethodPut, "/connectors/"+s.name+"/config", harness.Merge(s.props, more))
			if code == http.StatusBadRequest {
				w.t.Fatalf("%s", answer)
			} else if code >= http.StatusMultipleChoices {
				return errors.New(answer)
			}
			return nil
		})
	}
}

type overview struct {
	Workers    []string
	Connectors []status
}

type status struct {
	Name      string
	Rewinding bool
	Held      []hold
	Tasks     []task
}

type hold struct {
	Topic     string
	Partition int32
	Offset    int64
	Since     time.Time
}

type task struct {
	State, Trace string
	LastError    string    `json:"last_error"`
	LastErrorAt  time.Time `json:"last_error_at"`
}

// await asks a live worker until the cluster is as wanted. No task may ever fail.
func (w *world) await(what string, holds func(overview) bool) {
	w.t.Helper()
	witness := w.workers[slices.IndexFunc(w.workers, func(worker *harness.Worker) bool { return worker != w.away })]
	witness.WaitFor(what, func() error {
		var o overview
		code, answer := witness.REST(http.MethodGet, "/ui/connectors", nil)
		if code != http.StatusOK || json.Unmarshal([]byte(answer), &o) != nil {
			return errors.New(answer)
		}
		for _, c := range o.Connectors {
			for _, task := range c.Tasks {
				if task.State == "FAILED" {
					w.t.Fatalf("a task of %s has failed: %s", c.Name, task.Trace)
				}
			}
		}
		if !holds(o) {
			time.Sleep(200 * time.Millisecond)
			return errors.New(answer)
		}
		return nil
	})
}

func (w *world) awaitStatus(s *sink, what string, holds func(status) bool) {
	w.t.Helper()
	w.await(s.name+" "+what, func(o overview) bool {
		return slices.ContainsFunc(o.Connectors, func(c status) bool { return c.Name == s.name && holds(c) })
	})
}

func (w *world) awaitWorkers(count int) {
	w.t.Helper()
	w.await(fmt.Sprint(count, " workers"), func(o overview) bool { return len(o.Workers) == count })
}

// awaitDelivery waits until every sink has committed all that the source has made so far.
func (w *world) awaitDelivery() {
	w.t.Helper()
	w.awaitWorkers(len(w.workers))
	count := w.source.count()
	harness.Eventually(w.t, "Kafka to take the records", func() bool { return w.stream.Count() >= count })
	var waits []func()
	for _, s := range w.sinks {
		if s.isConnected && s.bank != nil {
			waits = append(waits, w.expectCommits(s, bankTopics))
		} else if s.isConnected {
			waits = append(waits, w.expectCommits(s, w.topics))
		}
	}
	for _, wait := range waits {
		wait()
	}
	w.delivered = count
}

// expectCommits returns what waits until a sink has committed all that the topics hold now.
func (w *world) expectCommits(s *sink, topics []string) func() {
	var ends kadm.ListedOffsets
	harness.Retry(w.t, "the ends of the topics", func() (err error) {
		ends, err = w.kafka.Admin.ListEndOffsets(w.kafka.Context(), topics...)
		return errors.Join(err, ends.Error())
	})
	return func() {
		w.t.Helper()
		w.await(s.name+" to deliver", func(overview) bool {
			done, committed := true, w.committed(s)
			ends.Each(func(end kadm.ListedOffset) { done = done && committed(end.Topic, end.Partition) >= end.Offset })
			return done
		})
	}
}

// committed gives a sink's offsets, which are 0 if Kafka can't tell just now.
func (w *world) committed(s *sink) func(topic string, partition int32) int64 {
	offsets, _ := w.kafka.Admin.FetchOffsets(w.t.Context(), "connect-"+s.name)
	return func(topic string, partition int32) int64 { return max(offsets[topic][partition].At, 0) }
}
