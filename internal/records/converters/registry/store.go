package registry

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net"
	"sync"
	"time"
	"weak"

	"github.com/sinkworker/sinkworker/connect"
)

// maxStored bounds the text of the schemas that a store keeps.
const maxStored = 32 << 20

// Pool lets the converters that reach one registry with one login share what
// they fetch. The zero value is ready to use.
type Pool struct {
	mu     sync.Mutex
	stores map[[sha256.Size]byte]weak.Pointer[store] // a store goes with its last converter
}

func (p *Pool) storeFor(cfg *connect.Config) *store {
	var settings []any
	for _, key := range []string{urlKey, basicSourceKey, userInfoKey, tokenKey, issuerKey, clientIDKey, clientSecretKey,
		scopeKey, clusterKey, identityPoolKey, proxyHostKey, proxyPortKey} {
		settings = append(settings, cfg.String(key))
	}
	identity := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", settings, cfg.WithPrefix(headerPrefix), cfg.WithPrefix(prefix+"ssl.")))

	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.stores[identity].Value(); s != nil {
		return s
	}
	if p.stores == nil {
		p.stores = make(map[[sha256.Size]byte]weak.Pointer[store])
	}
	maps.DeleteFunc(p.stores, func(_ [sha256.Size]byte, s weak.Pointer[store]) bool { return s.Value() == nil })
	s := &store{schemas: make(map[lookup]*fetched), calls: make(map[lookup]*call)}
	p.stores[identity] = weak.Make(s)
	return s
}

// A task that waits for the registry delivers nothing, not even records whose
// schemas it has. So fetches run on their own, and are waited for only briefly.
const (
	patience   = 5 * time.Second
	maxProbes  = 8           // the most fetches in progress while the registry is stalled
	answerLife = time.Minute // of a fetch's error that nobody has asked for since
)

// ErrPending is the outage of a fetch that is still in progress.
var ErrPending = errors.New("it has not answered yet")

type store struct {
	mu      sync.Mutex
	schemas map[lookup]*fetched
	size    int
	calls   map[lookup]*call // in progress, or failed and not yet asked for again
	running int
	stalled bool // a fetch was slow, and none has been answered since
}

type call struct {
	done           chan struct{}
	started, ended time.Time
	fetched        *fetched
	err            error
}

// get returns a stored schema, or else joins or starts its fetch.
func (s *store) get(ctx context.Context, c *client, l lookup) (*fetched, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.schemas[l]; f != nil {
		return f, nil
	}
	k := s.calls[l]
	if k != nil && !k.ended.IsZero() && time.Since(k.ended) > answerLife {
		k = nil
	}
	if k == nil && (!s.stalled || s.running < maxProbes) {
		k = s.start(context.WithoutCancel(ctx), c, l)
	}
	if k != nil && !s.stalled {
		s.mu.Unlock()
		k.wait(ctx)
		s.mu.Lock()
	}
	switch {
	case k != nil && !k.ended.IsZero():
		if s.calls[l] == k {
			delete(s.calls, l)
		}
		return k.fetched, k.err
	case ctx.Err() != nil:
		return nil, connect.Outage(ctx.Err())
	}
	s.stalled = true
	return nil, connect.Outage(fmt.Errorf("schema registry %s: %w", c.server().url, ErrPending))
}

func (k *call) wait(ctx context.Context) {
	select {
	case <-k.done:
	case <-ctx.Done():
	case <-time.After(patience - time.Since(k.started)):
	}
}

// start begins a fetch, which the client's timeouts end.
func (s *store) start(ctx context.Context, c *client, l lookup) *call {
	maps.DeleteFunc(s.calls, func(_ lookup, k *call) bool { return !k.ended.IsZero() && time.Since(k.ended) > answerLife })
	k := &call{done: make(chan struct{}), started: time.Now()}
	s.calls[l] = k
	s.running++
	go func() {
		var f *fetched
		err := connect.Safely(func() (err error) {
			f, err = c.fetch(ctx, l)
			return err
		})
		s.finish(l, k, f, err)
	}()
	return k
}

func (s *store) finish(l lookup, k *call, f *fetched, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	k.fetched, k.err, k.ended = f, err, time.Now()
	close(k.done)
	s.running--
	failure, isNetwork := errors.AsType[net.Error](err)
	s.stalled = isNetwork && failure.Timeout()
	if err != nil {
		return
	}
	delete(s.calls, l)
	s.size += f.weight()
	for other, old := range s.schemas { // in random order, which a round of too many schemas can't defeat
		if s.size <= maxStored {
			break
		}
		delete(s.schemas, other)
		s.size -= old.weight()
	}
	s.schemas[l] = f
}

// weight is roughly the memory that f takes.
func (f *fetched) weight() int { return 512 + f.size }
