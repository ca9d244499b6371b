// Package lakehouse runs Apache Iceberg's own REST catalog on loopback for tests, and the engines that read its tables.
package lakehouse

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// BuildPlugin returns a folder with the Iceberg plugin: $SINKWORKER_TEST_PLUGINS, or one that it is built in.
func BuildPlugin(t harness.T) string {
	if folder := os.Getenv("SINKWORKER_TEST_PLUGINS"); folder != "" {
		return folder
	}
	folder := t.TempDir()
	harness.Go(t, filepath.Join(harness.Root(t), "connectors", "iceberg"), "build", "-ldflags=-s -w", "-o", folder+"/", "./cmd/...")
	return folder
}

// Catalog is one server, whose tables are on the local disk by default. After starting it again, call WaitReady.
type Catalog struct {
	*harness.Process
	URL string
}

// StartCatalog starts a catalog with no tables, and waits until it is ready.
func StartCatalog(t harness.T) *Catalog {
	port, folder := strconv.Itoa(harness.FreePort(t)), t.TempDir()
	c := &Catalog{harness.NewJavaIn(t, "iceberg", "RestCatalog", port, folder), "http://127.0.0.1:" + port}
	c.Dir = folder // it keeps the metadata of a table on S3 here too
	c.Start()
	c.WaitReady()
	return c
}

// WaitReady waits until the catalog's port is open.
func (c *Catalog) WaitReady() { c.WaitPort(strings.TrimPrefix(c.URL, "http://")) }

// Call makes a request to a path behind /v1, and fails the test on any error but a conflict.
func (c *Catalog) Call(t harness.T, method, path string, body any) string {
	t.Helper()
	status, answer := harness.HTTP(t, method, c.URL+"/v1"+path, body)
	if status >= http.StatusMultipleChoices && status != http.StatusConflict {
		t.Fatalf("%s %s: %d %s", method, path, status, answer)
	}
	return answer
}

// CreateTable makes a table of optional columns, each given as "name type". The location may be "".
func (c *Catalog) CreateTable(t harness.T, namespace, table, location string, columns ...string) {
	t.Helper()
	var fields []any
	for i, column := range columns {
		name, kind, _ := strings.Cut(column, " ")
		fields = append(fields, map[string]any{"id": i + 1, "name": name, "type": kind, "required": false})
	}
	request := map[string]any{"name": table, "schema": map[string]any{"type": "struct", "fields": fields}}
	if location != "" {
		request["location"] = location
	}
	c.Call(t, http.MethodPost, "/namespaces", map[string]any{"namespace": []string{namespace}})
	c.Call(t, http.MethodPost, "/namespaces/"+namespace+"/tables", request)
}

// StartEngine serves DuckDB and pyiceberg as test/iceberg/testdata/engine.py describes, and returns their URL.
func (c *Catalog) StartEngine(t harness.T) string {
	port := strconv.Itoa(harness.FreePort(t))
	python := filepath.Join(harness.ToolsDir(t), "python", "bin", "python")
	p := harness.NewProcess(t, "engine", python, filepath.Join(harness.Root(t), "test", "iceberg", "testdata", "engine.py"), port, c.URL)
	p.Dir = t.TempDir()
	p.Start()
	p.WaitPort("127.0.0.1:" + port)
	return "http://127.0.0.1:" + port
}
