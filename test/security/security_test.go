//go:build servers

package security

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sinkworker/sinkworker/internal/net/testcert"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestSecuredKafka(t *testing.T) {
	c := startCluster(t)
	t.Run("reads", c.testReads)
	t.Run("explains", c.testExplains)
	t.Run("forbidden topic", c.testForbiddenTopic)
	t.Run("rotated passwords", c.testRotatedPasswords)
	t.Run("locked out", c.testLockedOut)
}

// sink returns a connector that copies the topics that start with prefix to a file.
func sink(t *testing.T, prefix string) (connector harness.Props, out string) {
	out = filepath.Join(t.TempDir(), "out.jsonl")
	return harness.Props{"name": prefix, "connector.class": "file", "topics.pattern": regexp.QuoteMeta(prefix) + ".*", "file": out}, out
}

func prefixed(prefix string, props harness.Props) harness.Props {
	out := harness.Props{}
	for key, value := range props {
		out[prefix+key] = value
	}
	return out
}

func checkNoSecret(t *testing.T, worker *harness.Worker) {
	t.Helper()
	for _, secret := range []string{password, wrongPassword, testcert.Password} {
		if strings.Contains(worker.Log(), secret) {
			t.Errorf("the log holds %s", secret)
		}
	}
}

func (c *cluster) testReads(t *testing.T) {
	right := c.plain(password)
	for name, config := range map[string]struct{ worker, connector harness.Props }{
		"mutual TLS with PEM":    {worker: c.mutual(testcert.PEM)},
		"mutual TLS with PKCS12": {worker: c.mutual(testcert.PKCS12)},
		"mutual TLS with JKS":    {worker: c.mutual(testcert.JKS)},
		"PLAIN":                  {worker: right},
		"SCRAM-SHA-256":          {worker: c.scram("SCRAM-SHA-256", password)},
		"SCRAM-SHA-512":          {worker: c.scram("SCRAM-SHA-512", password)},
		"OAUTHBEARER":            {worker: c.oauth("kafka")},
		"consumer keys":          {worker: harness.Merge(c.plain(wrongPassword), prefixed("consumer.", right))},
		"connector's override":   {c.plain(wrongPassword), prefixed("consumer.override.", right)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kafka := harness.Attach(t, c.Bootstrap)
			topic := kafka.NewTopic("orders", 2)
			c.allow(t, kadm.NewACLs().Topics(topic).Operations(kadm.OpRead))
			kafka.ProduceNumbered(topic, 0, 100)

			connector, out := sink(t, topic)
			worker := harness.StartWorker(t, config.worker, harness.Merge(connector, config.connector))
			harness.Check(t, harness.WaitNumbered(t, out, 0, 100).ExactlyOnce())
			if code := worker.Stop(); code != 0 {
				t.Errorf("got exit code %d", code)
			}
			kafka.WaitCommitted("connect-"+topic, topic)
			checkNoSecret(t, worker)
		})
	}
}

func (c *cluster) testExplains(t *testing.T) {
	stranger := testcert.NewCA(t)
	byName := strings.Replace(c.Listener("MUTUAL"), "127.0.0.1", "localhost", 1)
	for name, mistake := range map[string]struct {
		props harness.Props
		want  string
	}{
		"wrong PLAIN password":  {c.plain(wrongPassword), "password in sasl.jaas.config is likely wrong"},
		"wrong SCRAM password":  {c.scram("SCRAM-SHA-512", wrongPassword), "password in sasl.jaas.config is likely wrong"},
		"wrong token scope":     {c.oauth("mail"), "refused our OAuth token"},
		"wrong mechanism":       {harness.Merge(c.plain(password), harness.Props{"sasl.mechanism": "SCRAM-SHA-256"}), "does not offer SCRAM-SHA-256"},
		"untrusted broker":      {harness.Merge(c.mutual(testcert.PEM), stranger.Props("", testcert.PEM)), "certificate is not trusted"},
		"wrong host name":       {harness.Merge(c.mutual(testcert.PEM), harness.Props{"bootstrap.servers": byName}), "for another host name"},
		"no client certificate": {c.client("MUTUAL", "SSL", c.trust), "requires a client certificate"},
		"untrusted client":      {c.client("MUTUAL", "SSL", c.trust, stranger.Issue("alice").Props("", testcert.PEM)), "does not accept our client certificate"},
		"TLS to plaintext":      {c.client("PLAINTEXT", "SSL", c.trust), "likely a plaintext port"},
		"plaintext to TLS":      {c.client("MUTUAL", "PLAINTEXT"), "likely expects TLS"},
		"no login":              {c.client("LOGIN", "PLAINTEXT"), "likely expects SASL authentication"},
		"needless login":        {c.client("PLAINTEXT", "SASL_PLAINTEXT", login("PLAIN", "plain.PlainLoginModule", password)), "expects no SASL authentication"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			connector, _ := sink(t, harness.Unique("orders"))
			worker := harness.StartWorker(t, mistake.props, connector)
			t.Log(worker.WaitLog(mistake.want))
			awaitHealth(worker, connector, 0)
			checkNoSecret(t, worker)
		})
	}
}

func (c *cluster) testForbiddenTopic(t *testing.T) {
	kafka := harness.Attach(t, c.Bootstrap)
	prefix := harness.Unique("shop")
	open, forbidden := prefix+".open", prefix+".forbidden"
	kafka.CreateTopics(2, open, forbidden)
	c.allow(t, kadm.NewACLs().Topics(open).Operations(kadm.OpRead))
	c.allow(t, kadm.NewACLs().Topics(forbidden).Operations(kadm.OpDescribe)) // or Kafka would hide it
	kafka.ProduceNumbered(open, 0, 100)
	kafka.ProduceNumbered(forbidden, 200, 300)

	connector, out := sink(t, prefix)
	worker := harness.StartWorker(t, harness.Merge(c.plain(password), harness.Props{"offset.flush.interval.ms": "200"}), connector)
	t.Log(worker.WaitLog(forbidden, "TOPIC_AUTHORIZATION_FAILED"))
	kafka.ProduceNumbered(open, 100, 200)
	harness.Check(t, harness.WaitNumbered(t, out, 0, 200).ExactlyOnce())
	kafka.WaitCommitted("connect-"+prefix, open)

	c.allow(t, kadm.NewACLs().Topics(forbidden).Operations(kadm.OpRead))
	harness.Check(t, harness.WaitNumbered(t, out, 0, 300).ExactlyOnce())
	kafka.WaitCommitted("connect-"+prefix, open, forbidden)
}
