//go:build servers

// Package http tests the HTTP sink with the built binary, against an endpoint that fails on cue.
package http

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// fault may answer a request in the endpoint's place, and reports whether it did.
type fault func(w http.ResponseWriter, r *http.Request, body string) bool

// scene is one connector and its endpoint, which takes numbered records as JSON, an array or lines.
type scene struct {
	*testing.T
	kafka   *harness.Kafka
	name    string // of the connector and its topic
	address string
	server  *http.Server
	fault   atomic.Pointer[fault]

	mu       sync.Mutex
	received []harness.Numbered
	bodies   map[string]string // by idempotency key
}

func newScene(t *testing.T, partitions int) *scene {
	t.Parallel()
	kafka := harness.SharedKafka(t)
	s := &scene{T: t, kafka: kafka, name: kafka.NewTopic("http", partitions), address: harness.FreeAddress(t), bodies: map[string]string{}}
	kafka.CreateTopics(1, "dead-"+s.name)
	s.listen()
	t.Cleanup(func() { _ = s.server.Close() })
	return s
}

func (s *scene) listen() {
	listener, err := net.Listen("tcp", s.address)
	harness.Check(s, err)
	server := &http.Server{Handler: s}
	s.server = server
	go func() { _ = server.Serve(listener) }()
}

func (s *scene) fail(f fault) { s.fault.Store(&f) }
func (s *scene) mend()        { s.fault.Store(nil) }

func (s *scene) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var from io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		var err error
		if from, err = gzip.NewReader(r.Body); err != nil {
			panic(http.ErrAbortHandler)
		}
	}
	raw, err := io.ReadAll(from)
	if err != nil {
		panic(http.ErrAbortHandler) // the worker was killed
	}
	body := string(raw)
	if f := s.fault.Load(); f != nil && (*f)(w, r, body) {
		return
	}
	var records []harness.Numbered
	if json.Unmarshal([]byte("["+strings.ReplaceAll(strings.Trim(body, "[]\n"), "\n", ",")+"]"), &records) != nil {
		http.Error(w, "not a numbered record", http.StatusUnprocessableEntity)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key := r.Header.Get("Idempotency-Key")
	if earlier, ok := s.bodies[key]; key == "" || ok && earlier != body {
		s.Errorf("the idempotency key %q stands for both %q and %q", key, earlier, body)
	}
	s.bodies[key], s.received = body, append(s.received, records...)
}

func (s *scene) start(more harness.Props) *harness.Worker {
	return s.kafka.StartWorker(harness.Props{"offset.flush.interval.ms": "500"}, harness.Merge(harness.Props{
		"name": s.name, "connector.class": "http", "topics.pattern": s.name + ".*", "http.api.url": "http://" + s.address + "/${topic}",
		"errors.retry.delay.max.ms": "200", "errors.tolerance": "all", "errors.deadletterqueue.topic.name": "dead-" + s.name,
	}, more))
}

func (s *scene) records() []harness.Numbered {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

func (s *scene) awaitGrowth() {
	s.Helper()
	before := len(s.records())
	harness.Eventually(s, "more records arrive", func() bool { return len(s.records()) > before+50 })
}

// audit waits until all is committed, and checks the number of dead letters.
func (s *scene) audit(count, deadLetters int64) harness.Report {
	s.Helper()
	s.kafka.WaitCommitted("connect-"+s.name, s.name)
	ends, err := s.kafka.Admin.ListEndOffsets(s.kafka.Context(), "dead-"+s.name)
	harness.Check(s, err)
	if end, _ := ends.Lookup("dead-"+s.name, 0); end.Offset != deadLetters {
		s.Errorf("got %d dead letters, want %d", end.Offset, deadLetters)
	}
	return harness.Audit(s.records(), 0, count)
}
