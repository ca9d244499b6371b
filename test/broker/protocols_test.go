//go:build servers

package broker

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/internal/net/testcert"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// endpoint is a listener in one IP family, with the SASL mechanism to try there.
type endpoint struct {
	protocol, host, mechanism string
	port                      int
}

func (e endpoint) address() string { return fmt.Sprintf("%s:%d", e.host, e.port) }

func TestKcatAndJavaOnEveryProtocolAndFamily(t *testing.T) {
	t.Parallel()
	ca := testcert.NewCA(t)
	client := ca.Issue("bob")
	listeners, ports := dualStack(t, "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	props := harness.Merge(ca.Localhost().Props("broker.", testcert.JKS), ca.Props("broker.", testcert.PKCS12), harness.Props{
		"broker.listeners":                         listeners,
		"broker.listener.name.ssl.ssl.client.auth": "required",
		"broker.ssl.principal.mapping.rules":       "RULE:^CN=(.*)$/$1/",
	})
	var endpoints []endpoint
	for protocol, mechanisms := range map[string][2]string{
		"PLAINTEXT": {}, "SSL": {}, "SASL_PLAINTEXT": {"PLAIN", "SCRAM-SHA-256"}, "SASL_SSL": {"SCRAM-SHA-512", "PLAIN"},
	} {
		for i, mechanism := range mechanisms {
			endpoints = append(endpoints, endpoint{protocol, loopbacks[i], mechanism, ports[protocol]})
			if mechanism != "" {
				props[strings.ToLower("broker.listener.name."+protocol+"."+mechanism+".sasl.jaas.config")] = jaas(mechanism, `user_alice="alice-secret"`)
			}
		}
	}
	worker := harness.StartWorker(t, props) // with no connectors at all
	for _, e := range endpoints {
		worker.WaitLog("listening", e.protocol, e.address())
	}
	codecs := []string{"none", "gzip", "snappy", "lz4", "zstd"} // by their numbers in a batch

	t.Run("kcat", func(t *testing.T) {
		t.Parallel()
		kafka := harness.Attach(t, fmt.Sprint("127.0.0.1:", ports["PLAINTEXT"]))
		certFile, keyFile := client.PEMFiles()
		for i, e := range endpoints {
			config := harness.Props{"bootstrap.servers": e.address(), "security.protocol": e.protocol}
			if strings.HasSuffix(e.protocol, "SSL") {
				config["ssl.ca.location"] = ca.File(testcert.PEM)
				// librdkafka before 2.1 compares an IP address with the certificate's DNS names.
				config["ssl.endpoint.identification.algorithm"] = "none"
			}
			if e.protocol == "SSL" {
				config["ssl.certificate.location"], config["ssl.key.location"] = certFile, keyFile
			}
			if e.mechanism != "" {
				config["sasl.mechanism"], config["sasl.username"], config["sasl.password"] = e.mechanism, "alice", "alice-secret"
			}
			topic, lines := fmt.Sprint("kcat-", i), strings.Repeat(strings.Repeat("compressible ", 50)+"\n", 100)
			kcat(t, config, lines, "-P", "-t", topic, "-H", "header=value", "-z", codecs[i%len(codecs)]).Output()
			if got := kcat(t, config, "", "-X", "auto.offset.reset=earliest", "-q", "-c", "100", "-G", topic, topic).Output(); got != lines {
				t.Errorf("%+v: consumed %q", e, got)
			}

			// librdkafka silently sends plain batches to a broker whose API versions it dislikes.
			if got := int(kafka.Consume(topic, 1)[0].Attrs.CompressionType()); got != i%len(codecs) {
				t.Errorf("kcat sent %s for %s", codecs[got], codecs[i%len(codecs)])
			}
		}
	})

	t.Run("java", func(t *testing.T) {
		t.Parallel()
		var files []string
		var want strings.Builder
		for i, e := range endpoints {
			topic := fmt.Sprint("java-", i)
			config := harness.Merge(ca.Props("", testcert.PKCS12), harness.Props{
				"bootstrap.servers": e.address(), "security.protocol": e.protocol, "compression.type": codecs[i%len(codecs)],
				"group.id": topic, "group.protocol": []string{"classic", "consumer"}[i%2],
				"auto.offset.reset": "earliest", "isolation.level": "read_committed",
			})
			if e.protocol == "SSL" {
				config = harness.Merge(config, client.Props("", testcert.JKS))
			}
			if e.mechanism != "" {
				config["sasl.mechanism"], config["sasl.jaas.config"] = e.mechanism, jaas(e.mechanism, `username="alice" password="alice-secret"`)
			}
			if i%3 == 0 {
				config["transactional.id"] = topic
			}
			files = append(files, harness.WriteProps(t, topic, config))
			fmt.Fprintf(&want, "%s [one, two] %s %d committed=true\n", topic, strings.Trim(e.host, "[]"), e.port)
		}
		program, err := filepath.Abs("testdata/Clients.java")
		harness.Check(t, err)
		if got := harness.Java(t, program, files...); got != want.String() {
			t.Errorf("got\n%swant\n%s", got, &want)
		}
		worker.WaitLog("logged in", "listener=SSL", "principal=User:bob", "[::1]")
		worker.WaitLog("logged in", "listener=SASL_SSL", "principal=User:alice", "SCRAM-SHA-512")
	})
}
