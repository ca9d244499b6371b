package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// table is what one writer knows about a table.
type table struct {
	*db.Table // nil while there is none

	name        db.Name
	cutMark     string
	describedIn int // the planner's round
	shapes      map[string]*shape
	tried       map[widening]bool

	isSuspect bool // it has failed, and no row has been written to it since
	wasLocked bool
	failure   error // of describing or changing it
	failedIn  int   // the planner's round
	passedIn  int   // the round in which it last took a row that was tried with care

	lane lane // the scheduler's notes
}

// shape is a statement. Rows that have the same shape can be written together.
type shape struct {
	db.Statement
	table     *table
	truncates bool
	moves     string // the SQL that gives a row a new key, for a shape with no fields

	// lacks is a column that a new row needs and these rows don't have, which
	// makes their upsert an update that has to find its row.
	lacks *db.Column

	// unchanged is a column that is left out because its value did not change.
	// That too makes an upsert an update, since a new row would lose the value.
	unchanged *db.Column

	without map[string]*shape // by the fields that hold a placeholder
}

func (t *table) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("table %v: %w", t.name, err)
}

// shape returns the one shape with these fields.
func (t *table) shape(op db.Op, fields []db.Field, keys int, unchanged *db.Column) *shape {
	id := fmt.Appendf(nil, "%d %d %p", op, keys, unchanged)
	written := make([]bool, len(t.Columns))
	for _, f := range fields {
		id, written[f.Column.Position] = fmt.Appendf(id, " %d:%p", f.Column.Position, f.Schema), true
	}
	if known := t.shapes[string(id)]; known != nil {
		return known
	}
	s := &shape{Statement: db.Statement{Op: op, Table: t.Table, Fields: fields, Keys: keys}, table: t, unchanged: unchanged}
	// A database checks NOT NULL before it looks for a row to update.
	for _, c := range t.Columns {
		if op == db.Upsert && !t.Triggered && !written[c.Position] && c.NotNull && !c.HasDefault && !c.Generated {
			s.Op, s.lacks = db.Update, c
		}
	}
	t.shapes[string(id)] = s
	return s
}

func (p *planner) tableNamed(parts []string) (*table, error) {
	name, err := storedName(p.database, parts, p.quoted)
	if err != nil {
		return nil, err
	}
	full := parts[len(parts)-1]
	if err := p.claims.take(claim{table: name}, full, name.Table); err != nil {
		return nil, connect.ConfigError(p.keys.format, "%v", err)
	}
	t := p.tables[name]
	if t == nil {
		t = &table{name: name, cutMark: cutMark(full, name.Table)}
		p.tables[name] = t
	}
	return t, nil
}

func (p *planner) describe(ctx context.Context, t *table) error {
	found, err := p.conn.Describe(ctx, t.name)
	if err != nil {
		return err
	}
	switch {
	case found == nil && t.Table != nil:
		return db.ErrStale
	case found == nil:
	case strings.HasPrefix(found.Comment, cutMarkPrefix) && found.Comment != t.cutMark:
		return connect.ConfigError(p.keys.format, "the table %v was made for another name, which the database cuts to the same", t.name)
	case found.NoRollback && p.exactlyOnce:
		return connect.ConfigError(connect.DeliveryGuaranteeKey, "the storage engine of the table %v has no transactions", t.name)
	}
	p.changed = p.changed || t.Table != nil
	t.Table, t.describedIn, t.shapes = found, p.round, make(map[string]*shape)
	return nil
}

// matchColumns gives each input the column of its name, or else the only free
// one whose name differs just in letter case.
func (p *planner) matchColumns(t *table, inputs []input) error {
	if err := p.checkDistinct(t, inputs); err != nil {
		return err
	}
	free := make(map[string]*db.Column, len(t.Columns))
	for _, c := range t.Columns {
		free[c.Name] = c
	}
	for i := range inputs {
		inputs[i].column = free[inputs[i].name]
		delete(free, inputs[i].name)
	}
	folded := make(map[string][]*db.Column, len(free))
	for name, c := range free {
		folded[strings.ToLower(name)] = append(folded[strings.ToLower(name)], c)
	}
	for i := range inputs {
		in := &inputs[i]
		name := strings.ToLower(in.name)
		candidates := folded[name]
		if exact := free[in.field]; exact != nil && slices.Contains(candidates, exact) {
			candidates = []*db.Column{exact}
		}
		if in.column == nil && len(candidates) == 1 {
			in.column = candidates[0]
			delete(folded, name)
		}
	}
	return nil
}

