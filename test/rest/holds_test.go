//go:build servers

package rest_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// blockedSink reads two topics, and finds a file where the folder of the first should be.
func blockedSink(t *testing.T, dir, blocked, free string) props {
	harness.Check(t, os.MkdirAll(dir, 0o755))
	harness.Check(t, os.WriteFile(filepath.Join(dir, blocked), nil, 0o644))
	return fileSink(t, blocked+","+free, props{"file": filepath.Join(dir, "${topic}", "out"), "errors.tolerance": "all"})
}

func TestEveryWorkerShowsHoldsAndWarningsUntilTheRepair(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T, *harness.Kafka) []*harness.Worker{
		"standalone": func(_ *testing.T, kafka *harness.Kafka) []*harness.Worker {
			return []*harness.Worker{kafka.StartWorker(nil)}
		},
		"cluster": func(t *testing.T, kafka *harness.Kafka) []*harness.Worker { return startCluster(t, kafka, 2) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kafka := harness.SharedKafka(t)
			blocked, free, dir := kafka.NewTopic("blocked", 2), kafka.NewTopic("free", 1), t.TempDir()
			kafka.ProduceNumbered(blocked, 0, 10)
			kafka.ProduceValues(free, "not JSON")
			kafka.ProduceNumbered(free, 0, 10)
			workers, sink := start(t, kafka), blockedSink(t, dir, blocked, free)
			call(t, workers[0], http.StatusCreated, http.MethodPut, pathOf(sink)+"/config", sink)
			harness.WaitNumbered(t, filepath.Join(dir, free, "out"), 0, 10)

			var metrics string
			for _, w := range workers {
				s := waitStatus(t, w, sink, "two holds and a warning", func(s status) bool { return s.HeldCount == 2 && len(s.Warnings) == 1 })
				h := s.Held[1]
				if s.Healthy || !inState("RUNNING")(s) || s.Warnings[0].Count != 1 ||
					h.Topic != blocked || h.Partition != 1 || !strings.Contains(h.Cause, "not a directory") || h.NextRetry.Before(h.Since) {
					t.Errorf("%s says %+v", w.URL, s)
				}
				metrics += call(t, w, http.StatusOK, http.MethodGet, "/metrics", nil)
				call(t, w, http.StatusOK, http.MethodGet, "/ready", nil)
			}
			for series, want := range map[string]int{
				`healthy{connector=%q} 0`: len(workers), `held_partitions{connector=%q} 2`: 1, `warnings_total{connector=%q,`: 1,
			} {
				if got := strings.Count(metrics, "sinkworker_"+fmt.Sprintf(series, sink["name"])); got != want {
					t.Errorf("%d workers have %s, want %d", got, series, want)
				}
			}

			harness.Check(t, os.Remove(filepath.Join(dir, blocked)))
			for _, w := range workers {
				waitStatus(t, w, sink, "the holds to end", func(s status) bool { return s.Healthy && s.Held != nil && len(s.Held) == 0 })
			}
			for _, topic := range []string{blocked, free} {
				harness.Check(t, harness.WaitNumbered(t, filepath.Join(dir, topic, "out"), 0, 10).ExactlyOnce())
			}
		})
	}
}
