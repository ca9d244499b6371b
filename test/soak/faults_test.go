//go:build servers

package soak

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// fault strikes, waits until its effect shows, and returns what mends it.
type fault struct {
	name   string
	strike func() (mend func())
}

func nothing() {}

func (w *world) workerFaults() []fault {
	remove := func(name string, strike, mend func(*harness.Worker)) fault {
		return fault{name, func() func() {
			w.away = w.workers[w.random.IntN(len(w.workers))]
			strike(w.away)
			w.awaitWorkers(len(w.workers) - 1)
			return func() {
				mend(w.away)
				w.away = nil
			}
		}}
	}
	terminate := func(worker *harness.Worker) {
		if code := worker.Stop(); code != 0 {
			w.t.Fatalf("the worker exited with %d", code)
		}
	}
	return []fault{
		remove("kill a worker", (*harness.Worker).Kill, (*harness.Worker).Start),
		remove("freeze a worker past its session", (*harness.Worker).Freeze, (*harness.Worker).Thaw),
		remove("terminate a worker", terminate, (*harness.Worker).Start),
		{"add a worker, and kill the oldest", func() func() {
			w.addWorker()
			return func() {
				w.workers[0].Kill()
				w.workers = w.workers[1:]
			}
		}},
	}
}

func (w *world) kafkaFaults() []fault {
	return []fault{
		{"kill a broker", func() func() {
			broker := w.kafka.Brokers[w.random.IntN(len(w.kafka.Brokers))]
			broker.Kill()
			w.awaitReplicas(2)
			return func() {
				broker.Start()
				w.kafka.WaitReady()
				w.awaitReplicas(3)
			}
		}},
		{"cut the connections to Kafka", func() func() {
			for range 3 {
				harness.Eventually(w.t, "a connection to cut", func() bool { return w.kafka.Proxies[w.random.IntN(3)].Cut() > 0 })
				time.Sleep(300 * time.Millisecond)
			}
			return nothing
		}},
	}
}

// awaitReplicas waits until every partition has that many in sync.
func (w *world) awaitReplicas(count int) {
	harness.Retry(w.t, fmt.Sprint(count, " replicas in sync"), func() error {
		metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(w.kafka.Context(), w.kafka.Client)
		if err != nil {
			return err
		}
		for _, topic := range metadata.Topics {
			for _, p := range topic.Partitions {
				if len(p.ISR) != count {
					err = errors.Join(err, fmt.Errorf("%s/%d has %d", *topic.Topic, p.Partition, len(p.ISR)))
				}
			}
		}
		return err
	})
}

func (w *world) destinationFaults() (faults []fault) {
	for _, s := range w.sinks {
		if s.crash == nil {
			continue
		}
		faults = append(faults, fault{"crash the destination of " + s.name, func() func() {
			crashed := time.Now()
			s.crash()
			w.await(s.name+" to notice", func(o overview) bool {
				for _, c := range o.Connectors {
					for _, task := range c.Tasks {
						if c.Name == s.name && task.LastErrorAt.After(crashed) && strings.Contains(task.LastError, "the sink") {
							return true
						}
					}
				}
				return false
			})
			return s.recover
		}})
	}
	return faults
}

func (w *world) topicFaults() []fault {
	const mostTopics, mostPartitions = 4, 6
	add := func(topic string) {
		w.kafka.CreateTopics(2, topic)
		w.topics = append(w.topics, topic)
		w.stream.SetTopics(w.topics...)
	}
	// A topic's records must have been read before it goes, or their loss would be nobody's fault.
	deleteOne := func() string {
		i := w.random.IntN(len(w.topics))
		topic, rest := w.topics[i], slices.Delete(slices.Clone(w.topics), i, i+1)
		w.stream.SetTopics(rest...)
		w.awaitDelivery()
		w.kafka.DeleteTopics(topic)
		w.topics = rest
		return topic
	}
	create := func() func() {
		if len(w.topics) == mostTopics {
			deleteOne()
		}
		w.created++
		add(fmt.Sprint("soak.", w.created))
		return nothing
	}
	return []fault{
		{"create a topic", create},
		{"delete a topic", func() func() {
			if len(w.topics) <= 2 {
				create()
			}
			deleteOne()
			return nothing
		}},
		{"delete a topic and create it again", func() func() {
			add(deleteOne())
			return nothing
		}},
		{"grow a topic", func() func() {
			topic := w.topics[len(w.topics)-1]
			details, err := w.kafka.Admin.ListTopics(w.kafka.Context(), topic)
			harness.Check(w.t, err)
			partitions := len(details[topic].Partitions)
			if partitions >= mostPartitions {
				create()
				topic, partitions = w.topics[len(w.topics)-1], 2
			}
			w.kafka.GrowTopic(topic, partitions+1)
			w.stream.SetTopics(w.topics...)
			return nothing
		}},
	}
}
