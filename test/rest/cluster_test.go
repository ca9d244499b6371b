//go:build servers

package rest_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func waitWorkers(t *testing.T, w *harness.Worker, count int) {
	t.Helper()
	w.WaitFor(fmt.Sprint(count, " workers"), func() error {
		if _, metrics := w.REST(http.MethodGet, "/metrics", nil); !strings.Contains(metrics, fmt.Sprintf("\nsinkworker_workers %d\n", count)) {
			return fmt.Errorf("%s does not see them", w.URL)
		}
		return nil
	})
}

func startCluster(t *testing.T, kafka *harness.Kafka, size int) (workers []*harness.Worker) {
	config := clusterProps()
	for range size {
		workers = append(workers, kafka.StartWorker(config))
	}
	for _, w := range workers {
		waitWorkers(t, w, size)
	}
	return workers
}

func idOf(w *harness.Worker) string { return strings.TrimPrefix(w.URL, "http://") }

// spreadOver holds when three tasks share six partitions on exactly these workers.
func spreadOver(workers ...*harness.Worker) func(status) bool {
	return func(s status) bool {
		hosts := map[string]bool{}
		for _, task := range s.Tasks {
			if hosts[task.WorkerID] = true; task.Partitions != 2 {
				return false
			}
		}
		for _, w := range workers {
			if !hosts[idOf(w)] {
				return false
			}
		}
		return len(s.Tasks) == 3 && len(hosts) == len(workers) && inState("RUNNING")(s)
	}
}

func TestKilledWorkersTasksMoveAndNothingIsLost(t *testing.T) {
	t.Parallel()
	kafka := harness.SharedKafka(t)
	topic := kafka.NewTopic("orders", 6)
	workers := startCluster(t, kafka, 3)
	sinks := []props{fileSink(t, topic, props{"tasks.max": "3", "delivery.guarantee": "exactly-once"}), fileSink(t, topic, props{"tasks.max": "3"})}
	stream := kafka.StartStream(2000, topic)
	for i, sink := range sinks {
		call(t, workers[i], http.StatusCreated, http.MethodPut, pathOf(sink)+"/config", sink)
		waitStatus(t, workers[2], sink, "a task on each worker", spreadOver(workers...))
		harness.WaitNumbered(t, sink["file"], 0, stream.Count())
	}

	workers[0].Kill()
	killed := time.Now()
	for _, sink := range sinks {
		waitStatus(t, workers[1], sink, "the tasks to move", spreadOver(workers[1:]...))
	}
	t.Logf("the tasks had their partitions again after %v", time.Since(killed).Round(100*time.Millisecond))
	total := stream.Stop()
	harness.Check(t, harness.WaitNumbered(t, sinks[0]["file"], 0, total).ExactlyOnce())
	harness.Check(t, harness.WaitNumbered(t, sinks[1]["file"], 0, total).AtLeastOnce())

	// The connectors outlive every worker.
	workers[1].Kill()
	workers[2].Stop()
	workers[1].Start()
	waitStatus(t, workers[1], sinks[0], "the last worker to run all tasks", spreadOver(workers[1]))
}

func TestRollingRestartLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	kafka := harness.SharedKafka(t)
	topic := kafka.NewTopic("orders", 6)
	workers := startCluster(t, kafka, 3)
	sink := fileSink(t, topic, props{"tasks.max": "3"})
	call(t, workers[0], http.StatusCreated, http.MethodPut, pathOf(sink)+"/config", sink)
	stream := kafka.StartStream(2000, topic)
	for _, w := range workers {
		waitStatus(t, w, sink, "a task on each worker", spreadOver(workers...))
		if code := w.Stop(); code != 0 {
			t.Fatalf("exit code %d", code)
		}
		harness.WaitNumbered(t, sink["file"], 0, stream.Count())
		w.Start()
	}
	waitStatus(t, workers[0], sink, "a task on each worker", spreadOver(workers...))

	countStarts := func() (starts int) {
		for _, w := range workers {
			starts += strings.Count(w.Log(), `msg="task started" connector=`+sink["name"])
		}
		return starts
	}
	before, other := countStarts(), fileSink(t, topic, props{"tasks.max": "3"})
	call(t, workers[1], http.StatusCreated, http.MethodPut, pathOf(other)+"/config", other)
	waitStatus(t, workers[2], other, "the new connector", spreadOver(workers...))
	if after := countStarts(); before < 3 || after != before {
		t.Errorf("tasks started %d times before another connector was added, and %d after", before, after)
	}
	harness.Check(t, harness.WaitNumbered(t, sink["file"], 0, stream.Stop()).ExactlyOnce())
}
