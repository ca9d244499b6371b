// Package sqlite writes to a SQLite file, through a driver in pure Go.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/dburl"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/stdsql"
	"github.com/sinkworker/sinkworker/internal/base/backoff"
	"github.com/sinkworker/sinkworker/internal/base/reserved"
)

type database struct {
	path        string
	journalMode string
	foreignKeys bool
	timeout     time.Duration
}

// New translates a URL, taking the options that it knows. The timeout bounds
// each statement.
func New(u *dburl.URL, timeout time.Duration) (db.Database, error) {
	if err := reserved.CheckWrite(u.Database); err != nil {
		return nil, err
	}
	d := &database{path: u.Database, timeout: timeout}
	mode, _ := u.Take("journal_mode", "_journal_mode")
	switch d.journalMode = strings.ToUpper(mode); d.journalMode {
	case "", "WAL", "DELETE", "TRUNCATE", "PERSIST":
	default:
		return nil, errors.New("the option journal_mode must be WAL, DELETE, TRUNCATE or PERSIST, which survive a crash")
	}
	switch keys, _ := u.Take("foreign_keys", "_foreign_keys"); strings.ToLower(keys) {
	case "true", "on", "1":
		d.foreignKeys = true
	}
	return d, u.Refuse("the file is not encrypted", "key", "cipher")
}

type conn struct {
	defers bool
	*stdsql.Conn
	*database
	widened map[string]cell.Kind // by table and column
}

func (d *database) Connect(ctx context.Context, create bool) (db.Conn, error) {
	path, err := filepath.Abs(d.path)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return nil, err // SQLite would not say why
	}
	if _, err := os.Stat(path); !create && errors.Is(err, os.ErrNotExist) {
		return nil, db.ErrNotMade
	}
	// A short wait for a lock, which can't be cancelled, and whileBusy for the rest.
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(200)"}
	pool, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	shared, err := stdsql.Open(ctx, pool, stdsql.Dialect{
		Quote: db.DoubleQuote, Argument: argument, Classify: classify,
		OnConflict: func(s *db.Statement) string { return s.OnConflict(db.DoubleQuote) },
		Reading:    reading, MaxArguments: 128, Prepare: true, Timeout: d.timeout,
	})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	c := &conn{Conn: shared, database: d, widened: make(map[string]cell.Kind)}
	if err := c.setUp(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), c.Close())
	}
	return c, nil
}

func (c *conn) setUp(ctx context.Context) error {
	pages, err := c.Query(ctx, "PRAGMA page_count")
	if err != nil {
		return err
	}
	mode := c.journalMode
	if mode == "" && pages[0][0] == "0" {
		mode = "WAL" // so that readers of a new file never hold up the sink
	}
	pragmas := fmt.Sprintf("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = true; PRAGMA foreign_keys = %t", c.foreignKeys)
	if mode != "" {
		pragmas += "; PRAGMA journal_mode = " + mode
	}
	return c.Exec(ctx, pragmas)
}

// whileBusy repeats a call for as long as another connection has the file locked.
func (c *conn) whileBusy(ctx context.Context, call func() error) error {
	deadline := time.Now().Add(min(c.timeout, db.StallLimit))
	for {
		err := call()
		if code(err) != codes.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
		if err := backoff.Sleep(ctx, 5*time.Millisecond); err != nil {
			return err
		}
	}
}

func (c *conn) Exec(ctx context.Context, statement string) error {
	return c.whileBusy(ctx, func() error { return c.Conn.Exec(ctx, statement) })
}

func (c *conn) Query(ctx context.Context, query string) (rows [][]string, err error) {
	err = c.whileBusy(ctx, func() error {
		rows, err = c.Conn.Query(ctx, query)
		return err
	})
	return rows, err
}

// LimitLockWaits does nothing, since every lock is on the whole database.
func (*conn) LimitLockWaits(context.Context, time.Duration) error { return nil }

func (c *conn) Begin(ctx context.Context) error { return c.Exec(ctx, "BEGIN IMMEDIATE") }

