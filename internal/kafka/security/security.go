// Package security turns a Kafka client's security.protocol, ssl.* and sasl.* keys into franz-go options, and says
// what a failed connection most likely means.
package security

import (
	"context"
	"crypto/tls"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/net/tlsconfig"
)

// connectTimeout bounds a dial, and then the TLS handshake.
const connectTimeout = 10 * time.Second

// Settings are how one kind of client secures its connections. Any number of clients may share them, and then share
// tokens too. Nil settings mean plaintext.
type Settings struct {
	protocol string
	tls      *tls.Config // as first read; nil without TLS
	stores   *tlsconfig.Renewing
	sasl     sasl.Mechanism // nil without SASL
}

// New checks one client's properties, which carry no prefix, and reads its key and trust stores. It connects to
// nothing. The settings are of no use if the problems hold an error.
func New(props map[string]string) (*Settings, connect.Problems) {
	config := Keys.Parse(props)
	s := &Settings{protocol: config.String(protocolKey)}

	if strings.HasSuffix(s.protocol, "SSL") {
		var err error
		s.stores = tlsconfig.RenewingClient(props)
		s.tls, err = s.stores.Current()
		config.Report(connect.ProblemsOf(err)...)
	} else {
		s.warnUnused(config, "TLS", "ssl.truststore.location", "ssl.truststore.certificates", "ssl.keystore.location", "ssl.keystore.key")
	}
	if strings.HasPrefix(s.protocol, "SASL") {
		s.sasl = newMechanism(config)
	} else {
		s.warnUnused(config, "authentication", jaasKey)
	}
	return s, config.Problems()
}

func (s *Settings) warnUnused(config *connect.Config, feature string, keys ...string) {
	for _, key := range keys {
		if config.IsSet(key) {
			config.Warnf(key, "it has no effect, because %s is %s, which does not use %s", protocolKey, s.protocol, feature)
		}
	}
}

// Options returns the options for a client. With TLS they replace its dialer.
func (s *Settings) Options() []kgo.Opt {
	var options []kgo.Opt
	if s != nil && s.tls != nil {
		options = append(options, kgo.Dialer(s.dialTLS))
	}
	if s != nil && s.sasl != nil {
		options = append(options, kgo.SASL(s.sasl))
	}
	return options
}

func (s *Settings) dialTLS(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	raw, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	config, _ := s.stores.Current() // New has read them once
	conn := tls.Client(raw, tlsconfig.ForHost(config, host))
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = raw.Close()
		return nil, &handshakeError{address: address, err: err}
	}
	return conn, nil
}

// handshakeError tells a port that is open but fails at TLS from one that can't be reached.
type handshakeError struct {
	address string
	err     error
}

func (e *handshakeError) Error() string {
	return "TLS handshake with " + e.address + ": " + e.err.Error()
}
func (e *handshakeError) Unwrap() error { return e.err }
