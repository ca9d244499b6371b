package broker

import (
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// engine is kfake, reachable only through pipes. It never sees a record.
//
// kfake applies ACLs to the user that a connection logged in as. So with ACLs on,
// each pipe logs in under its client's principal, with a password that is made
// up for this process and that no client ever sees.
type engine struct {
	*kfake.Cluster
	dir   *dataDir
	pipes *pipeListener
	log   *engineLog

	acls     bool
	root     string // the super user's name: random, so that no principal has it
	password string

	mu     sync.Mutex
	logins map[string]bool // the principals that kfake knows
}

func startEngine(cfg *Config, dir *dataDir) (*engine, error) {
	e := &engine{
		dir:      dir,
		pipes:    &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})},
		log:      &engineLog{lines: limitedLog{log: cfg.log}},
		acls:     cfg.acls,
		root:     rand.Text(),
		password: rand.Text(),
		logins:   map[string]bool{},
	}
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 12)    // sessions answer it, by the topics' names
	versions.SetMaxKeyVersion(kmsg.ApiVersions.Int16(), 4) // sessions answer it, and know no later one

	configs := maps.Clone(cfg.engine)
	configs["default.replication.factor"] = "1"
	configs["group.max.size"] = "1000"
	configs["group.consumer.heartbeat.interval.ms"] = "1000"

	var clusterID [16]byte // kfake keeps the one that it finds in the folder
	_, _ = rand.Read(clusterID[:])
	opts := []kfake.Opt{
		kfake.NumBrokers(1),
		kfake.ListenFn(func(_, _ string) (net.Listener, error) { return e.pipes, nil }),
		kfake.DataDir(cfg.dataDir),
		kfake.ClusterID(base64.RawURLEncoding.EncodeToString(clusterID[:])),
		kfake.DefaultNumPartitions(int(cfg.partitions)),
		kfake.MaxVersions(versions),
		kfake.BrokerConfigs(configs),
		kfake.WithLogger(e.log),
	}
	if cfg.acls {
		opts = append(opts, kfake.EnableSASL(), kfake.EnableACLs(), kfake.Superuser("PLAIN", e.root, e.password))
	}
	var err error
	if e.Cluster, err = kfake.NewCluster(opts...); err != nil {
		_ = e.pipes.Close()
		return nil, fmt.Errorf("load %s: %w", cfg.dataDir, err)
	}
	return e, nil
}

func (e *engine) close() error {
	// kfake would save a snapshot of each of its empty partitions, all at once and
	// with a descriptor for each. A file in the place of their folder prevents that.
	blocker := e.dir.file(enginePartitions)
	err := errors.Join(os.RemoveAll(blocker), os.WriteFile(blocker, nil, 0o600))
	before := e.log.failedWrites.Load()
	e.Close()
	if e.log.failedWrites.Load() != before {
		err = errors.Join(err, errors.New("the embedded broker could not save its state; the log says why"))
	}
	return errors.Join(err, os.Remove(blocker), e.dir.syncState())
}

// connect returns a pipe that may do everything.
func (e *engine) connect(client netip.AddrPort) (*pipe, error) {
	return e.open(client, plain.Auth{User: e.root, Pass: e.password}.AsMechanism())
}

// connectAs returns a pipe that may do what ACLs allow User:name at that address.
func (e *engine) connectAs(name string, client netip.AddrPort) (*pipe, error) {
	name = escapePrincipal(name)
	if err := e.register(name); err != nil {
		return nil, fmt.Errorf("register the principal: %w", err)
	}
	return e.open(client, scram.Auth{User: name, Pass: e.password}.AsSha256Mechanism())
}

func (e *engine) open(client netip.AddrPort, login sasl.Mechanism) (*pipe, error) {
	ours, theirs := net.Pipe()
	select {
	case e.pipes.conns <- addressedConn{theirs, javaAddr(client)}:
	case <-e.pipes.closed:
		return nil, errClosed
	}
	p := &pipe{ours}
	if e.acls {
		if err := p.login(login); err != nil {
			_ = p.Close()
			return nil, fmt.Errorf("authenticate to the engine: %w", err)
		}
	}
	return p, nil
}

