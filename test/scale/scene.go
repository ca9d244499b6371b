package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

const (
	recordBytes = 200
	idlePeriod  = 20 * time.Second
)

// scene is one case's Kafka.
type scene struct {
	*harness.Cluster
	t    harness.T
	name string
}

func newScene(t harness.T, name string) *scene {
	kafka := harness.StartKafka(t, harness.KafkaOptions{
		JVM: []string{"-Xms2G", "-Xmx2G", "-XX:+UseG1GC"},
		// The rebalance delay is Kafka's default. Small indexes spare the broker 20 MB of address space for each partition.
		Props: harness.Props{"group.initial.rebalance.delay.ms": "3000", "log.index.size.max.bytes": "1048576", "message.max.bytes": "8000000"},
	})
	return &scene{kafka, t, name}
}

func (s *scene) report(format string, args ...any) {
	fmt.Printf("%-13s %s\n", s.name, fmt.Sprintf(format, args...))
}

func numberedTopics(prefix string, count int) (topics []string) {
	for i := range count {
		topics = append(topics, fmt.Sprint(prefix, i))
	}
	return topics
}

// randomValues returns JSON objects of one size, which come out of the sink as long as they went in.
func randomValues(count, size int) (values [][]byte) {
	random := rand.New(rand.NewPCG(1, 2))
	for range count {
		value := fmt.Appendf(nil, `{"id":%d,"at":%d,"count":%d,"rush":true,"name":"n%x","email":"e%x@example.com","sku":"SKU-%d","note":"`,
			random.Int64N(1e10), random.Int64N(1e13), random.IntN(40), random.Uint32(), random.Uint32(), random.IntN(1e6))
		for len(value) < size-2 {
			value = append(value, "aeioubcdklmnrst "[random.IntN(16)])
		}
		values = append(values, append(value, `"}`...))
	}
	return values
}

// fill writes records to each partition in turn, and returns the size of their lines.
func (s *scene) fill(topics []string, partitions, records int, values [][]byte, options ...kgo.Opt) (lineBytes int64) {
	client := s.NewClient(append([]kgo.Opt{kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.ProducerBatchMaxBytes(128 << 10)}, options...)...)
	defer client.Close()
	lanes := len(topics) * partitions
	run := max(1, min(records/lanes, 20_000))
	var round []*kgo.Record
	for n := range records {
		lane, value := n/run%lanes, values[n%len(values)]
		round = append(round, &kgo.Record{Topic: topics[lane/partitions], Partition: int32(lane % partitions), Value: value})
		if lineBytes += int64(len(value)) + 1; len(round)*len(value) >= 8<<20 || n == records-1 {
			harness.Check(s.t, client.ProduceSync(s.Context(), round...).FirstErr())
			round = nil
		}
	}
	return lineBytes
}

func (s *scene) fileSink(pattern string) harness.Props {
	return harness.Props{
		"name": harness.Unique("scale"), "connector.class": "file", "topics.pattern": pattern, "file": filepath.Join(s.t.TempDir(), "out"),
	}
}

func (s *scene) startWorker(connectors ...harness.Props) *harness.Worker {
	return s.StartWorker(harness.Props{"pprof.enable": "true"}, connectors...)
}

func sizeOf(paths ...string) (total int64) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			total += info.Size()
		}
	}
	return total
}

func (s *scene) awaitSize(path string, size int64) time.Duration {
	return s.awaitTotal([]string{path}, size, 2*time.Millisecond)
}

// awaitTotal waits for as long as the files keep growing, and returns the time that it took.
func (s *scene) awaitTotal(paths []string, size int64, interval time.Duration) time.Duration {
	start, grewAt, last := time.Now(), time.Now(), int64(0)
	for ; last < size; time.Sleep(interval) {
		if now := sizeOf(paths...); now != last {
			last, grewAt = now, time.Now()
		} else if time.Since(grewAt) > 3*harness.Patience {
			s.t.Fatalf("%s stopped at %d of %d bytes", paths[0], last, size)
		}
	}
	return time.Since(start)
}

// drain waits for a file to reach its size exactly, and returns the bytes a second over its last 60%.
func (s *scene) drain(path string, size int64) float64 {
	s.awaitSize(path, size*2/5)
	from := sizeOf(path)
	elapsed := s.awaitSize(path, size)
	if got := sizeOf(path); got != size {
		s.t.Fatalf("%s has %d bytes, want %d", path, got, size)
	}
	return float64(size-from) / elapsed.Seconds()
}

// idleCPU returns the percentage of a core that a worker uses, once its last commit is behind it.
func (s *scene) idleCPU(w *harness.Worker) float64 {
	time.Sleep(8 * time.Second)
	before := w.CPU()
	time.Sleep(idlePeriod)
	used := w.CPU() - before
	for name, path := range map[string]string{"cpu": "profile?seconds=10", "heap": "heap?gc=1"} {
		if *profile != "" {
			_, data := w.REST(http.MethodGet, "/debug/pprof/"+path, nil)
			harness.Check(s.t, os.WriteFile(filepath.Join(*profile, s.name+"."+name), []byte(data), 0o644))
		}
	}
	return 100 * used.Seconds() / idlePeriod.Seconds()
}

func megabytes(n int64) float64 { return float64(n) / 1e6 }

func quantile(durations []time.Duration, q float64) time.Duration {
	return slices.Sorted(slices.Values(durations))[int(q*float64(len(durations)-1))].Round(100 * time.Microsecond)
}
