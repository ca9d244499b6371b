package sql

import (
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// Debezium sends a change of key as a delete, and a create with this header.
const oldKeyHeader = "__debezium.oldkey"

// keyChange is such a create whose unchanged values are only in the old row.
type keyChange struct {
	row    int // its index in the planner's rows
	oldKey []string
}

// noteKeyChange looks for the header in the record of the next row.
func (p *planner) noteKeyChange(record *connect.Record, plan *plan) {
	i := slices.IndexFunc(record.Headers, func(h connect.Header) bool { return h.Key == oldKeyHeader })
	if i < 0 {
		return
	}
	var fields []db.Field
	var values []connect.Value
	for _, in := range plan.inputs[:plan.shape.Keys] {
		old, _ := record.Headers[i].Field(in.field)
		fields = append(fields, db.Field{Column: in.column, Binding: cell.Bind(old.Schema, in.column.Type, p.zone)})
		values = append(values, old.Value)
	}
	if oldKey := p.keyTerms(fields, values); oldKey != nil {
		p.keyChanges = append(p.keyChanges, keyChange{len(p.rows), oldKey})
	}
}

// keyTerms returns "column = value" for each field, or nil if the key can't be set so.
func (p *planner) keyTerms(key []db.Field, values []connect.Value) (terms []string) {
	for i, f := range key {
		isPlain := slices.Contains([]cell.Kind{cell.Int, cell.Decimal, cell.Text, cell.UUID, cell.Date}, f.To.Kind)
		if !isPlain || f.Column.Fixed || values[i].IsNull() {
			return nil
		}
		text, err := f.AppendText(nil, values[i])
		if err != nil || slices.Contains(text, 0) {
			return nil
		}
		terms = append(terms, p.database.Quote(f.Column.Name)+" = "+p.database.Literal(string(text)))
	}
	return terms
}

// carryOver gives each such old row its new key, just ahead of its delete. Until
// the delete has come the row may lack changes, so that must be in the batch.
func (p *planner) carryOver() {
	if len(p.keyChanges) == 0 {
		return
	}
	type place struct {
		table *table
		key   string
	}
	deletes := make(map[place]int) // the first since the key's last write
	moves := make(map[int]row)     // by the delete that each goes ahead of
	changes := p.keyChanges
	for i, r := range p.rows {
		t, key := r.shape.table, p.keyTerms(r.shape.Fields[:r.shape.Keys], r.values)
		if len(changes) > 0 && changes[0].row == i {
			old := place{t, strings.Join(changes[0].oldKey, " AND ")}
			if at, found := deletes[old]; found && key != nil {
				sql := "UPDATE " + t.name.SQL(p.database.Quote) + " SET " + strings.Join(key, ", ") + " WHERE " + old.key
				moves[at] = row{shape: &shape{table: t, moves: sql}, record: p.rows[at].record}
			}
			changes = changes[1:]
		}
		own := place{t, strings.Join(key, " AND ")}
		if _, isGone := deletes[own]; r.shape.Op != db.Delete {
			delete(deletes, own)
		} else if !isGone {
			deletes[own] = i
		}
	}
	rows := make([]row, 0, len(p.rows)+len(moves))
	for i, r := range p.rows {
		if move, found := moves[i]; found {
			rows = append(rows, move)
		}
		rows = append(rows, r)
	}
	p.rows = rows
}
