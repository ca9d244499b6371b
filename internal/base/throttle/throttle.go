// Package throttle keeps a lasting trouble from filling the log.
package throttle

import (
	"sync"
	"time"
)

const (
	interval    = 30 * time.Second
	maxSubjects = 1000
)

// Throttle lets each subject through about twice a minute. The zero value is
// ready, and it is safe for concurrent use.
type Throttle struct {
	mu    sync.Mutex
	seen  map[string]struct{}
	since time.Time
}

// Allow reports whether to log about the subject now.
func (t *Throttle) Allow(subject string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.since) > interval {
		t.seen, t.since = make(map[string]struct{}), time.Now()
	}
	if _, seen := t.seen[subject]; seen || len(t.seen) >= maxSubjects {
		return false
	}
	t.seen[subject] = struct{}{}
	return true
}

// Reset is for when the trouble is over, so that the next one is logged at once.
func (t *Throttle) Reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.since = time.Time{}
}
