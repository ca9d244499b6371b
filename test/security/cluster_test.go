//go:build servers

// Package security tests the worker as a client of a secured Apache Kafka.
package security

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sinkworker/sinkworker/internal/net/testcert"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const password, wrongPassword = "right-s3cret", "wrong-s3cret"

// cluster is a broker with ACLs on and a listener for each kind of client. Its PLAINTEXT listener's clients are
// super users; alice may log in by every mechanism, and may use any group.
type cluster struct {
	*harness.Cluster
	ca       *testcert.CA
	trust    harness.Props
	tokenURL string
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{ca: testcert.NewCA(t)}
	c.trust = c.ca.Props("", testcert.JKS)
	const module = "org.apache.kafka.common.security."
	const scram = module + "scram.ScramLoginModule required;"
	c.Cluster = harness.StartKafka(t, harness.KafkaOptions{
		Listeners: map[string]string{"MUTUAL": "SSL", "LOGIN": "SASL_PLAINTEXT", "LOGINTLS": "SASL_SSL"},
		Props: harness.Merge(c.trust, c.ca.Issue("broker", "127.0.0.1").Props("", testcert.PKCS12), harness.Props{
			"authorizer.class.name":                "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"super.users":                          "User:ANONYMOUS",
			"ssl.principal.mapping.rules":          "RULE:^CN=(.*)$/$1/",
			"listener.name.mutual.ssl.client.auth": "required",

			"listener.name.login.sasl.enabled.mechanisms":      "PLAIN,OAUTHBEARER",
			"listener.name.login.plain.sasl.jaas.config":       module + `plain.PlainLoginModule required user_alice="` + password + `";`,
			"listener.name.login.oauthbearer.sasl.jaas.config": module + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";`,

			"listener.name.logintls.sasl.enabled.mechanisms":        "SCRAM-SHA-256,SCRAM-SHA-512",
			"listener.name.logintls.scram-sha-256.sasl.jaas.config": scram,
			"listener.name.logintls.scram-sha-512.sasl.jaas.config": scram,
		}),
	})
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := c.Admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "alice", Mechanism: mechanism, Iterations: 4096, Password: password}})
		harness.Check(t, errors.Join(err, altered.Error()))
	}
	c.allow(t, kadm.NewACLs().Groups("*").Operations(kadm.OpRead))

	// Kafka's own validator for trials takes unsigned tokens.
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, _, _ := r.BasicAuth()
		encode := base64.RawURLEncoding.EncodeToString
		claims := fmt.Appendf(nil, `{"sub":%q,"scope":%q,"exp":%d}`, id, r.FormValue("scope"), time.Now().Add(time.Hour).Unix())
		fmt.Fprintf(w, `{"access_token":"%s.%s."}`, encode([]byte(`{"alg":"none"}`)), encode(claims))
	}))
	t.Cleanup(endpoint.Close)
	c.tokenURL = endpoint.URL
	return c
}

// allow grants alice something, and waits until the broker knows it.
func (c *cluster) allow(t *testing.T, acl *kadm.ACLBuilder) {
	t.Helper()
	acl.ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:alice").AllowHosts("*")
	created, err := c.Admin.CreateACLs(t.Context(), acl)
	harness.Check(t, err)
	harness.Check(t, created[0].Err)
	harness.Eventually(t, "the ACL", func() bool {
		described, err := c.Admin.DescribeACLs(t.Context(), acl)
		return err == nil && len(described[0].Described) > 0
	})
}

func (c *cluster) client(listener, protocol string, more ...harness.Props) harness.Props {
	return harness.Merge(harness.Props{"bootstrap.servers": c.Listener(listener), "security.protocol": protocol}, harness.Merge(more...))
}

func (c *cluster) mutual(format testcert.Format) harness.Props {
	return c.client("MUTUAL", "SSL", c.ca.Props("", format), c.ca.Issue("alice").Props("", format))
}

func (c *cluster) plain(password string) harness.Props {
	return c.client("LOGIN", "SASL_PLAINTEXT", login("PLAIN", "plain.PlainLoginModule", password))
}

func (c *cluster) scram(mechanism, password string) harness.Props {
	return c.client("LOGINTLS", "SASL_SSL", c.trust, login(mechanism, "scram.ScramLoginModule", password))
}

func (c *cluster) oauth(scope string) harness.Props {
	return c.client("LOGIN", "SASL_PLAINTEXT", harness.Props{
		"sasl.mechanism":                      "OAUTHBEARER",
		"sasl.oauthbearer.token.endpoint.url": c.tokenURL,
		"sasl.login.callback.handler.class":   "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler",
		"sasl.jaas.config": fmt.Sprintf(`org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required
			clientId="alice" clientSecret=%q scope=%q;`, password, scope),
	})
}

func login(mechanism, module, password string) harness.Props {
	return harness.Props{
		"sasl.mechanism":   mechanism,
		"sasl.jaas.config": fmt.Sprintf(`org.apache.kafka.common.security.%s required username="alice" password=%q;`, module, password),
	}
}
