package sql

import (
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// Debezium sends a change of key as a delete, and a create. Each has the other's key in a header.
const newKeyHeader, oldKeyHeader = "__debezium.newkey", "__debezium.oldkey"

// keyChange is such a create whose unchanged values are only in the old row.
type keyChange struct {
	row    int // its index in the planner's rows
	oldKey []string
}

// noteKeyChange looks for the header in the record of the next row.
func (p *planner) noteKeyChange(record *connect.Record, plan *plan) {
	if oldKey := p.keyInHeader(record, oldKeyHeader, plan); oldKey != nil && !p.movesKeys {
		p.keyChanges = append(p.keyChanges, keyChange{len(p.rows), oldKey})
	}
}

// moveAhead turns any change of key back into the update that it was, just ahead
// of its delete, which would otherwise cascade to the row's children.
func (p *planner) moveAhead(record *connect.Record, plan *plan, deleted row) {
	newKey := p.keyInHeader(record, newKeyHeader, plan)
	if newKey == nil {
		return
	}
	if oldKey := p.keyTerms(deleted.shape.Fields[:deleted.shape.Keys], deleted.values); oldKey != nil {
		p.rows = append(p.rows, p.move(deleted, oldKey, newKey))
	}
}

func (p *planner) move(deleted row, oldKey, newKey []string) row {
	t := deleted.shape.table
	sql := "UPDATE " + t.name.SQL(p.database.Quote) + " SET " + strings.Join(newKey, ", ") + " WHERE " + strings.Join(oldKey, " AND ")
	return row{shape: &shape{table: t, moves: sql}, record: deleted.record}
}

// keyInHeader returns the terms of the key in a header, or nil.
func (p *planner) keyInHeader(record *connect.Record, header string, plan *plan) []string {
	i := slices.IndexFunc(record.Headers, func(h connect.Header) bool { return h.Key == header })
	if i < 0 {
		return nil
	}
	var fields []db.Field
	var values []connect.Value
	for _, in := range plan.inputs[:plan.shape.Keys] {
		old, _ := record.Headers[i].Field(in.field)
		fields = append(fields, db.Field{Column: in.column, Binding: cell.Bind(old.Schema, in.column.Type, p.zone)})
		values = append(values, old.Value)
	}
	return p.keyTerms(fields, values)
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
				moves[at] = p.move(p.rows[at], changes[0].oldKey, key)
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
