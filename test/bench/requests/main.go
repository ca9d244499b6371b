// Requests drains a backlog through the HTTP and Elasticsearch sinks and through a bare loop that sends the same
// requests, and measures each sink's memory while its destination is down. It starts its own servers, needs Linux, and
// wants a quiet machine.
//
//	go run ./test/bench/requests [-records N] [-repeats N] [-outage D] [http|http-batched|elasticsearch|opensearch ...]
package main

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
	"github.com/sinkworker/sinkworker/test/internal/searchserver"
)

const (
	// warmUp is the share of the records that rates leave out.
	warmUp       = 0.2
	samplePeriod = 25 * time.Millisecond
)

type workload struct {
	name        string
	records     int64
	batchSize   int
	destination func(t harness.T, topic string, batchSize int) destination
}

var workloads = []workload{
	{"http", 100_000, 1, toEndpoint},
	{"http-batched", 4_000_000, 500, toEndpoint},
	{"elasticsearch", 300_000, 2000, toIndex(searchserver.Elasticsearch)},
	{"opensearch", 300_000, 2000, toIndex(searchserver.OpenSearch)},
}

// engines are the bare loop, and sinkworker with each value converter.
var engines = []struct{ name, converter string }{
	{"bare loop", ""},
	{"sinkworker, text", "org.apache.kafka.connect.storage.StringConverter"},
	{"sinkworker, parsed JSON", "org.apache.kafka.connect.json.JsonConverter"},
}

func main() {
	records := flag.Int64("records", 0, "records in each backlog, in place of the workload's own number")
	repeats := flag.Int("repeats", 3, "runs of each engine; the table gives the medians")
	outage := flag.Duration("outage", 10*time.Second, "how long the destination is down; 0 leaves that out")
	flag.Parse()
	chosen := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return flag.NArg() > 0 && !slices.Contains(flag.Args(), w.name) })
	if len(chosen) < flag.NArg() || *records < 0 || *repeats < 1 {
		fmt.Fprintln(os.Stderr, "usage: requests [-records N] [-repeats N] [-outage D] [http|http-batched|elasticsearch|opensearch ...]")
		os.Exit(2)
	}
	os.Exit(harness.Run(func(t harness.T) {
		kafka := harness.StartKafka(t, harness.KafkaOptions{JVM: []string{"-Xms1G", "-Xmx1G", "-XX:+UseG1GC"}}).Kafka
		kafka.Encode = order
		table := "\n| workload | engine | records/s | of the bare loop | CPU-seconds | peak MB |\n| --- | --- | --- | --- | --- | --- |\n"
		for _, w := range chosen {
			w.records = cmp.Or(*records, w.records)
			harness.Within(t, func(t harness.T) { table += w.compare(t, kafka, *repeats, *outage) })
		}
		fmt.Print(table)
	}))
}

// order is about 200 bytes of JSON.
func order(n harness.Numbered) []byte {
	random := rand.New(rand.NewPCG(uint64(n.N), 1))
	return fmt.Appendf(nil,
		`{"order_id":%d,"created_at":%d,"quantity":%d,"price":%d.25,"express":%t,"customer":"customer %x","email":"%x@example.com","sku":"SKU-%d","city":"city %d"}`,
		1e9+n.N, 1_790_000_000_000+7*n.N, random.IntN(40), random.IntN(1000), n.N%4 == 0, random.Uint32(), random.Uint64(), random.IntN(1e6), random.IntN(5000))
}

// compare lets the engines take turns, so that a slow minute of the machine hits them alike. It returns table rows.
func (w workload) compare(t harness.T, kafka *harness.Kafka, repeats int, outage time.Duration) (rows string) {
	topic := kafka.NewTopic("orders", 6)
	for start := int64(0); start < w.records; start += 100_000 {
		kafka.ProduceNumbered(topic, start, min(start+100_000, w.records))
	}
	to := w.destination(t, topic, w.batchSize)
	prepare := func(t harness.T, converter string, more harness.Props) *harness.Process {
		if converter == "" {
			return harness.NewProcess(t, "bare", harness.Build(t, "./test/bench/requests/bare"), to.mode, kafka.Bootstrap, topic, to.url, fmt.Sprint(w.batchSize))
		}
		return harness.NewWorker(t, harness.Props{"bootstrap.servers": kafka.Bootstrap}, harness.Merge(to.props, more, harness.Props{
			"name": harness.Unique(w.name), "topics": topic, "value.converter": converter, "value.converter.schemas.enable": "false",
		})).Process
	}

	rates, costs, peaks := make([][]float64, len(engines)), make([][]float64, len(engines)), make([]int64, len(engines))
	for range 2 { // or the first engine would pay for compiling the servers' code
		harness.Within(t, func(t harness.T) { w.drain(t, prepare(t, "", nil), to) })
	}
	for range repeats {
		for i, engine := range engines {
			harness.Within(t, func(t harness.T) {
				process := prepare(t, engine.converter, nil)
				rate := w.drain(t, process, to)
				rates[i], costs[i], peaks[i] = append(rates[i], rate), append(costs[i], process.CPU().Seconds()), max(peaks[i], process.PeakRSS())
				t.Logf("%s, %s: %.0f records/s, %v of CPU", w.name, engine.name, rate, process.CPU())
			})
		}
	}
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	for i, engine := range engines {
		rows += fmt.Sprintf("| %s | %s | %.0f | %.0f%% | %.2f | %d |\n",
			w.name, engine.name, median(rates[i]), 100*median(rates[i])/median(rates[0]), median(costs[i]), peaks[i]/1e6)
	}
	if outage <= 0 {
		return rows
	}

	// Quick retries make a short outage allocate like a long one.
	down := prepare(t, engines[len(engines)-1].converter, harness.Props{to.urlKey: "http://" + harness.FreeAddress(t), "errors.retry.delay.max.ms": "20"})
	down.Start()
	down.WaitLog("delivery is interrupted", "connection refused")
	time.Sleep(outage)
	return rows + fmt.Sprintf("| %s | sinkworker, destination down | | | | %d |\n", w.name, down.PeakRSS()/1e6)
}

// drain starts the process, and returns its rate once the destination holds as many records as the backlog.
func (w workload) drain(t harness.T, process *harness.Process, to destination) float64 {
	to.reset()
	process.Start()
	from, fromCount, grewAt, count := time.Now(), int64(0), time.Now(), int64(0)
	for count < w.records {
		time.Sleep(samplePeriod)
		if latest := to.progress(); latest > count {
			count, grewAt = latest, time.Now()
		} else if !process.Running() || time.Since(grewAt) > harness.Patience {
			t.Fatalf("the engine stopped after %d records", count)
		}
		if float64(count) <= warmUp*float64(w.records) {
			from, fromCount = time.Now(), count
		}
	}
	harness.Retry(t, "the destination to hold every record", func() error {
		if held := to.finalCount(); held != w.records {
			return fmt.Errorf("it holds %d of %d", held, w.records)
		}
		return nil
	})
	return float64(count-fromCount) / grewAt.Sub(from).Seconds()
}
