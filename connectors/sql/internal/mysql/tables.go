package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

func (c *conn) Describe(ctx context.Context, name db.Name) (*db.Table, error) {
	if name.Catalog != "" {
		return nil, db.Misnamed("a name in MySQL has two parts at most")
	}
	if err := c.renewPrivileges(ctx); err != nil {
		return nil, err
	}
	shown, err := c.Query(ctx, "SHOW CREATE TABLE "+name.SQL(quote))
	if number(err) == 1046 {
		return nil, db.Misnamed("neither it nor the URL names a database")
	} else if errors.Is(err, db.ErrStale) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	definition := shown[0][1]

	schema := "DATABASE()"
	if name.Schema != "" {
		schema = literal(name.Schema)
	}
	facts, err := c.Query(ctx, fmt.Sprintf(`SELECT t.TABLE_COMMENT, t.TABLE_TYPE = 'VIEW',
		(SELECT TRANSACTIONS FROM information_schema.ENGINES e WHERE e.ENGINE = t.ENGINE),
		(SELECT COUNT(*) FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = %[1]s AND EVENT_OBJECT_TABLE = %[2]s),
		(SELECT COUNT(*) FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = %[1]s AND TABLE_NAME = %[2]s
			AND RIGHT(COLLATION_NAME, 4) <> '_bin' AND COLUMN_NAME IN
				(SELECT COLUMN_NAME FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = %[1]s AND TABLE_NAME = %[2]s AND NON_UNIQUE = 0))
		FROM information_schema.TABLES t WHERE TABLE_SCHEMA = %[1]s AND TABLE_NAME = %[2]s`, schema, literal(name.Table)))
	if err != nil || len(facts) == 0 {
		return nil, cmp.Or(err, db.ErrStale) // the catalog leaves out a table that is being changed
	}
	isView, triggers, collatedKeys := facts[0][1] == "1", facts[0][3], facts[0][4]
	notes := &tableNotes{isView: isView}
	if notes.unique, err = c.uniqueIndexes(ctx, schema, name.Table); err != nil {
		return nil, err
	}
	table := &db.Table{
		Name: name, Comment: facts[0][0], NoRollback: facts[0][2] == "NO", Native: notes, Triggered: triggers != "0",
		// With a second unique index, a row that is moved ahead could meet a value that
		// is not free yet. Under a collation, only the server knows which keys are the same.
		InOrder: len(notes.unique) != 1 || collatedKeys != "0",
		// The catalog shows no trigger to a user who may not make one.
		Guarded: true, Referenced: true, TakesRepeats: true, CutsTimes: c.cutsTimes,
	}

	rows, err := c.Query(ctx, fmt.Sprintf(`SELECT COLUMN_NAME, DATA_TYPE, COLUMN_TYPE LIKE '%%unsigned%%',
		COALESCE(CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, DATETIME_PRECISION), NUMERIC_SCALE, IS_NULLABLE,
		COLUMN_DEFAULT IS NOT NULL AND NOT (%t AND COLUMN_DEFAULT = 'NULL'), LOWER(EXTRA), COLUMN_COMMENT, COLUMN_TYPE
		FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s ORDER BY ORDINAL_POSITION`,
		c.isMariaDB, schema, literal(name.Table)))
	if err != nil || len(rows) == 0 {
		return nil, cmp.Or(err, db.ErrStale)
	}
	for i, row := range rows {
		column := &db.Column{
			Name: row[0], Position: i, Type: typeOf(row[1], row[3], row[4], row[2] == "1"), NotNull: row[5] == "NO",
			HasDefault: row[6] == "1" || isView || strings.Contains(row[7], "auto_increment"),
			Generated:  strings.Contains(row[7], " generated") && !strings.Contains(row[7], "default_generated"),
			Made:       row[8] == db.MadeMark && !isView, Native: notesOf(definition, row[0], row[9]),
		}
		if strings.Contains(definition, "json_valid("+quote(column.Name)+")") { // MariaDB's JSON
			column.Type = cell.Type{Kind: cell.JSON}
		}
		if row[1] == "enum" || row[1] == "set" {
			column.Type.Members = row[9]
		}
		if strings.Contains(row[7], "auto_increment") {
			notes.counter = column
		}
		table.Columns = append(table.Columns, column)
	}
	return table, nil
}

// uniqueIndexes takes the schema as SQL.
func (c *conn) uniqueIndexes(ctx context.Context, schema, table string) (indexes []index, err error) {
	parts, err := c.Query(ctx, `SELECT INDEX_NAME, COLUMN_NAME, SUB_PART FROM information_schema.STATISTICS
		WHERE NON_UNIQUE = 0 AND TABLE_SCHEMA = `+schema+" AND TABLE_NAME = "+literal(table)+" ORDER BY INDEX_NAME")
	for i, part := range parts {
		if i == 0 || part[0] != parts[i-1][0] {
			indexes = append(indexes, index{})
		}
		last := &indexes[len(indexes)-1]
		last.columns, last.isPrefix = append(last.columns, part[1]), last.isPrefix || part[2] != ""
	}
	return indexes, err
}

