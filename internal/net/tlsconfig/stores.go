package tlsconfig

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// maxStoreSize is many times a bundle of every public authority.
const maxStoreSize = 8 << 20

// store is what a key store or trust store holds, whatever its format.
type store struct {
	keys         []crypto.PrivateKey
	certificates []*x509.Certificate
}

// passwords unlock a store. A trust store is read with withKeys false, and its private keys are left alone.
type passwords struct {
	store, key string
	withKeys   bool
}

func (s source) keyStore() ([]tls.Certificate, error) {
	const location, inlineKey, inlineChain = "ssl.keystore.location", "ssl.keystore.key", "ssl.keystore.certificate.chain"
	pw := passwords{store: s.get("ssl.keystore.password"), key: s.get("ssl.key.password"), withKeys: true}
	key, chain := s.get(inlineKey), s.get(inlineChain)

	var contents store
	var err error
	origin := location
	switch {
	case key == "" && chain == "" && s.get(location) == "":
		return nil, nil
	case key == "" && chain == "":
		contents, err = readFile(s.get(location), pw)
	case s.get(location) != "":
		return nil, s.errorf(location, "set either this or %s, not both", s.key(inlineKey))
	case key == "":
		return nil, s.errorf(inlineKey, "is required with %s", s.key(inlineChain))
	case chain == "":
		return nil, s.errorf(inlineChain, "is required with %s", s.key(inlineKey))
	default:
		var certificates store
		if certificates, err = readPEM(chain, passwords{}); err != nil {
			return nil, s.errorf(inlineChain, "%v", err)
		}
		origin = inlineKey
		contents, err = readPEM(key, pw)
		contents.certificates = certificates.certificates
	}
	if err != nil {
		return nil, s.storeError(origin, "ssl.keystore.password", err)
	}
	identities, err := contents.identities()
	if err != nil {
		return nil, s.errorf(origin, "%v", err)
	}
	return identities, nil
}

// trustStore returns nil when none is configured.
func (s source) trustStore() (*x509.CertPool, error) {
	const location, inline = "ssl.truststore.location", "ssl.truststore.certificates"
	var contents store
	var err error
	origin := location
	switch path, text := s.get(location), s.get(inline); {
	case path == "" && text == "":
		return nil, nil
	case text == "":
		contents, err = readFile(path, passwords{store: s.get("ssl.truststore.password")})
	case path == "":
		origin = inline
		contents, err = readPEM(text, passwords{})
	default:
		return nil, s.errorf(location, "set either this or %s, not both", s.key(inline))
	}
	if err != nil {
		return nil, s.storeError(origin, "ssl.truststore.password", err)
	}
	if len(contents.certificates) == 0 {
		return nil, s.errorf(origin, "holds no certificate")
	}
	return poolOf(contents.certificates), nil
}

func (s source) storeError(origin, password string, err error) error {
	switch {
	case errors.Is(err, errKeyPassword):
		password = "ssl.key.password"
	case !errors.Is(err, errStorePassword):
		return s.errorf(origin, "%v", err)
	}
	if s.get(password) == "" {
		return s.errorf(password, "is required to unlock %s", s.key(origin))
	}
	return s.errorf(password, "does not unlock %s: the password is wrong or the store is damaged", s.key(origin))
}

func readFile(path string, pw passwords) (store, error) {
	// A private key that was put under the wrong key must not be echoed as a file's name.
	if strings.Contains(path, pemBegin) {
		return store{}, errors.New("must be a file's path, not PEM text")
	}
	file, err := os.Open(path)
	if err != nil {
		return store{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxStoreSize+1))
	if err != nil {
		return store{}, err
	}
	if len(data) > maxStoreSize {
		return store{}, fmt.Errorf("%s is larger than %d MiB", path, maxStoreSize>>20)
	}
	contents, err := readStore(data, pw)
	if err != nil {
		return store{}, fmt.Errorf("%s: %w", path, err)
	}
	return contents, nil
}

// readStore goes by content, as Java does: keytool has written PKCS12 into files named .jks since Java 9.
func readStore(data []byte, pw passwords) (store, error) {
	switch {
	case bytes.HasPrefix(data, []byte("\xfe\xed\xfe\xed")):
		return readJKS(data, pw)
	case bytes.HasPrefix(data, []byte("\xce\xce\xce\xce")):
		return store{}, errors.New("JCEKS is not supported; convert it with keytool -importkeystore -deststoretype PKCS12")
	case bytes.Contains(data, []byte(pemBegin)):
		return readPEM(string(data), pw)
	case !bytes.HasPrefix(data, []byte{0x30}): // an ASN.1 sequence
		return store{}, errors.New("not a PEM, PKCS12 or JKS store")
	}
	if certificate, err := x509.ParseCertificate(data); err == nil {
		return store{certificates: []*x509.Certificate{certificate}}, nil
	}
	return readPKCS12(data, pw)
}

// keyPassword falls back on the store's password, as Kafka does.
func (pw passwords) keyPassword() string { return cmp.Or(pw.key, pw.store) }

// identities pairs each key with its certificate and that one's issuers, in whatever order the store holds them.
func (s store) identities() ([]tls.Certificate, error) {
	if len(s.keys) == 0 {
		return nil, errors.New("holds no private key; is it a trust store?")
	}
	var identities []tls.Certificate
	for _, key := range s.keys {
		signer, ok := key.(crypto.Signer)
		if !ok {
			return nil, fmt.Errorf("a key of type %T cannot be used for TLS", key)
		}
		public := signer.Public().(interface{ Equal(crypto.PublicKey) bool })
		i := slices.IndexFunc(s.certificates, func(c *x509.Certificate) bool { return public.Equal(c.PublicKey) })
		if i < 0 {
			return nil, errors.New("no certificate belongs to the private key")
		}
		identities = append(identities, tls.Certificate{PrivateKey: key, Leaf: s.certificates[i], Certificate: s.chain(s.certificates[i])})
	}
	return identities, nil
}

func (s store) chain(last *x509.Certificate) [][]byte {
	const maxLength = 16 // ends a cycle of authorities that sign each other
	chain := [][]byte{last.Raw}
	for len(chain) < maxLength && !bytes.Equal(last.RawIssuer, last.RawSubject) {
		i := slices.IndexFunc(s.certificates, func(c *x509.Certificate) bool {
			sameKey := len(last.AuthorityKeyId) == 0 || len(c.SubjectKeyId) == 0 || bytes.Equal(last.AuthorityKeyId, c.SubjectKeyId)
			return sameKey && bytes.Equal(c.RawSubject, last.RawIssuer)
		})
		if i < 0 {
			break
		}
		last = s.certificates[i]
		chain = append(chain, last.Raw)
	}
	return chain
}

func (s *store) addCertificate(der []byte) error {
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return fmt.Errorf("certificate %d: %w", len(s.certificates)+1, err)
	}
	s.certificates = append(s.certificates, certificate)
	return nil
}

func (s *store) addKey(der []byte) error {
	var key crypto.PrivateKey
	key, err := x509.ParsePKCS8PrivateKey(der)
	if err != nil {
		key, err = x509.ParsePKCS1PrivateKey(der)
	}
	if err != nil {
		key, err = x509.ParseECPrivateKey(der)
	}
	if err != nil {
		return errors.New("the private key is damaged, or is not RSA, ECDSA or Ed25519")
	}
	s.keys = append(s.keys, key)
	return nil
}
