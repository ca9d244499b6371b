package security

import (
	"context"
	"maps"
	"sync"

	"github.com/twmb/franz-go/pkg/sasl"
)

// Follow makes each new connection log in with what latest returns then, so
// that a password can change while the worker runs. Call it before Options.
func (s *Settings) Follow(props map[string]string, latest func() map[string]string) {
	if s.sasl != nil {
		s.sasl = &rotating{name: s.sasl.Name(), latest: latest, props: props, current: s.sasl}
	}
}

type rotating struct {
	name   string
	latest func() map[string]string

	mu      sync.Mutex
	props   map[string]string
	current sasl.Mechanism
}

func (r *rotating) Name() string { return r.name }

// Authenticate keeps the last login that made sense: a file may be half written.
func (r *rotating) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	props := r.latest()
	r.mu.Lock()
	if !maps.Equal(props, r.props) {
		if next := newMechanism(Keys.Parse(props)); next != nil && next.Name() == r.name {
			r.props, r.current = props, next
		}
	}
	current := r.current
	r.mu.Unlock()
	return current.Authenticate(ctx, host)
}
