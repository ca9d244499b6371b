// Package testcert makes certificate authorities and certificates for tests, in each format that Kafka reads.
// Files go to the test's temporary folder.
package testcert

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

// Password protects every PKCS12 and JKS store that this package writes.
const Password = "store-secret"

// Format is a value of ssl.keystore.type and ssl.truststore.type.
type Format string

// The formats of key stores and trust stores.
const (
	PEM    Format = "PEM"
	PKCS12 Format = "PKCS12"
	JKS    Format = "JKS"
)

// CA is a self-signed certificate authority.
type CA struct {
	Certificate *x509.Certificate
	key         *ecdsa.PrivateKey
	t           testing.TB
}

// Leaf is a certificate with its private key, good for both a server and a client.
type Leaf struct {
	Certificate *x509.Certificate
	Key         *ecdsa.PrivateKey
	ca          *CA
}

// NewCA returns an authority with a name that no other has.
func NewCA(t testing.TB) *CA {
	t.Helper()
	ca := &CA{t: t}
	ca.Certificate, ca.key = ca.sign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "Test CA " + rand.Text()[:8]},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	})
	return ca
}

// Localhost issues a certificate for localhost, 127.0.0.1 and ::1.
func (ca *CA) Localhost() *Leaf { return ca.Issue("localhost", "localhost", "127.0.0.1", "::1") }

// Issue returns a certificate with the subject CN=commonName, valid for the given host names and IP addresses.
func (ca *CA) Issue(commonName string, hosts ...string) *Leaf {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: commonName}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return ca.IssueFrom(template)
}

// IssueFrom signs a template, for a test that needs a full subject or its own dates.
func (ca *CA) IssueFrom(template *x509.Certificate) *Leaf {
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	leaf := &Leaf{ca: ca}
	leaf.Certificate, leaf.Key = ca.sign(template)
	return leaf
}

func (ca *CA) sign(template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ca.check(err)
	if template.NotAfter.IsZero() {
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(48*time.Hour)
	}
	parent, signer := ca.Certificate, ca.key
	if parent == nil {
		parent, signer = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	ca.check(err)
	certificate, err := x509.ParseCertificate(der)
	ca.check(err)
	return certificate, key
}

// Pool returns a pool that trusts this authority alone.
func (ca *CA) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca.Certificate)
	return pool
}

// PEM returns the authority's certificate as text.
func (ca *CA) PEM() string { return encodePEM("CERTIFICATE", ca.Certificate.Raw) }

// File writes a trust store and returns its path.
func (ca *CA) File(format Format) string {
	switch format {
	case PKCS12:
		data, err := pkcs12.Modern2023.EncodeTrustStore([]*x509.Certificate{ca.Certificate}, Password)
		ca.check(err)
		return ca.write("truststore.p12", data)
	case JKS:
		store := keystore.New()
		ca.check(store.SetTrustedCertificateEntry("ca", keystore.TrustedCertificateEntry{
			CreationTime: time.Now(), Certificate: jksCertificate(ca.Certificate),
		}))
		return ca.writeJKS("truststore.jks", store)
	default:
		return ca.write("ca.pem", []byte(ca.PEM()))
	}
}

// Props writes a trust store and returns the keys that name it, each starting with prefix + "ssl.truststore.".
func (ca *CA) Props(prefix string, format Format) map[string]string {
	return storeProps(prefix+"ssl.truststore.", ca.File(format), format)
}

// TLS returns the certificate as crypto/tls takes it.
func (l *Leaf) TLS() tls.Certificate {
	return tls.Certificate{Certificate: [][]byte{l.Certificate.Raw}, PrivateKey: l.Key, Leaf: l.Certificate}
}

// CertPEM returns the certificate as text.
func (l *Leaf) CertPEM() string { return encodePEM("CERTIFICATE", l.Certificate.Raw) }

// KeyPEM returns the private key as unencrypted PKCS8 text.
func (l *Leaf) KeyPEM() string { return encodePEM("PRIVATE KEY", l.pkcs8()) }

// PEMFiles writes the certificate and the key to a file each, as librdkafka and most servers want them.
func (l *Leaf) PEMFiles() (certFile, keyFile string) {
	return l.ca.write("cert.pem", []byte(l.CertPEM())), l.ca.write("key.pem", []byte(l.KeyPEM()))
}

// File writes a key store with the key and its chain, and returns its path.
func (l *Leaf) File(format Format) string {
	switch format {
	case PKCS12:
		data, err := pkcs12.Modern2023.Encode(l.Key, l.Certificate, []*x509.Certificate{l.ca.Certificate}, Password)
		l.ca.check(err)
		return l.ca.write("keystore.p12", data)
	case JKS:
		store := keystore.New()
		l.ca.check(store.SetPrivateKeyEntry("leaf", keystore.PrivateKeyEntry{
			CreationTime:     time.Now(),
			PrivateKey:       l.pkcs8(),
			CertificateChain: []keystore.Certificate{jksCertificate(l.Certificate), jksCertificate(l.ca.Certificate)},
		}, []byte(Password)))
		return l.ca.writeJKS("keystore.jks", store)
	default:
		return l.ca.write("keystore.pem", []byte(l.KeyPEM()+l.CertPEM()+l.ca.PEM()))
	}
}

// Props writes a key store and returns the keys that name it, each starting with prefix + "ssl.keystore.".
func (l *Leaf) Props(prefix string, format Format) map[string]string {
	return storeProps(prefix+"ssl.keystore.", l.File(format), format)
}

func (l *Leaf) pkcs8() []byte {
	der, err := x509.MarshalPKCS8PrivateKey(l.Key)
	l.ca.check(err)
	return der
}

func storeProps(prefix, path string, format Format) map[string]string {
	props := map[string]string{prefix + "location": path, prefix + "type": string(format)}
	if format != PEM { // Kafka refuses a store password with PEM.
		props[prefix+"password"] = Password
	}
	return props
}

func encodePEM(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

func jksCertificate(c *x509.Certificate) keystore.Certificate {
	return keystore.Certificate{Type: "X.509", Content: c.Raw}
}

func (ca *CA) writeJKS(name string, store keystore.KeyStore) string {
	var data bytes.Buffer
	ca.check(store.Store(&data, []byte(Password)))
	return ca.write(name, data.Bytes())
}

func (ca *CA) write(name string, data []byte) string {
	path := filepath.Join(ca.t.TempDir(), name)
	ca.check(os.WriteFile(path, data, 0o600))
	return path
}

func (ca *CA) check(err error) {
	ca.t.Helper()
	if err != nil {
		ca.t.Fatalf("testcert: %v", err)
	}
}
