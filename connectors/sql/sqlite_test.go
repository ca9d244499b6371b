package sql

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sinktest"
)

// What the sink does with records is tested in test/sql, where the same cases
// run against SQLite and, with the build tag servers, the other databases.

func findClass(t testing.TB, name string) *connect.Class[connect.Sink] {
	t.Helper()
	var registry connect.Registry
	Register(&registry)
	class, err := registry.Sinks.Find(name)
	if err != nil {
		t.Fatal(err)
	}
	return class
}

func TestContractOnSQLite(t *testing.T) {
	t.Run("inserts", func(t *testing.T) { sinktest.Run(t, sqliteDestination("insert")) })
	t.Run("upserts", func(t *testing.T) { sinktest.Run(t, sqliteDestination("upsert")) })
	t.Run("exactly once", func(t *testing.T) { sinktest.RunExactlyOnce(t, sqliteDestination("insert")) })
}

func sqliteDestination(mode string) func(*testing.T) sinktest.Destination {
	return func(t *testing.T) sinktest.Destination {
		t.Parallel()
		dir := t.TempDir()
		path := filepath.Join(dir, "sink #1.db")
		client, err := sql.Open("sqlite", "file:"+strings.ReplaceAll(path, "#", "%23")+"?_pragma=busy_timeout(30000)")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { client.Close() })
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		exec := func(statement string) {
			_, err := client.Exec(statement)
			must(err)
		}
		d := sinktest.Destination{
			Class: findClass(t, "sql"),
			Props: map[string]string{
				"connection.url": "jdbc:sqlite:" + path + "?journal_mode=delete", "insert.mode": mode,
				"pk.mode": "record_value", "pk.fields": "id",
			},
			Order: sinktest.LastPerKey,
			Read: func() (rows []sinktest.Row) {
				for _, topic := range sinktest.Topics() {
					rows = append(rows, readRows(t, client, topic)...)
				}
				return rows
			},
			// With a rollback journal, SQLite notices that its file has moved.
			Break: func() { must(os.Rename(dir, dir+".away")) },
			Mend:  func() { must(os.Rename(dir+".away", dir)) },
			// A trigger that names a missing table fails each write, and blames no row.
			BreakTopic: func(topic string) {
				exec("CREATE TRIGGER broken BEFORE INSERT ON " + topic + " BEGIN DELETE FROM gone; END")
			},
			MendTopic:   func(string) { exec("DROP TRIGGER broken") },
			Drop:        func(r *connect.Record) { r.Value = connect.Data{} },
			Hurries:     true,
			FullCursors: true,
			Spoil: func(r *connect.Record) {
				r.Value.Value = connect.StructValue([]connect.Value{r.Value.Value.Items()[0], connect.StringValue("spoiled")})
			},
		}
		key := "PRIMARY KEY"
		if mode == "insert" {
			key, d.Order, d.Props["pk.mode"], d.Props["pk.fields"] = "", sinktest.Appended, "none", ""
		}
		for _, topic := range sinktest.Topics() {
			exec("CREATE TABLE " + topic + " (id INTEGER " + key + ", text TEXT CHECK (text <> 'spoiled'))")
		}
		return d
	}
}

func readRows(t *testing.T, client *sql.DB, table string) (all []sinktest.Row) {
	rows, err := client.Query("SELECT id, text FROM " + table + " ORDER BY rowid")
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	for rows.Next() {
		var row sinktest.Row
		if err := rows.Scan(&row.ID, &row.Text); err != nil {
			t.Fatal(err)
		}
		all = append(all, row)
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
	return all
}
