package security

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// explained is an error whose message names its likely cause.
type explained struct {
	message string
	err     error
}

func (e *explained) Error() string { return e.message }
func (e *explained) Unwrap() error { return e.err }

// Explain puts the likely cause, and the key to look at, before an error from a client with these settings.
// It returns any other error, and nil, as it is.
func (s *Settings) Explain(err error) error {
	if s == nil {
		s = &Settings{protocol: "PLAINTEXT"}
	}
	if err == nil || has[*explained](err) {
		return err
	}
	for _, cause := range []func(error) string{s.certificateCause, s.alertCause, s.loginCause, s.protocolCause} {
		if cause := cause(err); cause != "" {
			return &explained{fmt.Sprintf("%s (%v)", cause, err), err}
		}
	}
	return err
}

// certificateCause covers our refusals of the broker.
func (s *Settings) certificateCause(err error) string {
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	switch {
	case has[x509.HostnameError](err):
		return "the broker's certificate is for another host name: use one of its names in bootstrap.servers and the broker's advertised.listeners, or set ssl.endpoint.identification.algorithm to an empty value"
	case isInvalid && invalid.Reason == x509.Expired:
		return "the broker's certificate has expired or is not valid yet: renew it, or check this host's clock"
	case has[*tls.CertificateVerificationError](err):
		return "the broker's certificate is not trusted: put the authority that signed it in ssl.truststore.location"
	}
	return ""
}

// alertCause covers the broker's refusals of us. crypto/tls gives the kind of an alert only as text.
func (s *Settings) alertCause(err error) string {
	remote, ok := errors.AsType[*net.OpError](err)
	if !ok || remote.Op != "remote error" || s.tls == nil {
		return ""
	}
	const noAgreement = "the broker and this client share no TLS version or cipher suite: check ssl.protocol, ssl.enabled.protocols and ssl.cipher.suites"
	certificate := "the broker requires a client certificate, and none is configured: set ssl.keystore.location"
	if len(s.tls.Certificates) > 0 {
		certificate = "the broker does not accept our client certificate: check that the one in ssl.keystore.location is current, and that the broker trusts its issuer"
	}
	switch alert := remote.Err.Error(); {
	case strings.Contains(alert, "certificate"):
		return certificate
	case strings.Contains(alert, "protocol version"), strings.Contains(alert, "insufficient security"):
		return noAgreement
	case strings.Contains(alert, "handshake failure"): // TLS 1.2 has one alert for both
		return "either " + certificate + "; or " + noAgreement
	}
	return ""
}

func (s *Settings) loginCause(err error) string {
	if s.sasl == nil {
		return ""
	}
	refused := errors.Is(err, kerr.SaslAuthenticationFailed) || strings.Contains(err.Error(), "OAUTHBEARER authentication failed")
	switch mechanism := s.sasl.Name(); {
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return "the broker does not offer " + mechanism + " on this port: check sasl.mechanism"
	case errors.Is(err, kerr.IllegalSaslState):
		return "the broker expects no SASL authentication on this port, but security.protocol is " + s.protocol
	case !refused:
		return ""
	case mechanism == "OAUTHBEARER":
		return "the broker refused our OAuth token: check its issuer, audience and scope, and the extensions in sasl.jaas.config"
	case mechanism == "GSSAPI":
		return "the broker refused our Kerberos ticket: check " + serviceNameKey + ", the broker's host name and this host's clock"
	case mechanism == "AWS_MSK_IAM":
		return "the broker refused our AWS identity: check that its policy allows kafka-cluster:Connect"
	default:
		return "the broker refused the " + mechanism + " credentials: the username or password in sasl.jaas.config is likely wrong"
	}
}

// protocolCause covers a broker that hangs up on a client that speaks the wrong protocol.
func (s *Settings) protocolCause(err error) string {
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
	// franz-go tells the stages of a connection apart only in its errors' text.
	text := err.Error()
	var cause string
	switch {
	case has[*handshakeError](err) && (hungUp || has[tls.RecordHeaderError](err) || errors.Is(err, context.DeadlineExceeded)):
		cause = "the broker does not answer TLS, so this is likely a plaintext port"
	case s.tls == nil && (strings.Contains(text, "tls alert record") || strings.Contains(text, "is TLS missing")):
		cause = "the broker likely expects TLS on this port"
	case s.tls != nil && strings.Contains(text, "is TLS missing"): // TLS 1.3 judges a client after the handshake
		return "the broker hung up right after the TLS handshake, so it likely wants a client certificate that it trusts: check ssl.keystore.location"
	case s.sasl == nil && has[*kgo.ErrFirstReadEOF](err) && strings.Contains(text, "is SASL missing"):
		cause = "the broker hung up at the first request, so it likely expects SASL authentication on this port"
	case hungUp && errors.Unwrap(err) == nil:
		return "a Kafka broker closed the connection"
	default:
		return ""
	}
	return cause + ", but security.protocol is " + s.protocol
}

func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
