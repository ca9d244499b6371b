//go:build servers

package http

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestKillsAndRestartsUnderLoad(t *testing.T) {
	for name, props := range map[string]harness.Props{
		"single":  {"tasks.max": "2"},
		"batched": {"batch.max.size": "50", "request.body.compression": "gzip"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 6)
			stream, worker := s.kafka.StartStream(500, s.name), s.start(props)
			for kill := range 4 {
				s.awaitGrowth()
				time.Sleep(time.Duration(kill) * 90 * time.Millisecond)
				worker.Restart()
			}
			s.awaitGrowth()
			harness.Check(t, s.server.Close())
			worker.WaitLog("delivery is interrupted", "connection refused")
			s.listen()
			s.awaitGrowth()
			harness.Check(t, s.audit(stream.Stop(), 0).AtLeastOnce())

			// A receiver that drops repeated keys gets each record once.
			if s.mu.Lock(); name == "single" && int64(len(s.bodies)) != stream.Count() {
				t.Errorf("%d records came under %d idempotency keys", stream.Count(), len(s.bodies))
			}
			s.mu.Unlock()
		})
	}
}

func TestOutagesAreWaitedOut(t *testing.T) {
	s := newScene(t, 2)
	var strays atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	defer elsewhere.Close()
	answer := func(status int) fault {
		return func(w http.ResponseWriter, r *http.Request, _ string) bool {
			w.Header().Set("Location", elsewhere.URL)
			http.Error(w, r.Header.Get("Authorization"), status)
			return true
		}
	}
	s.fail(answer(http.StatusServiceUnavailable))
	s.kafka.ProduceNumbered(s.name, 0, 100)
	worker := s.start(harness.Props{
		"http.api.url": "http://" + s.address, "auth.type": "BEARER", "bearer.token": "sesame-token", "http.request.timeout.ms": "3000",
	})
	for _, status := range []int{503, 401, 403, 404, 408, 429, 500, 302, 307} {
		s.fail(answer(status))
		worker.WaitLog("delivery is interrupted", fmt.Sprint("HTTP ", status))
	}
	s.fail(func(_ http.ResponseWriter, r *http.Request, _ string) bool {
		<-r.Context().Done()
		return true
	})
	worker.WaitLog("delivery is interrupted", "http.request.timeout.ms")
	if committed := s.kafka.Committed("connect-"+s.name, s.name); committed[0]+committed[1] > 0 {
		t.Errorf("committed %v during the outage", committed)
	}
	s.mend()
	harness.Check(t, s.audit(100, 0).AtLeastOnce())
	if strays.Load() > 0 || strings.Contains(worker.Log(), "sesame-token") {
		t.Errorf("the token reached the log, or another server (%d requests)", strays.Load())
	}
}

func TestARateLimitIsHonouredAndRepeatsNothing(t *testing.T) {
	s := newScene(t, 1)
	var requests, notBefore atomic.Int64
	s.fail(func(w http.ResponseWriter, _ *http.Request, _ string) bool {
		if early := time.Until(time.Unix(0, notBefore.Load())); early > 0 {
			t.Errorf("a request came %v before its time", early)
		}
		if requests.Add(1)%40 != 0 {
			return false
		}
		notBefore.Store(time.Now().Add(time.Second).UnixNano())
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	})
	s.kafka.ProduceNumbered(s.name, 0, 130)
	s.start(nil)
	harness.Check(t, s.audit(130, 0).ExactlyOnce())
	if requests.Load() != 133 {
		t.Errorf("got %d requests, want 130 and the 3 that were refused", requests.Load())
	}
}

func TestBadRecordsAreFoundInABatch(t *testing.T) {
	for name, props := range map[string]harness.Props{
		"http":      nil,
		"confluent": {"connector.class": "io.confluent.connect.http.HttpSinkConnector", "request.body.format": "json"},
		"aiven":     {"connector.class": "io.aiven.kafka.connect.http.HttpSinkConnector", "http.authorization.type": "none", "batching.enabled": "true"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 1)
			s.fail(func(w http.ResponseWriter, _ *http.Request, body string) bool {
				if len(body) > 1000 {
					w.WriteHeader(http.StatusRequestEntityTooLarge)
				}
				return len(body) > 1000
			})
			s.kafka.ProduceNumbered(s.name, 0, 70)
			s.kafka.ProduceValues(s.name, `{"n":"seventy"}`, `{"n":70,"lane":"`+strings.Repeat("x", 1000)+`"}`)
			s.kafka.ProduceNumbered(s.name, 70, 150)
			s.start(harness.Merge(props, harness.Props{"batch.max.size": "64", "http.url": "http://" + s.address}))
			harness.Check(t, s.audit(150, 2).ExactlyOnce())
		})
	}
}

func TestABadRecordStopsItsPartition(t *testing.T) {
	s := newScene(t, 1)
	s.kafka.ProduceNumbered(s.name, 0, 5)
	s.kafka.ProduceValues(s.name, `{"n":"five"}`)
	s.kafka.ProduceNumbered(s.name, 5, 10)
	worker := s.start(harness.Props{"errors.tolerance": "none", "batch.max.size": "100"})
	worker.WaitLog("offset 5", "HTTP 422", "errors.log.include.messages")
	worker.Stop()
	harness.Check(t, harness.Audit(s.records(), 0, 5).ExactlyOnce())
	if committed := s.kafka.Committed("connect-"+s.name, s.name)[0]; committed != 5 {
		t.Errorf("committed %d, want the bad record's offset", committed)
	}
}

func TestMemoryIsBoundedWhileTheEndpointIsDown(t *testing.T) {
	s := newScene(t, 4)
	var refusals atomic.Int32
	s.fail(func(w http.ResponseWriter, _ *http.Request, _ string) bool {
		refusals.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	padding := strings.Repeat("x", 20_000)
	s.kafka.Encode = func(n harness.Numbered) []byte { return fmt.Appendf(nil, `{"n":%d,"pad":%q}`, n.N, padding) }
	s.kafka.ProduceNumbered(s.name, 0, 10_000) // 200 MB
	worker := s.start(harness.Props{"batch.max.size": "500", "errors.retry.delay.max.ms": "10"})
	harness.Eventually(t, "many attempts have failed", func() bool { return refusals.Load() >= 20 })
	peak := worker.PeakRSS()
	if t.Logf("the worker took %d MB", peak/1e6); peak > 150e6 {
		t.Fail()
	}
	if strings.Contains(worker.Log(), "delivery resumed") {
		t.Error("the log says that delivery resumed")
	}
}

func TestARecordThatCrashesTheEndpointIsADeadLetter(t *testing.T) {
	s := newScene(t, 1)
	s.kafka.CreateTopics(1, s.name+".idle") // so that the failure is a hold, and not an outage
	s.fail(func(w http.ResponseWriter, _ *http.Request, body string) bool {
		crashes := strings.Contains(body, "sesame")
		if crashes {
			http.Error(w, "can't handle "+body, http.StatusInternalServerError)
		}
		return crashes
	})
	s.kafka.ProduceNumbered(s.name, 0, 5)
	s.kafka.ProduceValues(s.name, `{"word":"sesame"}`)
	s.kafka.ProduceNumbered(s.name, 5, 10)
	worker := s.start(harness.Props{"errors.log.enable": "true"})
	harness.Check(t, s.audit(10, 1).ExactlyOnce())
	if log := worker.Log(); strings.Contains(log, "sesame") {
		t.Errorf("the log shows the record:\n%s", log)
	}
}
