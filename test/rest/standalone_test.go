//go:build servers

package rest_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestThirdPartyClientManagesAConnector(t *testing.T) {
	t.Parallel()
	kafka := harness.SharedKafka(t)
	topic, out := kafka.NewTopic("orders", 2), filepath.Join(t.TempDir(), "out.jsonl")
	kafka.ProduceNumbered(topic, 0, 100)
	w := kafka.StartWorker(nil)
	waitHealthy(w)
	python := filepath.Join(harness.ToolsDir(t), "python", "bin", "python")
	harness.StartProcess(t, "kafka-connect-py", python, "testdata/client.py", w.URL, harness.Unique("py"), topic, out).Output()
	harness.Check(t, harness.WaitNumbered(t, out, 0, 100).ExactlyOnce())
}

func TestConnectorsMadeOverRESTSurviveAKill(t *testing.T) {
	t.Parallel()
	kafka := harness.SharedKafka(t)
	topic := kafka.NewTopic("orders", 1)
	running, paused, deleted := fileSink(t, topic, nil), fileSink(t, topic, nil), fileSink(t, topic, nil)
	w := kafka.StartWorker(nil)
	for _, sink := range []props{running, paused, deleted} {
		call(t, w, http.StatusCreated, http.MethodPut, pathOf(sink)+"/config", sink)
	}
	call(t, w, http.StatusAccepted, http.MethodPut, pathOf(paused)+"/pause", nil)
	call(t, w, http.StatusNoContent, http.MethodDelete, pathOf(deleted), nil)
	w.Restart()

	kafka.ProduceNumbered(topic, 0, 50)
	harness.WaitNumbered(t, running["file"], 0, 50)
	call(t, w, http.StatusNotFound, http.MethodGet, pathOf(deleted), nil)
	s := waitStatus(t, w, paused, "the paused connector's lag", func(s status) bool { return inState("PAUSED")(s) && s.Lag != nil && *s.Lag == 50 })
	if !slices.Equal(s.MatchedTopics, []string{topic}) {
		t.Errorf("matched topics %q", s.MatchedTopics)
	}
	metrics := call(t, w, http.StatusOK, http.MethodGet, "/metrics", nil)
	for _, want := range []string{
		`sinkworker_records_in_total{connector="` + running["name"] + `"} 50`,
		`sinkworker_lag_records{connector="` + paused["name"] + `"} 50`,
		`sinkworker_tasks{connector="` + paused["name"] + `",state="PAUSED"} 1`,
	} {
		if !strings.Contains(metrics, want) || strings.Contains(metrics, topic) {
			t.Errorf("the metrics lack %s, or name a topic:\n%s", want, metrics)
		}
	}
}

func TestOffsetsMoveExactlyOnceCursors(t *testing.T) {
	t.Parallel()
	kafka := harness.SharedKafka(t)
	topic := kafka.NewTopic("orders", 1)
	sink := fileSink(t, topic, props{"delivery.guarantee": "exactly-once"})
	kafka.ProduceNumbered(topic, 0, 10)
	w := kafka.StartWorker(nil, sink)
	rewind := func(lines int, method string, body any) {
		harness.Eventually(t, fmt.Sprint(lines, " lines"), func() bool { return len(harness.ReadNumbered(t, sink["file"])) == lines })
		call(t, w, http.StatusNoContent, http.MethodPut, pathOf(sink)+"/stop", nil)
		if offsets := call(t, w, http.StatusOK, http.MethodGet, pathOf(sink)+"/offsets", nil); !strings.Contains(offsets, `"kafka_offset":10`) {
			t.Errorf("offsets: %s", offsets)
		}
		call(t, w, http.StatusOK, method, pathOf(sink)+"/offsets", body)
		call(t, w, http.StatusAccepted, http.MethodPut, pathOf(sink)+"/resume", nil)
	}
	rewind(10, http.MethodPatch, `{"offsets":[{"partition":{"kafka_topic":"`+topic+`","kafka_partition":"0"},"offset":{"kafka_offset":7}}]}`)
	rewind(13, http.MethodDelete, nil)
	rewind(23, http.MethodGet, nil)
}

func TestHangUpReloadsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	kafka := harness.SharedKafka(t)
	topic, dir := kafka.NewTopic("orders", 1), t.TempDir()
	save := func(sink props) {
		harness.Check(t, os.Rename(harness.WriteProps(t, "sink", sink), filepath.Join(dir, sink["name"]+".properties")))
	}
	same, changed, broken, removed, added := fileSink(t, topic, nil), fileSink(t, topic, nil), fileSink(t, topic, nil), fileSink(t, topic, nil), fileSink(t, topic, nil)
	w := harness.NewWorker(t, props{"bootstrap.servers": kafka.Bootstrap})
	w.Args = append(w.Args, dir)
	for _, sink := range []props{same, changed, broken, removed} {
		save(sink)
	}
	w.Start()
	kafka.ProduceNumbered(topic, 0, 10)
	for _, sink := range []props{same, changed, broken, removed} {
		harness.WaitNumbered(t, sink["file"], 0, 10)
	}

	changed["file"] += ".new"
	save(changed)
	save(added)
	save(harness.Merge(broken, props{"tasks.max": "many"}))
	harness.Check(t, os.Remove(filepath.Join(dir, removed["name"]+".properties")))
	w.Signal(syscall.SIGHUP)
	w.WaitLog(broken["name"]+".properties:", "tasks.max")
	waitStatus(t, w, added, "the added connector", inState("RUNNING"))
	waitStatus(t, w, changed, "the changed connector", inState("RUNNING"))
	call(t, w, http.StatusNotFound, http.MethodGet, pathOf(removed), nil)

	kafka.ProduceNumbered(topic, 10, 20)
	harness.Check(t, harness.WaitNumbered(t, changed["file"], 10, 20).ExactlyOnce())
	for _, sink := range []props{same, broken, added} {
		harness.Check(t, harness.WaitNumbered(t, sink["file"], 0, 20).ExactlyOnce())
		if starts := strings.Count(w.Log(), `msg="task started" connector=`+sink["name"]); starts != 1 {
			t.Errorf("%s started %d times", sink["name"], starts)
		}
	}
}
