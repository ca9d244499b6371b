package sql

import (
	"context"
	"errors"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

var errRolledBack = errors.New("the database has rolled the whole transaction back")

// mayBeOutdated reports whether an old description of a table could explain err.
func mayBeOutdated(err error) bool { return db.IsRefusal(err) || errors.Is(err, db.ErrStale) }

// isolate applies the rows in order, a window at a time. A row that fails alone
// is set aside if it was refused, and otherwise holds the partitions that have
// rows left for its table. The window halves after a failure and doubles after a
// success, so a rare failure costs a few statements, and many cost one each.
func (w *writer) isolate(ctx context.Context, rows []row) error {
	window := len(rows)
	for len(rows) > 0 {
		first, t := rows[0], rows[0].shape.table
		size := min(window, len(rows))
		if suspect := slices.IndexFunc(rows[:size], row.isSuspect); suspect >= 0 {
			size = max(suspect, 1)
		}
		if t.NoRollback {
			size = 1
		}
		failure, err := w.try(ctx, rows, size)
		switch {
		case err != nil:
			return err
		case failure == nil:
			t.isSuspect = false
			rows, window = rows[size:], 2*size
		case mayBeOutdated(failure) && !w.planner.looksAgain && (size > 1 || t.describedIn != w.planner.round):
			return failure // nothing is blamed until the tables have been looked at again
		case size > 1:
			window = size / 2
		case !db.IsRefusal(failure):
			t.isSuspect = true
			rows = w.holds.addTable(t, rows, failure)
		case first.shape.partial && errors.Is(failure, errNoRow) && slices.ContainsFunc(rows[1:], first.isRemovedBy):
			rows, window = rows[1:], 1 // a replay after a crash: the delete has been applied before
		default:
			w.planner.rejections = append(w.planner.rejections, connect.Rejection{Index: first.record, Err: failure})
			t.isSuspect = false
			rows, window = rows[1:], 1
		}
	}
	return nil
}

// try applies the first size rows, or none of them if a row or a table fails.
func (w *writer) try(ctx context.Context, rows []row, size int) (failure, err error) {
	var alone *table
	if size == 1 {
		alone = rows[0].shape.table
	}
	if err := w.patience.limit(ctx, alone); err != nil {
		return nil, err
	}
	if err := w.conn.Exec(ctx, "SAVEPOINT attempt"); err != nil {
		return nil, err
	}
	unmatched := w.unmatched
	culprit, failure := w.apply(ctx, rows[:size])
	if failure != nil {
		if !db.IsRefusal(failure) && !concernsTable(failure) {
			return nil, failure
		}
		if culprit == nil && alone != nil {
			culprit, failure = alone, alone.wrap(failure)
		}
		w.unmatched = unmatched
		err := w.conn.Exec(ctx, "ROLLBACK TO SAVEPOINT attempt")
		if concernsTable(err) && culprit != nil { // as after a deadlock in MySQL
			w.holds.addTable(culprit, rows, failure)
			return nil, errRolledBack
		}
		if err != nil {
			return nil, err
		}
	}
	return failure, w.conn.Exec(ctx, "RELEASE SAVEPOINT attempt")
}
