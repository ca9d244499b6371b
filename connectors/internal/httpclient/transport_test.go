package httpclient

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const (
	accepted = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
	hangUp   = "<hang up>"
)

// script is a server that answers each request with the next text, as it is.
type script struct {
	url                   string
	client                *Client
	connections, requests atomic.Int32
	hungUp                chan struct{}
}

func play(t *testing.T, scheme string, replies ...string) *script {
	keys := httptest.NewUnstartedServer(nil)
	keys.StartTLS()
	defer keys.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if scheme == "https" {
		listener = tls.NewListener(listener, keys.TLS)
	}
	s := &script{
		url: scheme + "://" + listener.Addr().String(), hungUp: make(chan struct{}, len(replies)),
		client: New(Options{Timeout: time.Minute, TLS: keys.Client().Transport.(*http.Transport).TLSClientConfig}),
	}
	t.Cleanup(func() { listener.Close(); s.client.Close() })
	answer := func(c net.Conn) {
		defer c.Close()
		for reader := bufio.NewReader(c); ; {
			r, err := http.ReadRequest(reader)
			if err != nil {
				return
			}
			if body, _ := io.ReadAll(r.Body); string(body) != "body" {
				t.Errorf("the server got %q", body)
			}
			reply, last := strings.CutSuffix(replies[s.requests.Add(1)-1], hangUp)
			if _, _ = io.WriteString(c, reply); last {
				c.Close()
				s.hungUp <- struct{}{}
			}
		}
	}
	go func() {
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			s.connections.Add(1)
			go answer(c)
		}
	}()
	return s
}

func (s *script) post(t *testing.T, header http.Header) string {
	reply, err := s.client.Do(t.Context(), Request{Method: http.MethodPost, URL: s.url, Header: header, Body: []byte("body"), MaxReply: 10})
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(reply.Status, " ", string(reply.Body))
}

func TestAConnectionIsUsedAgainOnlyAfterACleanReply(t *testing.T) {
	for name, c := range map[string]struct {
		reply, want string
		connections int32
	}{
		"plain":         {accepted, "200 ok", 1},
		"empty":         {"HTTP/1.1 204 No Content\r\n\r\n", "204 ", 1},
		"chunked":       {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nA: b\r\n\r\n", "200 ok", 1},
		"interim":       {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\n\r\n" + accepted, "200 ok", 1},
		"closing":       {"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n", "200 ", 2},
		"to the end":    {"HTTP/1.0 200 OK\r\n\r\nok" + hangUp, "200 ok", 2},
		"hung up after": {accepted + hangUp, "200 ok", 2},
		"two replies":   {accepted + "HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n", "200 ok", 2},
		"long":          {"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n0123456789", "200 0123456789", 2},
		"switching":     {"HTTP/1.1 101 Switching Protocols\r\n\r\n", "101 ", 2},
		"cut short":     {"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nok" + hangUp, "unexpected EOF", 2},
		"none":          {hangUp, "EOF", 2},
		"not HTTP":      {"hello\r\n", "malformed HTTP", 2},
		"long headers":  {"HTTP/1.1 200 OK\r\nA: " + strings.Repeat("a", maxHeaderBytes), "headers are longer", 2},
		"ever interim":  {strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", maxHeaderBytes/20), "headers are longer", 2},
	} {
		for _, scheme := range []string{"http", "https"} {
			t.Run(name+" "+scheme, func(t *testing.T) {
				s := play(t, scheme, c.reply, accepted)
				if got := s.post(t, nil); !strings.Contains(got, c.want) {
					t.Errorf("got %q, want %q", got, c.want)
				}
				if strings.HasSuffix(c.reply, hangUp) {
					<-s.hungUp
				}
				if got := s.post(t, nil); got != "200 ok" || s.connections.Load() != c.connections {
					t.Errorf("the next request got %q on connection %d, want %d", got, s.connections.Load(), c.connections)
				}
			})
		}
	}
}

func TestOnlyAnUnansweredRequestWithAKeyIsRepeated(t *testing.T) {
	keyed := http.Header{"Idempotency-Key": {"k"}}
	for _, c := range []struct {
		header   http.Header
		replies  []string
		succeeds bool
	}{
		{keyed, []string{accepted, hangUp, accepted}, true},
		{keyed, []string{accepted, hangUp, hangUp}, false},
		{keyed, []string{accepted, "HTTP/1.1 2" + hangUp}, false},
		{nil, []string{accepted, hangUp}, false},
	} {
		s := play(t, "http", append(c.replies, accepted)...)
		s.post(t, c.header)
		if got := s.post(t, c.header); (got == "200 ok") != c.succeeds || int(s.requests.Load()) != len(c.replies) {
			t.Errorf("%q with %v: got %q after %d requests", c.replies, c.header, got, s.requests.Load())
		}
	}
}

func TestAHeaderWithALineBreakIsNotSent(t *testing.T) {
	s := play(t, "http", accepted)
	if got := s.post(t, http.Header{"Authorization": {"sesame\n"}}); !strings.Contains(got, "control character") || strings.Contains(got, "sesame") {
		t.Errorf("got %q", got)
	}
}

func TestABodyMayBeReusedAfterAnEarlyReply(t *testing.T) {
	for _, proxied := range []bool{false, true} {
		answered, intact := make(chan struct{}), make(chan bool, 1)
		address := serve(t, func(w http.ResponseWriter, r *http.Request) {
			early := http.NewResponseController(w)
			_ = early.EnableFullDuplex()
			w.Header().Set("Content-Length", "0")
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			_ = early.Flush()
			<-answered
			body, _ := io.ReadAll(r.Body) // the client may hang up before the end
			intact <- bytes.Count(body, []byte("a")) == len(body)
		})
		options := Options{Timeout: time.Minute}
		if proxied {
			options.Proxy, _ = url.Parse(address)
		}
		client, body := New(options), bytes.Repeat([]byte("a"), 32<<20) // more than the sockets hold
		reply, err := client.Do(t.Context(), Request{Method: http.MethodPost, URL: address, Header: http.Header{}, Body: body})
		if err != nil || reply.Status != http.StatusRequestEntityTooLarge {
			t.Errorf("got %v and %v", reply, err)
		}
		clear(body)
		close(answered)
		if !<-intact {
			t.Errorf("the body was read after the call; through a proxy: %v", proxied)
		}
		client.Close()
	}
}

func TestAnEarlySuccessCountsOnlyIfTheWholeBodyIsTaken(t *testing.T) {
	body := make([]byte, 32<<20)
	for _, echoes := range []bool{true, false} {
		address := serve(t, func(w http.ResponseWriter, r *http.Request) {
			early := http.NewResponseController(w)
			if echoes {
				_ = early.EnableFullDuplex()
				_, _ = io.Copy(w, r.Body)
			} else if c, _, err := early.Hijack(); err == nil {
				_, _ = io.WriteString(c, accepted)
				c.Close()
			}
		})
		client := New(Options{Timeout: time.Minute})
		if _, err := client.Do(t.Context(), Request{Method: http.MethodPost, URL: address, Body: body, MaxReply: 10}); (err == nil) != echoes {
			t.Errorf("a server that reads the body: %v; got %v", echoes, err)
		}
		client.Close()
	}
}
