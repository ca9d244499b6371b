package cluster

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sinkworker/sinkworker/worker"
)

const (
	firstRebuildDelay = time.Second
	maxRebuildDelay   = time.Minute

	// settleTimeout is how long a request waits for the workers to act on it.
	settleTimeout = 20 * time.Second
)

// keeper makes one connector's part in this process what the tables say it
// should be. It has a goroutine of its own, so a slow sink delays no other
// connector. It builds the connector even with no task here, to answer requests.
type keeper struct {
	node  *Node
	name  string
	woken chan struct{}
	built atomic.Pointer[build]

	// Guarded by the node's lock.
	pending restart
	read    map[string]struct{} // active topics that the status log does not list yet
	waiting []chan struct{}     // closed once all that was asked before them is done

	rebuildDelay time.Duration
}

// build is a definition, as this process has resolved and started it.
type build struct {
	*worker.Connector
	*definition
	resolved map[string]string
	retryAt  time.Time // set if it can't run; a secret or a file may yet appear
	lag      lagCache
	rate     rate
}

// wish is what the tables ask of a keeper.
type wish struct {
	*definition // nil once it is deleted
	target      Target
	members     []member
	restart     restart
	waiting     []chan struct{}
}

// wakeKeeper needs the node's lock.
func (n *Node) wakeKeeper(name string) {
	k := n.keepers[name]
	if k == nil {
		if !n.keeping || n.definitions[name] == nil {
			return
		}
		k = &keeper{node: n, name: name, woken: make(chan struct{}, 1)}
		n.keepers[name] = k
		n.working.Go(k.run)
	}
	select {
	case k.woken <- struct{}{}:
	default:
	}
}

// settle waits until this process has acted on all that it has read of a connector.
func (n *Node) settle(ctx context.Context, name string) {
	done := make(chan struct{})
	n.mu.Lock()
	k := n.keepers[name]
	if k != nil {
		k.waiting = append(k.waiting, done)
		n.wakeKeeper(name)
	}
	n.mu.Unlock()
	if k != nil {
		select {
		case <-done:
		case <-time.After(settleTimeout):
		case <-ctx.Done():
		case <-n.life.Done():
		}
	}
}

// request needs the node's lock.
func (k *keeper) request(r restart) {
	tasks := append(k.pending.Tasks, r.Tasks...)
	slices.Sort(tasks)
	k.pending = restart{k.pending.Connector || r.Connector, slices.Compact(tasks)}
}

func (k *keeper) run() {
	defer k.demolish()
	for !k.retire() {
		var retry <-chan time.Time
		if b := k.built.Load(); b != nil && !b.retryAt.IsZero() {
			retry = time.After(time.Until(b.retryAt))
		}
		select {
		case <-k.woken:
		case <-retry:
		case <-k.node.life.Done():
			return
		}
		w := k.takeWish()
		k.fulfil(w)
		for _, done := range w.waiting {
			close(done)
		}
	}
}

// retire removes a keeper that has nothing left to keep.
func (k *keeper) retire() bool {
	n := k.node
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.definitions[k.name] != nil || k.built.Load() != nil || len(k.waiting) > 0 {
		return false
	}
	delete(n.keepers, k.name)
	return true
}

func (k *keeper) takeWish() wish {
	n := k.node
	n.mu.Lock()
	defer n.mu.Unlock()
	w := wish{n.definitions[k.name], n.targets[k.name], n.members, k.pending, k.waiting}
	k.pending, k.waiting = restart{}, nil
	return w
}

func (k *keeper) fulfil(w wish) {
	if w.definition == nil {
		k.demolish()
		return
	}
	b := k.built.Load()
	if k.isOutdated(b, w) {
		b, w.restart = k.rebuild(w.definition), restart{}
	}
	var mine []int
	if w.target.hasTasks() {
		for id, owner := range place(k.name, b.MaxTasks(), w.members) {
			if owner == k.node.self {
				mine = append(mine, id)
			}
		}
	}
	b.SetPaused(w.target == Pause)
	b.Run(mine...)
	b.RestartTasks(w.restart.Tasks...)
}

func (k *keeper) isOutdated(b *build, w wish) bool {
	switch {
	case b == nil || b.version != w.version || w.restart.Connector:
		return true
	case !b.retryAt.IsZero():
		return !time.Now().Before(b.retryAt)
	default: // an operator restarts a task after changing its password
		return len(w.restart.Tasks) > 0 && !maps.Equal(b.resolved, k.resolve(w.definition))
	}
}

func (k *keeper) rebuild(d *definition) *build {
	if old := k.built.Load(); old != nil {
		old.Stop()
		k.node.noteActiveTopics(k.name, old)
	}
	b := &build{definition: d, resolved: k.resolve(d), Connector: k.node.worker.Start(d.props)}
	if b.Status().Failure == "" {
		k.rebuildDelay = 0
	} else {
		k.rebuildDelay = min(max(2*k.rebuildDelay, firstRebuildDelay), maxRebuildDelay)
		b.retryAt = time.Now().Add(k.rebuildDelay)
	}
	k.built.Store(b)
	return b
}

func (k *keeper) resolve(d *definition) map[string]string {
	if k.node.opts.Resolve == nil {
		return nil
	}
	resolved, _, _ := k.node.opts.Resolve(d.props) // a failure shows in the connector's status
	return resolved
}

func (k *keeper) demolish() {
	if b := k.built.Load(); b != nil {
		b.Stop()
		k.built.Store(nil)
	}
}
