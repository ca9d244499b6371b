package sql

import (
	"context"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// readOnly lets a planner work without changing the database. A table that is
// missing is made in its mind, with columns that take anything, and stays empty.
type readOnly struct {
	db.Conn
	imagined map[db.Name]*db.Table
}

func (c readOnly) Describe(ctx context.Context, name db.Name) (*db.Table, error) {
	if table := c.imagined[name]; table != nil {
		return table, nil
	}
	return c.Conn.Describe(ctx, name)
}

func (c readOnly) Create(_ context.Context, name db.Name, columns []db.NewColumn, _ string) error {
	c.imagined[name] = &db.Table{Name: name}
	for _, column := range columns {
		c.imagine(name, column)
	}
	return nil
}

func (c readOnly) imagine(name db.Name, column db.NewColumn) {
	columns := slices.Clip(c.imagined[name].Columns)
	c.imagined[name] = &db.Table{Name: name, Columns: append(columns, &db.Column{Name: column.Name, Position: len(columns)})}
}

func (c readOnly) AddColumn(_ context.Context, table *db.Table, column db.NewColumn) error {
	if c.imagined[table.Name] == nil {
		return connect.ConfigError("auto.evolve", "the sink would have added it, so it was dropped or the config has changed: add it, and verify again")
	}
	c.imagine(table.Name, column)
	return nil
}

// errAsItIs stands for the refusal that a writer met, since the column is not wider.
var errAsItIs = db.Refuse("the table is only being read")

func (c readOnly) Widen(ctx context.Context, table *db.Table, column *db.Column, to cell.Type) error {
	if table.Typeless {
		return c.Conn.Widen(ctx, table, column, to)
	}
	return errAsItIs
}

func (readOnly) AllowNulls(context.Context, *db.Table, *db.Column) error { return errAsItIs }

func (c readOnly) Scan(ctx context.Context, s *db.Statement, yield func([][]byte)) error {
	if c.imagined[s.Table.Name] != nil {
		return nil
	}
	return c.Conn.Scan(ctx, s, yield)
}

func (c readOnly) Stored(ctx context.Context, s *db.Statement, rows [][]connect.Value, yield func([][]byte)) (err error) {
	if c.imagined[s.Table.Name] == nil {
		return c.Conn.Stored(ctx, s, rows, yield)
	}
	cells := make([][]byte, len(s.Fields))
	for _, row := range rows {
		for i, v := range row[:s.Keys] {
			if cells[i], err = (connect.Data{Schema: s.Fields[i].Schema, Value: v}).AppendPlain(cells[i][:0]); err != nil {
				return s.Fields[i].Refuse(err)
			}
		}
		yield(cells)
	}
	return nil
}
