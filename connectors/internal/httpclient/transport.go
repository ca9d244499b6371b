package httpclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
)

// transport makes each exchange on its caller's goroutine. That of net/http passes it through two others, which costs
// more than a small request does, and may go on reading a body after the call. It knows no proxy.
type transport struct {
	dialer net.Dialer
	tls    *tls.Config

	mu   sync.Mutex
	idle map[origin][]*conn // never more than were once in use together
}

type origin struct{ scheme, host string }

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	for name, values := range r.Header {
		for _, value := range values {
			if !httpguts.ValidHeaderFieldValue(value) {
				return nil, fmt.Errorf("the header %s holds a control character", name)
			}
		}
	}
	ctx, to := r.Context(), origin{r.URL.Scheme, r.URL.Host}
	for ctx.Err() == nil {
		c, err := t.take(to), error(nil)
		reused := c != nil
		if !reused {
			if c, err = t.dial(ctx, r.URL); err != nil {
				return nil, cmp.Or(context.Cause(ctx), err)
			}
		}
		response, answered, err := c.exchange(r, func() { t.keep(to, c) })
		if err == nil || !reused || answered || !isRepeatable(r) {
			return response, err
		}
		// The server may have hung up on an idle connection just as the request left.
		r = r.Clone(ctx)
		if r.Body, err = r.GetBody(); err != nil {
			return nil, err
		}
	}
	return nil, context.Cause(ctx)
}

// isRepeatable follows net/http.
func isRepeatable(r *http.Request) bool {
	return r.Method == http.MethodGet || r.Method == http.MethodHead || r.Header["Idempotency-Key"] != nil || r.Header["X-Idempotency-Key"] != nil
}

func (t *transport) dial(ctx context.Context, u *url.URL) (*conn, error) {
	address, err := httpguts.PunycodeHostPort(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])))
	if err != nil {
		return nil, err
	}
	tcp, err := t.dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: tcp}
	if u.Scheme == "http" {
		return newConn(s, s), nil
	}
	config := cmp.Or(t.tls.Clone(), new(tls.Config))
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(address) // it was just dialled
	}
	secured := tls.Client(s, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		tcp.Close()
		return nil, err
	}
	return newConn(s, secured), nil
}

// take returns the idle connection that was used last and is still good, or nil.
func (t *transport) take(to origin) *conn {
	for {
		t.mu.Lock()
		idle := t.idle[to]
		if len(idle) == 0 {
			t.mu.Unlock()
			return nil
		}
		c := idle[len(idle)-1]
		idle[len(idle)-1], t.idle[to] = nil, idle[:len(idle)-1]
		t.mu.Unlock()
		if c.expiry.Stop() && c.isSilent() {
			return c
		}
		c.socket.Close()
	}
}

func (t *transport) keep(to origin, c *conn) {
	if c.expiry == nil {
		c.expiry = time.AfterFunc(idleTimeout, func() { c.stream.Close() })
	} else {
		c.expiry.Reset(idleTimeout)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.idle[to] = append(t.idle[to], c)
}

func (t *transport) CloseIdleConnections() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, idle := range t.idle {
		for _, c := range idle {
			c.expiry.Stop()
			c.stream.Close()
		}
	}
	clear(t.idle)
}
