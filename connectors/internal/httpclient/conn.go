package httpclient

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	// A body up to this size fits into the sockets' buffers, whether or not the server reads it. A larger one is
	// written by another goroutine, since a server may answer before it has the whole.
	maxInlineBytes = 16 << 10

	// lag is how long a write may go on after a refusal, and a reply may take after its write has failed.
	lag = 200 * time.Millisecond
)

var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 128<<10) }}

// conn is one HTTP/1.1 connection. Package net/http writes and parses its messages.
type conn struct {
	socket  *socket
	stream  net.Conn // the socket, or TLS over it
	limit   io.LimitedReader
	reader  *bufio.Reader
	written chan error  // gets each request's outcome
	expiry  *time.Timer // runs while it is idle
}

func newConn(s *socket, stream net.Conn) *conn {
	c := &conn{socket: s, stream: stream, limit: io.LimitedReader{R: stream}, written: make(chan error, 1)}
	c.reader = bufio.NewReader(&c.limit)
	return c
}

// exchange also reports whether any of a reply came. Once it has failed, or the reply's body is closed, the request is
// no longer read, and the connection is closed or given to keep.
func (c *conn) exchange(r *http.Request, keep func()) (_ *http.Response, answered bool, err error) {
	ctx := r.Context()
	detach := context.AfterFunc(ctx, func() { c.socket.Close() })
	if r.ContentLength <= maxInlineBytes {
		c.write(r)
	} else {
		go c.write(r)
	}
	response, err := c.read(r)
	if err != nil {
		detach()
		c.socket.Close()
		if writeErr := <-c.written; errors.Is(err, os.ErrDeadlineExceeded) {
			err = cmp.Or(writeErr, err)
		}
		return nil, c.limit.N < maxHeaderBytes, cmp.Or(context.Cause(ctx), err)
	}
	response.Body = &replyBody{
		conn: c, ctx: ctx, detach: detach, keep: keep, content: response.Body, ended: response.Body == http.NoBody,
		accepts: response.StatusCode/100 == 2,
		last:    response.Close || response.StatusCode < http.StatusOK || httpguts.HeaderValuesContainsToken(r.Header["Connection"], "close"),
	}
	return response, true, nil
}

func (c *conn) write(r *http.Request) {
	w := writers.Get().(*bufio.Writer)
	w.Reset(c.stream)
	err := r.Write(w)
	if err == nil {
		err = w.Flush()
	}
	w.Reset(nil)
	writers.Put(w)
	if err != nil {
		_ = c.socket.SetReadDeadline(time.Now().Add(lag)) // it fails only if the socket is closed
	}
	c.written <- err
}

// read passes over interim replies, which count towards the limit.
func (c *conn) read(r *http.Request) (*http.Response, error) {
	for c.limit.N = maxHeaderBytes; ; {
		switch response, err := http.ReadResponse(c.reader, r); {
		case err != nil && c.limit.N == 0:
			return nil, fmt.Errorf("the reply's headers are longer than %d bytes", maxHeaderBytes)
		case err != nil:
			return nil, err
		case response.StatusCode/100 != 1 || response.StatusCode == http.StatusSwitchingProtocols:
			c.limit.N = math.MaxInt64
			return response, nil
		}
	}
}

// isSilent reports whether the server has neither hung up nor sent anything that could pass for the next reply.
func (c *conn) isSilent() bool {
	c.socket.polling = true
	_, err := c.reader.Peek(1)
	c.socket.polling = false
	return errors.Is(err, os.ErrDeadlineExceeded)
}

// socket is a TCP connection that can be read without waiting, which a past deadline would not even try.
type socket struct {
	net.Conn
	polling bool
}

func (s *socket) Read(p []byte) (n int, err error) {
	if !s.polling {
		return s.Conn.Read(p)
	}
	raw, err := s.Conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return 0, err
	}
	switch closed := raw.Control(func(fd uintptr) { n, err = syscall.Read(int(fd), p) }); {
	case errors.Is(err, syscall.EAGAIN):
		return 0, os.ErrDeadlineExceeded // the one error that TLS recovers from
	case n <= 0:
		return 0, cmp.Or(closed, err, io.EOF)
	}
	return n, nil
}

// replyBody never closes its content, which would read it to its end.
type replyBody struct {
	conn    *conn // nil once it is closed
	ctx     context.Context
	detach  func() bool
	keep    func()
	content io.Reader

	accepts, last, ended bool
}

func (b *replyBody) Read(p []byte) (int, error) {
	n, err := b.content.Read(p)
	if b.ended = errors.Is(err, io.EOF); err != nil && !b.ended {
		err = cmp.Or(context.Cause(b.ctx), err)
	}
	return n, err
}

// Close waits for the request's write. It fails if the server has accepted a request that it did not get in full.
func (b *replyBody) Close() error {
	c := b.conn
	if b.conn = nil; c == nil {
		return nil
	}
	switch {
	case len(c.written) > 0:
	case !b.accepts:
		defer time.AfterFunc(lag, func() { c.socket.Close() }).Stop()
	case !b.ended:
		go func() { _, _ = io.Copy(io.Discard, b.content) }() // a server that echoes reads no faster than we do
	}
	err := <-c.written
	if b.detach() && err == nil && b.ended && !b.last {
		b.keep()
		return nil
	}
	if c.socket.Close(); err != nil && b.accepts {
		return fmt.Errorf("it answered before it had the whole request, and did not take the rest: %w", cmp.Or(context.Cause(b.ctx), err))
	}
	return nil
}
