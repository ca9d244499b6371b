package tlsconfig

import (
	"crypto/tls"
	"net"
	"os"
	"testing"

	"github.com/sinkworker/sinkworker/internal/net/testcert"
)

func TestServerReadsItsKeyStoreForEachConnection(t *testing.T) {
	ca := testcert.NewCA(t)
	props := ca.Issue("first", "localhost").Props("", testcert.PKCS12)
	config, err := Server(props)
	if err != nil {
		t.Fatal(err)
	}
	second, _ := os.ReadFile(ca.Issue("second", "localhost").File(testcert.PKCS12))
	for _, step := range []struct {
		store []byte
		want  string
	}{{second[:10], "first"}, {second, "second"}} {
		if err := os.WriteFile(props["ssl.keystore.location"], step.store, 0o600); err != nil {
			t.Fatal(err)
		}
		near, far := net.Pipe()
		go func() { _ = tls.Server(far, config).Handshake() }() // the client sees a failure too
		client := tls.Client(near, &tls.Config{RootCAs: ca.Pool(), ServerName: "localhost"})
		if err := client.Handshake(); err != nil {
			t.Fatal(err)
		}
		if got := client.ConnectionState().PeerCertificates[0].Subject.CommonName; got != step.want {
			t.Errorf("the server is %s, want %s", got, step.want)
		}
		near.Close()
	}
}