func (p *planner) checkDistinct(t *table, inputs []input) error {
	fieldOf := make(map[string]string, len(inputs))
	for _, in := range inputs {
		if other, taken := fieldOf[in.name]; taken {
			return db.Refuse("the fields %.300q and %.300q would both be the column %q", other, in.field, in.name)
		}
		fieldOf[in.name] = in.field
	}
	for _, in := range inputs {
		if err := p.claims.take(claim{t.name, in.name}, in.field, in.name); err != nil {
			return db.Refusal{Err: err}
		}
	}
	return nil
}

// createTable makes the route's table for a change, unless that only removes rows.
func (p *planner) createTable(ctx context.Context, r *route, c *change) error {
	t := r.table
	if !p.create {
		return connect.ConfigError(p.keys.create, "the table %v for the topic %q does not exist: make it, or turn this on", t.name, r.topic)
	}
	if c.action != write {
		return nil
	}
	inputs, err := p.inputs(r.topic, planKey{c.key.layout, c.value.layout, write})
	if err != nil {
		return err
	}
	if err := p.checkDistinct(t, inputs); err != nil {
		return err
	}
	var columns []db.NewColumn
	for _, in := range inputs {
		v := in.of(c)
		if in.isKey && v.IsNull() {
			return db.Refuse("the key field %q is null", in.field)
		}
		// A schemaless null has no type yet, so its column waits if it can.
		if in.schema != nil || !v.IsNull() || !p.evolve {
			column := p.newColumn(in, v)
			column.NotNull = in.isKey || in.schema != nil && !in.schema.Optional
			columns = append(columns, column)
		}
	}
	if len(columns) == 0 {
		return errNoFields
	}
	clear(t.tried)
	failure := p.conn.Create(ctx, t.name, columns, t.cutMark)
	if err := p.describe(ctx, t); err != nil && failure == nil {
		return err
	}
	switch {
	case t.Table == nil && failure == nil:
		return db.ErrStale
	case t.Table == nil:
		return fmt.Errorf("make it: %w", failure)
	case failure == nil: // otherwise another task was faster
		p.log.Info("made a table", "table", t.name.String(), "topic", r.topic, "columns", len(columns))
	}
	return nil
}

func (p *planner) newColumn(in input, v connect.Value) db.NewColumn {
	column := db.NewColumn{Name: in.name, Key: in.isKey, Type: cell.Infer(v)}
	if in.schema == nil {
		return column
	}
	column.Type = cell.TypeOf(in.schema)
	if kind := column.Type.Kind; in.isKey || in.schema.Default.IsNull() || kind == cell.Bytes || kind == cell.Bits || kind == cell.Array {
		return column
	}
	binding := cell.Bind(in.schema, column.Type, p.zone)
	if text, err := binding.AppendText(nil, in.schema.Default); err == nil && !slices.Contains(text, 0) {
		column.Default = new(string(text))
	}
	return column
}

// widen takes one step towards a table that fits the change. The first is to
// look again, since someone else may have widened it.
func (p *planner) widen(ctx context.Context, t *table, plan *plan, c *change) error {
	if t.describedIn != p.round {
		return p.describe(ctx, t)
	}
	var needed []input
	for _, in := range plan.missing {
		switch {
		case in.isKey:
			return db.Refuse("it has no column for the key field %q", in.field)
		case !plan.needsColumn(&in, c):
		case !p.evolve:
			return db.Refuse("it has no column for the field %q: add one, turn on %s, or leave the field out with %s",
				in.field, p.keys.evolve, p.keys.include)
		default:
			needed = append(needed, in)
		}
	}
	had := len(t.Columns)
	added, failure := p.alter(ctx, t, needed, plan, c)
	err := p.describe(ctx, t)
	if cause, isUnfit := errors.AsType[db.Unfit](failure); isUnfit {
		return connect.ConfigError(p.keys.evolve, "%v can't be widened (%v): give it the record's fields, or leave them out with %s",
			t.name, cause, p.keys.include)
	}
	if failure != nil && (err != nil || len(t.Columns) <= had+added) { // otherwise another task was faster
		return failure
	}
	return err
}

// alter returns how many columns it added. They all take nulls, since the rows
// that are there, and the records of older schemas, have no value for them.
func (p *planner) alter(ctx context.Context, t *table, needed []input, plan *plan, c *change) (int, error) {
	for i, in := range needed {
		if err := p.conn.AddColumn(ctx, t.Table, p.newColumn(in, in.of(c))); err != nil {
			return i, fmt.Errorf("add the column %q: %w", in.name, err)
		}
		p.log.Info("added a column", "table", t.name.String(), "column", in.name)
	}
	return len(needed), p.widenColumns(ctx, t, plan, c)
}
