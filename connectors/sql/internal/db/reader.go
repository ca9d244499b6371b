package db

import (
	"context"
	"fmt"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
)

// ScanTimeout bounds the reading of a whole table.
const ScanTimeout = 12 * time.Hour

// IsRespelled reports whether [Reader.Stored] gives a key as the table spells it,
// since only the database knows which texts a collation holds equal.
func (s *Statement) IsRespelled() bool {
	return s.Op == Upsert && s.Keys == 1 && s.Fields[0].To.Kind == cell.Text
}

// Respell returns the SQL for that, given the SQL for the key.
func (s *Statement) Respell(key string, quote func(string) string) string {
	return fmt.Sprintf("coalesce((SELECT t.%s FROM %s t WHERE t.%[1]s = %[3]s LIMIT 1), %[3]s)", quote(s.Fields[0].Column.Name), s.Table.Name.SQL(quote), key)
}

// Reader is the part of a [Conn] by which a table is verified.
//
// Scan and Stored yield equal cells for equal values, and nil for a null. A key's
// cell is a SQL literal, the same for all spellings of the key. The cells are reused.
type Reader interface {
	// Scan yields every row. Of the statement it uses the table, the keys and the fields' columns.
	Scan(ctx context.Context, s *Statement, yield func(cells [][]byte)) error

	// Stored yields the rows in order, as the table would hold them, and leaves it
	// alone. After a [Refusal], those that were yielded are void.
	Stored(ctx context.Context, s *Statement, rows [][]connect.Value, yield func(cells [][]byte)) error

	// PrimaryKey returns the names of its columns, one in each row.
	PrimaryKey(ctx context.Context, name Name) ([][]string, error)

	// BlockDeletes makes others' deletes wait for the rows that this transaction adds.
	BlockDeletes(ctx context.Context, name Name) error
}
