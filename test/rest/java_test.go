//go:build servers

package rest_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestMovingFromJavaConnect(t *testing.T) {
	t.Parallel()
	kafka := harness.SharedKafka(t)
	topic, dir := kafka.NewTopic("orders", 1), t.TempDir()
	sink := props{
		"name": harness.Unique("orders"), "connector.class": harness.BaselineSink, "topics.regex": topic,
		"file": filepath.Join(dir, "out.txt"), "value.converter": "org.apache.kafka.connect.storage.StringConverter",
	}
	java := kafka.StartDistributedConnect(nil, sink)
	kafka.ProduceNumbered(topic, 0, 100)
	harness.WaitNumbered(t, sink["file"], 0, 100)

	for name, c := range map[string]struct {
		props
		want string
	}{
		"its config topic": {props{"group.id": harness.Unique("new"), "config.storage.topic": java.Props["config.storage.topic"]}, "sinkworker import"},
		"its group":        {harness.Merge(clusterProps(), props{"group.id": java.Props["group.id"]}), "in use by Java Connect"},
	} {
		w := kafka.StartWorker(c.props)
		if code := w.Wait(); code != 1 || !strings.Contains(w.Log(), c.want) {
			t.Errorf("with %s: exit code %d, log %s", name, code, w.Log())
		}
	}
	configs := java.Props["config.storage.topic"]
	ends, err := kafka.Admin.ListEndOffsets(kafka.Context(), configs)
	harness.Check(t, err)
	for _, r := range kafka.Consume(configs, int(ends[configs][0].Offset)) {
		if strings.Contains(string(r.Key), "sinkworker") {
			t.Errorf("Connect's topic got the record %s", r.Key)
		}
	}

	importAll := func(url, out string) string {
		importer := harness.StartProcess(t, "import", harness.Binary(t), "import", url, "--out", out)
		return importer.Output()
	}
	if report := importAll(java.URL, filepath.Join(dir, "java")); !strings.Contains(report, "will not run") ||
		!strings.Contains(report, `connector.class: no class is named "`+harness.BaselineSink) {
		t.Errorf("the report of a Java-only class:\n%s", report)
	}
	kafka.WaitCommitted("connect-"+sink["name"], topic)
	call(t, java, http.StatusNoContent, http.MethodPut, pathOf(sink)+"/stop", nil)
	waitStatus(t, java, sink, "Connect to stop the connector", inState("STOPPED"))
	report := importAll(java.URL, filepath.Join(dir, "stopped"))
	java.Stop()

	// The imported connector keeps its name, its config and its state, and so its offsets.
	kafka.ProduceNumbered(topic, 100, 200)
	w := harness.NewWorker(t, props{"bootstrap.servers": kafka.Bootstrap})
	w.Args = append(w.Args, withFileStreamClass(t, filepath.Join(dir, "stopped", sink["name"]+".json"), report))
	w.Start()
	waitStatus(t, w, sink, "the stopped connector", inState("STOPPED"))
	call(t, w, http.StatusAccepted, http.MethodPut, pathOf(sink)+"/resume", nil)
	harness.Check(t, harness.WaitNumbered(t, sink["file"], 0, 200).ExactlyOnce())
	if report := importAll(w.URL, filepath.Join(dir, "ours")); !strings.Contains(report, "1 of 1 sink connectors will run here") {
		t.Errorf("the report of a class that runs here:\n%s", report)
	}
}

// withFileStreamClass does what the report asks for. Kafka's own file connector is not among the Java side's jars.
func withFileStreamClass(t *testing.T, path, report string) string {
	text, err := os.ReadFile(path)
	if err != nil || !strings.Contains(report, path) {
		t.Fatalf("%v; the report was\n%s", err, report)
	}
	return harness.WriteFile(t, "sink.json", strings.ReplaceAll(string(text), harness.BaselineSink, "FileStreamSink"))
}
