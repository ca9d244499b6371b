// Package stdsql is what the MySQL and SQLite dialects share: one connection of
// a database/sql driver, and multi-row statements with placeholders.
package stdsql

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// Dialect is what differs between the databases.
type Dialect struct {
	Quote func(identifier string) string

	// OnConflict returns the clause that makes an insert an upsert.
	OnConflict func(*db.Statement) string

	// Argument converts a value that is not null. Most go to [Argument].
	Argument func(*db.Field, connect.Value) (any, error)

	// Classify marks a driver's error as a refusal, as stale or as the config's.
	Classify func(error) error

	Reading

	MaxArguments int  // in one statement, unless one row has more
	MaxRowBytes  int  // 0 for no limit
	Prepare      bool // statements are worth keeping
	Timeout      time.Duration
}

// Conn implements the part of [db.Conn] that is the same in each dialect.
type Conn struct {
	Dialect
	pool     *sql.DB
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
	args     []any
}

const (
	maxPrepared       = 128
	maxStatementBytes = 256 << 10 // unless one row has more
	maxDeletedRows    = 250       // it bounds the depth of the condition
)

// Open takes one connection from the pool, which it then owns.
func Open(ctx context.Context, pool *sql.DB, dialect Dialect) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialect.Timeout)
	defer cancel()
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return &Conn{Dialect: dialect, pool: pool, conn: conn, prepared: make(map[string]*sql.Stmt)}, nil
}

// Exec runs a statement that has no arguments.
func (c *Conn) Exec(ctx context.Context, statement string) error {
	return c.ExecWithin(ctx, c.Timeout, statement)
}

// ExecWithin is Exec with another timeout.
func (c *Conn) ExecWithin(ctx context.Context, timeout time.Duration, statement string) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, err := c.conn.ExecContext(ctx, statement)
	return c.Classify(err)
}

// Query returns each cell as text, and a null as "".
func (c *Conn) Query(ctx context.Context, query string) ([][]string, error) {
	return c.QueryWith(ctx, query)
}

// QueryWith is Query with arguments.
func (c *Conn) QueryWith(ctx context.Context, query string, args ...any) ([][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	rows, err := c.conn.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, c.Classify(err)
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells, targets := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range cells {
		targets[i] = &cells[i]
	}
	var table [][]string
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i := range cells {
			row[i] = cells[i].String
		}
		table = append(table, row)
	}
	return table, c.Classify(rows.Err())
}

// Raw calls use with the driver's own connection.
func (c *Conn) Raw(use func(driverConn any) error) error { return c.conn.Raw(use) }

// Settle has nothing to wait for, since a commit here is durable on return.
func (*Conn) Settle(context.Context) error { return nil }

// Close drops the connection, and any open transaction with it.
func (c *Conn) Close() error {
	c.dropPrepared()
	_ = c.conn.Close() // it fails only if the connection is gone
	return c.pool.Close()
}

func (c *Conn) dropPrepared() {
	for _, stmt := range c.prepared {
		_ = stmt.Close() // nothing depends on it any more
	}
	clear(c.prepared)
}

// template is a statement's text: head, then row for each row, then tail.
type template struct {
	head, row, separator, tail string
	order                      []int // the field of each placeholder in row
	maxRows                    int
}

