package sql

import (
	"context"
	"errors"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

var errRolledBack = errors.New("the transaction has to start over")

// mayBeOutdated reports whether an old description of a table could explain err.
func mayBeOutdated(err error) bool { return db.IsRefusal(err) || errors.Is(err, db.ErrStale) }

// isolate applies the rows in order, a window at a time. A row that fails alone
// is set aside if it is at fault, and otherwise holds the partitions that have
// rows left for its table. The window halves after a failure and doubles after a
// success, so a rare failure costs a few statements, and many cost one each.
func (w *writer) isolate(ctx context.Context, rows []row) error {
	rows = slices.DeleteFunc(rows, func(r row) bool {
		failure := w.rollbacks.refused[r.id()]
		if failure != nil {
			w.setAside(r, failure)
		}
		return failure != nil
	})
	goesAlone := func(r row) bool {
		return r.isSuspect() || r.shape.table.NoRollback || r.record >= w.rollbacks.singlyFrom
	}
	window := len(rows)
	for len(rows) > 0 {
		first, t := rows[0], rows[0].shape.table
		size := min(window, len(rows))
		if alone := slices.IndexFunc(rows[:size], goesAlone); alone >= 0 {
			size = max(alone, 1)
		}
		failure, err := w.try(ctx, rows, size, keep)
		if size == 1 && isUnexplained(failure) {
			failure, err = w.judge(ctx, rows, failure)
		}
		switch {
		case err != nil:
			return err
		case failure == nil:
			w.notePassed(rows[:size])
			t.isSuspect = false
			rows, window = rows[size:], 2*size
		case mayBeOutdated(failure) && !w.planner.looksAgain && (size > 1 || t.describedIn != w.planner.round):
			return failure // nothing is blamed until the tables have been looked at again
		case size > 1:
			window = size / 2
		case isUnexplained(failure) && w.readsAgain(t, rows, failure):
			return errRolledBack
		case !db.IsRefusal(failure):
			t.isSuspect = true
			rows = w.holds.addTable(t, rows, failure)
		case first.shape.lacks == nil && errors.Is(failure, errNoRow) && slices.ContainsFunc(rows[1:], first.isRemovedBy):
			rows, window = rows[1:], 1 // a replay after a crash: the delete has been applied before
		default:
			w.setAside(first, failure)
			t.isSuspect = false
			rows, window = rows[1:], 1
		}
	}
	return nil
}

func (w *writer) setAside(r row, failure error) {
	if r.shape.moves == "" { // a move fails in a replay, where its row has the new key already
		w.planner.rejections = append(w.planner.rejections, connect.Rejection{Index: r.record, Err: failure})
	}
}

// ending says what becomes of an attempt that succeeds.
type ending bool

const keep, undo ending = true, false

// try applies the first size rows, or none of them if a row or a table fails.
func (w *writer) try(ctx context.Context, rows []row, size int, then ending) (failure, err error) {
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
	culprit, failure := w.apply(ctx, rows[:size])
	if failure != nil && !db.IsRefusal(failure) && !concernsTable(failure) {
		return nil, failure
	}
	if culprit == nil && alone != nil {
		culprit, failure = alone, alone.wrap(failure)
	}
	if failure != nil || then == undo {
		switch err := w.conn.Exec(ctx, "ROLLBACK TO SAVEPOINT attempt"); {
		case err == nil:
		case !concernsTable(err) || failure == nil || culprit == nil:
			return nil, err
		case db.IsRefusal(failure):
			w.rollbacks.note(rows[:size], failure)
			return nil, errRolledBack
		default: // as after a deadlock in MySQL
			w.holds.addTable(culprit, rows, failure)
			return nil, errRolledBack
		}
	}
	return failure, w.conn.Exec(ctx, "RELEASE SAVEPOINT attempt")
}

// rollbacks finds the rows of a batch whose refusal ends the whole transaction,
// as SQLite's RAISE(ROLLBACK) does. Each costs a new start.
type rollbacks struct {
	singlyFrom int // the rows from this record on are tried one at a time
	refused    map[rowID]error
}

// rowID is the same for a row each time its batch is planned.
type rowID struct {
	record int
	isMove bool
}

func (r row) id() rowID { return rowID{r.record, r.shape.moves != ""} }

func (r *rollbacks) note(rows []row, refusal error) {
	r.singlyFrom = rows[0].record
	if len(rows) > 1 {
		return
	}
	if r.refused == nil {
		r.refused = make(map[rowID]error)
	}
	r.refused[rows[0].id()] = refusal
}
