//go:build servers

package harness

import (
	"path/filepath"
	"testing"
)

// Java Connect is known to deliver, so a failure here is the harness's own.
func TestJavaConnectPassesTheAudit(t *testing.T) {
	kafka := SharedKafka(t)
	topic, name, out := kafka.NewTopic("orders", 1), Unique("java"), filepath.Join(t.TempDir(), "out")
	stream := kafka.StartStream(500, topic)
	Eventually(t, "some records", func() bool { return stream.Count() > 0 })
	kafka.GrowTopic(topic, 3)
	stream.SetTopics(topic)
	connect := kafka.StartConnect(Props{"offset.flush.interval.ms": "200"},
		Props{"name": name, "connector.class": BaselineSink, "topics": topic, "file": out, "format": "json"})
	WaitNumbered(t, out, 0, stream.Count())
	count := stream.Stop()
	kafka.ProduceNumbered(topic, count, count+10)

	kafka.WaitCommitted("connect-"+name, topic)
	Check(t, Audit(ReadNumbered(t, out), 0, count+10).ExactlyOnce())
	if got := kafka.Committed("connect-"+name, topic); got[2] == 0 || got[0]+got[1]+got[2] != count+10 {
		t.Errorf("committed %v of %d records", got, count+10)
	}
	if connect.CPU() <= 0 || connect.RSS() < 20<<20 || connect.PeakRSS() < 20<<20 {
		t.Errorf("a JVM used %v and %d bytes", connect.CPU(), connect.RSS())
	}
}
