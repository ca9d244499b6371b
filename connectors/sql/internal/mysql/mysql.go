// Package mysql writes to MySQL and MariaDB, by multi-row statements.
package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/stdsql"
)

type conn struct {
	*stdsql.Conn
	database  *database
	connector driver.Connector

	isMariaDB   bool
	cutsTimes   bool
	waitTimeout string // the session's own, for when no transaction is open
	lockWait    time.Duration

	id, host  string // of the session, in the server's process list
	opened    time.Time
	wasDenied bool
}

// LimitLockWaits rounds to seconds. Only MariaDB takes 0: for MySQL, see checkLock.
func (c *conn) LimitLockWaits(ctx context.Context, wait time.Duration) error {
	if wait == c.lockWait {
		return nil
	}
	c.lockWait = wait
	seconds := wait.Round(time.Second) / time.Second
	if !c.isMariaDB {
		seconds = max(seconds, 1)
	}
	return c.Exec(ctx, fmt.Sprintf("SET lock_wait_timeout = %d, innodb_lock_wait_timeout = %[1]d", seconds))
}

// checkLock stands in for the brief wait that MySQL lacks. It asks for a writer's
// lock on the table with a SELECT, whose time can be limited in milliseconds. It
// asks more than once, since a busy server may be that slow with no lock at all.
func (c *conn) checkLock(ctx context.Context, table db.Name) error {
	const briefWait, tries, timedOut = 100 * time.Millisecond, 3, 3024
	if c.isMariaDB || c.lockWait == 0 || c.lockWait >= briefWait {
		return nil
	}
	for range tries {
		_, err := c.Query(ctx, "SELECT /*+ MAX_EXECUTION_TIME(10) */ 1 FROM "+table.SQL(quote)+" WHERE FALSE FOR UPDATE")
		switch number(err) {
		case 0:
			return err
		case timedOut:
		default: // the write may be allowed where this is not
			return nil
		}
	}
	return db.Trouble{Err: errors.New("another session keeps it locked"), Locked: true}
}

// Begin shortens wait_timeout, as MySQL has no timeout for idle transactions.
func (c *conn) Begin(ctx context.Context) error {
	if err := c.Exec(ctx, fmt.Sprintf("SET wait_timeout = %.0f", db.StallLimit.Seconds())); err != nil {
		return err
	}
	return c.Exec(ctx, "BEGIN")
}

func (*conn) Check(context.Context) error { return nil }

func (c *conn) Enforce(ctx context.Context, level db.Enforcement) error {
	if level == db.NoForeignKeys {
		return c.Exec(ctx, "SET foreign_key_checks = 0")
	}
	return c.Exec(ctx, "SET foreign_key_checks = 1")
}

func (c *conn) Commit(ctx context.Context) error { return c.end(ctx, "COMMIT") }

func (c *conn) Rollback(ctx context.Context) error { return c.end(ctx, "ROLLBACK") }

func (c *conn) end(ctx context.Context, statement string) error {
	if err := c.Exec(ctx, statement); err != nil {
		return err
	}
	return c.Exec(ctx, "SET wait_timeout = "+c.waitTimeout)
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

func (*database) HasOneWriter() bool { return false }
