//go:build servers

package databases

import "testing"

func TestCommittedRowsOutliveACrash(t *testing.T) {
	for name, start := range map[string]func(...string) (*Server, error){"postgres": StartPostgres, "mariadb": StartMariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, err := start()
			if err != nil {
				t.Fatal(err)
			}
			defer server.Close()
			db, err := server.CreateDatabase("kept")
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()
			db.SetMaxIdleConns(0)
			if _, err := db.Exec("CREATE TABLE t (n int); INSERT INTO t VALUES (7)"); err != nil {
				t.Fatal(err)
			}
			server.Crash()
			if db.Ping() == nil {
				t.Fatal("the server answers after its crash")
			}
			if err := server.Restart(); err != nil {
				t.Fatal(err)
			}
			var n int
			if err := db.QueryRow("SELECT n FROM t").Scan(&n); err != nil || n != 7 {
				t.Fatalf("got %d, %v; want 7", n, err)
			}
		})
	}
}
