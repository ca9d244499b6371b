package tlsconfig

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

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

func read(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// handshake connects a client to a server, each built from its keys, and returns what the server saw.
func handshake(t *testing.T, server, client props, host string) (tls.ConnectionState, error) {
	t.Helper()
	serverConfig, err := Server(server)
	if err != nil {
		t.Fatal(err)
	}
	clientConfig, err := Client(client)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dialed, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer dialed.Close()
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer accepted.Close()

	clientErr := make(chan error)
	go func() { clientErr <- tls.Client(dialed, ForHost(clientConfig, host)).Handshake() }()
	conn := tls.Server(accepted, serverConfig)
	err = conn.Handshake()
	return conn.ConnectionState(), errors.Join(err, <-clientErr)
}

func TestMutualTLSInEachFormat(t *testing.T) {
	ca := testcert.NewCA(t)
	for _, format := range []testcert.Format{testcert.PEM, testcert.PKCS12, testcert.JKS} {
		trust := merge(ca.Props("", format), props{"ssl.truststore.type": "JKS", "ssl.keystore.type": "JKS"})
		server := merge(ca.Localhost().Props("", format), trust, props{"ssl.client.auth": " Required "})
		state, err := handshake(t, server, merge(ca.Issue("alice").Props("", format), trust), "127.0.0.1")
		if err != nil || state.PeerCertificates[0].Subject.CommonName != "alice" {
			t.Errorf("%s: %v", format, err)
		}
	}
}

func TestStoresFromOpenSSLAndKeytool(t *testing.T) {
	keyStores := map[string]props{}
	for _, name := range []string{"openssl.p12", "keytool.p12", "keytool.jks"} {
		keyStores[name] = props{"ssl.keystore.location": "testdata/" + name, "ssl.keystore.password": "store-secret"}
	}
	for _, name := range []string{"aes256.key", "aes128-sha1.key", "des3-sha512.key", "pbe-sha1-3des.key"} {
		for _, lineBreak := range []string{"\n", "\r\n", " ", "", `\n`} {
			keyStores[name+lineBreak] = props{
				"ssl.keystore.key":               strings.ReplaceAll(read(t, name), "\n", lineBreak),
				"ssl.keystore.certificate.chain": "\ufeff" + strings.ReplaceAll(read(t, "cert.pem"), "\n", lineBreak),
			}
		}
	}
	for name, keyStore := range keyStores {
		keyStore["ssl.key.password"] = "key-secret"
		if _, err := handshake(t, keyStore, props{"ssl.truststore.certificates": read(t, "cert.pem")}, "localhost"); err != nil {
			t.Errorf("%q: %v", name, err)
		}
	}
	for _, trust := range [][2]string{
		{"trust.p12", "store-secret"}, {"trust.jks", "store-secret"}, {"trust.jks", ""}, {"cert.pem", ""},
		{"keytool.p12", "store-secret"}, {"keytool.jks", "store-secret"},
	} {
		client := props{"ssl.truststore.location": "testdata/" + trust[0], "ssl.truststore.password": trust[1]}
		if _, err := handshake(t, keyStores["openssl.p12"], client, "localhost"); err != nil {
			t.Errorf("%q: %v", trust, err)
		}
	}
}

func TestServerIdentity(t *testing.T) {
	ca, stranger := testcert.NewCA(t), testcert.NewCA(t)
	trust := ca.Props("", testcert.PEM)
	anyName := merge(trust, props{"ssl.endpoint.identification.algorithm": ""})
	wrongName, untrusted := new(x509.HostnameError), new(x509.UnknownAuthorityError)
	for name, c := range map[string]struct {
		leaf   *testcert.Leaf
		client props
		host   string
		want   any
	}{
		"wrong name":                  {ca.Localhost(), trust, "kafka", wrongName},
		"wrong name, unchecked":       {ca.Localhost(), anyName, "kafka", nil},
		"untrusted":                   {stranger.Localhost(), trust, "localhost", untrusted},
		"untrusted, name unchecked":   {stranger.Localhost(), anyName, "localhost", untrusted},
		"common name alone":           {ca.Issue("kafka"), trust, "kafka", nil},
		"another common name":         {ca.Issue("kafka"), trust, "other", wrongName},
		"common name beside DNS name": {ca.Issue("kafka", "other"), trust, "kafka", wrongName},
		"address as common name":      {ca.Issue("127.0.0.1"), trust, "127.0.0.1", wrongName},
	} {
		_, err := handshake(t, c.leaf.Props("", testcert.PEM), c.client, c.host)
		if c.want == nil && err != nil || c.want != nil && !errors.As(err, c.want) {
			t.Errorf("%s: got %v, want %T", name, err, c.want)
		}
	}
}

func TestNegotiation(t *testing.T) {
	ca := testcert.NewCA(t)
	trust := ca.Props("", testcert.PEM)
	const suite = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"
	for _, c := range []struct {
		server, client props
		want           string
	}{
		{nil, nil, "TLS 1.3"},
		{nil, props{"ssl.protocol": "TLSv1.2"}, "TLS 1.2"},
		{props{"ssl.enabled.protocols": "TLSv1.2, TLSv1.1,TLSv1"}, nil, "TLS 1.2"},
		{props{"ssl.enabled.protocols": "TLSv1.3"}, props{"ssl.protocol": "TLSv1.2"}, "refused"},
		{props{"ssl.cipher.suites": "TLS_DHE_RSA_WITH_AES_128_GCM_SHA256," + suite}, nil, "TLS 1.2 " + suite},
		{props{"ssl.cipher.suites": "TLS_AES_128_GCM_SHA256"}, props{"ssl.protocol": "TLSv1.2"}, "refused"},
		{props{"ssl.client.auth": "requested"}, nil, "TLS 1.3"},
		{props{"ssl.client.auth": "required"}, nil, "refused"},
		{props{"ssl.client.auth": "required"}, testcert.NewCA(t).Issue("mallory").Props("", testcert.PEM), "refused"},
	} {
		state, err := handshake(t, merge(trust, ca.Localhost().Props("", testcert.PEM), c.server), merge(trust, c.client), "localhost")
		got := tls.VersionName(state.Version) + " " + tls.CipherSuiteName(state.CipherSuite)
		if err != nil {
			got = "refused: " + err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("server %v, client %v: got %s, want %s", c.server, c.client, got, c.want)
		}
	}
}

func TestErrorsNameTheKey(t *testing.T) {
	cert := read(t, "cert.pem")
	inline := func(key, password string) props {
		return props{"p.ssl.keystore.key": key, "p.ssl.keystore.certificate.chain": cert, "p.ssl.key.password": password}
	}
	file := func(kind, name, password string) props {
		return props{"p.ssl." + kind + ".location": "testdata/" + name, "p.ssl." + kind + ".password": password}
	}
	good := inline(read(t, "aes256.key"), "key-secret")
	auth := merge(good, props{"ssl.client.auth": "required"})
	for _, c := range []struct {
		props props
		want  string
	}{
		{nil, "p.ssl.keystore.location: is required"},
		{props{"ssl.keystore.location": "missing.jks"}, "ssl.keystore.location: open missing.jks"},
		{props{"p.ssl.keystore.location": read(t, "aes256.key") + "secret"}, "p.ssl.keystore.location: must be a file's path"},
		{props{"p.ssl.keystore.location": "/dev/zero"}, "p.ssl.keystore.location: /dev/zero is larger than"},
		{file("keystore", "README.md", ""), "p.ssl.keystore.location: testdata/README.md: not a PEM"},
		{file("keystore", "trust.p12", "store-secret"), "p.ssl.keystore.location: holds no private key"},
		{file("keystore", "openssl.p12", "bad-secret"), "p.ssl.keystore.password: does not unlock"},
		{file("keystore", "keytool.jks", ""), "p.ssl.keystore.password: is required"},
		{file("keystore", "keytool.jks", "store-secret"), "p.ssl.key.password: is required"},
		{inline(read(t, "aes256.key"), "bad-secret"), "p.ssl.key.password: does not unlock p.ssl.keystore.key"},
		{inline(read(t, "scrypt.key"), "key-secret"), "p.ssl.keystore.key: the key's encryption"},
		{inline(read(t, "traditional.key"), "key-secret"), "p.ssl.keystore.key: the key has OpenSSL's old"},
		{inline(testcert.NewCA(t).Localhost().KeyPEM(), ""), "p.ssl.keystore.key: no certificate belongs"},
		{inline("", ""), "p.ssl.keystore.key: is required"},
		{merge(good, file("keystore", "openssl.p12", "")), "p.ssl.keystore.location: set either"},
		{auth, "p.ssl.truststore.location: is required with ssl.client.auth"},
		{merge(auth, file("truststore", "trust.jks", "bad-secret")), "p.ssl.truststore.password: does not unlock"},
		{merge(auth, file("truststore", "aes256.key", "")), "p.ssl.truststore.location: holds no certificate"},
		{merge(auth, props{"p.ssl.truststore.certificates": cert[:200]}), "p.ssl.truststore.certificates: PEM block 1 has no"},
		{merge(auth, props{"p.ssl.client.auth": "true"}), `p.ssl.client.auth: "true" is not`},
		{props{"ssl.enabled.protocols": "TLSv1.1"}, "ssl.enabled.protocols: versions before"},
		{props{"p.ssl.cipher.suites": "ROT13"}, "p.ssl.cipher.suites: none"},
		{props{"p.ssl.engine.factory.class": "x.Vault"}, "p.ssl.engine.factory.class: a custom"},
	} {
		_, err := Server(c.props, "p.", "")
		if err == nil || !strings.HasPrefix(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestEndlessKeyDerivationIsRefused(t *testing.T) {
	if got := mostIterations([]byte(read(t, "openssl.p12")), 0); got != 2048 {
		t.Errorf("found %d iterations in OpenSSL's store, want 2048", got)
	}
	endless, err := asn1.Marshal(struct{ MAC derivation }{derivation{Salt: []byte("salt"), Iterations: 1 << 30}})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := readStore(endless, passwords{}); err == nil || !strings.Contains(err.Error(), "iterations") {
		t.Errorf("got %v", err)
	}
}

func FuzzReadStore(f *testing.F) {
	for _, name := range []string{"cert.pem", "aes256.key", "pbe-sha1-3des.key", "keytool.jks", "trust.jks", "openssl.p12"} {
		f.Add([]byte(read(f, name)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		// A fresh JKS digest lets a changed store reach the parser behind the check.
		resealed := append(data[:len(data):len(data)], jksDigest(data, "store-secret")...)
		for _, data := range [][]byte{data, resealed} {
			s, err := readStore(data, passwords{store: "store-secret", key: "key-secret", withKeys: true})
			if err != nil {
				continue
			}
			if identities, err := s.identities(); err == nil && len(identities) != len(s.keys) {
				t.Fatalf("%d keys gave %d identities", len(s.keys), len(identities))
			}
		}
	})
}
