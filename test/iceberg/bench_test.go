//go:build servers

package iceberg

import (
	"flag"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

var backlog = flag.Int("records", 2_000_000, "for BenchmarkBacklog")

// BenchmarkBacklog drains JSON orders into a local table, with Apache's connector
// and with ours. The CPU time that Connect takes to start is not counted.
func BenchmarkBacklog(b *testing.B) {
	kafka := harness.SharedKafka(b)
	topic := kafka.NewTopic("orders", 1)
	for start := 0; start < *backlog; start += 50_000 {
		var records []*kgo.Record
		for n := start; n < min(start+50_000, *backlog); n++ {
			records = append(records, &kgo.Record{Topic: topic, Value: fmt.Appendf(nil,
				`{"id":%d,"customer":"customer-%d","item":"item-%d","quantity":%d,"price":%d.%02d,"paid":%t,"region":"region-%d","at":"%s","note":"order %x"}`,
				n, n*7919%100_000, n*31%2000, 1+n%9, n%500, 1+n%99, n%3 > 0, n%500, time.Unix(1_700_000_000+int64(n), 0).UTC().Format(time.RFC3339), n*2654435761)})
		}
		kafka.Produce(records...)
	}
	connector := harness.Props{
		"connector.class": "org.apache.iceberg.connect.IcebergSinkConnector", "topics": topic, "iceberg.tables": "NS.t",
		"iceberg.catalog.type": "rest", "iceberg.catalog.io-impl": "org.apache.iceberg.hadoop.HadoopFileIO", "iceberg.control.commit.interval-ms": "10000",
	}

	for name, partitionBy := range map[string]string{"sinkworker": "", "sinkworker-500-partitions": "region"} {
		b.Run(name, func(b *testing.B) {
			l := newLake(b)
			props := l.props(connector, harness.Props{"iceberg.tables.default-partition-by": partitionBy})
			l.drain(b, kafka.StartWorker(harness.Props{"plugin.path": pluginFolder(b)}, props), 0)
		})
	}
	b.Run("apache", func(b *testing.B) {
		path, err := exec.Command(filepath.Join(harness.Root(b), "test", "java", "classpath"), "iceberg-connect").Output()
		harness.Check(b, err)
		_, stub, _ := strings.Cut(strings.TrimSpace(string(path)), ":")
		l := newLake(b)
		l.call(http.MethodPost, "", map[string]any{"namespace": []string{l.namespace}})
		worker := kafka.NewConnect(append([]string{"-Xbootclasspath/a:" + stub}, harness.StockJVM...), harness.Props{"plugin.path": filepath.Dir(stub)},
			l.props(connector, harness.Props{"iceberg.kafka.bootstrap.servers": kafka.Bootstrap, "iceberg.control.topic": kafka.NewTopic("control", 1)}))
		worker.Start()
		worker.WaitAnswer("/connectors/"+l.namespace+"/status", `"id":0`)
		l.drain(b, worker, worker.CPU())
	})
}

func (l *lake) drain(b *testing.B, worker *harness.Worker, startup time.Duration) {
	for answer := ""; !strings.Contains(answer, fmt.Sprintf(`"total-records":"%d"`, *backlog)); time.Sleep(time.Second) {
		if !worker.Running() {
			b.Fatal("the worker has ended")
		}
		_, answer = harness.HTTP(b, http.MethodGet, catalogURL(b)+"/v1/namespaces/"+l.namespace+"/tables/t", nil)
	}
	cpu, memory := worker.WithChildren()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(*backlog)/(cpu-startup).Seconds(), "records/cpu-s")
	b.ReportMetric(float64(memory>>20), "peak-MB")
}
