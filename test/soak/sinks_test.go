//go:build servers

package soak

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/sinkworker/sinkworker/test/internal/databases"
	"github.com/sinkworker/sinkworker/test/internal/harness"
	"github.com/sinkworker/sinkworker/test/internal/lakehouse"
	"github.com/sinkworker/sinkworker/test/internal/objectstore"
	"github.com/sinkworker/sinkworker/test/internal/searchserver"
)

// sink has a file, table, index or path for each topic.
type sink struct {
	name         string
	props, usual harness.Props // usual is added to props, except while an operator is at work
	bank         *harness.Stream

	isNew        bool // the latest release lacks it
	isTyped      bool // it refuses a mistyped record
	isIdempotent bool
	mayRepeat    bool
	canVerify    bool

	crash, recover func()
	block, unblock func()       // heldTopic's part of the destination; nil if there is no such trouble
	read           func(*tally) // with lanes, if it keeps their order

	isConnected bool
	rewinds     []rewind
}

func (s *sink) deadLetters() string { return "dead." + s.name }

func (w *world) numberedSinks() []*sink {
	return slices.DeleteFunc(slices.Clone(w.sinks), func(s *sink) bool { return s.bank != nil })
}

var exactlyOnce = harness.Props{"delivery.guarantee": "exactly-once"}

func (w *world) startSink(name string) *sink {
	start := map[string]func() *sink{
		"file": w.fileSink, "postgres": w.postgresSink, "s3": w.s3Sink, "elasticsearch": w.searchSink,
		"http": w.httpSink, "plugin": w.pluginSink, "iceberg": w.icebergSink, "replica": w.replicaSink,
	}[name]
	if start == nil {
		w.t.Fatalf("there is no sink %q", name)
	}
	s := start()
	s.name, s.props = name, harness.Merge(s.props, harness.Props{"name": name, "errors.retry.delay.max.ms": "1000"})
	if s.bank == nil {
		s.usual, s.props = failFlagged, harness.Merge(s.props, harness.Props{
			"topics.pattern": "soak_.*", "tasks.max": "2", "errors.tolerance": "all",
			"errors.deadletterqueue.topic.name": s.deadLetters(), "errors.deadletterqueue.context.headers.enable": "true",
		})
	}
	return s
}

type server interface {
	Kill()
	Start()
	WaitReady()
}

func (s *sink) on(server server) *sink {
	s.crash, s.recover = server.Kill, func() {
		server.Start()
		server.WaitReady()
	}
	return s
}

// onDisk mounts a tmpfs, which a crash shrinks to what it holds.
func (w *world) onDisk(folder string, s *sink) *sink {
	const roomy = "size=50%"
	if output, err := exec.Command("mount", "-t", "tmpfs", "-o", roomy, "soak", folder).CombinedOutput(); err != nil {
		w.t.Logf("no disk will fill up, since none can be mounted: %s", output)
		return s
	}
	w.t.Cleanup(func() { harness.Check(w.t, exec.Command("umount", "--lazy", folder).Run()) })
	resize := func(size string) error { return exec.Command("mount", "-o", "remount,"+size, folder).Run() }
	s.recover = func() { harness.Check(w.t, resize(roomy)) }
	s.crash = func() {
		harness.Retry(w.t, "the disk to shrink", func() error { // which fails if it has just grown
			var disk syscall.Statfs_t
			harness.Check(w.t, syscall.Statfs(folder, &disk))
			return resize(fmt.Sprint("nr_blocks=", disk.Blocks-disk.Bfree+1))
		})
	}
	return s
}

func (w *world) readFiles(glob string, visit func(content []byte)) {
	paths, err := filepath.Glob(glob)
	harness.Check(w.t, err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		harness.Check(w.t, err)
		visit(content)
	}
}

