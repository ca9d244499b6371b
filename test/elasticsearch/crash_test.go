//go:build servers

package elasticsearch

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

const memoryLimit = 150e6

func TestMemoryIsBoundedWhileTheServerIsDown(t *testing.T) {
	var refusals atomic.Int32
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		refusals.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer gateway.Close()
	s := newScene(t, &server{props: harness.Props{"connection.url": gateway.URL}})
	padding := strings.Repeat("x", 20_000)
	s.kafka.Encode = func(n harness.Numbered) []byte { return fmt.Appendf(nil, `{"n":%d,"pad":%q}`, n.N, padding) }
	s.kafka.ProduceNumbered(s.name, 0, 10_000) // 200 MB
	worker := s.start(harness.Props{"max.retries": "1", "retry.backoff.ms": "1", "errors.retry.delay.max.ms": "10"})
	harness.Eventually(t, "many attempts have failed", func() bool { return refusals.Load() >= 60 })
	peak := worker.PeakRSS()
	if t.Logf("the worker took %d MB", peak/1e6); peak > memoryLimit {
		t.Fail()
	}
}

// Three connectors read the same topics: by coordinates, by key, and as upserts of a few keys that keep changing.
var crashes = scenario{"kill -9 of the worker and the server under load", func(s *scene) {
	topics := []string{s.name + ".a", s.name + ".b"}
	s.kafka.CreateTopics(3, topics...)
	dead := s.deadLetters()
	connector := func(kind, transforms string, more harness.Props) harness.Props {
		const smt = "org.apache.kafka.connect.transforms."
		return harness.Merge(s.props, dead, more, harness.Props{
			"name": s.name + "-" + kind, "connector.class": "elasticsearch", "topics.pattern": s.name + `\..*`,
			"batch.size": "200", "errors.retry.delay.max.ms": "500", "transforms": transforms,
			"transforms.route.type": smt + "RegexRouter", "transforms.route.regex": ".*", "transforms.route.replacement": s.name + "-" + kind,
			"transforms.key.type": smt + "ValueToKey", "transforms.key.fields": "lane",
		})
	}
	worker := s.kafka.StartWorker(harness.Props{"offset.flush.interval.ms": "1000"},
		connector("places", "route", harness.Props{"key.ignore": "true", "tasks.max": "2"}),
		connector("keys", "route", nil),
		connector("latest", "route,key", harness.Props{"write.method": "upsert"}))
	stream := s.kafka.StartStream(300, topics...)

	for kill := range 3 {
		s.awaitGrowth(s.name + "-places")
		time.Sleep(time.Duration(kill) * 130 * time.Millisecond)
		worker.Restart()
	}
	s.awaitGrowth(s.name + "-places")
	s.Kill()
	worker.WaitLog("delivery is interrupted")
	s.Start()
	s.WaitReady()
	worker.WaitLog("delivery resumed")
	if peak := worker.PeakRSS(); peak > memoryLimit {
		s.Errorf("the worker took %d MB through the outage", peak/1e6)
	}
	worker.Restart() // while it catches up
	count := stream.Stop()

	for _, kind := range []string{"places", "keys", "latest"} {
		s.kafka.WaitCommitted("connect-"+s.name+"-"+kind, topics...)
	}
	harness.Check(s, harness.AuditNumbers(s.Numbers(s.T, s.name+"-places"), 0, count).ExactlyOnce())
	harness.Check(s, harness.AuditNumbers(s.Numbers(s.T, s.name+"-keys"), 0, count).ExactlyOnce())
	harness.Check(s, harness.AuditNumbers(s.Numbers(s.T, s.name+"-latest"), count-6, count).ExactlyOnce())
	for _, d := range s.Documents(s.T, s.name+"-keys") {
		var record harness.Numbered
		if err := json.Unmarshal(d.Source, &record); err != nil || d.ID != strconv.FormatInt(record.N, 10) || d.Version != record.N/6 {
			s.Fatalf("document %s has version %d and source %s", d.ID, d.Version, d.Source)
		}
	}
	s.wantDeadLetters()
}}

func (s *scene) awaitGrowth(index string) {
	s.Helper()
	size := func() int {
		var reply struct{ Count int }
		_, _ = s.Try(http.MethodPost, "/"+index+"/_refresh", "") // it may not be there yet
		body, _ := s.Try(http.MethodGet, "/"+index+"/_count", "")
		_ = json.Unmarshal(body, &reply)
		return reply.Count
	}
	before := size()
	harness.Eventually(s, index+" grows", func() bool { return size() > before+100 })
}
