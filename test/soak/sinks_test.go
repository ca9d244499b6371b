//go:build servers

package soak

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/databases"
	"github.com/sinkworker/sinkworker/test/internal/harness"
	"github.com/sinkworker/sinkworker/test/internal/objectstore"
	"github.com/sinkworker/sinkworker/test/internal/searchserver"
)

type sink struct {
	name         string
	props        harness.Props
	isTyped      bool // it refuses a mistyped record
	neverRepeats bool

	read           func() []harness.Numbered // with lanes, if it keeps their order
	crash, recover func()                    // nil if there is no server to crash
}

func (s *sink) deadLetters() string { return "dead." + s.name }

var exactlyOnce = harness.Props{"delivery.guarantee": "exactly-once"}

func startSinks(t *testing.T) []*sink {
	return []*sink{fileSink(t), postgresSink(t), s3Sink(t), searchSink(t), httpSink(t), pluginSink(t)}
}

func unordered(numbers []int64) (records []harness.Numbered) {
	for _, n := range numbers {
		records = append(records, harness.Numbered{N: n})
	}
	return records
}

func fileSink(t *testing.T) *sink {
	path := filepath.Join(t.TempDir(), "out.jsonl")
	return &sink{
		name: "file", props: harness.Merge(exactlyOnce, harness.Props{"connector.class": "file", "file": path}), neverRepeats: true,
		read: func() []harness.Numbered { return harness.ReadNumbered(t, path) },
	}
}

func postgresSink(t *testing.T) *sink {
	server, err := databases.StartPostgres()
	harness.Check(t, err)
	t.Cleanup(func() { server.Close() })
	db, err := server.CreateDatabase("soak")
	harness.Check(t, err)
	_, err = db.Exec("CREATE TABLE records (arrival bigserial, n bigint, lane text, amount integer)")
	harness.Check(t, errors.Join(err, db.Close()))
	return &sink{
		name: "postgres", isTyped: true, neverRepeats: true,
		props: harness.Merge(exactlyOnce, harness.Props{"connector.class": "sql", "connection.url": server.URL("soak"), "table.name.format": "records", "insert.mode": "insert"}),
		crash: server.Crash, recover: func() { harness.Check(t, server.Restart()) },
		read: func() (records []harness.Numbered) {
			db, err := server.Open("soak")
			harness.Check(t, err)
			defer db.Close()
			var all []byte
			harness.Check(t, db.QueryRow("SELECT json_agg(records ORDER BY arrival) FROM records").Scan(&all))
			harness.Check(t, json.Unmarshal(all, &records))
			return records
		},
	}
}

func s3Sink(t *testing.T) *sink {
	server := objectstore.Start(t)
	bucket := server.NewBucket(t)
	return &sink{
		name: "s3", props: harness.Merge(exactlyOnce, bucket.Props(), harness.Props{"rotate.interval.ms": "2000"}), neverRepeats: true,
		crash: server.Kill,
		recover: func() {
			server.Start()
			server.WaitReady()
		},
		read: func() []harness.Numbered {
			records := harness.ReadNumbered(t, filepath.Join(bucket.Download("topics/"), "topics", "*", "*", "*"))
			for i := range records {
				records[i].Lane = "" // names do not order the objects of a re-created topic
			}
			return records
		},
	}
}

func searchSink(t *testing.T) *sink {
	server := searchserver.Start(t, searchserver.Elasticsearch, searchserver.Options{})
	server.Call(t, http.MethodPut, "/records", `{"settings": {"number_of_replicas": 0}, "mappings": {"properties": {"amount": {"type": "integer"}}}}`, nil)
	return &sink{
		name: "elasticsearch", isTyped: true, neverRepeats: true,
		props: harness.Merge(server.Props(), harness.Props{
			"connector.class": "elasticsearch", "transforms": "one", "transforms.one.type": "RegexRouter",
			"transforms.one.regex": ".*", "transforms.one.replacement": "records",
		}),
		crash: server.Kill,
		recover: func() {
			server.Start()
			server.WaitReady()
		},
		read: func() []harness.Numbered { return unordered(server.Numbers(t, "records")) },
	}
}

func httpSink(t *testing.T) *sink {
	var mu sync.Mutex
	var received []harness.Numbered
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var batch []harness.Numbered
		body, err := io.ReadAll(r.Body)
		switch {
		case err != nil:
			w.WriteHeader(http.StatusRequestTimeout)
		case bytes.Contains(body, []byte(`"many"`)) || json.Unmarshal(body, &batch) != nil:
			w.WriteHeader(http.StatusUnprocessableEntity)
		default:
			mu.Lock()
			defer mu.Unlock()
			received = append(received, batch...)
		}
	})
	var server *http.Server
	address := harness.FreeAddress(t)
	start := func() {
		socket, err := net.Listen("tcp", address)
		harness.Check(t, err)
		server = &http.Server{Handler: handler}
		go func(s *http.Server) { _ = s.Serve(socket) }(server)
	}
	stop := func() { server.Close() }
	start()
	t.Cleanup(stop)
	return &sink{
		name: "http", isTyped: true, crash: stop, recover: start,
		props: harness.Props{"connector.class": "http", "http.api.url": "http://" + address, "batch.max.size": "50"},
		read: func() []harness.Numbered {
			mu.Lock()
			defer mu.Unlock()
			return received
		},
	}
}

// pluginSink's process dies with each killed worker.
func pluginSink(t *testing.T) *sink {
	folder := t.TempDir()
	return &sink{
		name: "plugin", props: harness.Props{"connector.class": "csv", "folder": folder, "columns": "n"},
		read: func() []harness.Numbered {
			paths, err := filepath.Glob(filepath.Join(folder, "[^.]*.csv"))
			harness.Check(t, err)
			var numbers []int64
			for _, path := range paths {
				text, err := os.ReadFile(path)
				harness.Check(t, err)
				for _, line := range bytes.Fields(text)[1:] {
					n, err := strconv.ParseInt(string(line), 10, 64)
					harness.Check(t, err)
					numbers = append(numbers, n)
				}
			}
			return unordered(numbers)
		},
	}
}
