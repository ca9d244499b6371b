package sql

import (
	"context"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// inspectedTable is how a table's rows are told apart, and which columns records write.
type inspectedTable struct {
	*db.Table
	target string
	keys   []string // the columns' names
	terms  []string // what goes before each one's value in an item's key

	hasAdds bool
	views   int
	writers map[string]int // how many views write each column
}

// view is a shape with the table's key first, and without the nulls that fill a sparse row.
type view struct {
	db.Statement
	viewKey
	table  *inspectedTable
	action connect.Action
	order  []int // the place of each field in a planned row; nil if that is its own

	rows    [][]connect.Value
	records []int
}

type viewKey struct {
	shape *shape
	plan  *plan
}

// targetOf leaves the quotes off a name that needs none to be told from others.
func targetOf(name db.Name) string {
	return name.SQL(func(part string) string {
		if strings.ContainsAny(part, `."`) {
			return db.DoubleQuote(part)
		}
		return part
	})
}

func (in *inspector) viewOf(ctx context.Context, s *shape, p *plan) (_ *view, err error) {
	key := viewKey{s, p}
	if in.lastView == nil || in.lastView.viewKey != key {
		if in.views[key] == nil {
			if in.views[key], err = in.newView(ctx, key); err != nil {
				return nil, err
			}
		}
		in.lastView = in.views[key]
	}
	return in.lastView, nil
}

func (in *inspector) newView(ctx context.Context, key viewKey) (*view, error) {
	fields := key.shape.Fields
	if key.plan.places != nil {
		fields = nil
		for _, place := range key.plan.places {
			fields = append(fields, key.shape.Fields[place])
		}
	}
	t, err := in.tableOf(ctx, key, fields)
	if err != nil {
		return nil, err
	}
	v := &view{Statement: db.Statement{Table: key.shape.Table, Keys: len(t.keys)}, viewKey: key, table: t, action: connect.Put}
	for _, name := range t.keys {
		v.order = append(v.order, placeOf(fields, name))
	}
	if slices.Contains(v.order, -1) || key.shape.Keys > v.Keys {
		return nil, connect.ConfigError(in.keys.keyFields, "the records of the table %v don't all have the key %q", t.Name, t.keys)
	}
	for i, f := range fields {
		if !slices.Contains(t.keys, f.Column.Name) {
			v.order = append(v.order, i)
			t.writers[f.Column.Name]++
		}
	}
	for _, i := range v.order {
		v.Fields = append(v.Fields, fields[i])
	}
	if slices.IsSorted(v.order) {
		v.order = nil
	}
	if !t.hasAdds {
		v.Op = db.Upsert
	}
	t.Table, t.views = key.shape.Table, t.views+1
	switch {
	case key.shape.Op == db.Delete:
		v.action = connect.Delete
	case t.hasAdds:
		v.action = connect.Add
	}
	return v, nil
}

func placeOf(fields []db.Field, column string) int {
	return slices.IndexFunc(fields, func(f db.Field) bool { return f.Column.Name == column })
}

// tableOf takes a table's key from its first record, or else from the table if that record fills it.
func (in *inspector) tableOf(ctx context.Context, first viewKey, fields []db.Field) (*inspectedTable, error) {
	target := targetOf(first.shape.table.name)
	if t := in.tables[target]; t != nil {
		return t, nil
	}
	t := &inspectedTable{Table: first.shape.Table, target: target, hasAdds: in.op == db.Insert && !in.deletes, writers: make(map[string]int)}
	for _, i := range first.plan.keys {
		t.keys = append(t.keys, first.plan.inputs[i].column.Name)
	}
	if t.keys == nil {
		columns, err := in.conn.PrimaryKey(ctx, t.Name)
		if err != nil {
			return nil, err
		}
		t.keys = slices.Concat(columns...)
		if slices.ContainsFunc(t.keys, func(name string) bool { return placeOf(fields, name) < 0 }) {
			t.keys = nil
		}
	}
	separator := ""
	for _, name := range t.keys {
		t.terms, separator = append(t.terms, separator+in.database.Quote(name)+" = "), " AND "
	}
	in.tables[target] = t
	return t, nil
}

// arrange puts a planned row in the view's order. It refuses what a column's type alone would not.
func (v *view) arrange(planned []connect.Value, arena *connect.Arena) ([]connect.Value, error) {
	values := planned
	if v.order != nil {
		values = arena.Values(len(v.order))
		for i, place := range v.order {
			values[i] = planned[place]
		}
	}
	for i := range values {
		if c := v.Fields[i].Column; c.NotNull && !v.Table.Triggered && values[i].IsNull() {
			return nil, db.Refuse("the column %q takes no null", c.Name)
		}
	}
	return values, nil
}

// appendKey gives a row's key as the condition that finds it.
func (t *inspectedTable) appendKey(dst []byte, cells [][]byte) []byte {
	for i, term := range t.terms {
		if cells[i] == nil {
			dst = append(append(dst, strings.TrimSuffix(term, "= ")...), "IS NULL"...)
		} else {
			dst = append(append(dst, term...), cells[i]...)
		}
	}
	return dst
}

// scan lists the columns that records write. Where rows are told apart by their
// content, it leaves out those that a default may have filled instead.
func (t *inspectedTable) scan() *db.Statement {
	s := &db.Statement{Table: t.Table, Keys: len(t.keys), Fields: make([]db.Field, len(t.keys))}
	for _, c := range t.Columns {
		writers := t.writers[c.Name]
		if i := slices.Index(t.keys, c.Name); i >= 0 {
			s.Fields[i].Column = c
		} else if writers > 0 && (!t.hasAdds || !c.HasDefault || writers == t.views) {
			s.Fields = append(s.Fields, db.Field{Column: c})
		}
	}
	return s
}
