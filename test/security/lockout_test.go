//go:build servers

package security

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// awaitHealth reads the series that the manual's first alert is on.
func awaitHealth(worker *harness.Worker, connector harness.Props, want int) {
	series := fmt.Sprintf("sinkworker_healthy{connector=%q} %d\n", connector["name"], want)
	worker.WaitFor(series, func() error {
		if _, metrics := worker.REST(http.MethodGet, "/metrics", nil); !strings.Contains(metrics, series) {
			_, status := worker.REST(http.MethodGet, "/connectors/"+connector["name"]+"/status", nil)
			return fmt.Errorf("the status is %s", status)
		}
		return nil
	})
}

func (c *cluster) testLockedOut(t *testing.T) {
	for name, resource := range map[string]func(topic string) *kadm.ACLBuilder{
		"group": func(topic string) *kadm.ACLBuilder { return kadm.NewACLs().Groups("connect-" + topic) },
		"topic": func(topic string) *kadm.ACLBuilder { return kadm.NewACLs().Topics(topic) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kafka := harness.Attach(t, c.Bootstrap)
			topic := kafka.NewTopic("orders", 1)
			c.allow(t, kadm.NewACLs().Topics(topic).Operations(kadm.OpRead))
			kafka.ProduceNumbered(topic, 0, 10)
			connector, out := sink(t, topic)
			worker := harness.StartWorker(t, harness.Merge(c.plain(password), harness.Props{"offset.flush.interval.ms": "200"}), connector)
			kafka.WaitCommitted("connect-"+topic, topic)
			awaitHealth(worker, connector, 1)

			denial := resource(topic).Operations(kadm.OpRead).ResourcePatternType(kadm.ACLPatternLiteral).Deny("User:alice").DenyHosts("*")
			_, err := c.Admin.CreateACLs(t.Context(), denial)
			harness.Check(t, err)
			awaitHealth(worker, connector, 0)
			if code, answer := worker.REST(http.MethodGet, "/ready", nil); code != http.StatusOK {
				t.Errorf("one connector's trouble takes the API out of service: %d %s", code, answer)
			}

			kafka.ProduceNumbered(topic, 10, 20)
			_, err = c.Admin.DeleteACLs(t.Context(), denial)
			harness.Check(t, err)
			harness.Check(t, harness.WaitNumbered(t, out, 0, 20).ExactlyOnce())
			awaitHealth(worker, connector, 1)
		})
	}
}
