//go:build servers

package core

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestPatternFollowsTheCluster(t *testing.T) {
	for _, protocol := range []string{"classic", "consumer"} {
		t.Run(protocol, func(t *testing.T) {
			s := newScene(t, harness.Props{
				"consumer.override.group.protocol": protocol, "topics.exclude.pattern": `.*(?<=\.)skip`,
			})
			worker := s.StartWorker(quick, s.connector)
			worker.WaitLog("WARN", "match")

			s.ProduceNumbered(s.newTopic("skip", 1), 1000, 1010)
			late := s.newTopic("late", 1)
			s.ProduceNumbered(late, 0, 100)
			harness.WaitNumbered(t, s.out, 0, 100)
			worker.WaitLog("joined", late)

			s.GrowTopic(late, 3)
			s.ProduceNumbered(late, 100, 200)
			harness.WaitNumbered(t, s.out, 0, 200)
			s.WaitCommitted(s.group, late)

			s.DeleteTopics(late)
			s.CreateTopics(2, late)
			s.ProduceNumbered(late, 200, 600)
			harness.WaitNumbered(t, s.out, 0, 600)
			worker.WaitLog("WARN", "re-created", late)

			if code := worker.Stop(); code != 0 {
				t.Errorf("exit code %d", code)
			}
			s.WaitCommitted(s.group, late)
			s.auditExactlyOnce(t, 600)
		})
	}
}

func TestDeletingMostTopicsStopsNothing(t *testing.T) {
	s := newScene(t, nil)
	var topics []string
	for n := range 50 {
		topics = append(topics, fmt.Sprint(s.prefix, n))
	}
	s.CreateTopics(1, topics...)
	for n, topic := range topics {
		s.ProduceNumbered(topic, int64(n), int64(n+1))
	}
	worker := s.StartWorker(nil, s.connector)
	harness.WaitNumbered(t, s.out, 0, 50)

	s.DeleteTopics(topics[1:]...)
	s.ProduceNumbered(topics[0], 50, 100)
	worker.WaitLog("left")
	s.ProduceNumbered(topics[0], 100, 150)
	s.WaitCommitted(s.group, topics[0])
	s.auditExactlyOnce(t, 150)
}

func TestMatchListsTheClusterWithoutInternalTopics(t *testing.T) {
	s := newScene(t, nil)
	topic := s.newTopic("a", 1)
	workerFile := harness.WriteProps(t, "worker.properties", harness.Props{"bootstrap.servers": s.Bootstrap})
	out := harness.StartProcess(t, "match", harness.Binary(t), "match", "--worker", workerFile, "__.*|"+topic).Output()
	if strings.TrimSpace(out) != topic {
		t.Errorf("got %q, want %s alone", out, topic)
	}
}
