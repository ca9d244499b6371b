//go:build servers

package plugins

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

const backlogRecords = 2_000_000

// BenchmarkPipeline drains one backlog from Kafka to a file, through the file
// sink compiled in and as a plugin, in turn. The CPU time counts both processes.
func BenchmarkPipeline(b *testing.B) {
	kafka := harness.SharedKafka(b)
	backlog := backlog{
		kafka: kafka, topic: kafka.NewTopic("backlog", 4),
		plugins: filepath.Dir(harness.Build(b, "./test/plugins/testdata/sinkworker-plugin-file")),
	}
	harness.Binary(b) // so that no drain counts the compiler's time
	defer kafka.DeleteTopics(backlog.topic)
	kafka.Encode = func(r harness.Numbered) []byte {
		value := fmt.Appendf(nil, `{"id":%d,"created":%d,"quantity":%d,"price":%d.25,"paid":true,"customer":"customer-%[1]d",`+
			`"email":"user%[1]d@example.com","status":"shipped","note":"leave it at the back door, please"}`,
			r.N, 1_700_000_000_000+r.N, r.N%9, r.N%500)
		backlog.bytes += int64(len(value)) + 1
		return value
	}
	for start := int64(0); start < backlogRecords; start += 100_000 {
		kafka.ProduceNumbered(backlog.topic, start, start+100_000)
	}

	for _, pipeline := range []struct{ name, converter, format string }{{"json", "JsonConverter", "jsonl"}, {"copy", "StringConverter", "raw"}} {
		b.Run(pipeline.name, func(b *testing.B) {
			props := harness.Props{"value.converter": pipeline.converter, "value.converter.schemas.enable": "false", "format": pipeline.format}
			var in, out cost
			for b.Loop() {
				backlog.drain(b, "file", props, &in)
				backlog.drain(b, "file-plugin", props, &out)
			}
			records := float64(b.N * backlogRecords)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(records/in.time.Seconds(), "compiled-in-records/s")
			b.ReportMetric(records/out.time.Seconds(), "plugin-records/s")
			b.ReportMetric(float64(out.time)/float64(in.time), "time-ratio")
			b.ReportMetric(float64(out.cpu)/float64(in.cpu), "cpu-ratio")
		})
	}
}

type backlog struct {
	kafka          *harness.Kafka
	topic, plugins string
	bytes          int64 // of the file that it makes
}

type cost struct{ time, cpu time.Duration }

// drain adds the cost of one run to total. The time runs from the file's first byte to its last.
func (l *backlog) drain(b *testing.B, class string, props harness.Props, total *cost) {
	out, before := filepath.Join(b.TempDir(), "out"), childrenCPU(b)
	defer os.Remove(out)
	worker := l.kafka.StartWorker(harness.Props{"plugin.path": l.plugins},
		harness.Merge(props, harness.Props{"name": harness.Unique("drain"), "connector.class": class, "topics": l.topic, "file": out}))
	size := func() int64 {
		if info, err := os.Stat(out); err == nil {
			return info.Size()
		}
		return 0
	}
	reach := func(bytes int64) time.Time {
		for deadline := time.Now().Add(harness.Patience); size() < bytes; time.Sleep(2 * time.Millisecond) {
			if time.Now().After(deadline) {
				b.Fatalf("%s wrote only %d of %d bytes:\n%s", class, size(), l.bytes, worker.Log())
			}
		}
		return time.Now()
	}
	first := reach(1)
	total.time += reach(l.bytes).Sub(first)
	if code := worker.Stop(); code != 0 || size() != l.bytes {
		b.Fatalf("%s exited with %d, and wrote %d bytes of %d", class, code, size(), l.bytes)
	}
	total.cpu += childrenCPU(b) - before
}

// childrenCPU covers the workers that have exited, and their plugins.
func childrenCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	harness.Check(b, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
