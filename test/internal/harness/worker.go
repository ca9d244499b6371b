package harness

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
)

// Worker is a sinkworker or Java Connect process. Starting it again keeps its configs, ports and state.
type Worker struct {
	*Process
	Props Props  // its config, with what the harness filled in
	URL   string // of its REST API, with no slash at the end
}

// NewWorker prepares "sinkworker run" without starting it. Unless props sets them, it gets a free REST port, its own
// state.dir and 30 s for a task's last flush, and without bootstrap.servers a free port for its embedded broker.
func NewWorker(t T, props Props, connectors ...Props) *Worker {
	t.Helper()
	dir := t.TempDir()
	defaults := Props{
		"state.dir": filepath.Join(dir, "state"),
		// On a busy machine the default would cut short the last flush of a stop, a pause or a rebalance.
		"task.shutdown.graceful.timeout.ms": "30000",
	}
	if props["bootstrap.servers"] == "" {
		defaults["broker.listeners"] = "PLAINTEXT://" + FreeAddress(t)
	}
	w := newWorker(t, NewProcess(t, "sinkworker", Binary(t), "run"), Merge(defaults, props), connectors)
	w.Dir = dir
	return w
}

// StartWorker starts a [NewWorker], and does not wait for it.
func StartWorker(t T, props Props, connectors ...Props) *Worker {
	t.Helper()
	w := NewWorker(t, props, connectors...)
	w.Start()
	return w
}

// StartWorker starts a sinkworker that reads from this cluster.
func (k *Kafka) StartWorker(props Props, connectors ...Props) *Worker {
	k.t.Helper()
	return StartWorker(k.t, Merge(Props{"bootstrap.servers": k.Bootstrap}, props), connectors...)
}

func newWorker(t T, process *Process, props Props, connectors []Props) *Worker {
	t.Helper()
	props = Merge(Props{"listeners": "HTTP://" + FreeAddress(t)}, props)
	process.Args = append(process.Args, WriteProps(t, "worker", props))
	for i, connector := range connectors {
		process.Args = append(process.Args, WriteProps(t, fmt.Sprint("connector-", i), connector))
	}
	first, _, _ := strings.Cut(props["listeners"], ",")
	return &Worker{Process: process, Props: props, URL: strings.ToLower(first)}
}

// WaitREST waits until the REST API's port is open.
func (w *Worker) WaitREST() {
	w.t.Helper()
	w.WaitPort(hostAndPort(w.URL))
}

// REST calls the worker's API as [HTTP] does, once its port is open.
func (w *Worker) REST(method, path string, body any) (int, string) {
	w.t.Helper()
	w.WaitREST()
	return HTTP(w.t, method, w.URL+path, body)
}

// WaitAnswer waits until the API's answer to a GET holds all the parts.
func (w *Worker) WaitAnswer(path string, parts ...string) {
	w.t.Helper()
	w.WaitFor(fmt.Sprintf("%s holds %q", path, parts), func() error {
		_, answer := w.REST(http.MethodGet, path, nil)
		for _, part := range parts {
			if !strings.Contains(answer, part) {
				return errors.New(answer)
			}
		}
		return nil
	})
}

// Broker waits for the first listener of the worker's embedded broker, which must be PLAINTEXT, and attaches to it.
func (w *Worker) Broker() *Kafka {
	w.t.Helper()
	first, _, _ := strings.Cut(w.Props["broker.listeners"], ",")
	w.WaitPort(hostAndPort(first))
	return Attach(w.t, hostAndPort(first))
}

func hostAndPort(listener string) string {
	_, address, _ := strings.Cut(listener, "://")
	return address
}
