package plugin

import (
	"fmt"
	"io"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// orders returns schemaless records of about 200 bytes of JSON.
func orders(n int) []connect.Record {
	text, p := connect.StringValue, connect.Partition{Topic: "orders"}
	records := make([]connect.Record, n)
	for i := range records {
		records[i] = connect.Record{
			Origin: p, Topic: p.Topic, Offset: int64(i), Timestamp: 1_700_000_000_000 + int64(i),
			Key: connect.Data{Value: text(fmt.Sprint("order-", i))},
			Value: connect.Data{Value: connect.MapValue([]connect.Value{
				text("id"), connect.Int64Value(int64(i) * 7919),
				text("created"), connect.Int64Value(1_700_000_000_000 + int64(i)),
				text("quantity"), connect.Int64Value(int64(i % 9)),
				text("price"), connect.Float64Value(float64(i) / 100),
				text("paid"), connect.BoolValue(i%2 == 0),
				text("customer"), text(fmt.Sprint("customer-", i*31)),
				text("email"), text(fmt.Sprintf("user%d@example.com", i)),
				text("status"), text("shipped"),
				text("note"), text("leave it at the back door, please"),
			})},
		}
	}
	return records
}

// BenchmarkFileSink shows the cost of going out of process, for a sink that does
// very little: it writes JSON lines to a local file. The CPU time is that of
// both processes. The second line also gives its figures as ratios to the first's.
func BenchmarkFileSink(b *testing.B) {
	inProcess := fileClass()
	outOfProcess, log := discover(b, "file")
	var baseTime, baseCPU float64
	for i, class := range []*connect.Class[connect.Sink]{&inProcess, outOfProcess} {
		b.Run([]string{"in process", "out of process"}[i], func(b *testing.B) {
			sink := build(b, class, map[string]string{"file": filepath.Join(b.TempDir(), "out")})
			batch := &connect.Batch{Records: orders(sink.(connect.Tuner).Tuning().BatchRecords), Hurry: make(chan struct{})}
			w, before := open(b, sink, log), cpuTime(b)
			b.ReportAllocs()
			for b.Loop() {
				must(b, w.Write(b.Context(), batch))
			}
			must(b, w.Close())
			must(b, sink.(io.Closer).Close()) // a child's time counts once it has ended
			records := float64(b.N * len(batch.Records))
			elapsed, cpu := float64(b.Elapsed())/records, float64(cpuTime(b)-before)/records
			b.ReportMetric(elapsed, "ns/record")
			b.ReportMetric(cpu, "cpu-ns/record")
			if class == &inProcess {
				baseTime, baseCPU = elapsed, cpu
			} else if baseTime > 0 {
				b.ReportMetric(elapsed/baseTime, "time-ratio")
				b.ReportMetric(cpu/baseCPU, "cpu-ratio")
			}
		})
	}
}

func cpuTime(b *testing.B) (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(who, &usage))
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}
