package harness

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
)

// Proxy relays TCP connections to a server, and breaks them on cue.
type Proxy struct {
	Address string // where clients connect

	t      T
	target string
	losing atomic.Bool
	trap   atomic.Pointer[trap]

	mu       sync.Mutex
	listener net.Listener
	links    map[*link]bool
}

// link is one relayed connection.
type link struct {
	client, server net.Conn
	sprung         atomic.Pointer[trap]
}

type trap struct {
	marker []byte
	fired  chan struct{}
}

// StartProxy starts a proxy in front of target, a host and port.
func StartProxy(t T, target string) *Proxy {
	t.Helper()
	p := &Proxy{Address: FreeAddress(t), t: t, target: target, links: map[*link]bool{}}
	p.Restore()
	t.Cleanup(func() { p.Refuse() })
	return p
}

// Cut closes the open connections and returns how many there were. New ones are still accepted.
func (p *Proxy) Cut() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	count := len(p.links)
	for l := range p.links {
		l.close()
	}
	clear(p.links)
	return count
}

// Refuse is Cut, and refuses new connections until Restore.
func (p *Proxy) Refuse() int {
	p.mu.Lock()
	if p.listener != nil {
		_ = p.listener.Close()
		p.listener = nil
	}
	p.mu.Unlock()
	return p.Cut()
}

// LoseReplies lets requests through and drops all that the server sends, until Restore.
func (p *Proxy) LoseReplies() { p.losing.Store(true) }

// LoseReplyTo lets the next request that holds marker reach the server, and closes its connection in place of the
// reply. The channel is closed when that has happened.
func (p *Proxy) LoseReplyTo(marker string) <-chan struct{} {
	next := &trap{marker: []byte(marker), fired: make(chan struct{})}
	p.trap.Store(next)
	return next.fired
}

// Restore undoes Refuse and LoseReplies. After LoseReplies it cuts the connections, whose streams have holes.
func (p *Proxy) Restore() {
	p.t.Helper()
	if p.losing.Load() {
		p.Cut()
		p.losing.Store(false)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != nil {
		return
	}
	Retry(p.t, "the proxy's port", func() (err error) {
		p.listener, err = net.Listen("tcp", p.Address)
		return err
	})
	go func(listener net.Listener) {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(listener, client)
		}
	}(p.listener)
}

func (p *Proxy) serve(from net.Listener, client net.Conn) {
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server}
	defer l.close()

	p.mu.Lock()
	refused := p.listener != from
	p.links[l] = true
	p.mu.Unlock()
	if !refused {
		go p.relayRequests(l)
		p.relayReplies(l)
	}
	p.mu.Lock()
	delete(p.links, l)
	p.mu.Unlock()
}

func (p *Proxy) relayRequests(l *link) {
	defer l.close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := l.client.Read(buffer)
		if err != nil {
			return
		}
		if set := p.trap.Load(); set != nil && bytes.Contains(buffer[:n], set.marker) && p.trap.CompareAndSwap(set, nil) {
			l.sprung.Store(set)
		}
		if _, err := l.server.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (p *Proxy) relayReplies(l *link) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := l.server.Read(buffer)
		if sprung := l.sprung.Load(); sprung != nil {
			close(sprung.fired)
			return
		}
		if err != nil {
			return
		}
		if p.losing.Load() {
			continue
		}
		if _, err := l.client.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}
