package sql

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

const widenKey = "auto.widen"

// widenMode says which columns may be widened. Each includes those before it.
type widenMode uint8

const (
	widenNone     widenMode = iota
	widenGuessed            // the sink's own, for data with no schema
	widenOwn                // all of the sink's own, and any for Debezium's rows
	widenDeclared           // any, for a record with a schema
)

// growth is a field whose column may be widened for it.
type growth struct {
	input
	binding       cell.Binding
	types, nulls  bool // what may be done: a wider type, and dropping NOT NULL
	onlyFractions bool
}

// widening is one change of a column.
type widening struct {
	column   string
	from, to cell.Type // both zero for dropping NOT NULL
}

// growthOf returns what may be done to an input's column. The sink's own columns
// follow the values. Any other follows only the source's declared type.
func (s *settings) growthOf(in input, layout *connect.Schema) (growth, bool) {
	column := in.column
	g := growth{input: in, binding: cell.Bind(in.schema, column.Type, s.zone)}
	isSourceRow := layout != nil && strings.HasSuffix(layout.Name, ".Value") // as Debezium names a table's rows
	switch {
	case s.widens == widenNone, s.widens == widenGuessed && in.schema != nil:
	case column.Made:
		g.types, g.nulls = column.Type.Kind != cell.Text && column.Type.Kind != cell.Bytes, true // those are as long as can be
	case in.schema == nil:
		g.types, g.onlyFractions = !in.isKey && looksInferred(column), true
	case isSourceRow || s.widens == widenDeclared:
		declared := cell.TypeOf(in.schema).Kind
		g.types, g.nulls = declared == column.Type.Kind || declared == cell.Decimal && column.Type.Kind == cell.Int, true
	}
	g.types = g.types && g.binding.MayOutgrow()
	g.nulls = g.nulls && column.NotNull && !in.isKey && (in.schema == nil || in.schema.Optional)
	return g, g.types || g.nulls
}

// looksInferred reports whether a column is as one made for a schemaless integer,
// whose comment may be missing.
func looksInferred(c *db.Column) bool {
	return c.Type.Kind == cell.Int && c.Type.Size == 64 && !c.NotNull && !c.HasDefault
}

// needed returns the widening that the change asks for, unless it has been tried.
func (g *growth) needed(t *table, c *change, placeholders *unavailable) (widening, bool) {
	var w widening
	v, isNeeded := g.of(c), g.nulls && !t.Triggered
	if !v.IsNull() {
		if !g.types || g.onlyFractions && !cell.HasFraction(v) {
			return w, false
		}
		w.to, isNeeded = g.binding.Wider(v)
		w.from = g.column.Type
	}
	w.column = g.column.Name
	return w, isNeeded && !t.tried[w] && !placeholders.Matches(v)
}

// isDeclined reports whether the database will never make a widening.
func isDeclined(err error) bool {
	_, isUnfit := errors.AsType[db.Unfit](err)
	return isUnfit || db.IsRefusal(err)
}

// widenColumns widens each column that the change has outgrown. Where the
// database can't, the value is left to lossy.values.
func (p *planner) widenColumns(ctx context.Context, t *table, plan *plan, c *change) error {
	for i := range plan.growths {
		g := &plan.growths[i]
		w, isNeeded := g.needed(t, c, &p.unavailable)
		if !isNeeded {
			continue
		}
		var err error
		to := "nullable"
		if w.to.Kind == cell.Any {
			err = p.conn.AllowNulls(ctx, t.Table, g.column)
		} else {
			to, err = w.to.Kind.String(), p.conn.Widen(ctx, t.Table, g.column, w.to)
		}
		switch {
		case isDeclined(err):
			p.log.Warn("could not widen a column", "table", t.name.String(), "column", w.column, "to", to, "error", err)
		case err != nil:
			return fmt.Errorf("widen the column %q, as %s allows: %w", w.column, widenKey, err)
		default:
			p.log.Info("widened a column", "table", t.name.String(), "column", w.column, "to", to)
		}
		if t.tried == nil {
			t.tried = make(map[widening]bool)
		}
		t.tried[w] = true
		p.cached++
	}
	return nil
}
