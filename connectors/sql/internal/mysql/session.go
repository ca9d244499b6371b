package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/stdsql"
)

// Connect tries the hosts in order.
func (d *database) Connect(ctx context.Context, create bool) (db.Conn, error) {
	var failures []error
	for _, address := range d.addresses {
		c, err := d.connectTo(ctx, address, d.config.DBName)
		if number(err) == noDatabase && d.createsDatabase {
			if !create {
				return nil, db.ErrNotMade
			}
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
	c := &conn{database: d, connector: connector}
	if err := c.open(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// open starts a session.
func (c *conn) open(ctx context.Context) error {
	shared, err := stdsql.Open(ctx, sql.OpenDB(c.connector), stdsql.Dialect{
		Quote: quote, OnConflict: onDuplicate, Argument: argument, Classify: c.failed,
		Reading: reading, MaxArguments: 16 << 10, Timeout: c.database.timeout,
	})
	if err != nil {
		return err
	}
	*c = conn{Conn: shared, database: c.database, connector: c.connector, opened: time.Now()}
	if err := c.setUp(ctx, c.database.sessionVariables); err != nil {
		return errors.Join(err, c.Close())
	}
	return nil
}

// renewPrivileges starts a new session after a denial, since an open one never
// sees a GRANT on a whole database or server. No transaction may be open.
func (c *conn) renewPrivileges(ctx context.Context) error {
	if !c.wasDenied || time.Since(c.opened) < time.Second {
		return nil
	}
	lockWait := c.lockWait
	_ = c.Close() // the session has nothing to lose
	if err := c.open(ctx); err != nil {
		return errors.New("connect again: " + err.Error()) // whatever its type, it is not one table's
	}
	return c.LimitLockWaits(ctx, lockWait)
}

// failed acts on a statement's error, and classifies it.
func (c *conn) failed(err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		c.kill()
	}
	err = classify(err)
	if trouble, _ := errors.AsType[db.Trouble](err); trouble.Denied {
		c.wasDenied = true
	}
	return err
}

// kill ends the session on the server, which would otherwise go on with an
// abandoned statement and keep its locks. If that fails, timeouts remain.
func (c *conn) kill() {
	if c.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	side := sql.OpenDB(c.connector)
	defer side.Close()
	session, err := side.Conn(ctx)
	if err != nil {
		return
	}
	defer session.Close()
	// After a restart or a failover, the ID may be another session's.
	var id uint64
	if session.QueryRowContext(ctx, "SELECT ID FROM information_schema.PROCESSLIST WHERE ID = ? AND HOST = ?", c.id, c.host).Scan(&id) == nil {
		_, _ = session.ExecContext(ctx, "KILL "+strconv.FormatUint(id, 10))
	}
}

func (c *conn) setUp(ctx context.Context, sessionVariables string) error {
	if sessionVariables != "" {
		if err := c.Exec(ctx, "SET "+sessionVariables); err != nil {
			return fmt.Errorf("set the URL's sessionVariables: %w", err)
		}
	}
	for _, statement := range []string{
		// The server's init_connect or its defaults may have set any of these.
		"SET NAMES utf8mb4",
		"SET sql_select_limit = 18446744073709551615, sql_safe_updates = 0, sql_quote_show_create = 1, unique_checks = 1, completion_type = 0",
		"SET sql_mode = REPLACE(@@sql_mode, 'EMPTY_STRING_IS_NULL', 'STRICT_ALL_TABLES')",
		// Without a strict mode the server cuts values to fit, and says nothing.
		"SET sql_mode = REPLACE(CONCAT_WS(',', 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO', NULLIF(@@sql_mode, '')), ',NO_BACKSLASH_ESCAPES', '')",
		fmt.Sprintf("SET time_zone = '+00:00', autocommit = 1, net_read_timeout = %.0f", db.StallLimit.Seconds()),
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
	} {
		if err := c.Exec(ctx, statement); err != nil {
			return err
		}
	}
	rows, err := c.Query(ctx, `SELECT VERSION(), @@wait_timeout, @@max_allowed_packet, @@binlog_format = 'STATEMENT' AND @@log_bin,
		CONNECTION_ID(), (SELECT HOST FROM information_schema.PROCESSLIST WHERE ID = CONNECTION_ID())`)
	if err != nil {
		return err
	}
	const statementRoom = 4 << 10
	packet, _ := strconv.Atoi(rows[0][2])
	c.isMariaDB, c.waitTimeout, c.MaxRowBytes = strings.Contains(rows[0][0], "MariaDB"), rows[0][1], packet-statementRoom
	c.id, c.host = rows[0][4], rows[0][5]
	cutTimes := "SET sql_mode = CONCAT(@@sql_mode, ',TIME_TRUNCATE_FRACTIONAL')"
	if c.isMariaDB {
		cutTimes = "SET sql_mode = REPLACE(@@sql_mode, 'TIME_ROUND_FRACTIONAL', 'STRICT_ALL_TABLES')"
	}
	c.cutsTimes = c.Exec(ctx, cutTimes) == nil // MySQL 5.7 has no such mode
	if rows[0][3] == "1" {                     // such a log can't hold a write at the lower level
		return c.Exec(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
	}
	return nil
}
