package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

type tableNotes struct {
	canCopy    bool
	changedSQL string // gives a row if the columns' types are no longer as described

	counters map[string]string // the columns that a sequence fills, by their index
}

type columnNotes struct {
	oid      uint32 // of the type under any domains
	typeName string // without a length, since a cast to one would cut silently
	declared string // with it

	needsCast bool // which COPY has none of
}

func notesOf(oid uint32, typeName, declared string) columnNotes {
	// Money is read by the server's locale, in which 12.50 may be 1250.
	if brackets, isMoney := strings.CutPrefix(typeName, "money"); isMoney && (brackets == "" || brackets == "[]") {
		cast := "numeric" + brackets + "::" + typeName
		return columnNotes{oid, cast, cast, true}
	}
	return columnNotes{oid, typeName, declared, false}
}

const (
	oidBool, oidBytea, oidInt8, oidInt2, oidInt4, oidText = 16, 17, 20, 21, 23, 25
	oidJSON, oidFloat4, oidFloat8, oidBpchar, oidVarchar  = 114, 700, 701, 1042, 1043
	oidDate, oidTime, oidTimestamp, oidTimestamptz        = 1082, 1083, 1114, 1184
	oidInterval, oidTimetz, oidBit, oidVarbit, oidNumeric = 1186, 1266, 1560, 1562, 1700
	oidUUID, oidJSONB, oidPoint, oidMoney                 = 2950, 3802, 600, 790
	oidChar, oidName                                      = 18, 19
)

const columnTypesSQL = `(SELECT array_agg(atttypid || ':' || atttypmod ORDER BY attnum)::text FROM pg_attribute WHERE attrelid = to_regclass(%s) AND attnum > 0)`

const describeSQL = `
SELECT c.relkind IN ('r', 'p'), c.relrowsecurity OR c.relhasrules, obj_description(c.oid, 'pg_class'),
	c.relkind <> 'r' OR c.relhastriggers OR c.relhasrules OR c.relrowsecurity OR c.relchecks > 0 OR c.relispartition
		OR (SELECT count(*) FROM pg_index WHERE indrelid = c.oid AND (indisunique OR indisexclusion)) > 1,
	%[2]s, EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal),
	EXISTS (SELECT FROM pg_attribute JOIN pg_collation l ON l.oid = attcollation WHERE attrelid = c.oid AND NOT collisdeterministic),
	(SELECT json_agg(attname) FROM pg_attribute WHERE attrelid = c.oid AND attidentity = 'a'),
	(SELECT json_object_agg(i.relname, attname) FROM pg_index JOIN pg_class i ON i.oid = indexrelid
		JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0] LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
		WHERE indrelid = c.oid AND indnatts = 1 AND (attidentity <> '' OR starts_with(pg_get_expr(adbin, adrelid), 'nextval('))),
	EXISTS (SELECT FROM pg_constraint WHERE confrelid = c.oid),
	(WITH RECURSIVE up(oid) AS (SELECT c.oid UNION SELECT confrelid FROM pg_constraint JOIN up ON conrelid = up.oid WHERE contype = 'f')
		SELECT count(*) - 1 FROM up), NULL, NULL -- so that it is longer than a column's row
FROM pg_class c WHERE c.oid = to_regclass(%[1]s);

WITH RECURSIVE col AS (
	SELECT attnum, attname, atttypid AS oid, atttypmod AS mod, attnotnull AS required,
		atthasdef OR attidentity <> '' AS filled, attgenerated <> '' AS generated, false AS domain
	FROM pg_attribute WHERE attrelid = to_regclass(%[1]s) AND attnum > 0 AND NOT attisdropped
	UNION ALL
	SELECT attnum, attname, t.typbasetype, greatest(mod, t.typtypmod), required OR t.typnotnull,
		filled OR t.typdefault IS NOT NULL, generated, true
	FROM col JOIN pg_type t ON t.oid = col.oid AND t.typtype = 'd')
SELECT attname, t.oid, coalesce(item.mod, col.mod), format_type(t.oid, -1), item.oid,
	required, filled, generated, domain, col_description(to_regclass(%[1]s), attnum),
	coalesce(item.typname, t.typname), format_type(t.oid, col.mod)
FROM col JOIN pg_type t ON t.oid = col.oid AND t.typtype <> 'd' LEFT JOIN LATERAL (
	WITH RECURSIVE e(oid, mod) AS (SELECT t.typelem, col.mod WHERE t.typcategory = 'A'
		UNION ALL SELECT typbasetype, greatest(e.mod, typtypmod) FROM e JOIN pg_type USING (oid) WHERE typtype = 'd')
	SELECT oid, e.mod, typname FROM e JOIN pg_type USING (oid) WHERE typtype <> 'd') item ON true
ORDER BY attnum`

