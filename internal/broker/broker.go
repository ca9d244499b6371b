// Package broker is the embedded, one-node Kafka broker.
//
// Records are in the logs of package commitlog. Topics, groups, ACLs and
// transactional IDs are franz-go's kfake. That was written for tests: it trusts
// its input, and a panic in it ends the process. So it has no socket. Each client
// talks to a session of this package, which authenticates it, checks every
// request, and relays what is safe over an in-memory pipe.
package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sinkworker/sinkworker/listeners"
)

// inProcessHost is the broker's address for the worker's own clients. It is never resolved.
const (
	inProcessHost = "embedded-broker"
	inProcessPort = 9092
)

// Broker is a running broker.
type Broker struct {
	cfg    *Config
	bound  []listeners.Bound
	dir    *dataDir
	engine *engine
	apis   *apiTable

	memory     *semaphore.Weighted // for the requests being handled, in bytes
	unpacking  chan struct{}       // a slot for each batch being decompressed
	logins     *limitedLog
	complaints *limitedLog

	changingTopics sync.Mutex // held while topics are created, deleted or grown
	catalog        atomic.Pointer[catalog]
	transactions   *transactions
	readers        atomic.Pointer[func() Readers]

	ctx       context.Context // ends when Close begins
	cancel    context.CancelFunc
	closeOnce func() error

	mu          sync.Mutex
	running     sync.WaitGroup // added to under mu, and only while ctx is live
	connections int
	perAddress  map[netip.Addr]int
}

// Start locks and loads the data folder, binds the listeners and serves them
// until [Broker.Close]. ctx bounds only the start, so that the broker outlives
// the tasks that flush and commit to it during a shutdown.
func Start(ctx context.Context, cfg *Config) (_ *Broker, err error) {
	b := &Broker{
		cfg:        cfg,
		memory:     semaphore.NewWeighted(requestMemory),
		unpacking:  make(chan struct{}, min(4, runtime.GOMAXPROCS(0))),
		logins:     &limitedLog{log: cfg.log},
		complaints: &limitedLog{log: cfg.log},
		perAddress: map[netip.Addr]int{},
	}
	b.ctx, b.cancel = context.WithCancel(context.WithoutCancel(ctx))
	b.transactions = &transactions{b: b, open: map[int64]*transaction{}}
	b.closeOnce = sync.OnceValue(b.close)
	defer func() {
		if err != nil {
			err = errors.Join(err, b.Close())
		}
	}()

	if b.dir, err = openDataDir(cfg.dataDir); err != nil {
		return nil, fmt.Errorf("%s: %w", keyLogDirs, err)
	}
	if b.bound, err = listeners.Bind(ctx, cfg.listeners); err != nil {
		return nil, fmt.Errorf("%s: %w", keyListeners, err)
	}
	if err = b.load(); err != nil {
		return nil, fmt.Errorf("%s: %w", keyLogDirs, err)
	}
	for _, l := range b.bound {
		cfg.log.Info("embedded broker listening", "listener", l.Name, "protocol", string(l.Protocol), "address", l.Address())
		b.running.Go(func() { b.accept(l) })
	}
	b.every(cfg.retentionCheck, "apply retention", func() error { return b.clean(time.Now(), false) })
	b.every(min(cfg.retentionCheck, compactionCheck), "compact", func() error { return b.clean(time.Now(), true) })
	b.every(transactionCheck, "end a transaction", b.transactions.settleAll)
	return b, nil
}

func (b *Broker) load() (err error) {
	if err = b.dir.recover(b.cfg.log); err != nil {
		return err
	}
	if b.engine, err = startEngine(b.cfg, b.dir); err != nil {
		return err
	}
	if err = b.dir.syncState(); err != nil {
		return err
	}
	if b.apis, err = loadAPIs(b.engine); err != nil {
		return err
	}
	if err = b.loadLogs(); err != nil {
		return err
	}
	return b.transactions.recover()
}

// Endpoints returns the listeners that are bound, with their real ports.
func (b *Broker) Endpoints() []listeners.Listener {
	all := make([]listeners.Listener, len(b.bound))
	for i, l := range b.bound {
		all[i] = l.Listener
	}
	return all
}

// Dial connects a client to the broker in process. Such a client may do
// everything, and must use no TLS or SASL.
func (b *Broker) Dial() (net.Conn, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() != nil {
		return nil, errClosed
	}
	client, server := net.Pipe()
	b.running.Go(newInProcessSession(b, server).run)
	return client, nil
}

var errClosed = errors.New("the embedded broker is closed")

func (b *Broker) accept(l listeners.Bound) {
	for {
		conn, err := l.Socket.Accept()
		if err == nil {
			b.admit(l.Listener, conn)
			continue
		}
		if b.ctx.Err() != nil {
			return
		}
		// Typically the process is out of file descriptors, which may pass.
		b.complaints.warn("embedded broker cannot accept a connection", "listener", l.Name, "error", err)
		time.Sleep(100 * time.Millisecond)
	}
}

// admit serves a connection if the limits allow one more, and else closes it.
func (b *Broker) admit(l listeners.Listener, conn net.Conn) {
	s := newSession(b, l, conn)
	address := s.origin.Client.Addr()

	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.ctx.Err() != nil:
	case b.connections >= b.cfg.maxConnections:
		s.warn("connection refused", "cause", keyMaxConnections+" is reached")
	case b.perAddress[address] >= b.cfg.maxPerAddress:
		s.warn("connection refused", "cause", keyMaxPerAddress+" is reached")
	default:
		b.connections++
		b.perAddress[address]++
		b.running.Go(func() {
			defer b.release(address)
			s.run()
		})
		return
	}
	_ = conn.Close()
}

func (b *Broker) release(address netip.Addr) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.connections--
	if b.perAddress[address]--; b.perAddress[address] == 0 {
		delete(b.perAddress, address)
	}
}

// Close disconnects all clients, saves the broker's state and unlocks its folder.
func (b *Broker) Close() error { return b.closeOnce() }

func (b *Broker) close() error {
	b.mu.Lock()
	b.cancel()
	b.mu.Unlock()

	var errs []error
	for _, l := range b.bound {
		errs = append(errs, l.Socket.Close())
	}
	b.running.Wait() // first, because a call to a closed kfake never returns
	if b.engine != nil {
		errs = append(errs, b.engine.close())
	}
	if b.dir != nil {
		errs = append(errs, b.dir.unlock())
	}
	return errors.Join(errs...)
}
