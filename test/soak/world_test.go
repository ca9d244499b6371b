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
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// world is a three-broker Kafka, a cluster of workers, every sink, and a stream of records.
type world struct {
	t       *testing.T
	random  *rand.Rand
	kafka   *harness.Cluster
	plugins string
	sinks   []*sink

	workers []*harness.Worker
	away    *harness.Worker // killed, frozen or stopped just now

	stream  *harness.Stream
	topics  []string
	created int
}

func newWorld(t *testing.T, random *rand.Rand) *world {
	w := &world{t: t, random: random, topics: []string{"soak.a", "soak.b"}}
	w.plugins = filepath.Dir(harness.Build(t, "./examples/sinkworker-plugin-csv"))
	w.kafka = harness.StartKafka(t, harness.KafkaOptions{Brokers: 3, Proxied: true, Props: harness.Props{
		"auto.create.topics.enable": "false", "broker.session.timeout.ms": "5000", "broker.heartbeat.interval.ms": "500",
	}})
	w.kafka.Encode = encode
	w.kafka.CreateTopics(3, w.topics...)
	w.sinks = startSinks(t)
	w.addWorker()
	w.addWorker()
	for _, s := range w.sinks {
		config := harness.Merge(s.props, harness.Props{
			"topics.pattern": `soak\..*`, "tasks.max": "2", "errors.tolerance": "all",
			"errors.deadletterqueue.topic.name": s.deadLetters(), "errors.retry.delay.max.ms": "1000",
		})
		harness.Retry(t, "the connector "+s.name, func() error {
			if code, answer := w.workers[0].REST(http.MethodPut, "/connectors/"+s.name+"/config", config); code >= 300 {
				return errors.New(answer)
			}
			return nil
		})
	}
	w.stream = w.kafka.StartStream(*rate, w.topics...)
	w.awaitDelivery()
	return w
}

func (w *world) addWorker() {
	w.workers = append(w.workers, harness.StartWorker(w.t, harness.Props{
		"bootstrap.servers": w.kafka.Listener("PROXIED"), "group.id": "soak", "config.storage.topic": "configs",
		"session.timeout.ms": "4000", "heartbeat.interval.ms": "500", "offset.flush.interval.ms": "1000", "plugin.path": w.plugins,
	}))
	w.awaitWorkers(len(w.workers))
}

type overview struct {
	Workers    []string
	Connectors []struct {
		Name          string
		MatchedTopics []string `json:"matched_topics"`
		Tasks         []struct {
			State       string
			WorkerID    string    `json:"worker_id"`
			LastError   string    `json:"last_error"`
			LastErrorAt time.Time `json:"last_error_at"`
		}
	}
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
					w.t.Fatalf("a task of %s has failed: %s", c.Name, task.LastError)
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

func (w *world) awaitWorkers(count int) {
	w.t.Helper()
	w.await(fmt.Sprint(count, " workers"), func(o overview) bool { return len(o.Workers) == count })
}

// awaitDelivery waits until every sink has committed all that Kafka holds now.
func (w *world) awaitDelivery() {
	w.t.Helper()
	w.awaitWorkers(len(w.workers))
	var ends kadm.ListedOffsets
	harness.Retry(w.t, "the ends of the topics", func() (err error) {
		ends, err = w.kafka.Admin.ListEndOffsets(w.kafka.Context(), w.topics...)
		return errors.Join(err, ends.Error())
	})
	for _, s := range w.sinks {
		w.await(s.name+" to deliver", func(overview) bool {
			committed, err := w.kafka.Admin.FetchOffsets(w.kafka.Context(), "connect-"+s.name)
			done := err == nil
			ends.Each(func(end kadm.ListedOffset) {
				at, _ := committed.Lookup(end.Topic, end.Partition)
				done = done && max(at.At, 0) >= end.Offset
			})
			return done
		})
	}
}
