package auth_test

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"

	"github.com/sinkworker/sinkworker/auth"
)

var (
	commonName = asn1.ObjectIdentifier{2, 5, 4, 3}
	serial     = asn1.ObjectIdentifier{2, 5, 4, 5}
	unit       = asn1.ObjectIdentifier{2, 5, 4, 11}
	userID     = asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 1}
	domain     = asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 25}
	email      = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 1}
)

func certificate(t *testing.T, subject pkix.RDNSequence) *x509.Certificate {
	t.Helper()
	raw, err := asn1.Marshal(subject)
	if err != nil {
		t.Fatal(err)
	}
	return &x509.Certificate{RawSubject: raw}
}

// The expected names are those of Java 17's X500Principal.getName.
func TestDistinguishedName(t *testing.T) {
	ia5 := asn1.RawValue{Tag: asn1.TagIA5String, Bytes: []byte("a@b")}
	for want, subject := range map[string]pkix.RDNSequence{
		"OU=Ops,CN=alice":                  {{{Type: commonName, Value: "alice"}}, {{Type: unit, Value: "Ops"}}},
		"UID=u1,DC=example":                {{{Type: domain, Value: "example"}}, {{Type: userID, Value: "u1"}}},
		"CN=a+OU=b":                        {{{Type: commonName, Value: "a"}, {Type: unit, Value: "b"}}},
		`CN=\ \ a\,b\=c\+\#\"\\ ü\ `:       {{{Type: commonName, Value: `  a,b=c+#"\ ü `}}},
		`CN=a\00b\;\<\>`:                   {{{Type: commonName, Value: "a\x00b;<>"}}},
		"2.5.4.5=#130137":                  {{{Type: serial, Value: "7"}}},
		"1.2.840.113549.1.9.1=#1603614062": {{{Type: email, Value: ia5}}},
		"":                                 {},
	} {
		shown := tls.ConnectionState{PeerCertificates: []*x509.Certificate{certificate(t, subject)}}
		if got, err := (auth.DefaultBuilder{}).Build(auth.SSLContext{TLS: shown}); got.Name != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestDefaultBuilder(t *testing.T) {
	rules, err := auth.ParseMappingRules("RULE:CN=(bob)/$1/U")
	if err != nil {
		t.Fatal(err)
	}
	shown := func(name string) tls.ConnectionState {
		return tls.ConnectionState{PeerCertificates: []*x509.Certificate{certificate(t, pkix.RDNSequence{{{Type: commonName, Value: name}}})}}
	}
	origin := auth.Origin{Listener: "CLIENT"}
	for _, c := range []struct {
		context        auth.Context
		protocol, name string // no name means an error
	}{
		{auth.PlaintextContext{Origin: origin}, "PLAINTEXT", "ANONYMOUS"},
		{auth.SSLContext{Origin: origin}, "SSL", "ANONYMOUS"},
		{auth.SSLContext{Origin: origin, TLS: shown("bob")}, "SSL", "BOB"},
		{auth.SSLContext{Origin: origin, TLS: shown("eve")}, "SSL", ""},
		{auth.SASLContext{Origin: origin, Identity: "alice"}, "SASL_PLAINTEXT", "alice"},
		{auth.SASLContext{Origin: origin, Identity: "alice", TLS: new(shown("bob"))}, "SASL_SSL", "alice"},
	} {
		if got := c.context.SecurityProtocol(); got != c.protocol {
			t.Errorf("got %s, want %s", got, c.protocol)
		}
		got, err := auth.DefaultBuilder{Rules: rules}.Build(c.context)
		if (err != nil) != (c.name == "") || err == nil && got != auth.User(c.name) {
			t.Errorf("on %s: got %v, %v; want %s", c.protocol, got, err, c.name)
		}
	}
}
