//go:build servers

package upgrade

import (
	"database/sql"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	_ "modernc.org/sqlite" // the driver "sqlite"

	"github.com/sinkworker/sinkworker/test/internal/databases"
	"github.com/sinkworker/sinkworker/test/internal/harness"
	"github.com/sinkworker/sinkworker/test/internal/objectstore"
)

const (
	exactlyOnce = "exactly-once"
	atLeastOnce = "at-least-once"
)

// pipeline is a connector's config, and a way to read what it has delivered.
type pipeline struct {
	props harness.Props
	read  func() ([]harness.Numbered, error)
}

func (p pipeline) name() string        { return p.props["name"] }
func (p pipeline) path() string        { return "/connectors/" + p.name() }
func (p pipeline) isExactlyOnce() bool { return p.props["delivery.guarantee"] == exactlyOnce }

// reading completes the config. Its two tasks share the topic.
func (p pipeline) reading(topic, kind, guarantee string) pipeline {
	p.props = harness.Merge(p.props, harness.Props{
		"name": harness.Unique(kind + "-" + guarantee), "topics": topic, "tasks.max": "2", "delivery.guarantee": guarantee,
	})
	return p
}

// everyPipeline returns each sink that keeps cursors under both guarantees, and the example plugin.
func everyPipeline(t *testing.T, topic string) []pipeline {
	pipelines := []pipeline{toPlugin(t).reading(topic, "plugin", atLeastOnce)}
	for _, guarantee := range []string{exactlyOnce, atLeastOnce} {
		pipelines = append(pipelines,
			toFile(t).reading(topic, "file", guarantee),
			toFolder(t).reading(topic, "folder", guarantee),
			toSQLite(t).reading(topic, "sqlite", guarantee),
			toPostgres(t).reading(topic, "postgres", guarantee),
			toS3(t).reading(topic, "s3", guarantee),
		)
	}
	return pipelines
}

func toFile(t *testing.T) pipeline {
	path := filepath.Join(t.TempDir(), "out.jsonl")
	return pipeline{
		props: harness.Props{"connector.class": "file", "file": path},
		read:  func() ([]harness.Numbered, error) { return harness.TryReadNumbered(path) },
	}
}

// rotation closes objects by the clock, so that the last ones need no further record.
var rotation = harness.Props{"rotate.interval.ms": "1500"}

func toFolder(t *testing.T) pipeline {
	folder := t.TempDir()
	return pipeline{
		props: harness.Merge(rotation, harness.Props{"connector.class": "file", "folder": folder}),
		read: func() ([]harness.Numbered, error) {
			return harness.TryReadNumbered(filepath.Join(folder, "[^._]*", "partition=*", "*"))
		},
	}
}

var objectStore = harness.Shared(objectstore.Start)

func toS3(t *testing.T) pipeline {
	bucket := objectStore(t).NewBucket(t)
	return pipeline{
		props: harness.Merge(rotation, bucket.Props()),
		read: func() ([]harness.Numbered, error) {
			return harness.TryReadNumbered(filepath.Join(bucket.Download("topics/"), "topics", "*", "*", "*"))
		},
	}
}

var postgres = harness.Shared(func(t harness.T) *databases.Server {
	server, err := databases.StartPostgres("max_connections=300")
	harness.Check(t, err)
	t.Cleanup(func() { _ = server.Close() })
	return server
})

func toPostgres(t *testing.T) pipeline {
	name := harness.Unique("upgrade")
	db, err := postgres(t).CreateDatabase(name)
	harness.Check(t, err)
	return toTable(t, db, postgres(t).URL(name))
}

func toSQLite(t *testing.T) pipeline {
	path := filepath.Join(t.TempDir(), "out.db")
	db, err := sql.Open("sqlite", "file:"+path+"?_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)")
	harness.Check(t, err)
	harness.Check(t, db.Ping())
	return toTable(t, db, "jdbc:sqlite:"+path)
}

// toTable has the sink make a table with no key, in which a repeat shows.
func toTable(t *testing.T, db *sql.DB, url string) pipeline {
	t.Cleanup(func() { _ = db.Close() })
	return pipeline{
		props: harness.Props{"connector.class": "sql", "connection.url": url, "table.name.format": "records", "insert.mode": "insert"},
		read:  func() ([]harness.Numbered, error) { return readTable(db) },
	}
}

func readTable(db *sql.DB) (records []harness.Numbered, err error) {
	rows, err := db.Query("SELECT n FROM records")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var record harness.Numbered
		if err := rows.Scan(&record.N); err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, rows.Err()
}

func toPlugin(t *testing.T) pipeline {
	folder := t.TempDir()
	return pipeline{
		props: harness.Props{"connector.class": "csv", "folder": folder, "columns": "n"},
		read:  func() ([]harness.Numbered, error) { return readCSV(folder) },
	}
}

func readCSV(folder string) (records []harness.Numbered, err error) {
	paths, err := filepath.Glob(filepath.Join(folder, "*.csv"))
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for _, cell := range strings.Fields(strings.TrimPrefix(string(text), "n\n")) {
			n, err := strconv.ParseInt(cell, 10, 64)
			if err != nil {
				return nil, err
			}
			records = append(records, harness.Numbered{N: n})
		}
	}
	return records, nil
}