// register gives a principal a SCRAM credential, the only kind that a running kfake can learn.
func (e *engine) register(name string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.logins[name] {
		return nil
	}
	const iterations, sha256Mechanism = 4096, 1
	salt := []byte(rand.Text())
	salted, err := pbkdf2.Key(sha256.New, e.password, salt, iterations, sha256.Size)
	if err != nil {
		return err
	}
	response, err := e.call(&kmsg.AlterUserSCRAMCredentialsRequest{
		Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			{Name: name, Mechanism: sha256Mechanism, Iterations: iterations, Salt: salt, SaltedPassword: salted},
		},
	})
	if err != nil {
		return err
	}
	for _, result := range response.(*kmsg.AlterUserSCRAMCredentialsResponse).Results {
		if err := kerr.ErrorForCode(result.ErrorCode); err != nil {
			return err
		}
	}
	e.logins[name] = true
	return nil
}

// call makes one request as the super user.
func (e *engine) call(req kmsg.Request) (kmsg.Response, error) {
	p, err := e.connect(netip.AddrPort{})
	if err != nil {
		return nil, err
	}
	defer func() { _ = p.Close() }()
	return p.call(req)
}

// listTopics returns every topic with its ID and partitions.
func (e *engine) listTopics() ([]kmsg.MetadataResponseTopic, error) {
	response, err := e.call(&kmsg.MetadataRequest{Version: 12})
	if err != nil {
		return nil, fmt.Errorf("list topics: %w", err)
	}
	return response.(*kmsg.MetadataResponse).Topics, nil
}

// A pipe is one connection to the engine. It carries one request at a time.
type pipe struct{ net.Conn }

func (p *pipe) roundTrip(req frame) (frame, error) {
	var size [sizeBytes]byte
	_, err := p.Write(req)
	if err == nil {
		_, err = io.ReadFull(p, size[:])
	}
	if err != nil {
		return nil, errors.New("the engine refused the request") // it says no more than by hanging up
	}
	return readRest(p, size[:])
}

func (p *pipe) call(req kmsg.Request) (kmsg.Response, error) {
	f, err := p.roundTrip(kmsg.NewRequestFormatter().AppendRequest(nil, req, 0))
	if err != nil {
		return nil, err
	}
	return parseResponse(f, req)
}

func (p *pipe) login(mechanism sasl.Mechanism) error {
	if _, err := p.call(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism.Name()}); err != nil {
		return err
	}
	exchange, message, err := mechanism.Authenticate(context.Background(), "")
	for done := false; err == nil && !done; {
		var response kmsg.Response
		if response, err = p.call(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: message}); err == nil {
			done, message, err = exchange.Challenge(response.(*kmsg.SASLAuthenticateResponse).SASLAuthBytes)
		}
	}
	return err
}

// pipeListener hands kfake its end of each pipe.
type pipeListener struct {
	conns     chan net.Conn
	closed    chan struct{}
	closeOnce sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr {
	return textAddr(fmt.Sprintf("%s:%d", inProcessHost, inProcessPort))
}

// addressedConn shows kfake the client's address, which ACLs can name.
type addressedConn struct {
	net.Conn
	remote net.Addr
}

func (c addressedConn) RemoteAddr() net.Addr { return c.remote }

type textAddr string

func (a textAddr) Network() string { return "tcp" }
func (a textAddr) String() string  { return string(a) }

// engineLog passes on what kfake says about its storage, which is the only way
// in which it reports most failed writes.
type engineLog struct {
	lines        limitedLog
	failedWrites atomic.Int64
}

func (l *engineLog) Logf(level kfake.LogLevel, format string, args ...any) {
	if level > kfake.LogLevelWarn {
		return
	}
	switch {
	case format == "persist to disk: %v" && onlyBlocked(args[0]):
	case strings.Contains(format, "persist") || strings.HasPrefix(format, "save "):
		l.failedWrites.Add(1)
		l.lines.error("embedded broker cannot write to its data directory", "error", fmt.Sprintf(format, args...))
	case strings.HasPrefix(format, "consumer"), strings.HasPrefix(format, "OffsetCommit"), strings.HasPrefix(format, "txn"):
		// Everyday events of groups and transactions.
	default:
		l.lines.warn("embedded broker: " + fmt.Sprintf(format, args...))
	}
}

// onlyBlocked reports whether all that kfake could not save is the snapshots that [engine.close] prevents.
func onlyBlocked(failure any) bool {
	joined, ok := failure.(interface{ Unwrap() []error })
	return ok && len(joined.Unwrap()) == 1 && errors.Is(joined.Unwrap()[0], syscall.ENOTDIR)
}
