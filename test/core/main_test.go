//go:build servers

// Package core tests the path from Apache Kafka to a file, with the built binary.
package core

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// scene is one connector that copies the topics with a unique prefix to a file.
type scene struct {
	*harness.Kafka
	prefix, group, out string
	connector          harness.Props
}

var quick = harness.Props{"offset.flush.interval.ms": "200", "consumer.heartbeat.interval.ms": "300"}

func newScene(t *testing.T, more harness.Props) *scene {
	t.Parallel()
	name := harness.Unique("core")
	s := &scene{Kafka: harness.SharedKafka(t), prefix: name + ".", group: "connect-" + name, out: filepath.Join(t.TempDir(), "out.jsonl")}
	s.connector = harness.Merge(harness.Props{
		"name": name, "connector.class": "file", "topics.pattern": regexp.QuoteMeta(s.prefix) + ".*", "file": s.out,
	}, more)
	return s
}

func (s *scene) newTopic(name string, partitions int) string {
	s.CreateTopics(partitions, s.prefix+name)
	return s.prefix + name
}

func (s *scene) auditExactlyOnce(t *testing.T, count int64) {
	t.Helper()
	harness.Check(t, harness.Audit(harness.ReadNumbered(t, s.out), 0, count).ExactlyOnce())
}
