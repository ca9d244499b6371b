package registry

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"sync"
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
	s := &store{schemas: make(map[schemaID]*fetched), fetching: make(map[schemaID]chan struct{})}
	p.stores[identity] = weak.Make(s)
	return s
}

type store struct {
	mu       sync.Mutex
	schemas  map[schemaID]*fetched
	fetching map[schemaID]chan struct{} // closed when the fetch ends, well or not
	size     int
}

// get fetches a schema, unless it is stored or another task is fetching it.
func (s *store) get(ctx context.Context, c *client, id schemaID) (*fetched, error) {
	for {
		s.mu.Lock()
		f, busy := s.schemas[id], s.fetching[id]
		if f == nil && busy == nil {
			s.fetching[id] = make(chan struct{})
		}
		s.mu.Unlock()

		switch {
		case f != nil:
			return f, nil
		case busy == nil:
			f, err := c.fetch(ctx, id)
			s.finish(id, f, err)
			return f, err
		}
		select {
		case <-busy:
		case <-ctx.Done():
			return nil, connect.Outage(ctx.Err())
		}
	}
}

func (s *store) finish(id schemaID, f *fetched, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.fetching[id])
	delete(s.fetching, id)
	if err != nil {
		return
	}
	s.size += f.weight()
	for other, old := range s.schemas { // in random order, which a round of too many schemas can't defeat
		if s.size <= maxStored {
			break
		}
		delete(s.schemas, other)
		s.size -= old.weight()
	}
	s.schemas[id] = f
}

// weight is roughly the memory that f takes.
func (f *fetched) weight() int { return 512 + f.size + 128*len(f.versions) }
