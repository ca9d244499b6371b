package broker

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/auth"
	"github.com/sinkworker/sinkworker/listeners"
)

const (
	maxLoginBytes = 16 << 10 // any request before the client has logged in
	maxOtherBytes = 2 << 20  // any request but Produce

	// requestMemory bounds the large requests being handled at one time. A small
	// one goes free, so that heartbeats do not queue behind uploads.
	requestMemory = 256 << 20
	freeBytes     = 64 << 10
	// decodedGrowth is how much larger than its frame a decoded request can be,
	// except for Produce.
	decodedGrowth = 64

	// transferTimeout bounds the reading of a request that has begun, and the
	// writing of a response.
	transferTimeout = 30 * time.Second

	// maxUnanswered bounds the Produce requests of one connection that wait for the disk.
	maxUnanswered = 64
)

// A session serves one client's connection, one request at a time. Only the
// answers to Produce requests lag behind, so that several share a sync.
type session struct {
	b         *Broker
	conn      net.Conn
	inProcess bool
	listener  listeners.Listener
	origin    auth.Origin
	host      string // the broker's address for this client
	port      int32

	// Set by authenticate.
	principal  auth.Principal
	restricted bool // ACLs apply
	engine     *pipe

	replies    chan func() frame
	unanswered sync.WaitGroup

	held    int64           // of the broker's memory, for the current request
	denials map[string]bool // those already logged
}

func newSession(b *Broker, l listeners.Listener, conn net.Conn) *session {
	host, port := b.cfg.advertised.For(l.Name, addrPort(conn.LocalAddr()))
	origin := auth.Origin{Listener: l.Name, Client: addrPort(conn.RemoteAddr())}
	return &session{b: b, conn: conn, listener: l, origin: origin, host: host, port: int32(port)}
}

func newInProcessSession(b *Broker, conn net.Conn) *session {
	return &session{b: b, conn: conn, inProcess: true, origin: auth.Origin{Listener: "in-process"}, host: inProcessHost, port: inProcessPort}
}

func addrPort(addr net.Addr) netip.AddrPort {
	parsed, _ := netip.ParseAddrPort(addr.String()) // TCP addresses always parse
	return netip.AddrPortFrom(parsed.Addr().Unmap(), parsed.Port())
}

func (s *session) run() {
	defer s.closeWithBroker(s.conn)()
	defer func() {
		if cause := recover(); cause != nil { // a custom principal builder runs here too
			s.b.complaints.error("connection closed by a panic", s.attrs("panic", cause, "stack", string(debug.Stack()))...)
		}
	}()

	if err := s.authenticate(); err != nil {
		s.report("login failed", err)
		return
	}
	defer s.closeWithBroker(s.engine)()
	s.replies = make(chan func() frame, maxUnanswered)
	var replier sync.WaitGroup
	replier.Go(s.reply)
	defer replier.Wait()
	defer close(s.replies)
	for {
		if err := s.serveRequest(); err != nil {
			s.report("connection closed", err)
			return
		}
	}
}

// replyLater queues a wait for the disk, which returns the answer or nil.
func (s *session) replyLater(wait func() frame) {
	s.unanswered.Add(1)
	s.replies <- wait
}

func (s *session) reply() {
	for wait := range s.replies {
		if answer := wait(); answer != nil && s.send(answer) != nil {
			_ = s.conn.Close() // which ends the session at its next read
		}
		s.unanswered.Done()
	}
}

func (s *session) send(answer frame) error {
	s.allow(s.conn.SetWriteDeadline, transferTimeout)
	_, err := s.conn.Write(answer)
	return err
}

// closeWithBroker closes c when the broker closes or done is called.
func (s *session) closeWithBroker(c io.Closer) (done func()) {
	stop := context.AfterFunc(s.b.ctx, func() { _ = c.Close() })
	return func() {
		stop()
		_ = c.Close()
	}
}

var errIdle = errors.New("the connection is idle")

func (s *session) serveRequest() error {
	var head [sizeBytes + 2]byte // the size and the API key
	s.allow(s.conn.SetReadDeadline, s.b.cfg.idleTimeout)
	if _, err := io.ReadFull(s.conn, head[:]); errors.Is(err, os.ErrDeadlineExceeded) {
		return errIdle
	} else if err != nil {
		return err
	}

	size := int64(binary.BigEndian.Uint32(head[:]))
	limit, cost := int64(s.b.cfg.maxRequestBytes), size
	if key := kmsg.Key(binary.BigEndian.Uint16(head[sizeBytes:])); key != kmsg.Produce && !s.inProcess {
		limit, cost = min(limit, maxOtherBytes), size*decodedGrowth
	}
	if size < 2 || size > limit {
		return sizeError(head[:], limit)
	}
	if size > freeBytes && !s.inProcess {
		if err := s.b.memory.Acquire(s.b.ctx, cost); err != nil {
			return err
		}
		s.held = cost
		defer s.releaseMemory()
	}

	s.allow(s.conn.SetReadDeadline, transferTimeout)
	f, err := readRest(s.conn, head[:])
	if err != nil {
		return err
	}
	req, err := parseRequest(f, s.b.apis)
	if err != nil {
		return err
	}
	if kmsg.Key(req.message.Key()) != kmsg.Produce {
		s.unanswered.Wait()
	}
	response, err := s.handle(req)
	if err != nil || response == nil {
		return err
	}
	s.releaseMemory()
	return s.send(response)
}

func (s *session) releaseMemory() {
	if s.held > 0 {
		s.b.memory.Release(s.held)
		s.held = 0
	}
}

// allow gives the client that long from now for what comes next.
func (s *session) allow(setDeadline func(time.Time) error, d time.Duration) {
	if !s.inProcess {
		_ = setDeadline(time.Now().Add(d)) // fails only once closed, as the next read then does
	}
}

// sizeError explains a size that is out of bounds. Most are the start of another protocol.
func sizeError(head []byte, limit int64) error {
	switch string(head[:sizeBytes]) {
	case "GET ", "POST", "PUT ", "HEAD", "DELE", "PRI ":
		return errors.New("the client speaks HTTP, and this is a Kafka listener")
	}
	if head[0] == 0x16 && head[1] == 3 {
		return errors.New("the client speaks TLS, and this listener does not")
	}
	return fmt.Errorf("a request of %d bytes is outside the limit of %d", binary.BigEndian.Uint32(head), limit)
}

// report logs why a connection ends, unless the client or the broker just left.
func (s *session) report(message string, err error) {
	for _, everyday := range []error{io.EOF, io.ErrClosedPipe, net.ErrClosed, errIdle, syscall.ECONNRESET, syscall.EPIPE} {
		if errors.Is(err, everyday) {
			return
		}
	}
	if s.b.ctx.Err() == nil {
		s.warn(message, "cause", err)
	}
}

func (s *session) warn(message string, attrs ...any) {
	s.b.complaints.warn(message, s.attrs(attrs...)...)
}

// attrs puts who the client is before more attributes of a log line.
func (s *session) attrs(more ...any) []any {
	attrs := []any{"listener", s.origin.Listener}
	if s.principal != (auth.Principal{}) {
		attrs = append(attrs, "principal", s.principal.String())
	}
	if !s.inProcess {
		attrs = append(attrs, "client", s.origin.Client.String())
	}
	return append(attrs, more...)
}
