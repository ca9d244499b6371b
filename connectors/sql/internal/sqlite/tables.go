package sqlite

import (
	"context"
	"fmt"
	"strings"

	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

func (c *conn) Describe(ctx context.Context, name db.Name) (*db.Table, error) {
	if name.Catalog != "" || name.Schema != "" && !strings.EqualFold(name.Schema, "main") {
		return nil, db.Misnamed("SQLite has no schemas")
	}
	rows, err := c.Query(ctx, `SELECT name, upper(type), "notnull", dflt_value IS NOT NULL OR pk > 0, hidden > 0,
		instr((SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = `+literal(name.Table)+` COLLATE NOCASE),
			'"' || replace(name, '"', '""') || '"' || `+literal(madeMark)+`) > 0
		FROM pragma_table_xinfo(`+literal(name.Table)+`)`)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	views, err := c.Query(ctx, "SELECT 1 FROM sqlite_schema WHERE type = 'view' AND name = "+literal(name.Table)+" COLLATE NOCASE")
	if err != nil {
		return nil, err
	}
	table := &db.Table{Name: name, InOrder: true, Referenced: true, Typeless: true, Triggered: len(views) > 0}
	for i, row := range rows {
		column := &db.Column{
			Name: row[0], Position: i, Type: typeOf(row[1]),
			NotNull: row[2] == "1", HasDefault: row[3] == "1", Generated: row[4] == "1", Made: row[5] == "1",
		}
		if kind, ok := c.widened[name.Table+"\x00"+column.Name]; ok {
			column.Type = cell.Type{Kind: kind, Doubles: kind == cell.Decimal}
		}
		table.Columns = append(table.Columns, column)
	}
	return table, nil
}

// madeMark follows the name of a column that the sink made.
const madeMark = " /* " + db.MadeMark + " */ "

// typeOf reads a declared type, which is free text, much as SQLite does. A
// length or a scale in it limits nothing.
func typeOf(declared string) cell.Type {
	makesNumbers := declared != "" && declared != "ANY" && !strings.Contains(declared, "TEXT")
	for _, rule := range []struct {
		word string
		kind cell.Kind
	}{
		{"JSON", cell.JSON}, {"BOOL", cell.Bool}, {"DATETIME", cell.Timestamp}, {"TIMESTAMP", cell.Timestamp},
		{"DATE", cell.Date}, {"TIME", cell.Time}, {"DEC", cell.Decimal}, {"INTERVAL", cell.Text}, {"INT", cell.Int},
		{"CHAR", cell.Text}, {"CLOB", cell.Text}, {"TEXT", cell.Text}, {"BLOB", cell.Bytes},
		{"REAL", cell.Float}, {"FLOA", cell.Float}, {"DOUB", cell.Float},
	} {
		if !strings.Contains(declared, rule.word) {
			continue
		}
		if rule.kind == cell.Int || rule.kind == cell.Float {
			return cell.Type{Kind: rule.kind, Size: 64}
		}
		isText := rule.kind == cell.JSON || rule.kind == cell.Time || rule.word == "INTERVAL"
		return cell.Type{Kind: rule.kind, Doubles: rule.kind == cell.Decimal && makesNumbers, Guesses: isText && makesNumbers}
	}
	return cell.Type{Kind: cell.Any, Doubles: makesNumbers}
}

// exactDigits is how many digits survive in SQLite's numbers, which are floats.
const exactDigits = 15

// typeName adds TEXT wherever SQLite would turn text into a number that differs.
func typeName(t cell.Type) string {
	if t.Kind == cell.Decimal && t.Size > 0 && t.Size <= exactDigits {
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Size, t.Scale)
	}
	name, ok := map[cell.Kind]string{
		cell.Bool: "BOOLEAN", cell.Int: "INTEGER", cell.Float: "REAL", cell.Decimal: "DECIMAL TEXT", cell.Bytes: "BLOB",
		cell.JSON: "JSON TEXT", cell.Array: "JSON TEXT", cell.Geometry: "JSON TEXT",
		cell.Date: "DATE", cell.Time: "TIME", cell.Timestamp: "TIMESTAMP", cell.Instant: "TIMESTAMP",
	}[t.Kind]
	if !ok {
		return "TEXT"
	}
	return name
}

func define(c db.NewColumn) string {
	sql := db.DoubleQuote(c.Name) + madeMark + typeName(c.Type)
	if c.NotNull {
		sql += " NOT NULL"
	}
	switch {
	case c.Default == nil:
	case c.Type.Kind == cell.Bool:
		sql += " DEFAULT " + map[string]string{"false": "0", "true": "1"}[*c.Default]
	default:
		sql += " DEFAULT " + literal(*c.Default)
	}
	return sql
}

func (c *conn) Create(ctx context.Context, name db.Name, columns []db.NewColumn, _ string) error {
	return c.Exec(ctx, db.CreateTable(name, columns, db.DoubleQuote, define))
}

func (c *conn) AddColumn(ctx context.Context, table *db.Table, column db.NewColumn) error {
	return c.Exec(ctx, "ALTER TABLE "+table.Name.SQL(db.DoubleQuote)+" ADD COLUMN "+define(column))
}

// Widen changes no table, which SQLite can't. Its columns take any value as they
// are, but for REAL, which turns each number into a double.
func (c *conn) Widen(_ context.Context, table *db.Table, column *db.Column, to cell.Type) error {
	if column.Type.Kind == cell.Float {
		return db.Refuse("SQLite can't change a column's type")
	}
	c.widened[table.Name.Table+"\x00"+column.Name] = to.Kind
	return nil
}

func (c *conn) AllowNulls(ctx context.Context, table *db.Table, column *db.Column) error {
	return c.Exec(ctx, "ALTER TABLE "+table.Name.SQL(db.DoubleQuote)+" ALTER COLUMN "+db.DoubleQuote(column.Name)+" DROP NOT NULL")
}
