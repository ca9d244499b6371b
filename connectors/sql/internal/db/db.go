// Package db is what the SQL sink asks of a database. Each dialect implements
// it in a package of its own.
package db

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
)

// StallLimit is how long a transaction may wait for its worker before the
// database ends it, so that a frozen worker can't hold up its successor.
const StallLimit = 20 * time.Second

// AlterTimeout bounds a change of a table, which may have to rewrite it.
const AlterTimeout = time.Hour

// Database is a configured database. It is safe for concurrent use.
type Database interface {
	// Connect makes a database that is missing, where the dialect does that. If
	// it is not to create one, it returns [ErrNotMade] instead.
	Connect(ctx context.Context, create bool) (Conn, error)

	// Identifier returns a name as the database stores it, which may be cut
	// short. A name that is not quoted may change its letter case.
	Identifier(name string, quoted bool) (string, error)

	// Quote returns a stored name as SQL.
	Quote(identifier string) string

	// Literal returns a string as SQL.
	Literal(text string) string

	// HasOneWriter says that an open transaction keeps all other connections from writing.
	HasOneWriter() bool
}

// Conn is one connection, for one goroutine. It outlives a [Refusal], [Trouble],
// [Misnamed], [Unfit], [ErrStale] and a config's error. After any other, only Close
// may be called. A call whose context ends is ended on the server too.
type Conn interface {
	Reader

	// Describe returns a table, or nil if there is none.
	Describe(ctx context.Context, name Name) (*Table, error)

	// Create, AddColumn, Widen and AllowNulls run outside a transaction.
	Create(ctx context.Context, name Name, columns []NewColumn, comment string) error
	AddColumn(ctx context.Context, table *Table, column NewColumn) error

	// Widen gives a column a type from [cell.Binding.Wider]. It returns a
	// [Refusal] if the database has none such that keeps what the column holds.
	Widen(ctx context.Context, table *Table, column *Column, to cell.Type) error
	AllowNulls(ctx context.Context, table *Table, column *Column) error

	// LimitLockWaits bounds each later wait for another session's lock, as nearly
	// as the database can. It is not called within a savepoint.
	LimitLockWaits(ctx context.Context, wait time.Duration) error

	Begin(ctx context.Context) error

	// Rollback also succeeds if the database has ended the transaction by itself.
	Rollback(ctx context.Context) error

	// Write applies the rows, each with a value for each of the statement's
	// fields, and returns how many of them an Update found. Their keys are distinct,
	// unless the operation is Insert or the table is InOrder or TakesRepeats.
	Write(ctx context.Context, s *Statement, rows [][]connect.Value) (int, error)

	// Check raises now what the writes so far would raise at the commit.
	Check(ctx context.Context) error

	// Enforce says how the open transaction checks constraints from here on. Until
	// it is back at [Now], which raises what is due, Check leaves them out.
	Enforce(ctx context.Context, level Enforcement) error

	// Commit may return before the transaction is durable. The next call, of
	// Settle or any other method, waits for that and reports a failure.
	Commit(ctx context.Context) error
	Settle(ctx context.Context) error

	Exec(ctx context.Context, sql string) error

	// Query returns each cell as text, and a null as "".
	Query(ctx context.Context, sql string) ([][]string, error)

	Close() error
}

// Enforcement is when a transaction checks constraints.
type Enforcement uint8

// The levels. A transaction starts at Now.
const (
	Now           Enforcement = iota
	Deferred                  // those that can wait do
	NoForeignKeys             // besides, foreign keys are off if the user may do that
)

// Name is a table's name, as stored. The first two parts may be empty.
type Name struct{ Catalog, Schema, Table string }

// SQL returns the name in quotes, without its catalog.
func (n Name) SQL(quote func(string) string) string {
	if n.Schema == "" {
		return quote(n.Table)
	}
	return quote(n.Schema) + "." + quote(n.Table)
}

func (n Name) String() string {
	quote := func(s string) string { return fmt.Sprintf("%.200q", s) }
	if n.Catalog == "" {
		return n.SQL(quote)
	}
	return quote(n.Catalog) + "." + n.SQL(quote)
}

// Table describes an existing table. It never changes.
type Table struct {
	Name    Name
	Comment string
	Columns []*Column

	// Guarded says that more than its columns' types may refuse or notice a row:
	// a check, a foreign key, a second unique index or a trigger.
	Guarded bool

	// Triggered says that a trigger may fill in what a row lacks.
	Triggered bool

	// Referenced says that a foreign key may point at it. Ancestors counts the
	// tables that its own lead to, as far as the dialect knows.
	Referenced bool
	Ancestors  int

	// InOrder says that rows must be applied one after another, as they came.
	InOrder bool

	// TakesRepeats says that one statement applies several rows of a key in turn.
	TakesRepeats bool

	// Collated says that strings may be the same key although their letters differ.
	Collated bool

	// NoRollback says that the table takes no part in transactions.
	NoRollback bool

	// CutsTimes says that the server cuts a time to its column's precision, which
	// is then left to it, as the column may change unnoticed.
	CutsTimes bool

	// Typeless says that Widen changes nothing in the database.
	Typeless bool

	Native any // the dialect's own notes
}

// Column describes one column of a table.
type Column struct {
	Name       string
	Position   int
	Type       cell.Type
	NotNull    bool
	HasDefault bool
	Generated  bool // it takes no value
	Fixed      bool // it takes a value only in a new row
	Made       bool // by the sink, as its comment says
	Native     any  // the dialect's own notes
}

// MadeMark is the comment on each column that the sink makes.
const MadeMark = "made by sinkworker"

// NewColumn is a column to be made.
type NewColumn struct {
	Name    string
	Type    cell.Type
	Key     bool
	NotNull bool
	Default *string // as cell.Binding.AppendText gives it
}

// CreateTable returns the statement that makes a table, given each column's
// definition.
func CreateTable(name Name, columns []NewColumn, quote func(string) string, define func(NewColumn) string) string {
	var parts, keys []string
	for _, c := range columns {
		parts = append(parts, define(c))
		if c.Key {
			keys = append(keys, quote(c.Name))
		}
	}
	if keys != nil {
		parts = append(parts, "PRIMARY KEY ("+strings.Join(keys, ", ")+")")
	}
	return "CREATE TABLE " + name.SQL(quote) + " (" + strings.Join(parts, ", ") + ")"
}