func (c *conn) define(column db.NewColumn, keyLength int) string {
	typeName := c.typeName(column, keyLength)
	sql := quote(column.Name) + " " + typeName
	if column.NotNull {
		sql += " NOT NULL"
	}
	switch {
	case column.Default == nil:
	case column.Type.Kind == cell.Bool:
		sql += " DEFAULT " + *column.Default
	case typeName != longText && typeName != "JSON": // those take only an expression
		sql += " DEFAULT " + literal(*column.Default)
	case !c.isMariaDB && strings.ContainsAny(*column.Default, `'\`):
		// MySQL would store it with escapes, which a session in another sql_mode can't read.
		sql += fmt.Sprintf(" DEFAULT (CONVERT(X'%x' USING utf8mb4))", *column.Default)
	default:
		sql += " DEFAULT (" + literal(*column.Default) + ")"
	}
	return sql + " COMMENT " + literal(db.MadeMark)
}

func (c *conn) Create(ctx context.Context, name db.Name, columns []db.NewColumn, comment string) error {
	stringKeys := 0
	for _, column := range columns {
		if column.Key && strings.HasPrefix(c.typeName(column, 1), "VAR") {
			stringKeys++
		}
	}
	define := func(column db.NewColumn) string { return c.define(column, keyCharacters/max(stringKeys, 1)) }
	sql := db.CreateTable(name, columns, quote, define) + " ENGINE = InnoDB CHARACTER SET utf8mb4"
	if comment != "" {
		sql += " COMMENT " + literal(comment)
	}
	if err := c.Exec(ctx, sql); number(err) != noDatabase || name.Schema == "" {
		return err
	}
	if err := c.Exec(ctx, "CREATE DATABASE IF NOT EXISTS "+quote(name.Schema)); err != nil {
		return fmt.Errorf("make the database: %w", err)
	}
	return c.Exec(ctx, sql)
}

func (c *conn) AddColumn(ctx context.Context, table *db.Table, column db.NewColumn) error {
	return c.ExecWithin(ctx, db.AlterTimeout, "ALTER TABLE "+table.Name.SQL(quote)+" ADD COLUMN "+c.define(column, 0))
}

// columnNotes is a column's definition, as the server shows it.
type columnNotes struct{ typeName, rest string }

func notesOf(table, column, typeName string) columnNotes {
	for _, name := range []string{quote(column), db.DoubleQuote(column), column} { // as the session's settings have it
		if _, rest, ok := strings.Cut(table, "\n  "+name+" "+typeName); ok {
			rest, _, _ = strings.Cut(rest, "\n")
			return columnNotes{typeName, strings.TrimSuffix(rest, ",")}
		}
	}
	return columnNotes{}
}

func (c *conn) Widen(ctx context.Context, table *db.Table, column *db.Column, to cell.Type) error {
	const longestVarying = 4096 // a row's varying columns share 64 KiB
	notes, name := column.Native.(columnNotes), quote(column.Name)
	wider := c.typeName(db.NewColumn{Type: to}, 0)
	switch {
	case to.Kind == cell.Text && to.Size <= longestVarying && !column.Type.InBytes:
		wider = fmt.Sprintf("VARCHAR(%d)", to.Size)
	case to.Kind == cell.Text:
		wider = "LONGTEXT" // in the character set that it has
	case to.Kind == cell.Bytes && to.Size <= longestVarying:
		wider = fmt.Sprintf("VARBINARY(%d)", to.Size)
	case to.Kind == cell.Decimal && to.Size > maxDigits:
		return db.Refuse("MySQL has no decimal of over %d digits", maxDigits)
	case to.Kind == cell.Decimal && column.Type.Kind != cell.Int: // MODIFY would round without a word
		changed, err := c.Query(ctx, fmt.Sprintf("SELECT 1 FROM %s WHERE CAST(%s AS %s) <> %[2]s LIMIT 1", table.Name.SQL(quote), name, wider))
		if err != nil || len(changed) > 0 {
			return cmp.Or(err, db.Refuse("it holds a number that %s would change", wider))
		}
	}
	return c.modify(ctx, table, column, wider+notes.rest)
}

func (c *conn) AllowNulls(ctx context.Context, table *db.Table, column *db.Column) error {
	notes := column.Native.(columnNotes)
	return c.modify(ctx, table, column, notes.typeName+strings.Replace(notes.rest, " NOT NULL", " NULL", 1))
}

// modify takes a whole definition, since MySQL drops what is not said again.
func (c *conn) modify(ctx context.Context, table *db.Table, column *db.Column, definition string) error {
	if column.Native == (columnNotes{}) {
		return db.Refuse("the server shows no definition of it")
	}
	return c.ExecWithin(ctx, db.AlterTimeout, "ALTER TABLE "+table.Name.SQL(quote)+" MODIFY "+quote(column.Name)+" "+definition)
}
