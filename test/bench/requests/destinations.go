package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/sinkworker/sinkworker/test/internal/harness"
	"github.com/sinkworker/sinkworker/test/internal/searchserver"
)

// destination takes one run after another.
type destination struct {
	props      harness.Props // the sink's keys
	urlKey     string        // the one of them that says where it is
	mode, url  string        // for the bare loop
	reset      func()
	progress   func() int64 // cheap
	finalCount func() int64
}

// toEndpoint counts the lines that it is sent.
func toEndpoint(t harness.T, _ string, batchSize int) destination {
	var count atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body := bytes.NewBuffer(make([]byte, 0, r.ContentLength+bytes.MinRead))
		if _, err := io.Copy(body, r.Body); err == nil {
			count.Add(int64(bytes.Count(body.Bytes(), []byte("\n"))))
		}
	}))
	t.Cleanup(server.Close)
	return destination{
		props: harness.Props{
			"connector.class": "http", "http.api.url": server.URL, "headers": "Content-Type:application/json",
			"batch.max.size": fmt.Sprint(batchSize), "batch.separator": "\n", "batch.suffix": "\n",
		},
		urlKey: "http.api.url", mode: "http", url: server.URL,
		reset: func() { count.Store(0) }, progress: count.Load, finalCount: count.Load,
	}
}

func toIndex(product searchserver.Product) func(harness.T, string, int) destination {
	return func(t harness.T, index string, batchSize int) destination {
		server := searchserver.Start(t, product, searchserver.Options{FullJIT: true})
		return destination{
			props:  harness.Merge(server.Props(), harness.Props{"connector.class": "elasticsearch", "batch.size": fmt.Sprint(batchSize)}),
			urlKey: "connection.url", mode: "bulk", url: server.URL + "/_bulk?filter_path=error,items.*.status,items.*.error",
			reset: func() {
				server.Call(t, http.MethodDelete, "/"+index+"?ignore_unavailable=true", "", nil)
				server.Call(t, http.MethodPut, "/"+index, "", nil)
			},
			progress: func() int64 {
				var stats struct {
					All struct {
						Primaries struct{ Indexing map[string]json.RawMessage }
					} `json:"_all"`
				}
				server.Call(t, http.MethodGet, "/"+index+"/_stats/indexing", "", &stats)
				var total int64
				_ = json.Unmarshal(stats.All.Primaries.Indexing["index_total"], &total) // absent while the shard starts
				return total
			},
			finalCount: func() int64 {
				var reply struct{ Count int64 }
				server.Call(t, http.MethodPost, "/"+index+"/_refresh", "", nil)
				server.Call(t, http.MethodGet, "/"+index+"/_count", "", &reply)
				return reply.Count
			},
		}
	}
}
