package sql

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// writer commits each batch in one transaction:
//
//  1. Tables are made and widened, since MySQL can't do that in a transaction.
//  2. The cursors are moved and found to be still ours, under exactly-once.
//  3. The rows are written, but for those of partitions that wait for a table.
//  4. The refused records are handed to the worker, which makes them safe.
//  5. The waiting partitions are held, and their cursors moved back to the cut.
//  6. The commit is sent. Flush waits for its outcome.
type writer struct {
	*settings
	task      connect.Task
	conn      db.Conn
	planner   *planner
	scheduler *scheduler
	cursors   *cursors // nil unless delivery is exactly-once

	holds     holds
	patience  patience
	spreader  spreader
	rollbacks rollbacks
	doubts    doubts
}

var _ connect.Revoker = (*writer)(nil)

func newWriter(s *sink, conn db.Conn, task connect.Task) *writer {
	w := &writer{settings: s.settings, task: task, conn: conn, scheduler: newScheduler()}
	w.doubts.heldAt = make(connect.Offsets)
	w.patience = patience{conn: conn, full: s.lockTimeout}
	w.planner = newPlanner(s, conn, task.Log, &w.holds, &w.patience)
	return w
}

func (w *writer) Assign(ctx context.Context, partitions []connect.Partition) (connect.Offsets, error) {
	if w.cursors == nil {
		return nil, nil
	}
	return w.cursors.takeOver(ctx, partitions)
}

func (w *writer) Write(ctx context.Context, batch *connect.Batch) error {
	if len(batch.Records) == 0 && w.cursors == nil {
		return nil
	}
	w.holds.reset(batch)
	w.patience.reset(batch.Hurry)
	w.rollbacks = rollbacks{singlyFrom: len(batch.Records)}
	err := w.stage(ctx, batch)
	if errors.Is(err, errHurried) {
		err = w.abandon(ctx, batch)
	}
	if err != nil {
		return err
	}
	if err := w.reject(ctx, batch); err != nil {
		return cmp.Or(w.conn.Rollback(ctx), err)
	}
	if err := w.hold(ctx, batch); err != nil {
		return err
	}
	if err := w.conn.Commit(ctx); err != nil {
		return err
	}
	w.warnOfSkips()
	w.warnOfRoundings()
	return nil
}

// stage does steps 1 to 3. It takes no savepoints until something has failed.
func (w *writer) stage(ctx context.Context, batch *connect.Batch) error {
	careful, lookAgain := false, false
	for {
		if err := w.begin(ctx, batch, lookAgain); err != nil {
			return err
		}
		var err error
		if rows := w.planner.rows; careful || slices.ContainsFunc(rows, row.isSuspect) {
			err = w.isolate(ctx, rows)
		} else {
			_, err = w.apply(ctx, rows)
		}
		switch {
		case mayBeOutdated(err) && !lookAgain:
			lookAgain = true
		case concernsTable(err) && !careful, errors.Is(err, errRolledBack):
		default:
			return err
		}
		careful = true
		if err := w.conn.Rollback(ctx); err != nil {
			return err
		}
	}
}

// abandon starts over with no rows. Part of a batch can't be kept, since its
// statements do not follow the order of the partitions.
func (w *writer) abandon(ctx context.Context, batch *connect.Batch) error {
	if err := w.conn.Rollback(ctx); err != nil {
		return err
	}
	w.holds.cutAll()
	return w.begin(ctx, batch, false)
}

// begin does steps 1 and 2.
func (w *writer) begin(ctx context.Context, batch *connect.Batch, lookAgain bool) error {
	if err := w.planner.planBatch(ctx, batch.Records, lookAgain); err != nil {
		return err
	}
	if w.cursors != nil {
		if err := w.admit(ctx, batch); err != nil {
			return err
		}
	}
	if err := w.conn.LimitLockWaits(ctx, w.lockTimeout); err != nil {
		return err
	}
	if err := w.conn.Begin(ctx); err != nil {
		return err
	}
	if w.cursors != nil {
		if err := w.cursors.advance(ctx, batch); err != nil {
			return err
		}
	}
	return w.patience.limit(ctx, nil)
}

