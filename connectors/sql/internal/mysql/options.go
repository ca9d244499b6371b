package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/dburl"
)

type database struct {
	config           *mysql.Config
	addresses        []string
	tls              tlsOptions
	sessionVariables string
	createsDatabase  bool
	timeout          time.Duration
}

// New translates a URL, taking the options that it knows. The timeout bounds
// each statement.
func New(u *dburl.URL, timeout time.Duration) (db.Database, error) {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.DBName, config.Net = u.User, u.Password, u.Database, "tcp"
	config.InterpolateParams, config.ClientFoundRows, config.Logger = true, true, &mysql.NopLogger{}
	config.MaxAllowedPacket = 0 // ask the server
	config.Timeout = 10 * time.Second
	if text, ok := u.Take("connectTimeout"); ok {
		millis, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return nil, errors.New("the option connectTimeout must be a number of milliseconds")
		}
		config.Timeout = time.Duration(millis) * time.Millisecond
	}

	d := &database{config: config, timeout: timeout}
	for _, host := range u.Hosts {
		d.addresses = append(d.addresses, net.JoinHostPort(cmp.Or(host.Name, "localhost"), cmp.Or(host.Port, "3306")))
	}
	if socket, ok := u.Take("localSocket", "socket"); ok {
		config.Net, d.addresses = "unix", []string{socket}
	} else if d.addresses == nil {
		d.addresses = []string{"localhost:3306"}
	}
	d.sessionVariables, _ = u.Take("sessionVariables")
	create, _ := u.Take("createDatabaseIfNotExist")
	d.createsDatabase = strings.EqualFold(create, "true") && u.Database != ""
	if err := d.tls.take(u); err != nil {
		return nil, err
	}
	config.AllowFallbackToPlaintext = d.tls.mode == preferred

	// What these ask for is always done, or concerns only Java.
	u.Take("useUnicode", "characterEncoding", "charset", "rewriteBatchedStatements", "autoReconnect", "tcpKeepAlive",
		"nullCatalogMeansCurrent", "nullDatabaseMeansCurrent", "allowPublicKeyRetrieval", "useServerPrepStmts",
		"cachePrepStmts", "useLegacyDatetimeCode", "zeroDateTimeBehavior", "permitMysqlScheme", "parseTime")
	return d, nil
}

type tlsMode int

const (
	preferred tlsMode = iota
	disabled
	required
	verifyCA
	verifyIdentity
)

type tlsOptions struct {
	mode                 tlsMode
	authority, cert, key string // PEM files
}

func (o *tlsOptions) take(u *dburl.URL) error {
	flag := func(name string) string {
		value, _ := u.Take(name)
		return strings.ToLower(value)
	}
	o.authority, _ = u.Take("serverSslCert", "ssl-ca")
	o.cert, _ = u.Take("ssl-cert")
	o.key, _ = u.Take("ssl-key")

	useSSL, requireSSL := cmp.Or(flag("useSSL"), flag("ssl")), flag("requireSSL")
	verify, trust := flag("verifyServerCertificate"), flag("trustServerCertificate")
	switch {
	case useSSL == "false":
		o.mode = disabled
	case verify == "true" || o.authority != "" && trust != "true":
		o.mode = verifyCA
	case useSSL == "true" || requireSSL == "true":
		o.mode = required
	}
	if name, ok := u.Take("sslMode", "ssl-mode", "tls"); ok {
		o.mode, ok = map[string]tlsMode{ // the names of Connector/J, of MariaDB's and of Go's driver
			"preferred": preferred, "disabled": disabled, "disable": disabled, "false": disabled,
			"required": required, "trust": required, "skip-verify": required,
			"verify-ca": verifyCA, "verify-identity": verifyIdentity, "verify-full": verifyIdentity, "true": verifyIdentity,
		}[strings.ReplaceAll(strings.ToLower(name), "_", "-")]
		if !ok {
			return errors.New("the option sslMode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
		}
	}
	return u.Refuse("name PEM files in ssl-ca, ssl-cert and ssl-key",
		"trustCertificateKeyStoreUrl", "clientCertificateKeyStoreUrl", "trustStore", "keyStore", "socketFactory")
}

func (o *tlsOptions) config(host string) (*tls.Config, error) {
	if o.mode == disabled {
		return nil, nil
	}
	config := &tls.Config{ServerName: host, InsecureSkipVerify: o.mode != verifyIdentity}
	if o.authority != "" {
		pem, err := os.ReadFile(o.authority)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", o.authority)
		}
	}
	if o.cert != "" {
		pair, err := tls.LoadX509KeyPair(o.cert, cmp.Or(o.key, o.cert))
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if o.mode == verifyCA {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, cert := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(cert)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	}
	return config, nil
}
