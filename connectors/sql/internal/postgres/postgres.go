// Package postgres writes to PostgreSQL: inserts by COPY, and the other
// operations by one statement over arrays. It keeps no state in the session, so
// it also works through a transaction pooler.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/dburl"
)

const maxIdentifierBytes = 63

type database struct {
	settings string // for libpq, without the secrets
	password string
	keyPass  string // of the client's TLS key
	timeout  time.Duration
}

// New translates a URL, taking the options that it knows. The timeout bounds
// each statement.
func New(u *dburl.URL, timeout time.Duration) (db.Database, error) {
	settings := map[string]string{
		"user": u.User, "dbname": u.Database,
		"application_name": "sinkworker", "connect_timeout": "10", "client_encoding": "UTF8",
	}
	var hosts, ports []string
	for _, host := range u.Hosts {
		if host.Port == "" {
			host.Port = "5432"
		}
		hosts, ports = append(hosts, host.Name), append(ports, host.Port)
	}
	settings["host"], settings["port"] = strings.Join(hosts, ","), strings.Join(ports, ",")
	if err := takeTLS(u, settings); err != nil {
		return nil, err
	}
	takeOptions(u, settings)

	d := &database{password: u.Password, timeout: timeout}
	d.keyPass, _ = u.Take("sslpassword")
	// The driver would fill these in from the worker's environment and home folder,
	// and send the worker's password to whichever server a connector names.
	d.settings = "password='' passfile='' sslpassword='' "
	escape := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	for name, value := range settings {
		if value != "" {
			d.settings += name + "='" + escape.Replace(value) + "' "
		}
	}
	return d, nil
}

func takeTLS(u *dburl.URL, settings map[string]string) error {
	mode, _ := u.Take("sslmode")
	mode = strings.ToLower(mode)
	if ssl, ok := u.Take("ssl"); ok && mode == "" && !strings.EqualFold(ssl, "false") {
		mode = "verify-full"
	}
	switch factory, _ := u.Take("sslfactory"); factory {
	case "", "org.postgresql.ssl.LibPQFactory", "org.postgresql.ssl.jdbc4.LibPQFactory":
	case "org.postgresql.ssl.DefaultJavaSSLFactory":
		if mode != "disable" {
			mode = "verify-full"
		}
	case "org.postgresql.ssl.NonValidatingFactory":
		if strings.HasPrefix(mode, "verify") {
			mode = "require"
		}
	default:
		return errors.New("the option sslfactory names a Java class: use sslmode and sslrootcert")
	}
	switch mode {
	case "", "disable", "allow", "prefer", "require", "verify-ca", "verify-full":
		settings["sslmode"] = mode
	default:
		return errors.New("the option sslmode must be disable, allow, prefer, require, verify-ca or verify-full")
	}
	if gss, _ := u.Take("gssEncMode"); strings.EqualFold(gss, "require") {
		return errors.New("GSS encryption is not supported: use sslmode")
	}
	return u.Refuse("use sslmode, sslrootcert, sslcert and sslkey",
		"socketFactory", "sslhostnameverifier", "sslpasswordcallback", "authenticationPluginClassName", "sslcrl")
}

func takeOptions(u *dburl.URL, settings map[string]string) {
	for _, names := range [][]string{ // libpq's name, then pgjdbc's
		{"host"}, {"port"}, {"dbname"}, {"options"}, {"passfile"}, {"target_session_attrs"},
		{"sslrootcert"}, {"sslcert"}, {"sslkey"}, {"sslsni"}, {"sslnegotiation"},
		{"channel_binding", "channelBinding"},
		{"require_auth", "requireAuth"},
		{"search_path", "currentSchema"},
		{"application_name", "ApplicationName"},
		{"connect_timeout", "connectTimeout", "loginTimeout"},
	} {
		if value, ok := u.Take(names...); ok {
			settings[names[0]] = value
		}
	}
	if _, ok := u.Take("targetServerType"); ok || strings.Contains(settings["host"], ",") {
		settings["target_session_attrs"] = "read-write" // a sink has no use for a standby
	}
	// What these ask for is always done.
	u.Take("stringtype", "reWriteBatchedInserts", "tcpKeepAlive", "prepareThreshold", "binaryTransfer",
		"charSet", "client_encoding", "useUnicode", "characterEncoding")
}

func (d *database) dial(ctx context.Context) (*pgconn.PgConn, error) {
	config, err := pgconn.ParseConfigWithOptions(d.settings, pgconn.ParseConfigOptions{
		GetSSLPassword: func(context.Context) string { return d.keyPass },
	})
	if err != nil {
		return nil, connect.ConfigError("connection.url", "%v", err)
	}
	if d.password != "" {
		config.Password = d.password
	}
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	pg, err := pgconn.ConnectConfig(ctx, config)
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok { // the attempts before it, as with TLS, would mislead
		err = fmt.Errorf("%s (SQLSTATE %s)", answer.Message, answer.Code)
		if answer.Code == "28P01" && config.Password == "" {
			err = fmt.Errorf("%w: set connection.password, since PGPASSWORD and .pgpass are not read", err)
		}
	}
	return pg, err
}

func (d *database) Connect(ctx context.Context, _ bool) (db.Conn, error) {
	pg, err := d.dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &conn{database: d, pg: pg, written: make(map[*db.Table]bool)}
	rows, err := c.Query(ctx, "SELECT current_database(), current_setting('synchronous_commit')")
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	c.catalog = rows[0][0]
	c.begin = fmt.Sprintf("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = %d",
		db.StallLimit.Milliseconds())
	if rows[0][1] == "off" { // a crash would lose what was acknowledged
		c.begin += "; SET LOCAL synchronous_commit = local"
	}
	return c, nil
}

func (*database) Identifier(name string, quoted bool) (string, error) {
	if name == "" || strings.ContainsRune(name, 0) || !utf8.ValidString(name) {
		return "", db.Refuse("PostgreSQL can't have the name %.200q", name)
	}
	if !quoted {
		name = strings.Map(func(r rune) rune {
			if r >= 'A' && r <= 'Z' {
				return r + 'a' - 'A'
			}
			return r
		}, name)
	}
	return strings.ToValidUTF8(name[:min(len(name), maxIdentifierBytes)], ""), nil
}

func (*database) Quote(identifier string) string { return db.DoubleQuote(identifier) }

func (*database) Literal(text string) string { return literal(text) }

// literal is right under either value of standard_conforming_strings.
func literal(text string) string {
	return "E'" + strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), `'`, `''`) + "'"
}

func (*database) HasOneWriter() bool { return false }
