package postgres

import (
	"context"
	"errors"
	"fmt"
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
	enforced   db.Enforcement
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
	watchdog := time.AfterFunc(evictionInterval, func() {
		if bug := connect.Safely(func() error { c.evictFrozenBlockers(ctx); return nil }); bug != nil {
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

// evictFrozenBlockers ends the session of a frozen worker that a worker waits
// for. The server does so itself if that session is idle, but none of its
// timeouts fires while it waits for the rest of a COPY or of a message. The
// waiting session is found by its marker, since a pooler hides its process ID.
func (d *database) evictFrozenBlockers(ctx context.Context) {
	side, err := d.dial(ctx)
	if err != nil {
		return // the blocked statement still has its own timeout
	}
	defer side.Close(ctx)
	evict := fmt.Sprintf(`WITH ours AS (SELECT * FROM pg_stat_activity WHERE usename = session_user AND query LIKE %s),
		blockers AS (SELECT unnest(pg_blocking_pids(pid)) AS pid FROM ours WHERE wait_event_type = 'Lock')
		SELECT pg_terminate_backend(pid) FROM ours
		WHERE pid IN (SELECT pid FROM blockers UNION SELECT unnest(pg_blocking_pids(pid)) FROM blockers)
		AND wait_event IN ('ClientRead', 'ClientWrite') AND state_change < clock_timestamp() - interval '%d milliseconds'`,
		literal(marker+"%"), db.StallLimit.Milliseconds())
	for side.Exec(ctx, evict).Close() == nil {
		if backoff.Sleep(ctx, evictionInterval) != nil {
			return
		}
	}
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
	c.enforced = db.Now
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
	if c.enforced != db.Now {
		sql = ""
	}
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

// setRole turns foreign keys and triggers off or on. A user who may not is left with them.
const setRole = "DO $$BEGIN SET LOCAL session_replication_role TO %s; EXCEPTION WHEN insufficient_privilege THEN END$$; "

func (c *conn) Enforce(ctx context.Context, level db.Enforcement) error {
	sql := "SET CONSTRAINTS ALL DEFERRED"
	if level == db.Now {
		sql = "SET CONSTRAINTS ALL IMMEDIATE"
	}
	if level == db.NoForeignKeys {
		sql = fmt.Sprintf(setRole, "replica") + sql
	} else if c.enforced == db.NoForeignKeys {
		sql = fmt.Sprintf(setRole, "DEFAULT") + sql
	}
	c.enforced = level
	return c.Exec(ctx, sql)
}

// Commit does not wait: Settle has the outcome.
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
