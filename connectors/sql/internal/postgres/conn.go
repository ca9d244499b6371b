package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
	"github.com/sinkworker/sinkworker/internal/base/backoff"
)

// marker starts each statement, so that one worker can tell another's sessions
// from those of any other program.
const marker = "/* sinkworker */ "

type conn struct {
	*database
	pg      *pgconn.PgConn
	catalog string
	begin   string

	lockWait time.Duration // 0 leaves it to the server

	committing *pgconn.MultiResultReader // a COMMIT whose answer is not read yet
	written    map[*db.Table]bool        // since the last Check
	copier     copier
	buf        []byte
}

// call runs one exchange with the server.
func (c *conn) call(ctx context.Context, timeout time.Duration, exchange func(context.Context) error) error {
	if err := c.Settle(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	pid := c.pg.PID()
	watchdog := time.AfterFunc(evictionInterval, func() {
		if bug := connect.Safely(func() error { c.evictFrozenBlockers(ctx, pid); return nil }); bug != nil {
			fail(bug)
		}
	})
	defer watchdog.Stop()
	err := exchange(ctx)
	if err != nil && connect.ScopeOf(context.Cause(ctx)) == connect.TaskScope {
		return context.Cause(ctx)
	}
	return classify(err)
}

// evictionInterval is shorter than the usual wait for a lock.
const evictionInterval = time.Second

// evictFrozenBlockers ends the session of a frozen worker that the session pid
// waits for. The server does so itself if that session is idle, but none of its
// timeouts fires while it waits for the rest of a COPY or of a message.
func (d *database) evictFrozenBlockers(ctx context.Context, pid uint32) {
	side, err := d.dial(ctx)
	if err != nil {
		return // the blocked statement still has its own timeout
	}
	defer side.Close(ctx)
	evict := fmt.Sprintf(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE pid = ANY (pg_blocking_pids(%d) || ARRAY(SELECT unnest(pg_blocking_pids(p)) FROM unnest(pg_blocking_pids(%[1]d)) p))
		AND usename = session_user AND query LIKE %s AND wait_event IN ('ClientRead', 'ClientWrite')
		AND state_change < clock_timestamp() - interval '%d milliseconds'`,
		pid, literal(marker+"%"), db.StallLimit.Milliseconds())
	for side.Exec(ctx, evict).Close() == nil {
		if backoff.Sleep(ctx, evictionInterval) != nil {
			return
		}
	}
}

// classify tells a row's fault from the config's, the table's and the database's.
func classify(err error) error {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	switch code := pgErr.Code; {
	case code == "2200H": // a sequence has run out, which is the table being full
		return db.Trouble{Err: err}
	case code == "21000", // two keys that differ here are equal there
		strings.HasPrefix(code, "22"), strings.HasPrefix(code, "23"), // bad data, broken constraint
		code == "44000", code == "P0001", // a view's check option, a trigger's RAISE
		code == "54001", code == "54011", code == "42701", // too deep, too many columns, a system column's name
		code == "54000" && (strings.Contains(pgErr.Routine, "tuple") || pgErr.ConstraintName != "" || strings.Contains(pgErr.Message, "size")):
		return db.Refusal{Err: err}
	case code == "42P01", code == "42703", code == "42804": // no such table, no such column, another type
		return fmt.Errorf("%w: %w", db.ErrStale, err)
	case code == "42P10":
		return connect.ConfigError("insert.mode", "an upsert needs a primary key or unique index on exactly the key's columns: %v", err)
	case code == "428C9":
		return connect.ConfigError("insert.mode", "%v", err)
	case code == "3F000":
		return db.Misnamed(pgErr.Message)
	case pgErr.SeverityUnlocalized != "ERROR", // the session is over
		strings.HasPrefix(code, "08"), strings.HasPrefix(code, "25"), code == "53200": // connection, read-only, memory
		return err
	}
	return db.Trouble{Err: err, Locked: pgErr.Code == "55P03", Denied: pgErr.Code == "42501"}
}

func (c *conn) run(ctx context.Context, timeout time.Duration, sql string) (results []*pgconn.Result, err error) {
	err = c.call(ctx, timeout, func(ctx context.Context) error {
		results, err = c.pg.Exec(ctx, marker+sql).ReadAll()
		return err
	})
	return results, err
}

func (c *conn) Exec(ctx context.Context, sql string) error {
	_, err := c.run(ctx, c.timeout, sql)
	return err
}

func (c *conn) Query(ctx context.Context, sql string) ([][]string, error) {
	results, err := c.run(ctx, c.timeout, sql)
	var rows [][]string
	for _, result := range results {
		for _, cells := range result.Rows {
			row := make([]string, len(cells))
			for i, cell := range cells {
				row[i] = string(cell)
			}
			rows = append(rows, row)
		}
	}
	return rows, err
}

func (c *conn) LimitLockWaits(ctx context.Context, wait time.Duration) error {
	if wait == c.lockWait {
		return nil
	}
	c.lockWait = wait
	if c.committing != nil || c.pg.TxStatus() == 'I' {
		return nil // the next transaction starts with it
	}
	return c.Exec(ctx, c.limitLocks())
}

// limitLocks returns a statement that lasts until the end of its transaction.
func (c *conn) limitLocks() string {
	if c.lockWait == 0 {
		return ""
	}
	return fmt.Sprintf("SELECT set_config('lock_timeout', '%d', true); ", c.lockWait.Milliseconds())
}

func (c *conn) Begin(ctx context.Context) error {
	clear(c.written)
	return c.Exec(ctx, c.begin+"; "+c.limitLocks())
}

func (c *conn) Rollback(ctx context.Context) error { return c.Exec(ctx, "ROLLBACK") }

// Check also compares the tables with their descriptions, now that they are
// locked: a binary COPY into a column whose type has changed stores nonsense.
func (c *conn) Check(ctx context.Context) error {
	if len(c.written) == 0 {
		return nil
	}
	sql := "SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED"
	for table := range c.written {
		sql += table.Native.(*tableNotes).changedSQL
	}
	clear(c.written)
	changed, err := c.Query(ctx, sql)
	if err == nil && len(changed) > 0 {
		return db.ErrStale
	}
	return err
}

// Commit does not wait, so that the next batch is decoded while the server
// syncs its log.
func (c *conn) Commit(context.Context) error {
	c.committing = c.pg.Exec(context.Background(), marker+"COMMIT")
	return nil
}

func (c *conn) Settle(ctx context.Context) error {
	if c.committing == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	socket := c.pg.Conn()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	results, err := c.committing.ReadAll()
	c.committing = nil
	if err != nil {
		return fmt.Errorf("commit: %w", errors.Join(err, ctx.Err()))
	}
	if tag := results[0].CommandTag.String(); tag != "COMMIT" {
		return fmt.Errorf("commit: the server answered %s", tag)
	}
	return nil
}

func (c *conn) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.Settle(ctx) // whoever needs the outcome has asked for it
	err := c.pg.Close(ctx)
	select {
	case <-c.pg.CleanupDone(): // the driver has asked the server to cancel an abandoned statement
	case <-ctx.Done():
	}
	return err
}
