package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/test/internal/databases"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// destination is where one run writes.
type destination struct {
	ours, java harness.Props // each engine's sink keys

	// size is cheap to call, and grows in step with the records. Counting them during a run would take a core.
	size func() int64
	// orders returns the number of each order that has arrived, from 0.
	orders func() []int64
}

// toFile checks that each line holds the space-separated parts of want, and not unwanted.
func toFile(ourFormat, javaFormat, want, unwanted string) func(*bench, harness.T) destination {
	return func(_ *bench, t harness.T) destination {
		path := filepath.Join(t.TempDir(), "out")
		return destination{
			ours: harness.Props{"connector.class": "file", "file": path, "format": ourFormat},
			java: harness.Props{"connector.class": harness.BaselineSink, "file": path, "format": javaFormat},
			size: func() int64 {
				info, err := os.Stat(path)
				if err != nil {
					return 0
				}
				return info.Size()
			},
			orders: func() []int64 {
				numbers, err := readOrders(path, bytes.Fields([]byte(want)), []byte(unwanted))
				harness.Check(t, err)
				return numbers
			},
		}
	}
}

func readOrders(path string, want [][]byte, unwanted []byte) (numbers []int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for lines := bufio.NewReaderSize(file, 1<<20); ; {
		line, err := lines.ReadSlice('\n')
		if err != nil {
			return numbers, nil // whatever was not read counts as missing
		}
		_, rest, _ := bytes.Cut(line, []byte(`"order_id":`))
		id, err := strconv.ParseInt(string(rest[:max(0, bytes.IndexAny(rest, ",}"))]), 10, 64)
		right := err == nil && !bytes.Contains(line, unwanted)
		for _, part := range want {
			right = right && bytes.Contains(line, part)
		}
		if !right {
			return nil, fmt.Errorf("line %d is not what the pipeline should write: %s", len(numbers)+1, line)
		}
		numbers = append(numbers, id-firstID)
	}
}

func startPostgres(t harness.T) *databases.Server {
	server, err := databases.StartPostgres()
	harness.Check(t, err)
	t.Cleanup(func() { _ = server.Close() })
	return server
}

// toTable puts idConstraint on the first column of a new table in a new database.
func toTable(idConstraint string, ours harness.Props) func(*bench, harness.T) destination {
	return func(b *bench, t harness.T) destination {
		server, name := b.postgres(t), harness.Unique("bench")
		db, err := server.CreateDatabase(name)
		harness.Check(t, err)
		t.Cleanup(func() {
			_, _ = db.Exec("DROP TABLE orders") // or a later run would share the disk with its vacuum
			_ = db.Close()
		})
		var columns []string
		for _, f := range fields {
			columns = append(columns, f.name+" "+f.sql+" NOT NULL")
		}
		columns[0] += " " + idConstraint
		for _, statement := range []string{"CREATE TABLE orders (" + strings.Join(columns, ", ") + ")", "CHECKPOINT"} {
			_, err = db.Exec(statement)
			harness.Check(t, err)
		}

		return destination{
			ours: harness.Merge(harness.Props{"connector.class": "sql", "connection.url": server.URL(name), "table.name.format": "orders", "insert.mode": "insert"}, ours),
			java: harness.Props{
				"connector.class": harness.BaselineSink, "url": server.URL(name) + "&reWriteBatchedInserts=true", "table": "orders",
				"upsert": strconv.FormatBool(ours["insert.mode"] == "upsert"),
			},
			size: func() (size int64) {
				harness.Check(t, db.QueryRow("SELECT pg_relation_size('orders')").Scan(&size))
				return size
			},
			orders: func() (numbers []int64) {
				rows, err := db.Query("SELECT order_id FROM orders")
				harness.Check(t, err)
				defer rows.Close()
				for rows.Next() {
					var id int64
					harness.Check(t, rows.Scan(&id))
					numbers = append(numbers, id-firstID)
				}
				harness.Check(t, rows.Err())
				return numbers
			},
		}
	}
}
