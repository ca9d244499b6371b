package sql

import (
	"database/sql"
	"encoding/hex"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/sinkworker/sinkworker/test/internal/databases"
)

// product makes empty databases of one kind.
type product struct {
	name   string
	create func(testing.TB) *database
}

var sqlite = product{"sqlite", func(t testing.TB) *database {
	path := filepath.Join(t.TempDir(), "sink.db")
	client, err := sql.Open("sqlite", "file:"+path+"?_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)")
	if err != nil {
		t.Fatal(err)
	}
	return &database{t: t, product: "sqlite", url: "jdbc:sqlite:" + path, client: client}
}}

func (p product) open(t testing.TB) *database {
	d := p.create(t)
	t.Cleanup(func() { d.client.Close() })
	return d
}

// on runs a case against each product, in a database of its own.
func on(t *testing.T, products []product, run func(*testing.T, *database)) {
	t.Parallel()
	for _, p := range products {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			run(t, p.open(t))
		})
	}
}

// database is a test's own view of a database. Its SQL quotes names with ".
type database struct {
	t       testing.TB
	product string
	url     string
	client  *sql.DB

	verifies bool // what each task has landed, when the test ends

	server *databases.Server // nil for SQLite
	name   string
}

// pick returns the text for this product. MariaDB and MySQL share one.
func (d *database) pick(sqlite, postgres, mysql string) string {
	return map[string]string{"sqlite": sqlite, "postgres": postgres, "mariadb": mysql, "mysql": mysql}[d.product]
}

func (d *database) dialect(statement string) string {
	return d.pick("", "", "SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'; ") + statement
}

func (d *database) exec(statements ...string) {
	d.t.Helper()
	for _, statement := range statements {
		if _, err := d.client.Exec(d.dialect(statement)); err != nil {
			d.t.Fatalf("%s: %v", statement, err)
		}
	}
}

const null = "NULL"

// tryCells returns each cell as text, and bytes that are not text in hex.
func (d *database) tryCells(query string) (table [][]string, err error) {
	rows, err := d.client.Query(d.dialect(query))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, _ := rows.Columns()
	for rows.Next() {
		cells, targets := make([]sql.NullString, len(names)), make([]any, len(names))
		for i := range cells {
			targets[i] = &cells[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			switch row[i] = cell.String; {
			case !cell.Valid:
				row[i] = null
			case !utf8.ValidString(cell.String):
				row[i] = hex.EncodeToString([]byte(cell.String))
			}
		}
		table = append(table, row)
	}
	return table, rows.Err()
}

func (d *database) cells(query string) [][]string {
	d.t.Helper()
	table, err := d.tryCells(query)
	if err != nil {
		d.t.Fatalf("%s: %v", query, err)
	}
	return table
}

// rows returns each row with | between its cells.
func (d *database) rows(query string) []string {
	d.t.Helper()
	return joinCells(d.cells(query))
}

func joinCells(table [][]string) (rows []string) {
	for _, row := range table {
		rows = append(rows, strings.Join(row, "|"))
	}
	return rows
}

func (d *database) want(query string, want ...string) {
	d.t.Helper()
	if diff := cmp.Diff(want, d.rows(query)); diff != "" {
		d.t.Errorf("%s (-want +got):\n%s", query, diff)
	}
}

// text returns SQL for the columns as the database prints them.
func (d *database) text(columns ...string) string {
	var parts []string
	for _, column := range columns {
		parts = append(parts, `CAST("`+column+`" AS `+d.pick("TEXT", "text", "CHAR")+")")
	}
	return strings.Join(parts, ", ")
}

// columns returns a table's columns as "name type, name type".
func (d *database) columns(table string) string {
	d.t.Helper()
	rows := d.rows(strings.ReplaceAll(d.pick(
		"SELECT name, type FROM pragma_table_info('TABLE?')",
		`SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '"TABLE?"'::regclass AND attnum > 0 ORDER BY attnum`,
		"SELECT column_name, column_type FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'TABLE?' ORDER BY ordinal_position",
	), "TABLE?", table))
	return sameSpelling.Replace(strings.Join(rows, ", "))
}

// sameSpelling drops the display widths that only MariaDB prints.
var sameSpelling = strings.NewReplacer("|", " ", "int(20)", "int", "int(11)", "int", "int(6)", "int", "int(4)", "int")

// jsonType is what columns calls a JSON column of MySQL or MariaDB.
func (d *database) jsonType() string {
	return map[string]string{"mariadb": "longtext", "mysql": "json"}[d.product]
}
