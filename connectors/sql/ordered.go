package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// orderedWriter applies batches that are in the source's order, and commits only
// where one of the source's transactions ends. Any failure ends it, and all that
// is not committed with it.
type orderedWriter struct {
	*writer
	isOpen      bool
	enforcement db.Enforcement
	widenings   *sync.Map // see [tableChanger.once]
}

func newOrderedWriter(w *writer, widenings *sync.Map) *orderedWriter {
	o := &orderedWriter{writer: w, widenings: widenings}
	w.scheduler.parentsFirst, w.planner.movesKeys = true, true
	if !w.database.HasOneWriter() {
		w.planner.conn = tableChanger{w.conn, o}
	}
	return o
}

var (
	errHeld      = errors.New("a record of the transaction has to wait")
	errStartOver = errors.New("a table had to be changed in the middle of a transaction, which starts over")
)

func (w *orderedWriter) Write(ctx context.Context, batch *connect.Batch) error {
	w.holds.reset(batch)
	w.patience.reset(nil) // no part of the batch can be left for later
	w.rollbacks = rollbacks{}
	if err := w.prepare(ctx, batch); err != nil {
		return err
	}
	if err := w.open(ctx); err != nil {
		return err
	}
	if err := w.cursors.advance(ctx, batch); err != nil {
		return err
	}
	if err := w.applyInOrder(ctx, batch); err != nil {
		return err
	}
	if !batch.Unfinished {
		if err := w.commit(ctx, batch); err != nil {
			return err
		}
	}
	w.warnOfSkips()
	w.warnOfRoundings()
	return nil
}

// prepare plans the rows, and reports the first record that has none.
func (w *orderedWriter) prepare(ctx context.Context, batch *connect.Batch) error {
	wasOpen := w.isOpen
	if err := w.planner.planBatch(ctx, batch.Records, false); err != nil {
		return err
	}
	if len(w.planner.rejections) > 0 {
		first := w.planner.rejections[0]
		return w.blame(ctx, batch, first.Index, first.Err)
	}
	if wasOpen && !w.isOpen && len(w.holds.stops) == 0 {
		return errStartOver
	}
	if err := w.admit(ctx, batch); err != nil {
		return err
	}
	for p, stop := range w.holds.stops {
		w.task.Hold(p, stop.offset, stop.cause)
		return errHeld
	}
	return nil
}

func (w *orderedWriter) open(ctx context.Context) error {
	if w.isOpen {
		return nil
	}
	if err := w.conn.LimitLockWaits(ctx, w.lockTimeout); err != nil {
		return err
	}
	if err := w.conn.Begin(ctx); err != nil {
		return err
	}
	w.isOpen, w.cursors.inTransaction, w.enforcement = true, true, db.Now
	return nil
}

func (w *orderedWriter) enforce(ctx context.Context, level db.Enforcement) error {
	if level == w.enforcement {
		return nil
	}
	w.enforcement = level
	return w.conn.Enforce(ctx, level)
}

// applyInOrder first tries each stretch of rows in few statements, table by
// table. Where a constraint objects to that, it halves the stretch, down to the
// source's own order of one row at a time.
func (w *orderedWriter) applyInOrder(ctx context.Context, batch *connect.Batch) error {
	rows := w.planner.rows
	for window := len(rows); len(rows) > 0; {
		first, size := rows[0], stretch(rows[:min(window, len(rows))])
		if err := w.enforce(ctx, first.enforcement()); err != nil {
			return err
		}
		failure, err := w.try(ctx, rows, size, keep)
		switch {
		case errors.Is(err, errRolledBack):
			return w.blame(ctx, batch, first.record, fmt.Errorf("table %v: %w", first.shape.table.name, db.Trouble{Err: err}))
		case err != nil:
			return err
		case failure == nil:
			rows, window = rows[size:], max(window, 2*size)
		case errors.Is(failure, db.ErrStale):
			return failure
		case size > 1:
			window = size / 2
		default:
			return w.blame(ctx, batch, first.record, failure)
		}
	}
	return nil
}

