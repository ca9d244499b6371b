package cluster

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sinkworker/sinkworker/internal/base/backoff"
	"github.com/sinkworker/sinkworker/worker"
)

// secretsInterval is how often a connector that is in trouble reads its config providers again.
const secretsInterval = 2 * time.Second

var rebuildBackoff = backoff.Policy{First: time.Second, Longest: time.Minute}

// keeper makes one connector's part in this process what the state says it
// should be. It has a goroutine of its own, so a slow sink delays no other
// connector. It builds the connector even with no task here, to answer requests.
type keeper struct {
	supervisor *supervisor
	name       string
	woken      chan struct{}
	pending    errand // guarded by the supervisor's lock
	built      atomic.Pointer[build]
	read       readTopics
	reread     atomic.Bool // its config providers are to be read again
	failures   int         // builds in a row that could not run

	leads          bool // this worker has its first task
	rewindFailures int
}

// errand is what is asked of a keeper once, besides the state.
type errand struct {
	restart
	waiting []chan struct{} // closed once all that was asked before them is done
}

// build is a definition, as this process has resolved and started it.
type build struct {
	*worker.Connector
	*definition
	resolved map[string]string
	retryAt  time.Time   // set if it can't run; a secret or a file may yet appear
	read     *readTopics // its keeper's, which outlive it
	lag      lagCache
	rate     rate
}

func (k *keeper) run() {
	s := k.supervisor
	defer k.demolish()
	var commandsDue <-chan time.Time
	for !s.retire(k) {
		var retry <-chan time.Time
		if b := k.built.Load(); b != nil && !b.retryAt.IsZero() {
			retry = time.After(time.Until(b.retryAt))
		} else if b != nil && b.hasSecrets() {
			retry = time.After(secretsInterval)
		}
		select {
		case <-k.woken:
		case <-retry:
		case <-commandsDue:
		case <-s.life.Done():
			return
		}
		e := s.takeErrand(k) // first, so that the wish is no older than the errand
		w := s.state.wish(k.name)
		k.fulfil(w, e.restart)
		for _, done := range e.waiting {
			close(done)
		}
		commandsDue = k.followCommands(w)
	}
}

func (k *keeper) fulfil(w wish, r restart) {
	if w.definition == nil {
		k.demolish()
		return
	}
	b := k.built.Load()
	if k.isOutdated(b, w.definition, r) {
		b, r = k.rebuild(w.definition), restart{}
	}
	var mine []int
	for id, owner := range place(k.name, max(b.MaxTasks(), 1), w.members) {
		if id == 0 {
			k.leads = owner == k.supervisor.self
			b.SetLeads(k.leads)
		}
		if owner == k.supervisor.self && w.target.hasTasks() && len(w.rewinds) == 0 {
			mine = append(mine, id)
		}
	}
	b.SetPaused(w.target == Pause)
	b.SetSkips(w.placesToSkip())
	b.Run(mine...)
	b.RestartTasks(r.Tasks...)
}

func (k *keeper) isOutdated(b *build, d *definition, r restart) bool {
	switch {
	case b == nil || b.version != d.version || r.Connector:
		return true
	case !b.retryAt.IsZero():
		return !time.Now().Before(b.retryAt)
	case !b.hasSecrets() || len(r.Tasks) == 0 && !k.reread.Swap(false) && !b.inTrouble():
		return false
	}
	resolved, _, err := k.supervisor.resolve(d.props)
	return err == nil && !maps.Equal(b.resolved, resolved)
}

func (b *build) hasSecrets() bool { return b.resolved != nil && !maps.Equal(b.resolved, b.props) }

// inTrouble reports what a password that is out of date would look like.
func (b *build) inTrouble() bool {
	status := b.Status()
	return len(status.Held) > 0 || slices.ContainsFunc(status.Tasks, func(t worker.TaskStatus) bool { return t.Interrupted || t.State == worker.Failed })
}

func (k *keeper) rebuild(d *definition) *build {
	if old := k.built.Load(); old != nil {
		old.Stop()
		old.unlistedTopics(k.supervisor.state, k.name) // keeps what it read last
	}
	b := &build{definition: d, resolved: k.resolve(d), Connector: k.supervisor.worker.Start(d.props), read: &k.read}
	if b.Status().Failure == "" {
		k.failures = 0
	} else {
		k.failures++
		b.retryAt = time.Now().Add(rebuildBackoff.After(k.failures))
	}
	k.built.Store(b)
	return b
}

func (k *keeper) resolve(d *definition) map[string]string {
	if k.supervisor.resolve == nil {
		return nil
	}
	resolved, _, _ := k.supervisor.resolve(d.props) // a failure shows in the connector's status
	return resolved
}

func (k *keeper) demolish() {
	if b := k.built.Load(); b != nil {
		b.Stop()
		k.built.Store(nil)
	}
}
