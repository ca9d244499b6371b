//go:build servers

package broker

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// Java's admin client is stricter about a response than the protocol is.
func TestKafkasAdminTools(t *testing.T) {
	t.Parallel()
	kafka := harness.StartWorker(t, nil).Broker()
	run := func(class, args, want string) {
		t.Helper()
		output := kafka.Tool(class, strings.Fields(args)...)
		if !strings.Contains(strings.Join(strings.Fields(output), " "), want) {
			t.Errorf("%s %s does not print %q:\n%s", class, args, want, output)
		}
	}
	const groups = "consumer.group.ConsumerGroupCommand"

	run("TopicCommand", "--create --topic orders --partitions 1 --config retention.ms=600000", "Created topic orders")
	run("TopicCommand", "--describe --topic orders", "Partition: 0 Leader: 0")
	run("ConfigCommand", "--alter --topic orders --add-config retention.ms=700000", "Completed")
	run("ConfigCommand", "--describe --topic orders", "retention.ms=700000")

	kafka.ProduceNumbered("orders", 0, 10)
	run(groups, "--reset-offsets --to-offset 4 --group readers --topic orders --execute", "readers orders 0 4")
	run(groups, "--describe --all-groups", "readers orders 0 4 10 6")

	member := kafka.NewClient(kgo.ConsumerGroup("newer"), kgo.ConsumeTopics("orders"), kgo.ServerSideBalancer())
	harness.Check(t, member.PollFetches(kafka.Context()).Err())
	run(groups, "--describe --group newer --members --verbose", "orders:0")

	offsets := harness.WriteFile(t, "offsets.json", `{"version":1,"partitions":[{"topic":"orders","partition":0,"offset":3}]}`)
	run("DeleteRecordsCommand", "--offset-json-file "+offsets, "low_watermark: 3")
}
