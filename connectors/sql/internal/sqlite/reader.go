package sqlite

import (
	"context"

	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/stdsql"
)

// reading quotes each cell, which shows its type and all of its digits.
var reading = stdsql.Reading{
	Cell: func(column *db.Column, _ bool) string {
		return "nullif(quote(" + db.DoubleQuote(column.Name) + "), 'NULL')"
	},
	Stage: "AS", RowNumber: "_rowid_", Drop: "DROP TABLE IF EXISTS temp.",
}

func (c *conn) PrimaryKey(ctx context.Context, name db.Name) ([][]string, error) {
	return c.Query(ctx, "SELECT name FROM pragma_table_info("+literal(name.Table)+") WHERE pk > 0")
}
