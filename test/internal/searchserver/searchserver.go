// Package searchserver runs real Elasticsearch and OpenSearch servers on loopback for tests, from the folders that
// .ci/install fills. It works as root too.
//
// Elasticsearch is Elastic's minimal build. It has TLS, users and roles, and writes to a data stream that a template
// creates. It has no /_data_stream API, no ingest processors and no scripts, and can't issue API keys, whose index
// needs an analysis module. OpenSearch has that API, and no security plugin.
package searchserver

import (
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// Product is a kind of server.
type Product string

// The products, by the names of their folders and programs.
const (
	Elasticsearch Product = "elasticsearch"
	OpenSearch    Product = "opensearch"
)

// The accounts of a server that has a certificate. They share the password.
const (
	User     = "sink"   // may do anything
	Writer   = "writer" // may only write documents
	Password = "loopback-only-pw"
)

// Options shape a server. The zero value is plain HTTP that asks for no credentials.
type Options struct {
	// CertPEM and KeyPEM turn on TLS and authentication, which only Elasticsearch has. Roots trusts the certificate.
	CertPEM, KeyPEM string
	Roots           *x509.CertPool

	// FullJIT trades a quick start for the speed that a benchmark wants.
	FullJIT bool
}

// Server is one node. Its Process can be killed, frozen and started again on the same port and data.
type Server struct {
	*harness.Process
	Product Product
	Address string // host and port
	URL     string
	Client  *http.Client // trusts the server's certificate

	secure bool
}

// Start starts a server with no indexes, and waits until it is ready.
func Start(t harness.T, product Product, options Options) *Server {
	t.Helper()
	s := &Server{Product: product, Address: harness.FreeAddress(t), secure: options.CertPEM != ""}
	s.URL = "http://" + s.Address
	if s.secure {
		s.URL = "https://" + s.Address
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: options.Roots}}
	s.Client = &http.Client{Transport: transport, Timeout: harness.Patience}

	dir, err := os.MkdirTemp("", "sinkworker-"+string(product)+"-") // only its owner may enter t.TempDir
	harness.Check(t, err)
	t.Cleanup(func() {
		transport.CloseIdleConnections()
		_ = os.RemoveAll(dir)
	})
	prefix, state := filepath.Join(dir, "prefix"), filepath.Join(dir, "state")
	if err := linkTree(filepath.Join(harness.ToolsDir(t), string(product)), prefix); err != nil {
		t.Fatalf("%s is not installed; .ci/install installs what the tests need: %v", product, err)
	}
	home, env := filepath.Join(prefix, "home"), []string{"ES_PATH_CONF=" + state, "ES_TMPDIR=" + state, "ES_JAVA_HOME=" + javaHome(t)}
	if product == OpenSearch {
		home = filepath.Join(prefix, "libexec", "opensearch")
		env = []string{"OPENSEARCH_PATH_CONF=" + state, "OPENSEARCH_TMPDIR=" + state, "OPENSEARCH_JAVA_HOME=" + filepath.Join(prefix, "lib", "jvm")}
	}
	harness.Check(t, removeModules(home))
	for _, folder := range []string{state, filepath.Join(home, "plugins"), filepath.Join(home, "logs")} {
		harness.Check(t, os.MkdirAll(folder, 0o755))
	}
	for name, content := range s.configFiles(t, state, options) {
		harness.Check(t, os.WriteFile(filepath.Join(state, name), []byte(content), 0o600))
	}

	s.Process = harness.NewProcess(t, string(product), filepath.Join(home, "bin", string(product)))
	s.Dir, s.Env = home, append(env, "HOME="+state)
	s.User, err = leaveRoot(dir)
	harness.Check(t, err)
	s.Start()
	s.WaitReady()
	return s
}

// WaitReady waits until every index can be written. Call it after starting the server again.
func (s *Server) WaitReady() {
	// On a busy machine these JVMs can take longer than any other wait allows.
	for start := time.Now(); s.Running() && time.Since(start) < 2*harness.Patience; time.Sleep(200 * time.Millisecond) {
		if _, err := s.Try(http.MethodGet, "/_cluster/health", ""); err == nil {
			break
		}
	}
	s.WaitFor(string(s.Product)+" to be ready", func() error {
		_, err := s.Try(http.MethodGet, "/_cluster/health?wait_for_status=yellow&wait_for_no_initializing_shards=true&timeout=2s", "")
		return err
	})
}

// Props returns the keys that point a sink at the server, less those that trust its certificate.
func (s *Server) Props() harness.Props {
	if s.secure {
		return harness.Props{"connection.url": s.URL, "connection.username": User, "connection.password": Password}
	}
	return harness.Props{"connection.url": s.URL}
}

func (s *Server) configFiles(t harness.T, state string, options Options) map[string]string {
	_, port, _ := strings.Cut(s.Address, ":")
	settings := []string{
		"discovery.type: single-node", "network.host: 127.0.0.1", "http.port: " + port,
		fmt.Sprint("transport.port: ", harness.FreePort(t)),
		"path.data: " + filepath.Join(state, "data"), "path.logs: " + filepath.Join(state, "logs"),
		"cluster.routing.allocation.disk.threshold_enabled: false",
		"indices.breaker.total.use_real_memory: false", // it would take the serial collector's garbage for load
		"http.max_content_length: 10mb",
	}
	jvm := []string{"-Xms512m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Djava.io.tmpdir=" + state}
	if !options.FullJIT {
		jvm = append(jvm, "-XX:TieredStopAtLevel=1")
	}
	files := map[string]string{"log4j2.properties": logToConsole}
	if s.Product == OpenSearch {
		jvm = append(jvm, "-javaagent:agent/opensearch-agent.jar")
	} else {
		settings = append(settings, "telemetry.metrics.enabled: false", "telemetry.tracing.enabled: false",
			fmt.Sprint("xpack.security.enabled: ", s.secure), "xpack.security.autoconfiguration.enabled: false")
	}
	if s.secure {
		settings = append(settings, "xpack.security.http.ssl: {enabled: true, certificate: cert.pem, key: key.pem}")
		hash := sha1.Sum([]byte(Password))
		for _, user := range []string{User, Writer} {
			files["users"] += user + ":{SHA}" + base64.StdEncoding.EncodeToString(hash[:]) + "\n"
		}
		files["users_roles"] = "superuser:" + User + "\nwriting:" + Writer + "\n"
		files["roles.yml"] = "writing:\n  indices: [{names: ['*'], privileges: [write, auto_configure]}]\n"
		files["cert.pem"], files["key.pem"] = options.CertPEM, options.KeyPEM
	}
	files[string(s.Product)+".yml"] = strings.Join(settings, "\n") + "\n"
	files["jvm.options"] = strings.Join(jvm, "\n") + "\n"
	return files
}

const logToConsole = `appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d{ISO8601} %p %c{1} %m%n
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
`