func (c *conn) Describe(ctx context.Context, name db.Name) (*db.Table, error) {
	if name.Catalog != "" && name.Catalog != c.catalog {
		return nil, db.Misnamed(fmt.Sprintf("its first part names a database, and the connection is to %q", c.catalog))
	}
	regclass := literal(name.SQL(db.DoubleQuote))
	columnTypes := fmt.Sprintf(columnTypesSQL, regclass)
	rows, err := c.Query(ctx, fmt.Sprintf(describeSQL, regclass, columnTypes))
	switch {
	case err != nil:
		return nil, err
	case len(rows) == 0 && name.Schema == "":
		return nil, c.checkSearchPath(ctx, name)
	case len(rows) == 0:
		return nil, nil
	}
	head := rows[0]
	if len(head) != 13 {
		return nil, db.ErrStale // it was made between the two queries
	}
	isTable, isRewritten := head[0] == "t", head[1] == "t"
	table := &db.Table{Name: name, Comment: head[2], Guarded: head[3] == "t", Triggered: head[5] == "t", Native: &tableNotes{
		canCopy:    isTable && !isRewritten,
		changedSQL: "; SELECT 1 WHERE " + columnTypes + " IS DISTINCT FROM " + literal(head[4]),
	}}
	table.Collated = head[6] == "t"
	var identities []string
	_ = json.Unmarshal([]byte(head[7]), &identities) // a null is no JSON, and means none
	_ = json.Unmarshal([]byte(head[8]), &table.Native.(*tableNotes).counters)
	number := func(s string) int {
		n, _ := strconv.Atoi(s) // a null is 0
		return n
	}
	table.Referenced, table.Ancestors = head[9] == "t", number(head[10])
	for i, row := range rows[1:] {
		oid := uint32(number(row[1]))
		column := &db.Column{
			Name: row[0], Position: i, Type: typeOf(oid, row[10], number(row[2])), Made: row[9] == db.MadeMark,
			NotNull: row[5] == "t", HasDefault: row[6] == "t" || !isTable, Generated: row[7] == "t",
			Native: notesOf(oid, row[3], row[11]),
		}
		if item := number(row[4]); item != 0 {
			itemType := typeOf(uint32(item), row[10], number(row[2]))
			column.Type = cell.Type{Kind: cell.Array, Item: &itemType}
		}
		column.Fixed = slices.Contains(identities, column.Name)
		table.Guarded = table.Guarded || row[8] == "t" || column.Fixed
		table.Columns = append(table.Columns, column)
	}
	return table, nil
}

// checkSearchPath tells a missing table from one that is denied us: PostgreSQL
// passes over a schema in the search path that the user may not use.
func (c *conn) checkSearchPath(ctx context.Context, name db.Name) error {
	denied, err := c.Query(ctx, `SELECT nspname FROM pg_namespace n WHERE NOT has_schema_privilege(n.oid, 'USAGE')
		AND quote_ident(nspname) = ANY (regexp_split_to_array(current_setting('search_path'), ' *, *'))
		AND (current_schema() IS NULL OR EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = `+literal(name.Table)+`))`)
	if err == nil && len(denied) > 0 {
		return db.Trouble{Err: fmt.Errorf("permission denied for schema %s", denied[0][0]), Denied: true}
	}
	return err
}

// typeOf knows an extension's type by its name, since it has no fixed OID.
func typeOf(oid uint32, name string, modifier int) cell.Type {
	const header = 4 // a modifier counts the length word in
	switch oid {
	case oidInt2:
		return cell.Type{Kind: cell.Int, Size: 16}
	case oidInt4:
		return cell.Type{Kind: cell.Int, Size: 32}
	case oidInt8:
		return cell.Type{Kind: cell.Int, Size: 64}
	case oidFloat4:
		return cell.Type{Kind: cell.Float, Size: 32}
	case oidFloat8:
		return cell.Type{Kind: cell.Float, Size: 64}
	case oidText, oidVarchar, oidBpchar:
		return cell.Type{Kind: cell.Text, Size: max(modifier-header, 0)}
	case oidChar:
		return cell.Type{Kind: cell.Other, Size: 1, InBytes: true}
	case oidName:
		return cell.Type{Kind: cell.Other, Size: 63, InBytes: true}
	case oidBit:
		return cell.Type{Kind: cell.Bits, Size: max(modifier, 0)}
	case oidNumeric:
		const scaleSign = 0x400 // the scale has 11 bits
		modifier = max(modifier-header, 0)
		return cell.Type{Kind: cell.Decimal, Size: modifier >> 16, Scale: (modifier&0x7ff ^ scaleSign) - scaleSign}
	case oidMoney:
		return cell.Type{Kind: cell.Decimal, Size: 19, Scale: 2}
	}
	if kind, ok := timeKinds[oid]; ok {
		digits := min(int(uint16(modifier)), 6) // all ones if it is not declared
		return cell.Type{Kind: kind, Step: cell.StepOf(digits), Least: leastUnit(modifier >> 16), Endless: true}
	}
	return cell.Type{Kind: cmp.Or(plainKinds[oid], extensionKinds[name], cell.Other)}
}

// leastUnit reads the fields that an interval is declared with. Other times have none.
func leastUnit(fields int) time.Duration {
	const month, year = 1 << 1, 1 << 2
	if fields == month|year {
		return cell.Month
	}
	return map[int]time.Duration{1: cell.Month, 2: cell.Year, 3: cell.Day, 10: time.Hour, 11: time.Minute}[bits.Len(uint(fields))-1]
}

