//go:build servers

package s3

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestMemoryDoesNotFollowTheKeys(t *testing.T) {
	t.Parallel()
	const records, mostBytes = 10_000, 250 << 20
	k, folder := harness.SharedKafka(t), t.TempDir()
	topic := k.NewTopic("keys", 1)
	k.Encode = func(n harness.Numbered) []byte {
		return fmt.Appendf(nil, `{"n":%d,"seen":{"k%[1]d":1},"top%[1]d":2}`, n.N)
	}
	k.ProduceNumbered(topic, 0, records)
	connector := harness.Props{
		"name": harness.Unique("keys"), "connector.class": "file", "topics": topic, "folder": folder, "format": "parquet", "rotate.interval.ms": "1000",
	}
	worker := k.StartWorker(quick, connector)
	k.WaitCommitted(groupOf(connector), topic)
	if peak := worker.PeakRSS(); peak > mostBytes {
		t.Errorf("the worker took %d MB", peak>>20)
	}
	worker.Stop()
	got := duckDB("SELECT count(DISTINCT n) FROM read_parquet(FILES, union_by_name = true)")(t, filepath.Join(folder, topic, "*", "*.parquet"))
	if strings.TrimSpace(got) != fmt.Sprint(records) {
		t.Errorf("%s records landed", got)
	}
}
