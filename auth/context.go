// Package auth establishes who a client is, the way a Kafka broker does.
//
// A server describes each connection with a [Context], which names the
// listener that the client came in on, and a [PrincipalBuilder] turns that into
// the [Principal] that authorization sees. [Users] checks passwords and runs
// the server side of SASL. The package opens no socket.
package auth

import (
	"crypto/tls"
	"net/netip"
)

// A Context is what a server knows about a connection once its handshakes have
// succeeded. It is a [PlaintextContext], an [SSLContext] or a [SASLContext].
type Context interface {
	// ListenerName is the name of the listener that the client came in on, such
	// as CLIENT. Both halves of a dual-stack pair have the same one.
	ListenerName() string
	// SecurityProtocol is PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.
	SecurityProtocol() string
	// ClientAddress is the address that the client connected from.
	ClientAddress() netip.AddrPort
}

// Origin is the part that all contexts share.
type Origin struct {
	Listener string
	Client   netip.AddrPort
}

// ListenerName implements [Context].
func (o Origin) ListenerName() string { return o.Listener }

// ClientAddress implements [Context].
func (o Origin) ClientAddress() netip.AddrPort { return o.Client }

// PlaintextContext describes a connection without TLS or a login.
type PlaintextContext struct {
	Origin
}

// SecurityProtocol returns PLAINTEXT.
func (PlaintextContext) SecurityProtocol() string { return "PLAINTEXT" }

// SSLContext describes a TLS connection without a login.
type SSLContext struct {
	Origin
	TLS tls.ConnectionState
}

// SecurityProtocol returns SSL.
func (SSLContext) SecurityProtocol() string { return "SSL" }

// SASLContext describes a connection that has logged in.
type SASLContext struct {
	Origin
	Mechanism Mechanism
	Identity  string               // the user name that the client proved
	TLS       *tls.ConnectionState // nil without TLS
}

// SecurityProtocol returns SASL_SSL or SASL_PLAINTEXT.
func (c SASLContext) SecurityProtocol() string {
	if c.TLS != nil {
		return "SASL_SSL"
	}
	return "SASL_PLAINTEXT"
}
