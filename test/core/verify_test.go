//go:build servers

package core

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestVerifyFiles(t *testing.T) {
	t.Parallel()
	const topic = "verified"
	folder := t.TempDir()
	path := filepath.Join(folder, "out.jsonl")
	connector := func(more harness.Props) harness.Props {
		return harness.Merge(harness.Props{
			"name": harness.Unique("verified"), "connector.class": "file", "topics": topic, "errors.tolerance": "all",
			"transforms": "f", "transforms.f.type": "Filter", "transforms.f.predicate": "p",
			"predicates": "p", "predicates.p.type": "RecordIsTombstone",
		}, more)
	}
	connectors := []harness.Props{
		connector(harness.Props{"file": path, "delivery.guarantee": "exactly-once"}),
		connector(harness.Props{"folder": folder, "format": "parquet", "flush.size": "1", "delivery.guarantee": "exactly-once"}),
		connector(nil),
	}
	worker := harness.StartWorker(t, harness.Props{"offset.flush.interval.ms": "200"}, connectors...)
	kafka := worker.Broker()
	kafka.CreateTopics(1, topic)
	kafka.ProduceValues(topic, `{"n":1}`, `{"n":1}`, `{bad`, `{"n":2.5,"more":"x"}`)
	kafka.Produce(&kgo.Record{Topic: topic})
	for _, c := range connectors {
		kafka.WaitCommitted("connect-"+c["name"], topic)
	}
	const leftOut = ", filtered 1, skipped 1"
	worker.WantVerdict("exit 0, checked 3" + leftOut)
	harness.Check(t, os.WriteFile(path, []byte("{\"n\":1}\n{\"n\":7}\n"), 0o600))
	if v := worker.WantVerdict("exit 1, checked 3, missing 2, extra 1, repaired 2"+leftOut, "--repair"); len(v.Examples) != 3 {
		t.Errorf("the examples are %v", v.Examples)
	}

	objects, _ := filepath.Glob(filepath.Join(folder, topic, "*", "*.parquet"))
	harness.Check(t, os.WriteFile(objects[0], []byte("damaged"), 0o600))
	if v := worker.VerifyConnector(1); v.String() != "exit 1, checked 3, missing 1, extra 1"+leftOut {
		t.Errorf("with a damaged object: %v %s", v, v.Error)
	}
	harness.Check(t, os.Remove(objects[0]))
	worker.VerifyConnector(1, "--repair")
	if v := worker.VerifyConnector(1); v.String() != "exit 0, checked 3"+leftOut {
		t.Errorf("after a repair: %v %s", v, v.Error)
	}

	worker.Stop() // verify then opens the embedded broker's log itself
	worker.WantVerdict("exit 1, checked 3, extra 1" + leftOut)
	if v := worker.VerifyConnector(2); v.Exit != 3 || !strings.Contains(v.Error, "can't be read back") {
		t.Errorf("for standard output: %v %s", v, v.Error)
	}
	worker.Start()
	worker.WaitREST()
}
