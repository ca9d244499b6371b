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

// task notes what a writer holds and rejects.
type task struct {
	testing.TB
	writer   connect.Writer
	hurry    chan struct{}
	held     map[connect.Partition]error
	rejected []int // offsets
}

func openTask(t testing.TB, s connect.Sink) *task {
	task := &task{TB: t, held: map[connect.Partition]error{}}
	task.writer, _ = s.Open(t.Context(), connect.Task{
		Log: slog.New(slog.DiscardHandler), Warn: func(connect.Warning) {},
		Hold: func(p connect.Partition, _ int64, cause error) { task.held[p] = cause },
	})
	return task
}

func (t *task) write(records []connect.Record) (cuts connect.Offsets, err error) {
	batch := &connect.Batch{Records: records, Next: connect.Offsets{}, Hurry: t.hurry}
	for _, r := range records {
		batch.Next[r.Origin] = r.Offset + 1
	}
	batch.Reject = func(_ context.Context, rejections ...connect.Rejection) error {
		for _, r := range rejections {
			t.rejected = append(t.rejected, int(records[r.Index].Offset))
		}
		return nil
	}
	err = t.writer.Write(t.Context(), batch)
	return batch.Cuts(), err
}

// drain offers what was cut again, until an error or a hold. It returns the records that are left.
func (t *task) drain(records []connect.Record) ([]connect.Record, error) {
	for len(records) > 0 {
		cuts, err := t.write(records)
		if err != nil {
			return records, err
		}
		records = slices.DeleteFunc(slices.Clone(records), func(r connect.Record) bool {
			next, cut := cuts[r.Origin]
			return !cut || r.Offset < next
		})
		for _, cause := range t.held {
			return records, cause
		}
	}
	return nil, nil
}

// write hands the records to a new writer, and returns the offsets of those that it rejects.
func write(t testing.TB, s connect.Sink, records ...connect.Record) (rejected []int, err error) {
	task := openTask(t, s)
	_, err = task.drain(records)
	return task.rejected, err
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
