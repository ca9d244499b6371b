package tlsconfig

import (
	"crypto/tls"
	"crypto/x509"
	"net"
)

// ForHost returns a client's config for one connection. It checks the host's name as Java does, which unlike Go
// accepts the common name of a certificate that lists no DNS names. Many Kafka clusters still have such certificates.
func ForHost(client *tls.Config, host string) *tls.Config {
	config := client.Clone()
	config.ServerName = host
	if !config.InsecureSkipVerify {
		verifyWith(config, func(leaf *x509.Certificate) error {
			err := leaf.VerifyHostname(host)
			if err != nil && len(leaf.DNSNames) == 0 && net.ParseIP(host) == nil {
				byCommonName := x509.Certificate{DNSNames: []string{leaf.Subject.CommonName}}
				if byCommonName.VerifyHostname(host) == nil {
					return nil
				}
			}
			return err
		})
	}
	return config
}

// verifyWith replaces the check of the server's name by checkName, or by none if that is nil.
// crypto/tls can only switch off all of its checks, so the chain's is done again here.
func verifyWith(config *tls.Config, checkName func(*x509.Certificate) error) {
	roots := config.RootCAs
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0] // never empty on a client
		options := x509.VerifyOptions{Roots: roots, Intermediates: poolOf(state.PeerCertificates[1:])}
		_, err := leaf.Verify(options)
		if err == nil && checkName != nil {
			err = checkName(leaf)
		}
		if err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, c := range certificates {
		pool.AddCert(c)
	}
	return pool
}
