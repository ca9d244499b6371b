package listeners

import (
	"fmt"
	"strings"
)

// A Protocol says how a listener's connections are secured. A server that does
// not speak Kafka's protocol may define its own, such as "HTTP" and "HTTPS".
type Protocol string

// Kafka's security protocols.
const (
	Plaintext     Protocol = "PLAINTEXT"
	SSL           Protocol = "SSL"
	SASLPlaintext Protocol = "SASL_PLAINTEXT"
	SASLSSL       Protocol = "SASL_SSL"
)

// UsesTLS reports whether p is SSL or SASL_SSL.
func (p Protocol) UsesTLS() bool { return p == SSL || p == SASLSSL }

// UsesSASL reports whether p is SASL_PLAINTEXT or SASL_SSL.
func (p Protocol) UsesSASL() bool { return p == SASLPlaintext || p == SASLSSL }

// A ProtocolMap gives the protocol of each listener name. Names are in upper case.
type ProtocolMap map[string]Protocol

// ParseProtocolMap reads the NAME:PROTOCOL pairs of Kafka's
// listener.security.protocol.map. Blank text gives Kafka's default, in which
// each of the four protocols is its own name.
func ParseProtocolMap(text string) (ProtocolMap, error) {
	kafka := ProtocolMap{}
	for _, p := range []Protocol{Plaintext, SSL, SASLPlaintext, SASLSSL} {
		kafka[string(p)] = p
	}
	if strings.TrimSpace(text) == "" {
		return kafka, nil
	}
	protocols := ProtocolMap{}
	for entry := range strings.SplitSeq(strings.TrimRight(text, ", \t\r\n"), ",") {
		name, value, ok := strings.Cut(strings.ToUpper(entry), ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !ok || name == "" {
			return nil, fmt.Errorf("%q: an entry is written NAME:PROTOCOL", strings.TrimSpace(entry))
		}
		protocol, ok := kafka[value]
		if !ok {
			return nil, fmt.Errorf("%q: the protocol must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL", strings.TrimSpace(entry))
		}
		if earlier, ok := protocols[name]; ok && earlier != protocol {
			return nil, fmt.Errorf("%s is mapped to both %s and %s", name, earlier, protocol)
		}
		protocols[name] = protocol
	}
	return protocols, nil
}
