//go:build servers

// Package rest_test drives the built binary through its REST API, alone and in a cluster.
package rest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type props = harness.Props

type status struct {
	Connector struct{ State, Trace string }
	Tasks     []struct {
		ID         int
		State      string
		WorkerID   string `json:"worker_id"`
		Partitions int
		LastError  string `json:"last_error"`
		NextRetry  string `json:"next_retry"`
	}
	Healthy bool
	Held    []struct {
		Topic, Cause string
		Partition    int
		Since        time.Time
		NextRetry    time.Time `json:"next_retry"`
	}
	HeldCount     int `json:"held_count"`
	Warnings      []struct{ Count int }
	Lag           *int64
	MatchedTopics []string `json:"matched_topics"`
}

func fileSink(t *testing.T, topic string, more props) props {
	return harness.Merge(props{
		"name": harness.Unique("copy"), "connector.class": "file", "topics": topic, "file": filepath.Join(t.TempDir(), "out.jsonl"),
	}, more)
}

func clusterProps() props {
	group := harness.Unique("cluster")
	return props{"group.id": group, "config.storage.topic": group + "-configs"}
}

func pathOf(sink props) string { return "/connectors/" + url.PathEscape(sink["name"]) }

// call fails the test unless the answer has the wanted status.
func call(t *testing.T, w *harness.Worker, want int, method, path string, body any) string {
	t.Helper()
	waitHealthy(w)
	got, answer := w.REST(method, path, body)
	if got != want {
		t.Fatalf("%s %s: %d %s, want %d", method, path, got, answer, want)
	}
	return answer
}

func waitHealthy(w *harness.Worker) {
	w.WaitFor("the worker to start", func() error {
		if code, answer := w.REST(http.MethodGet, "/health", nil); code != http.StatusOK {
			return fmt.Errorf("%d %s", code, answer)
		}
		return nil
	})
}

func waitStatus(t *testing.T, w *harness.Worker, sink props, what string, holds func(status) bool) (s status) {
	t.Helper()
	w.WaitFor(what, func() error {
		s = status{}
		code, answer := w.REST(http.MethodGet, pathOf(sink)+"/status", nil)
		if code != http.StatusOK || json.Unmarshal([]byte(answer), &s) != nil || !holds(s) {
			return fmt.Errorf("%d %s", code, answer)
		}
		return nil
	})
	return s
}

func inState(state string) func(status) bool {
	return func(s status) bool {
		for _, task := range s.Tasks {
			if task.State != state {
				return false
			}
		}
		return s.Connector.State == state && (len(s.Tasks) > 0) == (state != "STOPPED")
	}
}
