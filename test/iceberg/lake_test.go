//go:build servers

// Package iceberg tests the Iceberg plugin against Apache Iceberg's own REST
// catalog and MinIO, and reads its tables with DuckDB and pyiceberg.
package iceberg

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin"
	"github.com/sinkworker/sinkworker/test/internal/harness"
	"github.com/sinkworker/sinkworker/test/internal/lakehouse"
)

func TestMain(m *testing.M) { harness.Main(m) }

var pluginFolder = harness.Shared(lakehouse.BuildPlugin)

var class = harness.Shared(func(t harness.T) *connect.Class[connect.Sink] {
	classes := plugin.Discover(context.Background(), []string{pluginFolder(t)}, slog.Default())
	if len(classes) == 0 {
		t.Fatalf("the plugin offers no class")
	}
	return &classes[0]
})

var sharedCatalog = harness.Shared(lakehouse.StartCatalog)

func catalogURL(t harness.T) string { return sharedCatalog(t).URL }

var engineURL = harness.Shared(func(t harness.T) string { return sharedCatalog(t).StartEngine(t) })

// lake is a namespace of one test, and a gateway to the catalog for its sink.
type lake struct {
	testing.TB
	namespace string
	gateway   string
	s3        harness.Props

	intercepted atomic.Pointer[interceptor]
}

// interceptor handles a request to the catalog, and may pass it on.
type interceptor func(w http.ResponseWriter, r *http.Request, catalog http.Handler)

func newLake(t testing.TB) *lake {
	l := &lake{TB: t, namespace: strings.ReplaceAll(harness.Unique("db"), "-", "_")}
	address, err := url.Parse(catalogURL(t))
	harness.Check(t, err)
	catalog := httputil.NewSingleHostReverseProxy(address)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if handle := l.intercepted.Load(); handle != nil && *handle != nil {
			(*handle)(w, r, catalog)
		} else {
			catalog.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(gateway.Close)
	l.gateway = gateway.URL
	return l
}

func (l *lake) intercept(handle interceptor) { l.intercepted.Store(&handle) }

// refuse fails the requests whose paths hold the text.
func (l *lake) refuse(text string) {
	l.intercept(func(w http.ResponseWriter, r *http.Request, catalog http.Handler) {
		if strings.Contains(r.URL.Path, text) {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			catalog.ServeHTTP(w, r)
		}
	})
}

// props returns a connector's config, in whose values "NS" is the namespace.
func (l *lake) props(more ...harness.Props) harness.Props {
	all := harness.Props{}
	for key, value := range harness.Merge(append([]harness.Props{{
		"connector.class": "iceberg", "name": l.namespace, "iceberg.catalog.uri": l.gateway,
		"iceberg.tables": "NS.${topic}", "iceberg.control.commit.interval-ms": "0",
		"iceberg.tables.auto-create-enabled": "true", "iceberg.tables.evolve-schema-enabled": "true",
	}}, more...)...) {
		all[strings.ReplaceAll(key, "NS", l.namespace)] = strings.ReplaceAll(value, "NS", l.namespace)
	}
	return all
}

func (l *lake) call(method, path string, body any) string {
	l.Helper()
	return sharedCatalog(l).Call(l, method, "/namespaces"+path, body)
}

func (l *lake) create(table, location string, columns ...string) {
	l.Helper()
	sharedCatalog(l).CreateTable(l, l.namespace, table, location, columns...)
}

type metadata struct {
	Location  string
	Snapshots []any
	Schemas   []any
}

func (l *lake) metadata(table string) metadata {
	l.Helper()
	var answer struct{ Metadata metadata }
	harness.Check(l, json.Unmarshal([]byte(l.call(http.MethodGet, "/"+l.namespace+"/tables/"+table, nil)), &answer))
	return answer.Metadata
}

// ask has an action of testdata/engine.py done on a table, and returns its rows.
func ask[Row any](l *lake, action, table, query string) (rows []Row) {
	l.Helper()
	request := map[string]any{"table": l.namespace + "." + table}
	if query != "" {
		request["query"] = query
	}
	if l.s3 != nil {
		request["s3"] = l.s3
	}
	status, answer := harness.HTTP(l, http.MethodPost, engineURL(l)+"/"+action, request)
	if status != http.StatusOK {
		l.Fatalf("%s of %s: %s", action, table, answer)
	}
	harness.Check(l, json.Unmarshal([]byte(answer), &rows))
	return rows
}

// want checks the rows of an action, in any order.
func (l *lake) want(action, table, query string, rows ...string) {
	l.Helper()
	canonical := func(rows []json.RawMessage) (texts []string) {
		for _, row := range rows {
			var value any
			decoder := json.NewDecoder(bytes.NewReader(row))
			decoder.UseNumber()
			harness.Check(l, decoder.Decode(&value))
			text, err := json.Marshal(value)
			harness.Check(l, err)
			texts = append(texts, string(text))
		}
		slices.Sort(texts)
		return texts
	}
	var wanted []json.RawMessage
	for _, row := range rows {
		wanted = append(wanted, json.RawMessage(row))
	}
	if got, want := canonical(ask[json.RawMessage](l, action, table, query)), canonical(wanted); !slices.Equal(got, want) {
		l.Errorf("%s of %s, %q:\n got %s\nwant %s", action, table, query, got, want)
	}
}