var (
	timeKinds = map[uint32]cell.Kind{
		oidDate: cell.Date, oidTime: cell.Time, oidTimetz: cell.ZonedTime,
		oidTimestamp: cell.Timestamp, oidTimestamptz: cell.Instant, oidInterval: cell.Interval,
	}
	plainKinds = map[uint32]cell.Kind{
		oidBool: cell.Bool, oidBytea: cell.Bytes, oidJSON: cell.JSON, oidJSONB: cell.JSON, oidUUID: cell.UUID,
		oidVarbit: cell.Bits, oidPoint: cell.Point,
	}
	extensionKinds = map[string]cell.Kind{"hstore": cell.Hstore, "geometry": cell.Geometry, "geography": cell.Geometry}
)

func typeName(t cell.Type) string {
	switch {
	case t.Kind == cell.Int && t.Size <= 16:
		return "smallint"
	case t.Kind == cell.Int && t.Size <= 32:
		return "integer"
	case t.Kind == cell.Float && t.Size == 32:
		return "real"
	case t.Kind == cell.JSON && t.Verbatim:
		return "json"
	case t.Kind == cell.Bits && t.Size > 0 && t.Size <= 1024:
		return fmt.Sprintf("bit(%d)", t.Size)
	case t.Kind == cell.Array:
		return typeName(*t.Item) + "[]"
	}
	return map[cell.Kind]string{
		cell.Bool: "boolean", cell.Int: "bigint", cell.Float: "double precision", cell.Decimal: "numeric",
		cell.Text: "text", cell.Bytes: "bytea", cell.JSON: "jsonb", cell.UUID: "uuid", cell.Bits: "varbit",
		cell.Date: "date", cell.Time: "time", cell.Timestamp: "timestamp", cell.Instant: "timestamptz",
		cell.ZonedTime: "timetz", cell.Interval: "interval", cell.Geometry: "jsonb", // PostGIS may not be there
	}[t.Kind]
}

func define(c db.NewColumn) string {
	sql := db.DoubleQuote(c.Name) + " " + typeName(c.Type)
	if c.NotNull {
		sql += " NOT NULL"
	}
	switch {
	case c.Default != nil && c.Type.Kind == cell.Instant:
		sql += " DEFAULT " + literal(*c.Default+"+00")
	case c.Default != nil:
		sql += " DEFAULT " + literal(*c.Default)
	}
	return sql
}

func (c *conn) Create(ctx context.Context, name db.Name, columns []db.NewColumn, comment string) error {
	sql := db.CreateTable(name, columns, db.DoubleQuote, define)
	for _, column := range columns {
		sql += markAsMade(name, column)
	}
	if comment != "" {
		sql += "; COMMENT ON TABLE " + name.SQL(db.DoubleQuote) + " IS " + literal(comment)
	}
	err := c.Exec(ctx, c.limitLocks()+sql)
	if _, lacksSchema := errors.AsType[db.Misnamed](err); !lacksSchema || name.Schema == "" {
		return err
	}
	// A refusal is the duplicate that says that another task was faster.
	if err := c.Exec(ctx, c.limitLocks()+"CREATE SCHEMA IF NOT EXISTS "+db.DoubleQuote(name.Schema)); err != nil && !db.IsRefusal(err) {
		return fmt.Errorf("make the schema: %w", err)
	}
	return c.Exec(ctx, c.limitLocks()+sql)
}

func (c *conn) AddColumn(ctx context.Context, table *db.Table, column db.NewColumn) error {
	return c.alter(ctx, table, "ADD COLUMN "+define(column)+markAsMade(table.Name, column))
}

func markAsMade(table db.Name, column db.NewColumn) string {
	return "; COMMENT ON COLUMN " + table.SQL(db.DoubleQuote) + "." + db.DoubleQuote(column.Name) + " IS " + literal(db.MadeMark)
}

func (c *conn) Widen(ctx context.Context, table *db.Table, column *db.Column, to cell.Type) error {
	name := db.DoubleQuote(column.Name)
	change := "ALTER COLUMN " + name + " TYPE " + typeName(to)
	if column.Type.Kind == cell.Float && to.Kind == cell.Decimal {
		change += " USING " + name + "::text::numeric" // a plain cast keeps only 15 digits
	}
	return c.alter(ctx, table, change)
}

func (c *conn) AllowNulls(ctx context.Context, table *db.Table, column *db.Column) error {
	return c.alter(ctx, table, "ALTER COLUMN "+db.DoubleQuote(column.Name)+" DROP NOT NULL")
}

func (c *conn) alter(ctx context.Context, table *db.Table, change string) error {
	const allDigits = "SET LOCAL extra_float_digits = 3; "
	_, err := c.run(ctx, db.AlterTimeout, c.limitLocks()+allDigits+"ALTER TABLE "+table.Name.SQL(db.DoubleQuote)+" "+change)
	return err
}