func (c *Conn) template(s *db.Statement) *template {
	if t, ok := s.Prepared.(*template); ok {
		return t
	}
	t := &template{maxRows: max(1, c.MaxArguments/len(s.Fields))}
	for i := range s.Fields {
		t.order = append(t.order, i)
	}
	table := s.Table.Name.SQL(c.Quote)
	equate := func(_ int, f *db.Field) string { return c.Quote(f.Column.Name) + " = ?" }
	match := db.Join(s.Fields[:s.Keys], " AND ", equate)
	switch s.Op {
	case db.Delete:
		t.head, t.row, t.separator = "DELETE FROM "+table+" WHERE ", "("+match+")", " OR "
		t.maxRows = min(t.maxRows, maxDeletedRows)
	case db.Update:
		first := s.Keys % len(s.Fields) // a row that is all key sets its key
		t.head, t.row = "UPDATE "+table+" SET ", db.Join(s.Fields[first:], ", ", equate)+" WHERE "+match
		t.order, t.maxRows = append(t.order[first:], t.order[:s.Keys]...), 1
	default:
		t.head = "INSERT INTO " + table + " (" + db.Names(s.Fields, c.Quote) + ") VALUES "
		t.row, t.separator = "(?"+strings.Repeat(",?", len(s.Fields)-1)+")", ","
		if s.Op == db.Upsert {
			t.tail = c.OnConflict(s)
		}
	}
	s.Prepared = t
	return t
}

// Write applies the rows in order, in as few statements as the limits allow.
func (c *Conn) Write(ctx context.Context, s *db.Statement, rows [][]connect.Value) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	t, affected := c.template(s), 0
	for len(rows) > 0 {
		n, err := c.bind(s, t, rows[:min(len(rows), t.maxRows)])
		if err != nil {
			return 0, err
		}
		result, err := c.execBound(ctx, t.head+t.row+strings.Repeat(t.separator+t.row, n-1)+t.tail)
		if err != nil {
			return 0, c.Classify(err)
		}
		count, err := result.RowsAffected()
		if err != nil {
			return 0, err
		}
		affected, rows = affected+min(int(count), n), rows[n:]
	}
	return affected, nil
}

// bind sets the arguments for as many of the rows as one statement takes.
func (c *Conn) bind(s *db.Statement, t *template, rows [][]connect.Value) (int, error) {
	c.args = c.args[:0]
	total := 0
	for n, row := range rows {
		start, size := len(c.args), 0
		for _, i := range t.order {
			var arg any
			if !row[i].IsNull() {
				var err error
				if arg, err = c.Argument(&s.Fields[i], row[i]); err != nil {
					return 0, s.Fields[i].Refuse(err)
				}
			}
			c.args, size = append(c.args, arg), size+sizeOf(arg)
		}
		if c.MaxRowBytes > 0 && size > c.MaxRowBytes {
			return 0, db.Refuse("the row has %d bytes, and the server takes %d", size, c.MaxRowBytes)
		}
		if total += size; total > maxStatementBytes && n > 0 {
			c.args = c.args[:start]
			return n, nil
		}
	}
	return len(rows), nil
}

func sizeOf(arg any) int {
	switch arg := arg.(type) {
	case string:
		return len(arg)
	case []byte:
		return len(arg)
	}
	return 8
}

func (c *Conn) execBound(ctx context.Context, statement string) (sql.Result, error) {
	if !c.Prepare {
		return c.conn.ExecContext(ctx, statement, c.args...)
	}
	stmt, ok := c.prepared[statement]
	if !ok {
		if len(c.prepared) == maxPrepared {
			c.dropPrepared()
		}
		var err error
		if stmt, err = c.conn.PrepareContext(ctx, statement); err != nil {
			return nil, err
		}
		c.prepared[statement] = stmt
	}
	return stmt.ExecContext(ctx, c.args...)
}

// Argument converts a value that is not null for a database/sql driver.
func Argument(b *cell.Binding, v connect.Value) (any, error) {
	switch b.To.Kind {
	case cell.Any:
		own := b.Own(v)
		return Argument(&own, v)
	case cell.Bool:
		return b.Bool(v)
	case cell.Int:
		return b.Int(v)
	case cell.Float:
		return b.Float(v)
	case cell.Bytes:
		return b.AppendBytes([]byte{}, v)
	case cell.Text:
		if v.Type() == connect.String {
			return v.Text(), nil
		}
	}
	text, err := b.AppendText(nil, v)
	return string(text), err
}