func (w *world) fileSink() *sink {
	folder := w.t.TempDir()
	var locked *os.File
	return w.onDisk(folder, &sink{
		props: harness.Merge(exactlyOnce, harness.Props{"connector.class": "file", "file": filepath.Join(folder, "${topic}.jsonl")}), canVerify: true,
		block: func() {
			var err error
			locked, err = os.Open(filepath.Join(folder, heldTopic+".jsonl"))
			harness.Check(w.t, err)
			harness.Check(w.t, syscall.Flock(int(locked.Fd()), syscall.LOCK_EX))
		},
		unblock: func() { locked.Close() },
		read: func(t *tally) {
			w.readFiles(filepath.Join(folder, "soak_*.jsonl"), func(content []byte) { t.addJSON(content, true) })
		},
	})
}

// pluginSink's process dies with each killed worker.
func (w *world) pluginSink() *sink {
	folder := w.t.TempDir()
	return w.onDisk(folder, &sink{
		props: harness.Props{"connector.class": "csv", "folder": folder, "columns": "n"}, mayRepeat: true,
		read: func(t *tally) {
			w.readFiles(filepath.Join(folder, "[^.]*.csv"), func(content []byte) { t.addList(strings.TrimPrefix(string(content), "n\n")) })
		},
	})
}

// onPostgres blocks a table by a lock that lets readers in, and reads the column n of the table numbered.
func (w *world) onPostgres(tables, blocked, numbered string, s *sink) (*sink, *sql.DB) {
	server, err := databases.StartPostgres("max_wal_size=256MB") // keeps a recovery short
	harness.Check(w.t, err)
	w.t.Cleanup(func() { server.Close() })
	db, err := server.CreateDatabase("soak")
	harness.Check(w.t, err)
	w.t.Cleanup(func() { db.Close() })
	_, err = db.Exec(tables)
	harness.Check(w.t, err)

	s.props, s.canVerify = harness.Merge(s.props, exactlyOnce, harness.Props{"connector.class": "sql", "connection.url": server.URL("soak")}), true
	s.crash, s.recover = server.Crash, func() { harness.Check(w.t, server.Restart()) }
	var lock *sql.Tx
	s.block = func() {
		harness.Retry(w.t, "a lock", func() (err error) { // a connection may be from before a crash
			if lock, err = db.Begin(); err == nil {
				_, err = lock.Exec("LOCK " + blocked + " IN SHARE MODE")
			}
			return err
		})
	}
	s.unblock = func() { _ = lock.Rollback() } // a crash may have done that
	s.read = func(t *tally) {
		var list string
		harness.Retry(w.t, "the rows", func() error { return db.QueryRow("SELECT string_agg(n::text, ' ') FROM " + numbered).Scan(&list) })
		t.addList(list)
	}
	return s, db
}

func (w *world) postgresSink() *sink {
	tables := "CREATE TABLE records (n bigint, lane text, amount integer);"
	for _, topic := range allTopics {
		tables += "CREATE TABLE " + topic + " () INHERITS (records);"
	}
	s, _ := w.onPostgres(tables, heldTopic, "records", &sink{props: harness.Props{"insert.mode": "insert"}, isTyped: true})
	return s
}

func (w *world) s3Sink() *sink {
	server := objectstore.Start(w.t)
	bucket := server.NewBucket(w.t)
	return (&sink{
		props: harness.Merge(exactlyOnce, bucket.Props(), harness.Props{"rotate.interval.ms": "2000"}), canVerify: true,
		read: func(t *tally) {
			for _, key := range bucket.Keys("topics/") {
				t.addJSON(bucket.Read(key), false) // names do not order the objects of a re-created topic
			}
		},
	}).on(server)
}