// reject does step 4. A record behind a hold is judged when it comes again.
func (w *writer) reject(ctx context.Context, batch *connect.Batch) error {
	rejections := slices.DeleteFunc(w.planner.rejections, func(r connect.Rejection) bool { return w.holds.covers(r.Index) })
	w.planner.rejections = rejections
	if len(rejections) == 0 {
		return nil
	}
	slices.SortFunc(rejections, func(a, b connect.Rejection) int { return a.Index - b.Index })
	return batch.Reject(ctx, rejections...)
}

// hold does step 5.
func (w *writer) hold(ctx context.Context, batch *connect.Batch) error {
	for p, stop := range w.holds.stops {
		w.task.Hold(p, stop.offset, stop.cause)
		if stop.offset == connect.NoOffset && w.cursors != nil {
			w.cursors.letGo(p)
		}
		if stop.offset != connect.NoOffset && isUnexplained(stop.cause) {
			w.doubts.heldAt[p] = stop.offset
		}
	}
	if len(w.holds.stops) == 0 || w.cursors == nil {
		return nil
	}
	return w.cursors.advance(ctx, batch)
}

// apply returns, with any error, the table that failed if that is known.
func (w *writer) apply(ctx context.Context, rows []row) (*table, error) {
	for len(rows) > 0 {
		spread := w.spreader.spread(rows)
		rows = rows[len(spread):]
		for _, step := range w.scheduler.schedule(spread, w.op == db.Insert) {
			if err := w.patience.giveWay(); err != nil {
				return nil, err
			}
			t := step.shape.table
			if t.NoRollback {
				w.patience.hurry = nil // to abandon the batch would repeat these rows
			}
			if err := w.run(ctx, step); err != nil {
				if concernsTable(err) {
					w.patience.suspect(t, err)
				}
				return t, t.wrap(err)
			}
		}
	}
	err := w.conn.Check(ctx)
	w.patience.ranOut(err)
	return nil, err
}

func (w *writer) run(ctx context.Context, s step) error {
	var found int
	var err error
	switch {
	case s.shape.truncates: // TRUNCATE would end MySQL's transaction
		err = w.conn.Exec(ctx, "DELETE FROM "+s.shape.table.name.SQL(w.database.Quote))
	case s.shape.moves != "":
		err = w.conn.Exec(ctx, s.shape.moves)
	default:
		found, err = w.conn.Write(ctx, &s.shape.Statement, s.rows)
	}
	switch cause, isUnfit := errors.AsType[db.Unfit](err); {
	case isUnfit && s.shape.Op == db.Upsert:
		return connect.ConfigError("insert.mode", "it takes no upsert (%v): change the table, %s, %s or this key", cause, w.keys.keyFields, w.keys.format)
	case isUnfit:
		return connect.ConfigError(w.keys.format, "it can't be written (%v): name another table, or change insert.mode", cause)
	case err != nil || s.shape.Op != db.Update || found >= len(s.rows):
		return err
	case s.shape.unchanged != nil:
		return lostValue(s.shape.unchanged, errNoRow)
	case s.shape.lacks != nil:
		return db.Refuse("%w, and a new one needs a value for the column %q", errNoRow, s.shape.lacks.Name)
	}
	return db.Refuse("%w, and insert.mode is update: set it to upsert to add the row", errNoRow)
}

var errNoRow = errors.New("it has no row with this key")

func (w *writer) Flush(ctx context.Context, c connect.Checkpoint) (connect.Offsets, error) {
	if err := w.conn.Settle(ctx); err != nil {
		return nil, err
	}
	return c.Written, nil
}

func (w *writer) Revoke(ctx context.Context, written connect.Offsets) (connect.Offsets, error) {
	durable := make(connect.Offsets)
	for p, next := range written {
		if next != connect.NoOffset {
			durable[p] = next
		}
		delete(w.doubts.heldAt, p)
		if w.cursors != nil {
			w.cursors.letGo(p)
		}
	}
	return w.Flush(ctx, connect.Checkpoint{Written: durable})
}

func (w *writer) Close() error { return w.conn.Close() }
