package sqlite

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// To SQLite, 1.5 and 1.50 are two keys where decimals are kept as text. So each
// row takes the spelling that the table already has for its key.

func isTextDecimal(f db.Field) bool { return f.To.Kind == cell.Decimal && !f.To.Doubles }

func hasSpellings(s *db.Statement) bool {
	return s.Op != db.Insert && slices.ContainsFunc(s.Fields[:s.Keys], isTextDecimal)
}

// respell leaves a key that the table lacks as it is, or else trims its last zeros.
func (c *conn) respell(ctx context.Context, s *db.Statement, row []connect.Value, trims bool) ([]connect.Value, error) {
	row = slices.Clone(row)
	var terms []string
	var args []any
	for i, f := range s.Fields[:s.Keys] {
		arg, err := argument(&f, row[i])
		if row[i].IsNull() {
			return row, nil
		} else if err != nil {
			return nil, f.Refuse(err)
		}
		text, _ := arg.(string)
		if !isTextDecimal(f) || strings.ContainsAny(text, "eE") {
			terms, args = append(terms, db.DoubleQuote(f.Column.Name)+" = ?"), append(args, arg)
			continue
		}
		whole, fraction, _ := strings.Cut(text, ".")
		stem := whole + "." + strings.TrimRight(fraction, "0")
		shortest := strings.TrimSuffix(stem, ".")
		// Only more zeros sort between these two.
		terms, args = append(terms, db.DoubleQuote(f.Column.Name)+" BETWEEN ? AND ?"), append(args, shortest, stem+strings.Repeat("0", 200))
		if trims {
			row[i] = connect.StringValue(shortest)
		}
	}
	found, err := c.QueryWith(ctx, fmt.Sprintf("SELECT %s FROM %s WHERE %s LIMIT 2",
		db.Names(s.Fields[:s.Keys], db.DoubleQuote), s.Table.Name.SQL(db.DoubleQuote), strings.Join(terms, " AND ")), args...)
	for i := 0; len(found) == 1 && i < s.Keys; i++ {
		if isTextDecimal(s.Fields[i]) {
			row[i] = connect.StringValue(found[0][i])
		}
	}
	return row, err
}

// write goes row by row where one may bring the spelling that the next must take.
func (c *conn) write(ctx context.Context, s *db.Statement, rows [][]connect.Value) (found int, err error) {
	if !hasSpellings(s) {
		return c.Conn.Write(ctx, s, rows)
	}
	for _, row := range rows {
		if row, err = c.respell(ctx, s, row, false); err != nil {
			return 0, err
		}
		n, err := c.Conn.Write(ctx, s, [][]connect.Value{row})
		if err != nil {
			return 0, err
		}
		found += n
	}
	return found, nil
}

func (c *conn) Stored(ctx context.Context, s *db.Statement, rows [][]connect.Value, yield func([][]byte)) (err error) {
	if hasSpellings(s) {
		rows = slices.Clone(rows)
		for i := range rows {
			if rows[i], err = c.respell(ctx, s, rows[i], true); err != nil {
				return err
			}
		}
	}
	return c.Conn.Stored(ctx, s, rows, yield)
}
