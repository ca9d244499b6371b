package security

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/internal/net/testcert"
)

type props = map[string]string

func merge(all ...props) props {
	merged := props{}
	for _, p := range all {
		maps.Copy(merged, p)
	}
	return merged
}

func login(mechanism, options string) props {
	return props{protocolKey: "SASL_PLAINTEXT", mechanismKey: mechanism, jaasKey: "a.LoginModule required " + options + ";"}
}

func settings(t *testing.T, p props) *Settings {
	t.Helper()
	s, problems := New(p)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return s
}

// connectTo makes one request to a new broker and returns its explained error.
func connectTo(t *testing.T, p props, options ...kfake.Opt) error {
	t.Helper()
	broker, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	s := settings(t, p)
	client, err := kgo.NewClient(append(s.Options(), kgo.SeedBrokers(broker.ListenAddrs()...), kgo.RequestRetries(0))...)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err = kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
	return s.Explain(err)
}

func TestPasswordLogins(t *testing.T) {
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		p := login(strings.ToLower(mechanism), `username=alice password="a \"b\";"`)
		if err := connectTo(t, p, kfake.EnableSASL(), kfake.Superuser(mechanism, "alice", `a "b";`)); err != nil {
			t.Errorf("%s: %v", mechanism, err)
		}
	}
}

// The suite in test/security checks the explanations of Apache Kafka's own refusals.
func TestTLS(t *testing.T) {
	ca := testcert.NewCA(t)
	trusting := merge(props{protocolKey: "ssl"}, ca.Props("", testcert.JKS))
	serving := func(leaf *testcert.Leaf) kfake.Opt {
		return kfake.TLS(&tls.Config{Certificates: []tls.Certificate{leaf.TLS()}})
	}
	expired := ca.IssueFrom(&x509.Certificate{NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(-time.Minute)})
	for want, broker := range map[string]kfake.Opt{
		"<nil>":                    serving(ca.Localhost()),
		"is not trusted":           serving(testcert.NewCA(t).Localhost()),
		"is for another host name": serving(ca.Issue("kafka", "kafka")),
		"certificate has expired":  serving(expired),
		"share no TLS version":     kfake.TLS(&tls.Config{Certificates: []tls.Certificate{ca.Localhost().TLS()}, MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}),
	} {
		if err := connectTo(t, trusting, broker); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestRenewedCertificateIsUsedAtTheNextConnection(t *testing.T) {
	ca := testcert.NewCA(t)
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(&tls.Config{
		Certificates: []tls.Certificate{ca.Localhost().TLS()}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: ca.Pool(),
	}))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	p := merge(props{protocolKey: "SSL"}, ca.Props("", testcert.PEM), testcert.NewCA(t).Issue("untrusted").Props("", testcert.PEM))
	client, err := kgo.NewClient(append(settings(t, p).Options(), kgo.SeedBrokers(broker.ListenAddrs()...), kgo.RequestRetries(0))...)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if client.Ping(t.Context()) == nil {
		t.Fatal("the broker took the old certificate")
	}
	if err := errors.Join(os.Rename(ca.Issue("renewed").File(testcert.PEM), p["ssl.keystore.location"]), client.Ping(t.Context())); err != nil {
		t.Error(err)
	}
}

func TestExplainKeepsTheError(t *testing.T) {
	s := settings(t, login("PLAIN", "username=a password=b"))
	once := s.Explain(fmt.Errorf("list topics: %w", kerr.SaslAuthenticationFailed))
	if !errors.Is(once, kerr.SaslAuthenticationFailed) || !strings.Contains(once.Error(), "password") || s.Explain(once) != once {
		t.Errorf("got %v, then %v", once, s.Explain(once))
	}
	if got := s.Explain(io.EOF).Error(); got != "a Kafka broker closed the connection (EOF)" {
		t.Error(got)
	}
	for _, err := range []error{nil, context.Canceled, kerr.TopicAuthorizationFailed} {
		if s.Explain(err) != err || (*Settings)(nil).Explain(err) != err {
			t.Errorf("%v became %v", err, s.Explain(err))
		}
	}
}

func TestProblems(t *testing.T) {
	oauth := merge(login("OAUTHBEARER", "clientId=a clientSecret=SECRET"), props{tokenURLKey: "https://localhost/token"})
	for _, c := range []struct {
		props props
		want  string
	}{
		{props{protocolKey: "TLS"}, `security.protocol: "TLS" is not one of`},
		{props{protocolKey: "SASL_SSL"}, "sasl.mechanism: it is required"},
		{props{protocolKey: "SSL", "ssl.truststore.location": "missing"}, "ssl.truststore.location: open missing"},
		{login("GSSAPI", ""), "sasl.kerberos.service.name: it is required"},
		{login("GSSAPI", "serviceName=kafka useKeyTab=true"), "sasl.jaas.config: GSSAPI needs a keytab or a ticket cache"},
		{login("GSSAPI", `serviceName=kafka useTicketCache=true ticketCache="KEYRING:x"`), "sasl.jaas.config: the ticket cache is of type KEYRING"},
		{login("SCRAM", ""), `sasl.mechanism: "SCRAM" is not supported`},
		{merge(login("PLAIN", ""), props{jaasKey: "com.sun.Krb5LoginModule required;"}), "sasl.jaas.config: Krb5LoginModule needs sasl.mechanism=GSSAPI"},
		{login("PLAIN", "password=SECRET"), "sasl.jaas.config: PLAIN needs a username"},
		{login("PLAIN", `username=a password="SECRET`), "sasl.jaas.config: at character"},
		{merge(oauth, props{loginHandlerKey: "x.Vault"}), loginHandlerKey + ": the Java class"},
		{merge(oauth, props{tokenURLKey: "file:///etc/token"}), tokenURLKey + ": OAUTHBEARER needs"},
		{merge(oauth, props{jaasKey: ""}), "sasl.jaas.config: OAUTHBEARER needs"},
		{merge(oauth, props{"sasl.oauthbearer.assertion.file": "SECRET"}), "sasl.oauthbearer.assertion.file: it is not supported"},
		{login("AWS_MSK_IAM", "awsRoleSecretAccessKey=SECRET"), "sasl.jaas.config: the options"},
	} {
		_, problems := New(c.props)
		if got := fmt.Sprint(problems.Err()); len(problems) != 1 || !strings.HasPrefix(got, c.want) || strings.Contains(got, "SECRET") {
			t.Errorf("got %v, want %s", problems, c.want)
		}
	}

	s, problems := New(props{jaasKey: "M required;", "ssl.truststore.location": "missing", mechanismKey: "GSSAPI"})
	if len(problems) != 2 || problems.Err() != nil || len(s.Options()) != 0 {
		t.Errorf("got %v, want two warnings about unused keys", problems)
	}
}
