//go:build servers

package http

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// command calls one of the connector's routes, which must succeed.
func (s *scene) command(worker *harness.Worker, method, route string, body any) {
	s.Helper()
	if status, answer := worker.REST(method, "/connectors/"+s.name+route, body); status/100 != 2 {
		s.Fatalf("%s %s: %d %s", method, route, status, answer)
	}
}

func (s *scene) awaitStatus(worker *harness.Worker, parts ...string) {
	s.Helper()
	worker.WaitAnswer("/connectors/"+s.name+"/status", parts...)
}

func TestABrokenPathHoldsOnlyItsTopic(t *testing.T) {
	s := newScene(t, 2)
	broken := s.name + ".broken"
	s.kafka.CreateTopics(2, broken)
	s.kafka.ProduceNumbered(broken, 0, 100)
	answer := func(status int) fault {
		return func(w http.ResponseWriter, r *http.Request, _ string) bool {
			if r.URL.Path == "/"+broken {
				w.WriteHeader(status)
			}
			return r.URL.Path == "/"+broken
		}
	}
	s.fail(answer(http.StatusNotFound))
	worker := s.start(nil)
	s.awaitStatus(worker, `"held_count":2`, `"healthy":false`, "HTTP 404")
	s.kafka.ProduceNumbered(s.name, 100, 200)
	s.kafka.WaitCommitted("connect-"+s.name, s.name)

	s.fail(answer(http.StatusServiceUnavailable))
	s.awaitStatus(worker, `"held_count":2`, "HTTP 503")
	s.kafka.ProduceNumbered(s.name, 200, 300)
	s.kafka.WaitCommitted("connect-"+s.name, s.name)

	s.mend()
	s.kafka.WaitCommitted("connect-"+s.name, broken)
	harness.Check(t, s.audit(300, 0).ExactlyOnce())
	s.awaitStatus(worker, `"held":[]`, `"healthy":true`)
}

// The backlog would take minutes, so each step has to interrupt it.
func TestASlowEndpointDelaysNoCommandAndGetsNoRepeat(t *testing.T) {
	s := newScene(t, 1)
	s.fail(func(http.ResponseWriter, *http.Request, string) bool {
		time.Sleep(50 * time.Millisecond)
		return false
	})
	s.kafka.ProduceNumbered(s.name, 0, 3000)
	worker := s.start(nil)
	promptly := func(what string, step func()) {
		before := len(s.records())
		harness.Eventually(t, "records flow", func() bool { return len(s.records()) > before+3 })
		before = len(s.records())
		step()
		if sent := len(s.records()) - before; sent > 60 { // three seconds' worth
			t.Errorf("%s took effect after %d more requests", what, sent)
		}
	}
	promptly("a pause", func() {
		s.command(worker, http.MethodPut, "/pause", nil)
		s.awaitStatus(worker, `"id":0,"state":"PAUSED"`)
	})
	s.command(worker, http.MethodPut, "/resume", nil)
	promptly("a new config", func() {
		var changed atomic.Bool
		s.fail(func(_ http.ResponseWriter, r *http.Request, _ string) bool {
			changed.Store(r.Method == http.MethodPut)
			time.Sleep(50 * time.Millisecond)
			return false
		})
		s.command(worker, http.MethodPatch, "/config", harness.Props{"request.method": "PUT"})
		harness.Eventually(t, "the method changes", changed.Load)
	})
	promptly("SIGTERM", func() { worker.Stop() })

	s.mend()
	worker.Start()
	harness.Check(t, s.audit(3000, 0).ExactlyOnce())
}

func TestAResetAfterAnOutageSendsAllAgain(t *testing.T) {
	s := newScene(t, 1)
	s.fail(func(w http.ResponseWriter, _ *http.Request, body string) bool {
		refused := strings.Contains(body, `"n":7,`)
		if refused {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return refused
	})
	s.kafka.ProduceNumbered(s.name, 0, 10)
	worker := s.start(nil)
	s.awaitStatus(worker, "HTTP 503")
	s.command(worker, http.MethodPut, "/stop", nil)
	s.awaitStatus(worker, "STOPPED", `"tasks":[]`)
	s.command(worker, http.MethodDelete, "/offsets", nil)
	harness.Check(t, harness.Audit(s.records(), 0, 7).ExactlyOnce())

	s.mend()
	s.command(worker, http.MethodPut, "/resume", nil)
	s.kafka.WaitCommitted("connect-"+s.name, s.name)
	harness.Check(t, harness.Audit(s.records()[7:], 0, 10).ExactlyOnce())
}

func TestDropsAreCounted(t *testing.T) {
	s := newScene(t, 1)
	s.kafka.ProduceNumbered(s.name, 0, 10)
	s.kafka.ProduceValues(s.name, `{"n":"a"}`, `{"n":"b"}`, `{"n":"c"}`, `{"n":"d"}`, `{"n":"e"}`)
	worker := s.start(harness.Props{"errors.tolerance": "none", "behavior.on.error": "ignore", "batch.max.size": "4"})
	harness.Check(t, s.audit(10, 0).ExactlyOnce())
	worker.WaitAnswer("/metrics", `records_dropped_total{connector="`+s.name+`"} 5`+"\n", `records_out_total{connector="`+s.name+`"} 10`+"\n")
	s.awaitStatus(worker, "behavior.on.error", `"count":5`)
}