func (w *world) searchSink() *sink {
	server := searchserver.Start(w.t, searchserver.Elasticsearch, searchserver.Options{FullJIT: true})
	for _, topic := range allTopics {
		server.Call(w.t, http.MethodPut, "/"+topic, `{
			"settings": {"number_of_replicas": 0, "refresh_interval": "30s", "translog.flush_threshold_size": "16mb"},
			"mappings": {"dynamic": false, "properties": {"n": {"type": "long", "index": false}, "amount": {"type": "integer", "index": false}}}}`, nil)
	}
	block := func(isBlocked bool) func() {
		return func() {
			server.Call(w.t, http.MethodPut, "/"+heldTopic+"/_settings", fmt.Sprintf(`{"index.blocks.write": %v}`, isBlocked), nil)
		}
	}
	return (&sink{
		props: harness.Merge(server.Props(), harness.Props{"connector.class": "elasticsearch"}), isTyped: true, isIdempotent: true, canVerify: true,
		block: block(true), unblock: block(false),
		read: func(t *tally) {
			type hit struct{ Fields struct{ N [1]int64 } }
			searchserver.Scan(w.t, server, "soak_*", `"stored_fields":"_none_","docvalue_fields":["n"]`, func(h hit) { t.add(h.Fields.N[0], "") })
		},
	}).on(server)
}

func (w *world) icebergSink() *sink {
	w.plugins = append(w.plugins, lakehouse.BuildPlugin(w.t))
	catalog := lakehouse.StartCatalog(w.t)
	for _, topic := range allTopics {
		catalog.CreateTable(w.t, "lake", topic, "", "n long", "lane string", "amount int")
	}
	rename := func(from, to string) func() {
		const names = `{"source": {"namespace": ["lake"], "name": %q}, "destination": {"namespace": ["lake"], "name": %q}}`
		return func() { catalog.Call(w.t, http.MethodPost, "/tables/rename", fmt.Sprintf(names, from, to)) }
	}
	return (&sink{
		props: harness.Props{
			"connector.class": "iceberg", "iceberg.catalog.uri": catalog.URL, "iceberg.tables": "lake.${topic}", "iceberg.control.commit.interval-ms": "3000",
		},
		isNew: true, isTyped: true, canVerify: true,
		block: rename(heldTopic, "away"), unblock: rename("away", heldTopic),
		read: func(t *tally) {
			engine := catalog.StartEngine(w.t)
			for _, topic := range allTopics {
				var rows []struct{ List string }
				_, answer := harness.HTTP(w.t, http.MethodPost, engine+"/duckdb", harness.Props{"table": "lake." + topic, "query": "SELECT string_agg(n, ' ') AS list FROM t"})
				if json.Unmarshal([]byte(answer), &rows) != nil {
					w.t.Fatalf("DuckDB answers %s", answer)
				}
				for _, row := range rows {
					t.addList(row.List)
				}
			}
		},
	}).on(catalog)
}

func (w *world) httpSink() *sink {
	var mu sync.Mutex
	var received [][]byte
	var isBlocked atomic.Bool
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		switch {
		case err != nil:
			w.WriteHeader(http.StatusRequestTimeout)
		case isBlocked.Load() && r.URL.Path == "/"+heldTopic:
			w.WriteHeader(http.StatusServiceUnavailable)
		case bytes.Contains(body, []byte(`"many"`)):
			w.WriteHeader(http.StatusUnprocessableEntity)
		default:
			mu.Lock()
			defer mu.Unlock()
			received = append(received, body)
		}
	})
	var server *http.Server
	address := harness.FreeAddress(w.t)
	start := func() {
		socket, err := net.Listen("tcp", address)
		harness.Check(w.t, err)
		server = &http.Server{Handler: handler}
		go func(s *http.Server) { _ = s.Serve(socket) }(server)
	}
	stop := func() { server.Close() }
	start()
	w.t.Cleanup(stop)
	return &sink{
		props:   harness.Props{"connector.class": "http", "http.api.url": "http://" + address + "/${topic}", "batch.max.size": "200", "batch.separator": "\n"},
		isTyped: true, mayRepeat: true, crash: stop, recover: start,
		block: func() { isBlocked.Store(true) }, unblock: func() { isBlocked.Store(false) },
		read: func(t *tally) {
			mu.Lock()
			defer mu.Unlock()
			for _, body := range received {
				t.addJSON(body, true)
			}
		},
	}
}
