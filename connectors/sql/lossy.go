package sql

import (
	"context"
	"fmt"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

const lossyKey = "lossy.values"

// rounding is a value that lands changed, as the config allows.
type rounding struct {
	record int // its index in the batch
	table  *table
	column *db.Column
}

// applyLossy returns a row's values as their columns will hold them. If that
// changes one, the record is refused or the value is counted.
func (p *planner) applyLossy(ctx context.Context, r *route, plan *plan, values []connect.Value, record int) ([]connect.Value, error) {
	t := r.table
	isShared := plan.verbatim // with the record, which may be planned again
	for _, i := range plan.lossy {
		field, v := &plan.shape.Fields[i], values[i]
		if plan.places != nil {
			field = &plan.shape.Fields[plan.places[i]]
		}
		if v.IsNull() {
			continue
		}
		nearest, loss := field.Nearest(v)
		switch {
		case loss == cell.NoLoss:
		case p.unavailable.Matches(v):
			continue
		case t.describedIn != p.round: // the column may have been changed; the batch is then planned again
			return values, p.tend(ctx, r, func() error { return p.describe(ctx, t) })
		case p.rounds:
			p.roundings = append(p.roundings, rounding{record, t, field.Column})
		default:
			err := fmt.Errorf("%s: change the column's type, or set %s=round", field.Describe(v, loss), lossyKey)
			return nil, t.wrap(field.Refuse(err))
		}
		if loss == cell.NoLoss && nearest.Type() == v.Type() && !v.Type().IsNested() {
			continue
		}
		if isShared {
			values, isShared = slices.Clone(values), false
		}
		values[i] = nearest
	}
	return values, nil
}

// warnOfRoundings counts the values that the committed batch has changed.
func (w *writer) warnOfRoundings() {
	if len(w.planner.roundings) == 0 {
		return
	}
	refused := make(map[int]bool)
	for _, r := range w.planner.rejections {
		refused[r.Index] = true
	}
	landed := slices.DeleteFunc(w.planner.roundings, func(r rounding) bool { return refused[r.record] || w.holds.covers(r.record) })
	if len(landed) == 0 {
		return
	}
	last := landed[len(landed)-1]
	w.task.Warn(connect.Warning{Kind: "rounded", Count: len(landed), Message: fmt.Sprintf(
		"values are rounded or cut to fit, since %s is round: the latest for the column %q of %v", lossyKey, last.column.Name, last.table.name)})
}
