//go:build servers

package broker

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestAConnectorStoppedForEightDaysLosesNothing(t *testing.T) {
	t.Parallel()
	out := filepath.Join(t.TempDir(), "out.jsonl")
	worker := harness.StartWorker(t, harness.Props{"broker.log.retention.check.interval.ms": "50"})
	worker.WaitREST()
	if status, answer := worker.REST(http.MethodPost, "/connectors", map[string]any{
		"name": "copy", "initial_state": "STOPPED", "config": harness.Props{"connector.class": "file", "topics.pattern": "wanted.*", "file": out},
	}); status != http.StatusCreated {
		t.Fatalf("creating the connector: %d %s", status, answer)
	}
	kafka, topics := worker.Broker(), []string{"wanted", "unwanted"}
	producer := kafka.NewClient(kgo.AllowAutoTopicCreation(), kgo.MetadataMinAge(50*time.Millisecond))
	for _, topic := range topics {
		harness.Check(t, producer.ProduceSync(kafka.Context(), &kgo.Record{Topic: topic, Value: harness.Numbered{N: 0}.JSON()}).FirstErr())
	}
	worker.Stop()
	for _, topic := range topics {
		marks := fmt.Appendf(nil, `{"arrivals":[{"time":%d,"end":1}]}`, time.Now().AddDate(0, 0, -8).UnixMilli())
		harness.Check(t, os.WriteFile(filepath.Join(worker.Props["state.dir"], "broker/logs", topic+"-0/marks.json"), marks, 0o600))
	}

	worker.Start()
	admin := kadm.NewClient(worker.Broker().NewClient())
	emptied := func(topic string) func() bool {
		return func() bool {
			starts, err := admin.ListStartOffsets(t.Context(), topic)
			return err == nil && starts[topic][0].Offset == 1
		}
	}
	harness.Eventually(t, "the record that no connector wants to expire", emptied("unwanted"))
	worker.WaitLog("until a connector has read them", "wanted", "connect-copy")
	worker.REST(http.MethodPut, "/connectors/copy/resume", nil)
	harness.WaitNumbered(t, out, 0, 1)
	harness.Eventually(t, "the delivered record to expire", emptied("wanted"))
}
