// Package httpclient is what the sinks that speak HTTP share: TLS and proxy settings, timeouts, gzip, Retry-After and
// the rule for redirects. Its errors name a host and never a whole URL, whose path or query may be a secret.
package httpclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

const (
	maxHeaderBytes = 256 << 10

	// maxIdle is enough for many tasks to keep a connection for each request in flight.
	maxIdle = 1024

	idleTimeout = 50 * time.Second // load balancers often hang up after 60
)

// Options shape a Client.
type Options struct {
	TLS            *tls.Config
	Proxy          *url.URL // if nil, HTTPS_PROXY, HTTP_PROXY and NO_PROXY apply
	ConnectTimeout time.Duration

	Timeout    time.Duration // of a whole exchange
	TimeoutKey string        // the config key that sets it
}

// Client is safe for concurrent use.
type Client struct {
	direct   http.Client
	standard http.Client // for proxies and libraries
	proxy    func(*http.Request) (*url.URL, error)
	timeout  time.Duration
	timedOut error
}

// New returns a client, and connects to nothing.
func New(o Options) *Client {
	direct := &transport{dialer: net.Dialer{Timeout: o.ConnectTimeout}, tls: o.TLS, idle: make(map[origin][]*conn)}
	standard := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            direct.dialer.DialContext,
		TLSClientConfig:        o.TLS,
		TLSHandshakeTimeout:    o.Timeout,
		MaxIdleConns:           maxIdle,
		MaxIdleConnsPerHost:    maxIdle,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
		DisableCompression:     true,
		WriteBufferSize:        32 << 10,
	}
	if o.Proxy != nil {
		standard.Proxy = http.ProxyURL(o.Proxy)
	}
	return &Client{
		direct:   http.Client{Transport: direct, CheckRedirect: checkRedirect},
		standard: http.Client{Transport: standard, CheckRedirect: checkRedirect},
		proxy:    standard.Proxy,
		timeout:  o.Timeout,
		timedOut: fmt.Errorf("no reply within %v (%s)", o.Timeout, o.TimeoutKey),
	}
}

// Request is one call. Once Do has returned, its Body may be reused, but its Header must stay as it is.
type Request struct {
	Method string
	URL    string
	Header http.Header
	Body   []byte

	// MaxReply is how much of the reply's body is kept.
	MaxReply int64
}

// Do returns the reply, whatever its status, or an error if none came in full.
func (c *Client) Do(ctx context.Context, r Request) (*Reply, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, c.timedOut)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return nil, errors.New("the request's URL is not valid")
	}
	client := &c.direct
	if proxy, err := c.proxy(request); proxy != nil || err != nil {
		client = &c.standard
		request, _ = http.NewRequestWithContext(ctx, r.Method, r.URL, bytes.NewReader(bytes.Clone(r.Body))) // as above
	}
	request.Header = r.Header
	if host := r.Header.Get("Host"); host != "" {
		request.Host = host
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, describe(request, err)
	}
	reply := &Reply{Status: response.StatusCode, response: response}
	if response.ContentLength != 0 {
		reply.Body, err = io.ReadAll(io.LimitReader(response.Body, r.MaxReply))
	}
	if err = cmp.Or(err, response.Body.Close()); err != nil {
		return nil, describe(request, err)
	}
	return reply, nil
}

// Standard returns the client in the form that a library takes, with the same settings.
func (c *Client) Standard() *http.Client {
	standard := c.standard
	standard.Timeout = c.timeout
	return &standard
}

// Close drops the idle connections.
func (c *Client) Close() {
	c.direct.CloseIdleConnections()
	c.standard.CloseIdleConnections()
}

// IsUnreachable reports whether an error of Do says that no connection could be made, whatever the path.
func IsUnreachable(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	failure, ok := errors.AsType[*net.OpError](err)
	return untrusted || ok && failure.Op != "read" && failure.Op != "write"
}

func describe(request *http.Request, err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if strings.Contains(err.Error(), "Location header") { // it quotes the header
		err = errors.New("it redirects to a URL that is not valid")
	}
	return fmt.Errorf("%s: %w", request.URL.Host, err)
}

// checkRedirect follows none. The answer of a sign-in page would pass for delivery, and any header, the client's
// certificate and the body itself may be secrets.
func checkRedirect(next *http.Request, _ []*http.Request) error {
	return fmt.Errorf("HTTP %d redirects to %.200s%s, and no redirect is followed: check the credentials, or put the final URL in the config",
		next.Response.StatusCode, next.URL.Scheme+"://"+next.URL.Host, connect.Quote("%.200s", next.URL.EscapedPath()))
}
