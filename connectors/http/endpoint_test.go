package http

import (
	"compress/gzip"
	"context"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

const (
	confluentClass = "io.confluent.connect.http.HttpSinkConnector"
	aivenClass     = "io.aiven.kafka.connect.http.HttpSinkConnector"
)

type props = map[string]string

// call is a request as the endpoint saw it.
type call struct {
	method, uri, body string
	header            http.Header
}

// endpoint keeps the calls that it accepts.
type endpoint struct {
	*httptest.Server
	mu     sync.Mutex
	answer func(call, http.Header) int // nil accepts all
	calls  []call
}

func newEndpoint(t *testing.T, answer func(call, http.Header) int) *endpoint {
	e := &endpoint{answer: answer}
	e.Server = httptest.NewServer(e)
	t.Cleanup(e.Close)
	return e
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var from io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		from, _ = gzip.NewReader(r.Body)
	}
	body, _ := io.ReadAll(from)
	c, status := call{r.Method, r.RequestURI, string(body), r.Header}, http.StatusOK
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.answer != nil {
		status = e.answer(c, w.Header())
	}
	if w.WriteHeader(status); status < 300 {
		e.calls = append(e.calls, c)
	}
}

func (e *endpoint) accepted() []call {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.calls)
}

func classNamed(name string) *connect.Class[connect.Sink] {
	var registry connect.Registry
	Register(&registry)
	class, _ := registry.Sinks.Find(name)
	return class
}

func build(t testing.TB, class, url string, more props) connect.Sink {
	t.Helper()
	all := props{urlKey: url, "http.url": url, "http.authorization.type": "none"}
	maps.Copy(all, more)
	s, problems := classNamed(class).Build(all)
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.(io.Closer).Close() })
	return s
}

// write hands the records to a new writer, and returns the indexes of those that it rejects.
func write(t testing.TB, s connect.Sink, records ...connect.Record) (rejected []int, err error) {
	w, _ := s.Open(t.Context(), connect.Task{Log: slog.New(slog.DiscardHandler)})
	defer w.Close()
	err = w.Write(t.Context(), &connect.Batch{Records: records, Reject: func(_ context.Context, rejections ...connect.Rejection) error {
		for _, r := range rejections {
			rejected = append(rejected, r.Index)
		}
		return nil
	}})
	return rejected, err
}

func text(s string) connect.Data { return connect.Data{Value: connect.StringValue(s)} }

func recordsOf(values ...connect.Data) (records []connect.Record) {
	for i, value := range values {
		records = append(records, connect.Record{
			Origin: connect.Partition{Topic: "in", Index: 2}, Offset: int64(i), Topic: "out", Key: text("k$1"), Value: value,
		})
	}
	return records
}
