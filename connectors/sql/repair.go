package sql

import (
	"context"
	"errors"
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// Repair writes before it confirms, in one transaction. The rows are then locked,
// so a task's write either has come from a record that confirm sees, or comes after.
func (in *inspector) Repair(ctx context.Context, removals []connect.Removal, records []connect.Record, confirm func() error) error {
	w, err := in.repairWriter(ctx)
	if err != nil {
		return err
	}
	batch := &connect.Batch{Records: records}
	w.holds.reset(batch)
	if err := w.begin(ctx, batch, false); err != nil {
		return err
	}
	err = in.rewrite(ctx, w, removals)
	if db.IsRefusal(err) {
		err = fmt.Errorf("%w: %w", connect.ErrRefused, err)
	}
	if err == nil {
		err = confirm()
	}
	if err != nil {
		return errors.Join(err, w.conn.Rollback(ctx))
	}
	if err := w.conn.Commit(ctx); err != nil {
		return err
	}
	return w.conn.Settle(ctx)
}

// repairWriter has no cursors, and a connection of its own, since confirm uses the other.
func (in *inspector) repairWriter(ctx context.Context) (*writer, error) {
	if in.repairs == nil {
		conn, err := in.database.Connect(ctx, false)
		if err != nil {
			return nil, err
		}
		settings := *in.settings
		if settings.deletes { // the rows have keys, so one that is different is written in place
			settings.op = db.Upsert
		}
		in.repairs = newWriter(newSink(&settings), conn, in.task)
	}
	return in.repairs, nil
}

func (in *inspector) rewrite(ctx context.Context, w *writer, removals []connect.Removal) error {
	for _, stop := range w.holds.stops {
		return stop.cause
	}
	if len(w.planner.rejections) > 0 {
		return w.planner.rejections[0].Err
	}
	blocked := make(map[*table]bool)
	for _, r := range w.planner.rows {
		if r.shape.Table != nil && r.shape.Table.NoRollback {
			return connect.ConfigError(w.keys.format, "the table %v has no transactions, so a repair could undo a newer write", r.shape.table.name)
		}
		if t := r.shape.table; !blocked[t] && (w.deletes || w.truncates) {
			blocked[t] = true
			if err := w.conn.BlockDeletes(ctx, t.name); err != nil {
				return t.wrap(err)
			}
		}
	}
	for _, removal := range removals {
		if err := w.conn.Exec(ctx, "DELETE FROM "+in.tables[removal.Target].Name.SQL(w.database.Quote)+" WHERE "+removal.Key); err != nil {
			return err
		}
	}
	_, err := w.apply(ctx, w.planner.rows)
	return err
}
