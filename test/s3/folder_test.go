//go:build servers

package s3

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// The file sink's folder mode is the same sink on another store.
func TestParquetFolderSurvivesKills(t *testing.T) {
	t.Parallel()
	s, folder := &scene{Kafka: harness.SharedKafka(t), t: t}, t.TempDir()
	topic := s.NewTopic("folder", 2)
	connector := harness.Merge(s.spread(), exactlyOnce, harness.Props{
		"name": harness.Unique("folder"), "connector.class": "file", "topics": topic, "folder": folder, "format": "parquet",
	})
	glob := filepath.Join(folder, topic, "shard=*", "*.parquet")
	files := func() int {
		names, err := filepath.Glob(glob)
		harness.Check(t, err)
		return len(names)
	}

	stream := s.StartStream(1000, topic)
	worker := s.StartWorker(quick, connector)
	for range 5 {
		before := files()
		harness.Eventually(t, "more files appear", func() bool { return files() > before })
		worker.Restart()
	}
	total := stream.Stop()
	s.WaitCommitted(groupOf(connector), topic)
	worker.Stop()
	got := duckDB("SELECT count(*), count(DISTINCT n), min(n), max(n) FROM read_parquet(FILES)")(t, glob)
	if want := fmt.Sprintf("%d|%[1]d|0|%d", total, total-1); strings.TrimSpace(got) != want {
		t.Errorf("the rows, distinct numbers, least and greatest are %s, want %s", got, want)
	}
}
