package sql

import (
	"slices"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// Schemaless records with different fields share one insert, which has a null
// for each field that a record lacks. So that memory follows the records and not
// the table's width, a row gets those nulls only just before it is written.
const (
	maxFilledShapes = 64      // of one table; columns with defaults can make endless ones
	maxSpreadCells  = 1 << 18 // at a time
)

// fillWithNulls adds the columns for which a null is the same as no value. If it
// adds any, it also returns where the given fields now are.
func (t *table) fillWithNulls(fields []db.Field, zone *time.Location) (filled []db.Field, places []int) {
	if len(t.shapes) >= maxFilledShapes {
		return fields, nil
	}
	filled = make([]db.Field, 0, len(t.Columns))
	for _, c := range t.Columns {
		if next := len(places); next < len(fields) && fields[next].Column == c {
			places, filled = append(places, len(filled)), append(filled, fields[next])
		} else if !c.NotNull && !c.HasDefault && !c.Generated {
			filled = append(filled, db.Field{Column: c, Binding: cell.Bind(nil, c.Type, zone)})
		}
	}
	if len(filled) == len(fields) {
		return fields, nil
	}
	return filled, places
}

// spreader gives rows their nulls.
type spreader struct {
	rows  []row
	cells []connect.Value
}

// spread returns the first of the rows, or all, with a value for each of their
// shapes' fields. They are valid until the next call.
func (s *spreader) spread(rows []row) []row {
	count, cells := 0, 0
	for ; count < len(rows) && cells < maxSpreadCells; count++ {
		if r := &rows[count]; r.sparse != nil {
			cells += len(r.shape.Fields)
		}
	}
	if cells == 0 {
		return rows
	}
	s.rows, s.cells = append(s.rows[:0], rows[:count]...), slices.Grow(s.cells[:0], cells)[:cells]
	clear(s.cells)
	free := s.cells
	for i := range s.rows {
		if r := &s.rows[i]; r.sparse != nil {
			for j, place := range r.sparse.places {
				free[place] = r.values[j]
			}
			r.values, free = free[:len(r.shape.Fields)], free[len(r.shape.Fields):]
		}
	}
	return s.rows
}
