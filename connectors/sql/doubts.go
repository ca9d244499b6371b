package sql

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// doubts is what helps to tell whose fault an error is when its code does not.
type doubts struct {
	witness int             // the record that passed last time, and probably will again
	heldAt  connect.Offsets // where partitions wait for lack of a witness
}

const (
	maxWitnesses = 32   // it bounds what an outage costs; each retry picks others
	retryRecords = 1000 // so that there are witnesses however small batch.size is
)

func isUnexplained(err error) bool {
	trouble, _ := errors.AsType[db.Trouble](err)
	return trouble.Unexplained
}

// judge turns the first row's failure into a refusal if other rows pass. Those
// are later ones, since an outage may have begun with this row. Only where it
// is the table's last do the earlier ones count.
func (w *writer) judge(ctx context.Context, rows []row, failure error) (verdict, err error) {
	accused, t := rows[0], rows[0].shape.table
	var witnesses []int
	for i, r := range rows {
		if i > 0 && r.shape.table == t && r.shape.Fields != nil && (r.shape.Op != db.Delete || accused.shape.Op == db.Delete) {
			witnesses = append(witnesses, i)
		}
	}
	othersPass := len(witnesses) == 0 && t.passedIn == w.planner.round
	if !othersPass && !t.NoRollback {
		if othersPass, err = w.anyPasses(ctx, rows, witnesses); err != nil {
			return nil, err
		}
	}
	if !othersPass {
		return failure, nil
	}
	if failure, err = w.try(ctx, rows, 1, keep); !isUnexplained(failure) { // the trouble may have just ended
		return failure, err
	}
	trouble, _ := errors.AsType[db.Trouble](failure)
	return t.wrap(db.Refusal{Err: trouble.Err}), nil
}

// anyPasses tries some of the witnesses, and keeps none.
func (w *writer) anyPasses(ctx context.Context, rows []row, witnesses []int) (bool, error) {
	rand.Shuffle(len(witnesses), func(i, j int) { witnesses[i], witnesses[j] = witnesses[j], witnesses[i] })
	for i, witness := range witnesses {
		if rows[witness].record == w.doubts.witness {
			witnesses[0], witnesses[i] = witness, witnesses[0]
		}
	}
	for _, witness := range witnesses[:min(len(witnesses), maxWitnesses)] {
		failure, err := w.try(ctx, rows[witness:], 1, undo)
		if err != nil || failure == nil {
			w.doubts.witness = rows[witness].record
			return err == nil, err
		}
	}
	return false, nil
}

// notePassed leaves deletes out, since they run none of the code that writes do.
func (w *writer) notePassed(rows []row) {
	for _, r := range rows {
		if r.shape.Fields != nil && r.shape.Op != db.Delete {
			r.shape.table.passedIn = w.planner.round
		}
	}
}

// readsAgain lets go of the partitions that wait at one of these rows for t
// already, and reports whether there are any. The worker retries a held record
// alone, which can't settle a doubt, but reads anew a partition that was let go.
func (w *writer) readsAgain(t *table, rows []row, failure error) (isAny bool) {
	for _, r := range rows {
		record := &w.holds.batch.Records[r.record]
		if offset, isHeld := w.doubts.heldAt[record.Origin]; isHeld && offset == record.Offset && r.shape.table == t {
			w.holds.letGo(record.Origin, failure)
			isAny = true
		}
	}
	return isAny
}
