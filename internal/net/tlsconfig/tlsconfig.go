// Package tlsconfig turns Kafka's ssl.* keys, under any prefix, into a client's or a server's tls.Config.
//
// A prefix is everything before "ssl.", such as "" or "listeners.https.". Where several are given, each key is taken
// from the first that sets it, so a listener's own keys can come before the broker's.
// Every error is a [connect.Problem] that names the key with its prefix.
package tlsconfig

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

// Client returns the settings for connecting to a server. Without a trust store it trusts the system's authorities.
func Client(props map[string]string, prefixes ...string) (*tls.Config, error) {
	s := source{props, prefixes}
	config, err := s.common()
	if err != nil {
		return nil, err
	}
	if config.RootCAs, err = s.trustStore(); err != nil {
		return nil, err
	}

	// Java's ssl.protocol caps the version for clients only.
	switch protocol := s.get("ssl.protocol"); strings.ToUpper(protocol) {
	case "", "TLS", "SSL", "TLSV1.3":
	case "TLSV1.2":
		config.MaxVersion = max(tls.VersionTLS12, config.MinVersion)
	default:
		return nil, s.errorf("ssl.protocol", "%q is not supported; use TLSv1.2 or TLSv1.3", protocol)
	}

	const identification = "ssl.endpoint.identification.algorithm"
	switch _, algorithm, set := s.lookup(identification); {
	case !set || strings.EqualFold(algorithm, "https"):
	case algorithm == "" || algorithm == `""`:
		verifyWith(config, nil)
	default:
		return nil, s.errorf(identification, "%q is not supported; use https, or an empty value to accept any host name", algorithm)
	}
	return config, nil
}

func (s source) server() (*tls.Config, error) {
	config, err := s.common()
	if err != nil {
		return nil, err
	}
	if len(config.Certificates) == 0 {
		return nil, s.errorf("ssl.keystore.location", "is required to serve TLS: name a PEM, PKCS12 or JKS file with the private key and its certificate")
	}

	switch auth := s.get("ssl.client.auth"); strings.ToLower(auth) {
	case "", "none":
		return config, nil
	case "requested":
		config.ClientAuth = tls.VerifyClientCertIfGiven
	case "required":
		config.ClientAuth = tls.RequireAndVerifyClientCert
	default:
		return nil, s.errorf("ssl.client.auth", "%q is not one of none, requested, required", auth)
	}
	if config.ClientCAs, err = s.trustStore(); err != nil {
		return nil, err
	}
	// Falling back on the system's authorities would let in the holder of any public certificate.
	if config.ClientCAs == nil {
		return nil, s.errorf("ssl.truststore.location", "is required with %s: name the authorities that sign clients' certificates", s.key("ssl.client.auth"))
	}
	return config, nil
}

func (s source) common() (*tls.Config, error) {
	if class := s.get("ssl.engine.factory.class"); class != "" && !strings.HasSuffix(class, ".DefaultSslEngineFactory") {
		return nil, s.errorf("ssl.engine.factory.class", "a custom Java class is not supported; use a PEM, PKCS12 or JKS store")
	}
	config := &tls.Config{}
	if err := s.protocols(config); err != nil {
		return nil, err
	}
	if err := s.ciphers(config); err != nil {
		return nil, err
	}
	var err error
	config.Certificates, err = s.keyStore()
	return config, err
}

// protocols passes over versions before 1.2, which old configs still list and Java no longer speaks either.
func (s source) protocols(config *tls.Config) error {
	const key = "ssl.enabled.protocols"
	var versions []uint16
	for _, name := range s.list(key) {
		switch name {
		case "TLSV1.2":
			versions = append(versions, tls.VersionTLS12)
		case "TLSV1.3":
			versions = append(versions, tls.VersionTLS13)
		case "TLSV1", "TLSV1.1", "SSLV3", "SSLV2HELLO":
		default:
			return s.errorf(key, "unknown protocol %q; use TLSv1.2 or TLSv1.3", name)
		}
	}
	switch {
	case len(versions) > 0:
		config.MinVersion, config.MaxVersion = slices.Min(versions), slices.Max(versions)
	case s.get(key) != "":
		return s.errorf(key, "versions before TLSv1.2 are not supported")
	default:
		config.MinVersion, config.MaxVersion = tls.VersionTLS12, tls.VersionTLS13
	}
	return nil
}

// ciphers keeps the listed suites that Go has, and drops a version that is left with none.
// Go cannot choose among the suites of TLS 1.3, so listing one enables all three.
func (s source) ciphers(config *tls.Config) error {
	const key = "ssl.cipher.suites"
	names := s.list(key)
	if len(names) == 0 {
		return nil
	}
	tls13 := false
	for _, suite := range append(tls.CipherSuites(), tls.InsecureCipherSuites()...) {
		switch {
		case !slices.Contains(names, suite.Name):
		case slices.Contains(suite.SupportedVersions, tls.VersionTLS13):
			tls13 = true
		default:
			config.CipherSuites = append(config.CipherSuites, suite.ID)
		}
	}
	if !tls13 {
		config.MaxVersion = tls.VersionTLS12
	}
	if len(config.CipherSuites) == 0 {
		config.MinVersion = tls.VersionTLS13
	}
	if config.MinVersion > config.MaxVersion {
		return s.errorf(key, "none of these suites is supported with the enabled protocols")
	}
	return nil
}

// source reads keys under a list of prefixes.
type source struct {
	props    map[string]string
	prefixes []string
}

// lookup returns a key's full name and trimmed value. An unset key is named under the first prefix.
func (s source) lookup(name string) (key, value string, set bool) {
	prefixes := s.prefixes
	if len(prefixes) == 0 {
		prefixes = []string{""}
	}
	for _, prefix := range prefixes {
		if value, ok := s.props[prefix+name]; ok {
			return prefix + name, strings.TrimSpace(value), true
		}
	}
	return prefixes[0] + name, "", false
}

func (s source) get(name string) string {
	_, value, _ := s.lookup(name)
	return value
}

func (s source) key(name string) string {
	key, _, _ := s.lookup(name)
	return key
}

func (s source) list(name string) []string {
	return strings.Fields(strings.ToUpper(strings.ReplaceAll(s.get(name), ",", " ")))
}

func (s source) errorf(name, format string, args ...any) error {
	return connect.ConfigError(s.key(name), format, args...)
}

// A store's reader returns one of these so that the fault is put on the password's key, not the file's.
var (
	errStorePassword = errors.New("wrong store password")
	errKeyPassword   = errors.New("wrong key password")
)
