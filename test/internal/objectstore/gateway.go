package objectstore

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// Gateway relays S3 calls to a Server, and lets a test decide the fate of each.
type Gateway struct {
	URL string // where clients connect

	t         harness.T
	target    string
	transport http.Transport
	busy      atomic.Int64

	mu      sync.Mutex
	handle  func(*Call)
	history []Call
}

// Call is one request. A handler that returns without having answered it or
// called Forward has it forwarded, and the client gets the server's reply.
type Call struct {
	Op     string // S3's name for it, such as PutObject
	Key    string
	Header http.Header
	Body   []byte
	Status int // the server's, once forwarded

	gateway *Gateway
	request *http.Request
	reply   *httptest.ResponseRecorder
	dropped bool
}

// NewGateway starts a gateway that passes every call on.
func (s *Server) NewGateway(t harness.T) *Gateway {
	g := &Gateway{t: t, target: s.URL, transport: http.Transport{DisableCompression: true}}
	server := httptest.NewServer(g)
	g.URL = server.URL
	t.Cleanup(func() {
		server.Close()
		g.transport.CloseIdleConnections()
	})
	return g
}

// Intercept has later calls go through handle, several at once. Nil ends that.
func (g *Gateway) Intercept(handle func(*Call)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.handle = handle
}

// Calls returns the calls that have ended, in that order.
func (g *Gateway) Calls() []Call {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.history)
}

// WaitIdle waits until no call is under way.
func (g *Gateway) WaitIdle() {
	g.t.Helper()
	harness.Eventually(g.t, "the gateway is idle", func() bool { return g.busy.Load() == 0 })
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.busy.Add(1)
	defer g.busy.Add(-1)
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	_, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	c := &Call{Op: operation(r, key), Key: key, Header: r.Header, Body: body, gateway: g, request: r}

	g.mu.Lock()
	handle := g.handle
	g.mu.Unlock()
	if handle != nil {
		handle(c)
	}
	if c.reply == nil && !c.dropped {
		c.Forward()
	}
	g.mu.Lock()
	g.history = append(g.history, Call{Op: c.Op, Key: c.Key, Header: c.Header, Status: c.Status})
	g.mu.Unlock()

	if c.dropped {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), c.reply.Header())
	w.WriteHeader(c.reply.Code)
	_, _ = c.reply.Body.WriteTo(w) // the client may be gone
}

func operation(r *http.Request, key string) string {
	switch query := r.URL.Query(); {
	case query.Has("uploadId"):
		return map[string]string{"PUT": "UploadPart", "POST": "CompleteMultipartUpload", "DELETE": "AbortMultipartUpload"}[r.Method]
	case query.Has("uploads"):
		return map[string]string{"POST": "CreateMultipartUpload", "GET": "ListMultipartUploads"}[r.Method]
	case key == "":
		return map[string]string{"HEAD": "HeadBucket", "GET": "ListObjectsV2", "POST": "AssumeRole"}[r.Method]
	default:
		return map[string]string{"HEAD": "HeadObject", "GET": "GetObject", "PUT": "PutObject"}[r.Method]
	}
}

// Forward has the server carry the call out, even if its client is gone.
func (c *Call) Forward() { c.send(c.outgoing()) }

// ForwardWithout is Forward as to a server that pays no heed to a header.
func (c *Call) ForwardWithout(header string) {
	out := c.outgoing()
	out.Header.Del(header)
	out.Header.Del("Authorization")
	if err := sign(out); err != nil {
		panic(err)
	}
	c.send(out)
}

func (c *Call) outgoing() *http.Request {
	out, err := http.NewRequest(c.request.Method, c.gateway.target+c.request.RequestURI, bytes.NewReader(c.Body))
	if err != nil {
		panic(err)
	}
	out.Host, out.Header = c.request.Host, c.Header.Clone() // both are signed
	return out
}

func (c *Call) send(out *http.Request) {
	response, err := c.gateway.transport.RoundTrip(out)
	if err != nil {
		c.Drop()
		return
	}
	defer response.Body.Close()
	c.Status, c.reply = response.StatusCode, httptest.NewRecorder()
	maps.Copy(c.reply.Header(), response.Header)
	c.reply.WriteHeader(response.StatusCode)
	if _, err := c.reply.Body.ReadFrom(response.Body); err != nil {
		c.Drop()
	}
}

// Fail answers with one of S3's errors.
func (c *Call) Fail(status int, code string) {
	c.reply = httptest.NewRecorder()
	c.reply.WriteHeader(status)
	fmt.Fprintf(c.reply.Body, "<Error><Code>%s</Code><Message>a test's fault</Message></Error>", code)
}

// Drop closes the connection in place of a reply.
func (c *Call) Drop() { c.dropped = true }

// Hang waits until the client gives up.
func (c *Call) Hang() {
	<-c.request.Context().Done()
	c.Drop()
}
