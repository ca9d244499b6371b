package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sinkworker/sinkworker/worker"
)

// settleTimeout is how long a request waits for the workers to act on it.
const settleTimeout = 20 * time.Second

// supervisor has a keeper for each connector, and passes requests on to them.
// Its lock is taken before the state's, and is never held while a keeper works.
type supervisor struct {
	state   *state
	worker  *worker.Worker
	self    member
	resolve func(map[string]string) (map[string]string, []string, error) // may be nil
	keep    func(context.Context, ...entry) error
	life    context.Context
	working sync.WaitGroup

	mu      sync.Mutex
	keepers map[string]*keeper // nil until the logs have been replayed
}

func (s *supervisor) start() {
	s.mu.Lock()
	s.keepers = map[string]*keeper{}
	s.mu.Unlock()
	s.wakeAll()
}

// wait returns once every connector has stopped, after life has ended.
func (s *supervisor) wait() {
	s.mu.Lock()
	s.keepers = nil
	s.mu.Unlock()
	s.working.Wait()
}

// ReadSecretsAgain restarts each connector here whose config providers now give other values.
func (n *Node) ReadSecretsAgain() {
	n.supervisor.mu.Lock()
	for _, k := range n.supervisor.keepers {
		k.reread.Store(true)
	}
	n.supervisor.mu.Unlock()
	n.supervisor.wakeAll()
}

func (s *supervisor) wakeAll() {
	for _, name := range s.state.names() {
		s.wake(name, errand{})
	}
}

// wake has a connector's keeper look at the state again and run the errand. It
// reports whether there is a keeper.
func (s *supervisor) wake(name string, e errand) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	k := s.keepers[name]
	if k == nil {
		if s.keepers == nil || s.state.wish(name).definition == nil {
			return false
		}
		k = &keeper{supervisor: s, name: name, woken: make(chan struct{}, 1)}
		s.keepers[name] = k
		s.working.Go(k.run)
	}
	tasks := append(k.pending.Tasks, e.Tasks...)
	slices.Sort(tasks)
	k.pending = errand{restart{k.pending.Connector || e.Connector, slices.Compact(tasks)}, append(k.pending.waiting, e.waiting...)}
	select {
	case k.woken <- struct{}{}:
	default:
	}
	return true
}

// settle waits until this process has acted on all that it has read of a connector.
func (s *supervisor) settle(ctx context.Context, name string) {
	done := make(chan struct{})
	if !s.wake(name, errand{waiting: []chan struct{}{done}}) {
		return
	}
	select {
	case <-done:
	case <-time.After(settleTimeout):
	case <-ctx.Done():
	case <-s.life.Done():
	}
}

func (s *supervisor) takeErrand(k *keeper) (e errand) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, k.pending = k.pending, errand{}
	return e
}

// retire removes a keeper that has nothing left to keep.
func (s *supervisor) retire(k *keeper) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state.wish(k.name).definition != nil || k.built.Load() != nil || len(k.pending.waiting) > 0 {
		return false
	}
	delete(s.keepers, k.name)
	return true
}

// build returns nil if the connector is not built in this process.
func (s *supervisor) build(name string) *build {
	s.mu.Lock()
	defer s.mu.Unlock()
	if k := s.keepers[name]; k != nil {
		return k.built.Load()
	}
	return nil
}

func (s *supervisor) builds() map[string]*build {
	s.mu.Lock()
	defer s.mu.Unlock()
	builds := make(map[string]*build, len(s.keepers))
	for name, k := range s.keepers {
		if b := k.built.Load(); b != nil {
			builds[name] = b
		}
	}
	return builds
}