// stretch returns how many of the first rows give the same result in any order
// of their tables, or else fail.
func stretch(rows []row) int {
	first := rows[0]
	end := slices.IndexFunc(rows[1:], func(r row) bool {
		return r.enforcement() != first.enforcement() || r.shape != first.shape && (r.reachesFurther() || first.reachesFurther())
	})
	if end < 0 {
		return len(rows)
	}
	return 1 + end
}

// reachesFurther reports whether a cascade or a trigger may take the change to other tables.
func (r row) reachesFurther() bool {
	s := r.shape
	return s.table.Triggered || s.table.Referenced && (s.Op == db.Delete || s.truncates || s.moves != "")
}

// enforcement lets a snapshot bring children first, and a truncate take parents first.
func (r row) enforcement() db.Enforcement {
	if t := r.shape.table; (r.isSnapshot || r.shape.truncates) && (t.Referenced || t.Ancestors > 0) {
		return db.NoForeignKeys
	}
	return db.Deferred
}

func (w *orderedWriter) commit(ctx context.Context, batch *connect.Batch) error {
	err := w.enforce(ctx, db.Now)
	if db.IsRefusal(err) && len(batch.Records) > 0 {
		// The worker commits what precedes a blamed record by itself, so this halves the search.
		return w.blame(ctx, batch, len(batch.Records)/2, fmt.Errorf("a deferred constraint fails, maybe for another record of the transaction: %w", err))
	} else if err != nil {
		return err
	}
	w.isOpen, w.cursors.inTransaction = false, false
	w.widenings.Clear()
	return w.conn.Commit(ctx)
}

// blame tells the worker which record the transaction failed at.
func (w *orderedWriter) blame(ctx context.Context, batch *connect.Batch, record int, cause error) error {
	if db.IsRefusal(cause) {
		w.widenings.Clear() // the table may be mended by the next try
		return errors.Join(errHeld, batch.Reject(ctx, connect.Rejection{Index: record, Err: cause}))
	}
	w.task.Hold(batch.Records[record].Origin, batch.Records[record].Offset, cause)
	return errHeld
}

// tableChanger keeps the planner's statements out of the open transaction, which
// MySQL would commit for them. A new table is made on the side. One that exists
// may be locked by the transaction, so that has to end first.
type tableChanger struct {
	db.Conn
	w *orderedWriter
}

func (c tableChanger) Create(ctx context.Context, name db.Name, columns []db.NewColumn, comment string) error {
	if !c.w.isOpen {
		return c.Conn.Create(ctx, name, columns, comment)
	}
	side, err := c.w.database.Connect(ctx, false)
	if err != nil {
		return err
	}
	defer side.Close()
	return side.Create(ctx, name, columns, comment)
}

func (c tableChanger) AddColumn(ctx context.Context, table *db.Table, column db.NewColumn) error {
	return c.outside(ctx, func() error { return c.Conn.AddColumn(ctx, table, column) })
}

func (c tableChanger) Widen(ctx context.Context, table *db.Table, column *db.Column, to cell.Type) error {
	return c.once(ctx, table, widening{column.Name, column.Type, to}, func() error { return c.Conn.Widen(ctx, table, column, to) })
}

func (c tableChanger) AllowNulls(ctx context.Context, table *db.Table, column *db.Column) error {
	return c.once(ctx, table, widening{column: column.Name}, func() error { return c.Conn.AllowNulls(ctx, table, column) })
}

// once gives a transaction that has started over for a widening the same answer
// again. Otherwise one that is refused would make it start over without end.
func (c tableChanger) once(ctx context.Context, table *db.Table, w widening, alter func() error) error {
	key := [2]any{table.Name, w}
	if answer, known := c.w.widenings.Load(key); known {
		err, _ := answer.(error)
		return err
	}
	startsOver := c.w.isOpen
	err := c.outside(ctx, alter)
	if startsOver && (err == nil || isDeclined(err)) {
		c.w.widenings.Store(key, err)
	}
	return err
}

func (c tableChanger) outside(ctx context.Context, alter func() error) error {
	if c.w.isOpen {
		c.w.isOpen, c.w.cursors.inTransaction = false, false
		if err := c.Rollback(ctx); err != nil {
			return err
		}
	}
	return alter()
}
