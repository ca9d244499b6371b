//go:build servers

package sql

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/net/testcert"
	"github.com/sinkworker/sinkworker/test/internal/databases"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func (d *database) wantLogin(url, failure string) {
	d.t.Helper()
	class, err := newRegistry().Sinks.Find("sql")
	harness.Check(d.t, err)
	sink, problems := class.Build(props{"connection.url": url})
	harness.Check(d.t, problems.Err())
	writer, err := sink.Open(d.t.Context(), connect.Task{})
	if err == nil {
		writer.Close()
	}
	if (err == nil) != (failure == "") || err != nil && !strings.Contains(err.Error(), failure) {
		d.t.Errorf("%s: got %v, want %q", url, err, failure)
	}
}

func TestRequiredTLSNeverFallsBack(t *testing.T) {
	on(t, []product{postgres, mariadb}, func(_ *testing.T, d *database) { // MySQL makes itself a certificate
		d.wantLogin(d.url+"&ssl=true", "TLS")
		d.wantLogin(d.url+d.pick("", "&sslmode=require", "&sslMode=REQUIRED"), "TLS")
	})
}

func TestMariaDBsCertificateIsChecked(t *testing.T) {
	t.Parallel()
	ca := testcert.NewCA(t)
	leaf := ca.Issue("db", "db.example")
	dir, err := os.MkdirTemp("", "certificate-") // the server's user can't enter the test's own
	harness.Check(t, err)
	defer os.RemoveAll(dir)
	pem := filepath.Join(dir, "server.pem")
	harness.Check(t, os.Chmod(dir, 0o755))
	harness.Check(t, os.WriteFile(pem, []byte(leaf.CertPEM()+leaf.KeyPEM()), 0o644))
	d := onServer("mariadb", func(t harness.T) *databases.Server {
		server, err := databases.StartMariaDB("ssl-cert="+pem, "ssl-key="+pem)
		harness.Check(t, err)
		t.Cleanup(func() { harness.Check(t, server.Close()) })
		return server
	}).open(t)

	trusted, other := "&ssl-ca="+ca.File(testcert.PEM), "&ssl-ca="+testcert.NewCA(t).File(testcert.PEM)
	d.wantLogin(d.url+"&sslMode=REQUIRED", "")
	d.wantLogin(d.url+"&sslMode=VERIFY_CA"+trusted, "")
	d.wantLogin(d.url+"&sslMode=VERIFY_CA"+other, "unknown authority")
	d.wantLogin(d.url+"&sslMode=VERIFY_IDENTITY"+trusted, "cannot validate certificate")
}
