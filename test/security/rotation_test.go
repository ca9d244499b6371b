//go:build servers

package security

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func (c *cluster) testRotatedPasswords(t *testing.T) {
	kafka := harness.Attach(t, c.Bootstrap)
	topic := kafka.NewTopic("orders", 1)
	c.allow(t, kadm.NewACLs().Topics(topic).Operations(kadm.OpRead))
	secrets := filepath.Join(t.TempDir(), "secrets.properties")
	rotate := func(kafkaPassword, token string) {
		harness.Check(t, os.WriteFile(secrets, []byte("kafka="+kafkaPassword+"\ntoken="+token), 0o600))
	}
	var wanted, seen atomic.Value
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if token := r.Header.Get("X-Token"); wanted.Load() == "any" || token == wanted.Load() {
			seen.Store(token)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(api.Close)
	deliveredWith := func(token string) {
		t.Helper()
		harness.Eventually(t, "a request has the token "+token, func() bool {
			kafka.ProduceNumbered(topic, 0, 1)
			return seen.Load() == token
		})
	}

	rotate(wrongPassword, "first-token")
	wanted.Store("first-token")
	worker := harness.StartWorker(t, harness.Merge(c.plain("${file:"+secrets+":kafka}"), harness.Props{"config.providers": "file"}),
		harness.Props{"name": topic, "connector.class": "http", "topics": topic, "http.api.url": api.URL, "headers": "X-Token: ${file:" + secrets + ":token}"})
	worker.WaitLog("password in sasl.jaas.config is likely wrong")
	rotate(password, "first-token")
	deliveredWith("first-token")

	wanted.Store("second-token")
	rotate(password, "second-token")
	deliveredWith("second-token")

	wanted.Store("any")
	rotate(password, "third-token")
	worker.Signal(syscall.SIGHUP)
	deliveredWith("third-token")
	checkNoSecret(t, worker)
}
