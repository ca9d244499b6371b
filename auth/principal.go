package auth

import "fmt"

// A Principal is the identity that authorization sees.
type Principal struct {
	Type string // "User" for everything that Kafka itself builds
	Name string
}

// User returns the principal User:name.
func User(name string) Principal { return Principal{Type: "User", Name: name} }

// anonymous is the principal of a client that proved nothing.
var anonymous = User("ANONYMOUS")

// String returns the principal as ACLs spell it, such as User:alice.
func (p Principal) String() string { return p.Type + ":" + p.Name }

// A PrincipalBuilder decides who a connection is. Build is called once for each
// connection, for many connections at a time. An error refuses the connection.
type PrincipalBuilder interface {
	Build(Context) (Principal, error)
}

// BuilderFunc makes a function a [PrincipalBuilder].
type BuilderFunc func(Context) (Principal, error)

// Build calls f.
func (f BuilderFunc) Build(c Context) (Principal, error) { return f(c) }

// DefaultBuilder follows Kafka's rules: a SASL client is its user name, an SSL
// client is the subject of its certificate, and any other is User:ANONYMOUS.
type DefaultBuilder struct {
	// Rules turn a certificate's subject into a name. Nil keeps the subject.
	Rules *MappingRules
}

// Build implements [PrincipalBuilder]. It trusts the certificate in an
// [SSLContext], so the TLS handshake must have verified it.
func (b DefaultBuilder) Build(c Context) (Principal, error) {
	switch c := c.(type) {
	case PlaintextContext:
		return anonymous, nil
	case SASLContext:
		return User(c.Identity), nil
	case SSLContext:
		if len(c.TLS.PeerCertificates) == 0 {
			return anonymous, nil
		}
		name, err := distinguishedName(c.TLS.PeerCertificates[0])
		if err == nil && b.Rules != nil {
			name, err = b.Rules.Apply(name)
		}
		if err != nil {
			return Principal{}, err
		}
		return User(name), nil
	default:
		return Principal{}, fmt.Errorf("unknown authentication context %T", c)
	}
}