func (c *conn) Rollback(ctx context.Context) error {
	if err := c.Exec(ctx, "ROLLBACK"); code(err) != codes.SQLITE_ERROR { // which says that none is open
		return err
	}
	return nil
}

func (c *conn) Write(ctx context.Context, s *db.Statement, rows [][]connect.Value) (int, error) {
	found, err := c.write(ctx, s, rows)
	if s.Table.Triggered { // SQLite does not count what a view's trigger writes
		found = len(rows)
	}
	return found, err
}

// Enforce defers every foreign key until the commit, which SQLite lets any user do.
func (c *conn) Enforce(ctx context.Context, level db.Enforcement) error {
	if c.defers = level != db.Now; !c.defers {
		return c.Check(ctx)
	}
	return c.Exec(ctx, "PRAGMA defer_foreign_keys = true")
}

func (c *conn) Check(context.Context) error {
	if c.defers {
		return nil
	}
	return c.Raw(func(driverConn any) error {
		broken, _, err := driverConn.(sqlite.DBStatus).Status(sqlite.DBStatusDeferredFKs, false)
		if broken != 0 {
			return db.Refuse("a deferred FOREIGN KEY constraint failed")
		}
		return err
	})
}

func (c *conn) Commit(ctx context.Context) error { return c.Exec(ctx, "COMMIT") }

// code returns the primary result code in err, or 0.
func code(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

func classify(err error) error {
	switch code(err) {
	case codes.SQLITE_CONSTRAINT, codes.SQLITE_MISMATCH, codes.SQLITE_TOOBIG:
		if e, _ := errors.AsType[*sqlite.Error](err); e.Code() == codes.SQLITE_CONSTRAINT_TRIGGER {
			err = db.Reword(err, "a trigger refused the row: %s", connect.Quote("%v", err))
		}
		return db.Refusal{Err: err}
	case codes.SQLITE_ERROR: // only the message says more
		switch message := err.Error(); {
		case strings.Contains(message, "ON CONFLICT clause does not match"):
			return db.ErrUnkeyed
		case strings.Contains(message, " a view"), strings.Contains(message, "UPSERT not implemented"):
			return db.Unfit(message)
		case strings.Contains(message, "too many columns"), strings.Contains(message, "duplicate column name"),
			strings.Contains(message, "malformed JSON"):
			return db.Refusal{Err: err}
		case strings.Contains(message, "reserved for internal use"):
			return db.Misnamed("SQLite keeps the names that start with sqlite_ for itself")
		case strings.Contains(message, "no such table"), strings.Contains(message, "no such column"),
			strings.Contains(message, "has no column named"):
			return fmt.Errorf("%w: %w", db.ErrStale, err)
		case strings.Contains(message, "no such "):
			return db.Trouble{Err: err}
		}
		return db.Trouble{Err: db.Reword(err, "SQLITE_ERROR: %s", connect.Quote("%v", err)), Unexplained: true}
	case codes.SQLITE_FULL: // also a table that has run out of row IDs
		return db.Trouble{Err: err}
	}
	return err
}

func argument(f *db.Field, v connect.Value) (any, error) {
	arg, err := stdsql.Argument(&f.Binding, v)
	if number, ok := arg.(float64); ok && math.IsNaN(number) {
		return "NaN", err // SQLite would store a null
	}
	return arg, err
}

// Identifier keeps the letter case, which SQLite stores and does not compare.
func (*database) Identifier(name string, _ bool) (string, error) {
	if name == "" || len(name) > maxIdentifierBytes || strings.ContainsRune(name, 0) {
		return "", db.Refuse("the name %.200q is empty, holds a NUL or has more than %d bytes", name, maxIdentifierBytes)
	}
	return name, nil
}

const maxIdentifierBytes = 4096

func (*database) Quote(identifier string) string { return db.DoubleQuote(identifier) }

func (*database) Literal(text string) string { return literal(text) }

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func (*database) HasOneWriter() bool { return true }
