package mysql

import (
	"context"
	"fmt"

	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/stdsql"
)

var reading = stdsql.Reading{
	Cell:  cellOf,
	Stage: "(sinkworker_row BIGINT AUTO_INCREMENT PRIMARY KEY)", RowNumber: "sinkworker_row", Drop: "DROP TEMPORARY TABLE IF EXISTS ",
}

func cellOf(column *db.Column, isKey bool) string {
	switch name, kind := quote(column.Name), column.Type.Kind; {
	case kind == cell.Float: // a FLOAT shows only six digits
		return name + " + 0e0"
	case !isKey, kind == cell.Int, kind == cell.Decimal:
		return name
	case kind == cell.Bits:
		return name + " + 0"
	case kind == cell.Bytes:
		return "CONCAT('X''', HEX(" + name + "), '''')"
	case kind == cell.Text: // its collation may ignore letter case and trailing spaces
		return fmt.Sprintf("QUOTE(CASE %[1]s WHEN LOWER(RTRIM(%[1]s)) THEN LOWER(RTRIM(%[1]s)) WHEN RTRIM(%[1]s) THEN RTRIM(%[1]s) ELSE %[1]s END)", name)
	default:
		return "QUOTE(" + name + ")"
	}
}

func (c *conn) PrimaryKey(ctx context.Context, name db.Name) ([][]string, error) {
	return c.Query(ctx, fmt.Sprintf(`SELECT COLUMN_NAME FROM information_schema.STATISTICS WHERE INDEX_NAME = 'PRIMARY'
		AND TABLE_SCHEMA = COALESCE(NULLIF(%s, ''), DATABASE()) AND TABLE_NAME = %s`, literal(name.Schema), literal(name.Table)))
}
