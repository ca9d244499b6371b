//go:build servers

package plugins

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// The example keeps no cursors and can't be verified, so the Kafka keys decide what is superseded.
func TestReplayThroughAPluginThatCannotReadBack(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	config := harness.Props{
		"name": "copy", "connector.class": "csv", "topics": "numbers", "folder": folder, "columns": "n", "errors.tolerance": "all",
		"errors.deadletterqueue.topic.name": "dead", "errors.deadletterqueue.context.headers.enable": "true",
	}
	worker := harness.StartWorker(t, harness.Props{
		"plugin.path": filepath.Dir(harness.Build(t, "./examples/sinkworker-plugin-csv")), "offset.flush.interval.ms": "200",
	}, config)
	kafka := worker.Broker()
	kafka.CreateTopics(1, "numbers")
	kafka.ProduceValues("numbers", "42")
	kafka.WaitCommitted("connect-copy", "numbers")

	worker.REST(http.MethodPut, "/connectors/copy/config", harness.Merge(config, harness.Props{
		"transforms": "wrap", "transforms.wrap.type": "org.apache.kafka.connect.transforms.HoistField$Value", "transforms.wrap.field": "n",
	}))
	harness.StartProcess(t, "replay", harness.Binary(t), "dead-letters", "copy", "--replay", "--url", worker.URL).Output()
	if files, _ := filepath.Glob(filepath.Join(folder, "*.csv")); len(files) != 1 || read(t, files[0]) != "n\n42\n" {
		t.Errorf("the replay has written %q", files)
	}
}
