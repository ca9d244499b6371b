package mysql

import (
	"testing"

	"github.com/sinkworker/sinkworker/connectors/sql/internal/dburl"
)

func TestTLSOptionsOfEachDriver(t *testing.T) {
	for query, want := range map[string]tlsMode{
		"":                preferred,
		"useSSL=false":    disabled,
		"useSSL=true":     required,
		"requireSSL=TRUE": required,
		"useSSL=true&verifyServerCertificate=true": verifyCA,
		"serverSslCert=ca.pem":                     verifyCA,
		"useSSL=false&sslMode=VERIFY_IDENTITY":     verifyIdentity,
		"sslMode=verify-full":                      verifyIdentity,
		"tls=skip-verify":                          required,
	} {
		u, err := dburl.Parse("jdbc:mysql://db/shop?" + query)
		if err != nil {
			t.Fatal(err)
		}
		d, err := New(u, 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := d.(*database); got.tls.mode != want || got.config.AllowFallbackToPlaintext != (want == preferred) {
			t.Errorf("%s: got mode %d and plaintext %t, want mode %d", query, got.tls.mode, got.config.AllowFallbackToPlaintext, want)
		}
	}
}
