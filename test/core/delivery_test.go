//go:build servers

package core

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func (s *scene) awaitGrowth(t *testing.T) {
	t.Helper()
	size := func() int64 {
		if info, err := os.Stat(s.out); err == nil {
			return info.Size()
		}
		return 0
	}
	before := size()
	harness.Eventually(t, "the file grows", func() bool { return size() > before })
}

func TestRepeatedKillsLoseAndRepeatNothing(t *testing.T) {
	// Sessions outlast the test's patience, so no restart can be waiting one out.
	s := newScene(t, harness.Props{
		"delivery.guarantee": "exactly-once", "tasks.max": "2", "consumer.override.session.timeout.ms": "200000",
	})
	stream := s.StartStream(10_000, s.newTopic("a", 3), s.newTopic("b", 2))
	worker := s.StartWorker(nil, s.connector)
	for kill := range 8 {
		s.awaitGrowth(t)
		time.Sleep(time.Duration(kill) * 37 * time.Millisecond)
		worker.Restart()
	}
	count := stream.Stop()
	harness.WaitNumbered(t, s.out, 0, count)
	worker.Stop()
	s.auditExactlyOnce(t, count)
}

func TestTwoWorkersShareAndHandOver(t *testing.T) {
	s := newScene(t, nil)
	topic := s.newTopic("a", 6)
	stream := s.StartStream(3000, topic)
	slowCommits := harness.Merge(quick, harness.Props{"offset.flush.interval.ms": "3600000"})
	first := s.StartWorker(slowCommits, s.connector)
	s.awaitGrowth(t)
	second := s.StartWorker(slowCommits, s.connector)
	second.WaitLog("partitions assigned", "owned=3")
	s.awaitGrowth(t)
	first.Stop()
	second.WaitLog("partitions assigned", "owned=6")
	count := stream.Stop()
	harness.WaitNumbered(t, s.out, 0, count)
	second.Stop()
	s.auditExactlyOnce(t, count)
	s.WaitCommitted(s.group, topic)
}

func TestTakesOverFromJavaConnect(t *testing.T) {
	s := newScene(t, harness.Props{"value.converter": "org.apache.kafka.connect.storage.StringConverter"})
	s.connector["topics.regex"] = s.connector["topics.pattern"]
	delete(s.connector, "topics.pattern")
	topic := s.newTopic("a", 3)
	java := s.StartConnect(nil, harness.Merge(s.connector, harness.Props{"connector.class": harness.BaselineSink}))
	stream := s.StartStream(1000, topic)
	s.awaitGrowth(t)
	java.Stop()
	byJava := len(harness.ReadNumbered(t, s.out))

	worker := s.StartWorker(nil, harness.Merge(s.connector, harness.Props{"connector.class": "FileStreamSink"}))
	s.awaitGrowth(t)
	count := stream.Stop()
	harness.WaitNumbered(t, s.out, 0, count)
	worker.Stop()
	s.auditExactlyOnce(t, count)
	if byJava == 0 || int64(byJava) >= count {
		t.Errorf("Java Connect wrote %d of %d records, so it was not stopped midway", byJava, count)
	}
}

func TestNothingIsCommittedWhileDeadLettersAreRefused(t *testing.T) {
	dead := harness.Unique("dead")
	s := newScene(t, harness.Props{
		"errors.tolerance": "all", "errors.deadletterqueue.topic.name": dead, "errors.retry.delay.max.ms": "200",
		"errors.deadletterqueue.context.headers.enable": "true",
	})
	s.CreateTopicsWith(harness.Props{"max.message.bytes": "100"}, 1, dead)
	topic := s.newTopic("a", 1)
	s.ProduceNumbered(topic, 0, 5)
	worker := s.StartWorker(quick, s.connector)
	s.WaitCommitted(s.group, topic)

	s.ProduceValues(topic, "{not json")
	s.ProduceNumbered(topic, 5, 10)
	worker.WaitLog("dead-letter topic", dead)
	worker.Stop()
	if committed := s.Committed(s.group, topic)[0]; committed != 5 {
		t.Fatalf("committed %d, want 5, where the bad record is", committed)
	}

	worker.Start()
	worker.WaitLog("dead-letter topic", dead)
	_, err := s.Admin.AlterTopicConfigs(s.Context(), []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: "max.message.bytes"}}, dead)
	harness.Check(t, err)
	s.WaitCommitted(s.group, topic)
	s.auditExactlyOnce(t, 10)
	letter := s.Consume(dead, 1)[0]
	if string(letter.Value) != "{not json" || string(letter.Headers[2].Value) != "5" {
		t.Errorf("dead letter %q with headers %q", letter.Value, letter.Headers)
	}
}

func TestDeadLetterTopicIsCreatedForLargeRecords(t *testing.T) {
	dead := harness.Unique("dead")
	s := newScene(t, harness.Props{
		"errors.tolerance": "all", "errors.deadletterqueue.topic.name": dead, "errors.deadletterqueue.context.headers.enable": "true",
	})
	topic := s.newTopic("a", 1)
	large := "{" + strings.Repeat("x", 990_000)
	s.ProduceValues(topic, large, large)
	s.StartWorker(quick, s.connector)
	s.WaitCommitted(s.group, topic)
	if letters := s.Consume(dead, 2); string(letters[1].Value) != large {
		t.Error("the dead letter differs from the record")
	}
}

func TestUnreachableBrokerIsLoggedAndRetried(t *testing.T) {
	s := newScene(t, nil)
	s.ProduceNumbered(s.newTopic("a", 1), 0, 10)
	proxy := harness.StartProxy(t, s.Bootstrap)
	proxy.Refuse()
	worker := harness.StartWorker(t, harness.Props{"bootstrap.servers": proxy.Address}, s.connector)
	worker.WaitLog("WARN", proxy.Address)
	proxy.Restore()
	harness.WaitNumbered(t, s.out, 0, 10)
}
