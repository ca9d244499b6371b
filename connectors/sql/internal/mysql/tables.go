package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connectors/sql/internal/cell"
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
		Guarded: true, TakesRepeats: true,
	}

	rows, err := c.Query(ctx, fmt.Sprintf(`SELECT COLUMN_NAME, DATA_TYPE, COLUMN_TYPE LIKE '%%unsigned%%',
		COALESCE(CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION), NUMERIC_SCALE, IS_NULLABLE,
		COLUMN_DEFAULT IS NOT NULL AND NOT (%t AND COLUMN_DEFAULT = 'NULL'), LOWER(EXTRA)
		FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s ORDER BY ORDINAL_POSITION`,
		c.isMariaDB, schema, literal(name.Table)))
	if err != nil || len(rows) == 0 {
		return nil, cmp.Or(err, db.ErrStale)
	}
	for i, row := range rows {
		size, _ := strconv.Atoi(row[3])
		column := &db.Column{
			Name: row[0], Position: i, Type: typeOf(row[1], size), NotNull: row[5] == "NO",
			HasDefault: row[6] == "1" || isView || strings.Contains(row[7], "auto_increment"),
			Generated:  strings.Contains(row[7], " generated") && !strings.Contains(row[7], "default_generated"),
		}
		column.Type.Unsigned = row[2] == "1"
		column.Type.Scale, _ = strconv.Atoi(row[4])
		if column.Type.Kind == cell.Int && column.Type.Size == 64 && column.Type.Unsigned {
			column.Type = cell.Type{Kind: cell.Decimal, Size: 20, Unsigned: true} // it goes beyond an int64
		}
		if strings.Contains(definition, "json_valid("+quote(column.Name)+")") { // MariaDB's JSON
			column.Type = cell.Type{Kind: cell.JSON}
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

func typeOf(name string, size int) cell.Type {
	if bits, ok := map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}[name]; ok {
		return cell.Type{Kind: cell.Int, Size: bits}
	}
	switch {
	case name == "float":
		return cell.Type{Kind: cell.Float, Size: 32}
	case name == "double":
		return cell.Type{Kind: cell.Float, Size: 64}
	case strings.HasSuffix(name, "char"), strings.HasSuffix(name, "text"):
		return cell.Type{Kind: cell.Text, Size: size}
	case strings.HasSuffix(name, "binary"), strings.HasSuffix(name, "blob"):
		return cell.Type{Kind: cell.Bytes, Size: size}
	}
	kind, ok := map[string]cell.Kind{
		"decimal": cell.Decimal, "bit": cell.Bits, "json": cell.JSON, "uuid": cell.UUID,
		"date": cell.Date, "time": cell.Time, "datetime": cell.Timestamp, "timestamp": cell.Instant,
	}[name]
	if !ok {
		kind = cell.Other
	}
	return cell.Type{Kind: kind, Size: size}
}

const (
	maxDigits, maxScale = 65, 30
	widestDecimal       = "DECIMAL(65,30)"
	longText            = "LONGTEXT CHARACTER SET utf8mb4" // an existing table's own set may hold less

	// keyCharacters is what InnoDB's 3,072 bytes of key hold, with room for numbers.
	keyCharacters = 720
)

// typeName gives a string that is part of the key keyLength characters.
func (c *conn) typeName(column db.NewColumn, keyLength int) string {
	t := column.Type
	switch {
	case t.Kind == cell.Int:
		return map[int]string{8: "TINYINT", 16: "SMALLINT", 32: "INT", 64: "BIGINT"}[t.Size]
	case t.Kind == cell.Float && t.Size == 32:
		return "FLOAT"
	case t.Kind == cell.Decimal && t.Scale != cell.AnyScale && t.Scale <= maxScale:
		return fmt.Sprintf("DECIMAL(%d,%d)", maxDigits, t.Scale)
	case t.Kind == cell.Bits && t.Size > 0 && t.Size <= 64:
		return fmt.Sprintf("BIT(%d)", t.Size)
	case t.Kind == cell.Bytes && column.Key:
		return fmt.Sprintf("VARBINARY(%d)", keyLength)
	}
	name, ok := map[cell.Kind]string{
		cell.Bool: "BOOLEAN", cell.Float: "DOUBLE", cell.Decimal: widestDecimal, cell.Bytes: "LONGBLOB", cell.UUID: "CHAR(36)",
		cell.JSON: "JSON", cell.Array: "JSON", cell.Date: "DATE", cell.Time: "TIME(6)",
		cell.Timestamp: "DATETIME(6)", cell.Instant: "DATETIME(6)", // TIMESTAMP ends in 2038
	}[t.Kind]
	switch {
	case ok && (name != "JSON" || !column.Key):
		return name
	case !column.Key:
		return longText
	case c.isMariaDB: // keys that differ in case or in trailing spaces are different keys
		return fmt.Sprintf("VARCHAR(%d) COLLATE utf8mb4_nopad_bin", keyLength)
	}
	return fmt.Sprintf("VARCHAR(%d) COLLATE utf8mb4_0900_bin", keyLength)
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
	return sql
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

func (c *conn) AllowFractions(ctx context.Context, table *db.Table, column *db.Column) error {
	return c.ExecWithin(ctx, db.AlterTimeout, "ALTER TABLE "+table.Name.SQL(quote)+" MODIFY "+quote(column.Name)+" "+widestDecimal)
}
