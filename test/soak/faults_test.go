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

func (w *world) workerFaults() []fault {
	remove := func(name string, spared int, strike, mend func(*harness.Worker)) fault {
		return fault{
			name: name,
			strike: func() {
				w.away = w.workers[spared+w.random.IntN(len(w.workers)-spared)]
				strike(w.away)
				w.awaitWorkers(len(w.workers) - 1)
			},
			mend: func() {
				mend(w.away)
				w.away = nil
			},
		}
	}
	return []fault{
		remove("kill a worker", 1, (*harness.Worker).Kill, (*harness.Worker).Start),
		remove("freeze a worker past its session", 0, (*harness.Worker).Freeze, (*harness.Worker).Thaw),
		remove("terminate a worker", 1, w.terminate, (*harness.Worker).Start),
		{
			name: "add a worker, and kill another",
			strike: func() {
				w.newWorker().Start()
				w.awaitWorkers(len(w.workers))
			},
			mend: func() {
				w.workers[1].Kill()
				w.workers = slices.Delete(w.workers, 1, 2)
			},
		},
	}
}

func (w *world) kafkaFaults() []fault {
	var broker *harness.Process
	return []fault{
		{name: "cut the connections to Kafka", strike: w.cutConnections},
		{
			name: "kill a broker",
			strike: func() {
				broker = w.kafka.Brokers[w.random.IntN(len(w.kafka.Brokers))]
				broker.Kill()
				w.awaitReplicas(2)
			},
			mend: func() {
				broker.Start()
				w.kafka.WaitReady()
				w.awaitReplicas(3)
			},
		},
	}
}

func (w *world) cutConnections() {
	for _, i := range w.random.Perm(len(w.kafka.Proxies)) {
		w.kafka.Proxies[i].Cut()
		time.Sleep(300 * time.Millisecond)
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
		faults = append(faults, fault{name: "break the destination of " + s.name, mend: s.recover, strike: func() {
			crashed := time.Now()
			s.crash()
			w.awaitStatus(s, "to notice", func(c status) bool {
				return c.Rewinding || len(c.Held) > 0 || slices.ContainsFunc(c.Tasks, func(t task) bool {
					return t.LastErrorAt.After(crashed) && strings.Contains(t.LastError, "the sink")
				})
			})
		}})
	}
	return faults
}

func (w *world) topicFaults() []fault {
	const mostPartitions = 5
	// toggle deletes a topic or creates it. Its records must have been read before it goes, or their loss would be nobody's fault.
	toggle := func(topic string) {
		if i := slices.Index(w.topics, topic); i >= 0 {
			rest := slices.Delete(slices.Clone(w.topics), i, i+1)
			w.stream.SetTopics(rest...)
			w.awaitDelivery()
			w.kafka.DeleteTopics(topic)
			w.topics = rest
		} else {
			w.kafka.CreateTopics(2, topic)
			w.topics = append(w.topics, topic)
			w.stream.SetTopics(w.topics...)
		}
	}
	return []fault{
		{name: "create or delete a topic", prepare: func() { toggle(passingTopics[1]) }},
		{name: "delete a topic and create it again", prepare: func() {
			toggle(passingTopics[0])
			toggle(passingTopics[0])
		}},
		{name: "grow a topic", prepare: func() {
			topic := w.topics[1+w.random.IntN(len(w.topics)-1)] // the held one stays too small to be all that a task has
			details, err := w.kafka.Admin.ListTopics(w.kafka.Context(), topic)
			harness.Check(w.t, err)
			if partitions := len(details[topic].Partitions); partitions < mostPartitions {
				w.kafka.GrowTopic(topic, partitions+1)
				w.stream.SetTopics(w.topics...)
			}
		}},
	}
}
