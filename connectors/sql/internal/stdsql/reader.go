package stdsql

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// Reading is how a dialect reads rows back.
type Reading struct {
	// Cell returns the SQL for a column's cell, as [db.Reader] wants it.
	Cell func(column *db.Column, isKey bool) string

	// Stage comes between the name of a temporary table and the SELECT that gives it its
	// columns. RowNumber is the column that then counts its rows. Drop goes before its name.
	Stage, RowNumber, Drop string
}

var staging = &db.Table{Name: db.Name{Table: "sinkworker_verified"}}

// Scan implements [db.Reader].
func (c *Conn) Scan(ctx context.Context, s *db.Statement, yield func([][]byte)) error {
	return c.read(ctx, s, s.Table.Name.SQL(c.Quote), yield)
}

// Stored passes the rows through a temporary table with the same types of column.
func (c *Conn) Stored(ctx context.Context, s *db.Statement, rows [][]connect.Value, yield func([][]byte)) error {
	name := staging.Name.SQL(c.Quote)
	if err := c.Exec(ctx, c.Drop+name); err != nil {
		return err
	}
	create := fmt.Sprintf("CREATE TEMPORARY TABLE %s %s SELECT %s FROM %s LIMIT 0", name, c.Stage, db.Names(s.Fields, c.Quote), s.Table.Name.SQL(c.Quote))
	if err := c.Exec(ctx, create); err != nil {
		return fmt.Errorf("make a temporary table: %w", err)
	}
	if _, err := c.Write(ctx, &db.Statement{Op: db.Insert, Table: staging, Fields: s.Fields}, rows); err != nil {
		return err
	}
	if key := c.Quote(s.Fields[0].Column.Name); s.IsRespelled() {
		if err := c.Exec(ctx, "UPDATE "+name+" SET "+key+" = "+s.Respell(name+"."+key, c.Quote)); err != nil {
			return err
		}
	}
	return c.read(ctx, s, name+" ORDER BY "+c.RowNumber, yield)
}

func (c *Conn) read(ctx context.Context, s *db.Statement, source string, yield func([][]byte)) error {
	ctx, cancel := context.WithTimeout(ctx, db.ScanTimeout)
	defer cancel()
	list := db.Join(s.Fields, ", ", func(i int, f *db.Field) string { return c.Cell(f.Column, i < s.Keys) })
	rows, err := c.conn.QueryContext(ctx, "SELECT "+list+" FROM "+source)
	if err != nil {
		return c.Classify(err)
	}
	defer rows.Close()
	cells, targets := make([][]byte, len(s.Fields)), make([]any, len(s.Fields))
	for i := range cells {
		targets[i] = (*sql.RawBytes)(&cells[i])
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		yield(cells)
	}
	return c.Classify(rows.Err())
}

// BlockDeletes does nothing, since a delete waits by itself in these databases.
func (*Conn) BlockDeletes(context.Context, db.Name) error { return nil }
