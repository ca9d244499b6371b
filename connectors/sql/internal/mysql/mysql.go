// Package mysql writes to MySQL and MariaDB, by multi-row statements.
package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-sql-driver/mysql"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/stdsql"
)

type conn struct {
	*stdsql.Conn
	isMariaDB   bool
	waitTimeout string // the session's own, for when no transaction is open
}

// Connect tries the hosts in order.
func (d *database) Connect(ctx context.Context) (db.Conn, error) {
	var failures []error
	for _, address := range d.addresses {
		c, err := d.connectTo(ctx, address, d.config.DBName)
		if e, ok := errors.AsType[*mysql.MySQLError](err); ok && e.Number == 1049 && d.createsDatabase {
			c, err = d.createDatabase(ctx, address)
		}
		if err == nil {
			return c, nil
		}
		failures = append(failures, fmt.Errorf("connect to %s: %w", address, err))
	}
	return nil, errors.Join(failures...)
}

func (d *database) createDatabase(ctx context.Context, address string) (*conn, error) {
	c, err := d.connectTo(ctx, address, "")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(c.Exec(ctx, "CREATE DATABASE IF NOT EXISTS "+quote(d.config.DBName)), c.Close()); err != nil {
		return nil, err
	}
	return d.connectTo(ctx, address, d.config.DBName)
}

func (d *database) connectTo(ctx context.Context, address, name string) (*conn, error) {
	config := d.config.Clone()
	config.Addr, config.DBName = address, name
	host, _, _ := net.SplitHostPort(address)
	var err error
	if config.TLS, err = d.tls.config(host); err != nil {
		return nil, connect.ConfigError("connection.url", "%v", err)
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	shared, err := stdsql.Open(ctx, sql.OpenDB(connector), stdsql.Dialect{
		Quote: quote, OnConflict: onDuplicate, Argument: argument, Classify: classify,
		MaxArguments: 16 << 10, Timeout: d.timeout,
	})
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: shared}
	if err := c.setUp(ctx, d.sessionVariables); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *conn) setUp(ctx context.Context, sessionVariables string) error {
	if sessionVariables != "" {
		if err := c.Exec(ctx, "SET "+sessionVariables); err != nil {
			return fmt.Errorf("set the URL's sessionVariables: %w", err)
		}
	}
	for _, statement := range []string{
		// Without a strict mode the server cuts values to fit, and says nothing.
		"SET sql_mode = REPLACE(CONCAT_WS(',', 'STRICT_ALL_TABLES', NULLIF(@@sql_mode, '')), ',NO_BACKSLASH_ESCAPES', '')",
		fmt.Sprintf("SET time_zone = '+00:00', autocommit = 1, net_read_timeout = %.0f", db.StallLimit.Seconds()),
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
	} {
		if err := c.Exec(ctx, statement); err != nil {
			return err
		}
	}
	rows, err := c.Query(ctx, "SELECT VERSION(), @@wait_timeout, @@max_allowed_packet, @@binlog_format = 'STATEMENT' AND @@log_bin")
	if err != nil {
		return err
	}
	const statementRoom = 4 << 10
	packet, _ := strconv.Atoi(rows[0][2])
	c.isMariaDB, c.waitTimeout, c.MaxRowBytes = strings.Contains(rows[0][0], "MariaDB"), rows[0][1], packet-statementRoom
	if rows[0][3] == "1" { // such a log can't hold a write at the lower level
		return c.Exec(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
	}
	return nil
}

// Begin shortens wait_timeout, as MySQL has no timeout for idle transactions.
func (c *conn) Begin(ctx context.Context) error {
	if err := c.Exec(ctx, fmt.Sprintf("SET wait_timeout = %.0f", db.StallLimit.Seconds())); err != nil {
		return err
	}
	return c.Exec(ctx, "BEGIN")
}

func (*conn) Check(context.Context) error { return nil }

func (c *conn) Commit(ctx context.Context) error {
	if err := c.Exec(ctx, "COMMIT"); err != nil {
		return err
	}
	return c.Exec(ctx, "SET wait_timeout = "+c.waitTimeout)
}

func classify(err error) error {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return err
	}
	switch e.Number {
	case 1146, 1054: // no such table, no such column
		return fmt.Errorf("%w: %w", db.ErrStale, err)
	case 1467: // AUTO_INCREMENT has run out, which is the database being full
		return err
	case 1265, 1364, 1366, 1369, 1300, 1526, 3819, // cut, no default, wrong value, view, charset, no partition, check
		1644,                                     // a trigger's SIGNAL
		1060, 1067, 1070, 1071, 1117, 1118, 1166: // columns that can't be made
		return db.Refusal{Err: err}
	case 1103, 1102:
		return db.Misnamed(e.Message)
	}
	if class := string(e.SQLState[:2]); class == "22" || class == "23" {
		return db.Refusal{Err: err}
	}
	return err
}

func onDuplicate(s *db.Statement) string {
	changed := s.Fields[s.Keys%len(s.Fields):] // a row that is all key sets its key
	return " ON DUPLICATE KEY UPDATE " + db.Join(changed, ", ", func(_ int, f *db.Field) string {
		return quote(f.Column.Name) + " = VALUES(" + quote(f.Column.Name) + ")"
	})
}

func argument(f *db.Field, v connect.Value) (any, error) {
	arg, err := stdsql.Argument(&f.Binding, v)
	if err != nil {
		return nil, err
	}
	if number, ok := arg.(float64); ok && (math.IsNaN(number) || math.IsInf(number, 0)) {
		return nil, errors.New("MySQL has no NaN or infinity")
	}
	if f.To.Kind == cell.Bits {
		bits, err := strconv.ParseUint(arg.(string), 2, 64)
		if err != nil {
			return nil, errors.New("MySQL holds at most 64 bits")
		}
		return bits, nil
	}
	return arg, nil
}

const maxIdentifierLength = 64

// Identifier keeps the letter case: quotes make no difference to it in MySQL.
func (*database) Identifier(name string, _ bool) (string, error) {
	letters := []rune(name)
	stored := strings.TrimRight(string(letters[:min(len(letters), maxIdentifierLength)]), " ")
	if stored == "" || !utf8.ValidString(name) || strings.ContainsFunc(stored, func(r rune) bool { return r == 0 || r > 0xffff }) {
		return "", db.Refuse("MySQL can't have the name %.200q", name)
	}
	return stored, nil
}

func (*database) Quote(identifier string) string { return quote(identifier) }

func (*database) Literal(text string) string { return literal(text) }

func quote(identifier string) string { return "`" + strings.ReplaceAll(identifier, "`", "``") + "`" }

// literal relies on setUp, which turns backslash escapes on.
func literal(text string) string {
	return "'" + strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), "'", "''") + "'"
}
