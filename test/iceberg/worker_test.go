//go:build servers

package iceberg

import (
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func workerProps(t harness.T, kafka *harness.Kafka) harness.Props {
	return harness.Props{"plugin.path": pluginFolder(t), "bootstrap.servers": kafka.Bootstrap, "offset.flush.interval.ms": "200"}
}

func tableOf(topic string) string { return strings.NewReplacer("-", "_", ".", "_").Replace(topic) }

// The config is one for Apache's connector, which names no guarantee.
func TestKilledWorkersDeliverExactlyOnce(t *testing.T) {
	t.Parallel()
	l, kafka := newLake(t), harness.SharedKafka(t)
	prefix := harness.Unique("lake")
	early, late := prefix+".early", prefix+".late"
	kafka.CreateTopics(3, early)
	worker := harness.StartWorker(t, harness.Merge(workerProps(t, kafka), harness.Props{"consumer.session.timeout.ms": "6000"}), l.props(harness.Props{
		"connector.class": "org.apache.iceberg.connect.IcebergSinkConnector", "topics.regex": prefix + `\..*`, "tasks.max": "2",
		"iceberg.control.commit.interval-ms": "300", "iceberg.tables.default-partition-by": "bucket(n,2)",
	}))
	stream := kafka.StartStream(200, early)
	count := func(topic string) int { return len(ask[any](l, "duckdb", tableOf(topic), "SELECT n FROM t")) }
	for range 2 {
		before := count(early)
		harness.Eventually(t, "more rows", func() bool { return count(early) > before })
		worker.Kill()
		worker.Start()
	}
	kafka.CreateTopics(2, late)
	stream.SetTopics(late)
	harness.Eventually(t, "the late topic's table", func() bool { return count(late) > 0 })
	total := stream.Stop()
	kafka.WaitCommitted("connect-"+l.namespace, early, late)

	var numbers []int64
	for _, topic := range []string{early, late} {
		for _, row := range ask[harness.Numbered](l, "duckdb", tableOf(topic), "") {
			numbers = append(numbers, row.N)
		}
	}
	harness.Check(t, harness.AuditNumbers(numbers, 0, total).ExactlyOnce())
}

func TestOperatorCommands(t *testing.T) {
	t.Parallel()
	l, kafka := newLake(t), harness.SharedKafka(t)
	topic := kafka.NewTopic("orders", 1)
	kafka.ProduceValues(topic, `{"id":1,"total":10,"tags":[{"a":"x"}]}`, `{"id":2,"total":9.99}`, `{"id":1,"total":11,"tags":[{"a":"y"}]}`)
	connector := l.props(harness.Props{
		"connector.class": "io.tabular.iceberg.connect.IcebergSinkConnector", "topics": topic,
		"iceberg.tables.upsert-mode-enabled": "true", "iceberg.tables.default-id-columns": "id",
	})
	worker := harness.StartWorker(t, workerProps(t, kafka), connector)
	command := func(args ...string) string {
		p := harness.NewProcess(t, args[0], harness.Binary(t), args...)
		p.Env, p.Dir = []string{"SINKWORKER_URL=" + worker.URL}, t.TempDir()
		p.Start()
		return p.Output()
	}
	skip := func() {
		worker.WaitAnswer("/connectors/"+l.namespace+"/status", "would be rounded")
		command("skip", l.namespace, "--topic", topic, "--partition", "0", "--offset", "1")
		kafka.WaitCommitted("connect-"+l.namespace, topic)
	}
	skip()
	command("rewind", l.namespace, "--to", "2000-01-01")
	skip()
	worker.Stop()

	kafka.ProduceValues(topic, `{"id":3,"total":12}`)
	files := worker.Args[len(worker.Args)-2:]
	command(append([]string{"run", "--until", "end"}, files...)...)
	l.want("duckdb", tableOf(topic), "SELECT id, total FROM t", `{"id":1,"total":11}`, `{"id":3,"total":12}`)

	command(append([]string{"verify", "--worker"}, files...)...)
	stranger := l.feed(connector, harness.Props{"iceberg.tables": "NS." + tableOf(topic)})
	stranger.commit(`{"id":1,"total":11,"tags":[{"a":"changed"}]}`)
	verify := harness.StartProcess(t, "verify", harness.Binary(t), append([]string{"verify", "--worker"}, files...)...)
	if code := verify.Wait(); code != 1 || !strings.Contains(verify.Stdout(), "id=1") {
		t.Errorf("verify exited with %d, and does not name the changed row:\n%s", code, verify.Stdout())
	}
}
