package file

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func orders(c *client) []string {
	return slices.Repeat([]string{strings.Repeat("0123456789", 20)}, c.sink.Tuning().BatchRecords)
}

func BenchmarkWrite(b *testing.B) {
	for _, guarantee := range []string{atLeastOnce, exactlyOnce} {
		b.Run(guarantee, func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "out")
			c := start(b, path, guarantee)
			batch := c.batch(orders(c)...)
			b.ReportAllocs()
			for b.Loop() {
				must(b, c.Write(b.Context(), batch))
				if c.sink.files.outputs[path].end > 1<<30 {
					must(b, os.Remove(path))
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(batch.Records)), "ns/record")
		})
	}
}

// BenchmarkJournal shows what the journal adds to at-least-once.
func BenchmarkJournal(b *testing.B) {
	c := start(b, filepath.Join(b.TempDir(), "out"), atLeastOnce)
	batch := c.batch(orders(c)...)
	c.segmenter.split(batch)
	e := new(c.entry())
	for b.Loop() {
		must(b, c.sink.locked(b.Context(), c.task.Log, nil, func() error {
			must(b, c.sink.journal.write(e))
			return c.sink.journal.settle()
		}))
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(batch.Records)), "ns/record")
}
