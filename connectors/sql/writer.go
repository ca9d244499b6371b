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
//  3. The rows are written.
//  4. The refused records are handed to the worker, which makes them safe.
//  5. The commit is sent. Flush waits for its outcome.
type writer struct {
	*settings
	conn      db.Conn
	planner   *planner
	scheduler *scheduler
	cursors   *cursors // nil unless delivery is exactly-once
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
	if err := w.begin(ctx, batch); err != nil {
		return err
	}
	err := w.apply(ctx, w.planner.rows)
	if db.IsRefusal(err) || errors.Is(err, db.ErrStale) {
		// No row is blamed until the tables have been looked at again.
		w.planner.forget()
		if err := w.conn.Exec(ctx, "ROLLBACK"); err != nil {
			return err
		}
		if err := w.begin(ctx, batch); err != nil {
			return err
		}
		err = w.isolate(ctx, w.planner.rows)
	}
	if err != nil {
		return err
	}
	if rejections := w.planner.rejections; len(rejections) > 0 {
		slices.SortFunc(rejections, func(a, b connect.Rejection) int { return a.Index - b.Index })
		if err := batch.Reject(ctx, rejections...); err != nil {
			return cmp.Or(w.conn.Exec(ctx, "ROLLBACK"), err)
		}
	}
	return w.conn.Commit(ctx)
}

// begin does steps 1 and 2.
func (w *writer) begin(ctx context.Context, batch *connect.Batch) error {
	if err := w.planner.planBatch(ctx, batch.Records); err != nil {
		return err
	}
	if err := w.conn.Begin(ctx); err != nil || w.cursors == nil {
		return err
	}
	return w.cursors.advance(ctx, batch.Next)
}

func (w *writer) apply(ctx context.Context, rows []row) error {
	for _, step := range w.scheduler.schedule(rows, w.op == db.Insert) {
		if err := w.run(ctx, step); err != nil {
			return step.shape.table.wrap(err)
		}
	}
	return w.conn.Check(ctx)
}

func (w *writer) run(ctx context.Context, s step) error {
	if s.shape.truncates { // TRUNCATE would end MySQL's transaction
		return w.conn.Exec(ctx, "DELETE FROM "+s.shape.table.name.SQL(w.database.Quote))
	}
	found, err := w.conn.Write(ctx, &s.shape.Statement, s.rows)
	if err == nil && s.shape.lacks != nil && found < len(s.rows) {
		return db.Refuse("%w, and a new one needs a value for the column %q", errNoRow, s.shape.lacks.Name)
	}
	return err
}

var errNoRow = errors.New("it has no row with this key")

// isolate applies the rows in order, a window at a time, and sets aside each
// one that is refused alone. The window halves after a refusal and doubles after
// a success, so a rare bad row costs a few statements, and many cost one each.
func (w *writer) isolate(ctx context.Context, rows []row) error {
	window := len(rows)
	for len(rows) > 0 {
		window = min(window, len(rows))
		if rows[0].shape.table.NoRollback {
			window = 1
		}
		refusal, err := w.try(ctx, rows[:window])
		switch {
		case err != nil:
			return err
		case refusal == nil:
			rows, window = rows[window:], 2*window
		case window > 1:
			window /= 2
		case rows[0].shape.partial && errors.Is(refusal, errNoRow) && slices.ContainsFunc(rows[1:], rows[0].isRemovedBy):
			rows = rows[1:] // a replay after a crash: the delete has been applied before
		default:
			w.planner.rejections = append(w.planner.rejections, connect.Rejection{Index: rows[0].record, Err: refusal})
			rows = rows[1:]
		}
	}
	return nil
}

// try applies the rows, or none of them if one is refused.
func (w *writer) try(ctx context.Context, rows []row) (refusal, err error) {
	if err := w.conn.Exec(ctx, "SAVEPOINT attempt"); err != nil {
		return nil, err
	}
	if refusal = w.apply(ctx, rows); refusal != nil {
		if !db.IsRefusal(refusal) {
			return nil, refusal
		}
		if err := w.conn.Exec(ctx, "ROLLBACK TO SAVEPOINT attempt"); err != nil {
			return nil, err
		}
	}
	return refusal, w.conn.Exec(ctx, "RELEASE SAVEPOINT attempt")
}

func (w *writer) Flush(ctx context.Context, c connect.Checkpoint) (connect.Offsets, error) {
	if err := w.conn.Settle(ctx); err != nil {
		return nil, err
	}
	return c.Written, nil
}

func (w *writer) Close() error { return w.conn.Close() }
