package cluster

import (
	"context"
	"sync"
	"time"
)

const (
	lagLifetime = time.Second
	lagTimeout  = 20 * time.Second

	// lagPatience is how long a request waits for a new figure before it takes the last.
	lagPatience = 500 * time.Millisecond

	// lagDuty keeps the measuring of a large subscription to a tenth of the time.
	lagDuty = 10
)

// lagCache measures a build's lag only when it is asked for, and once for all who ask.
type lagCache struct {
	mu        sync.Mutex
	lag       int64
	known     bool
	expiresAt time.Time
	measuring chan struct{} // closed when the measurement under way ends
}

// Lags returns how many offsets lie past each connector's commits, across the
// cluster. It leaves out one that the brokers have not answered for.
func (v view) Lags(ctx context.Context, names ...string) map[string]int64 {
	builds, pending := map[string]*build{}, []chan struct{}{}
	for _, name := range names {
		if b := v.supervisor.build(name); b != nil {
			builds[name], pending = b, append(pending, v.measureLag(b))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, lagPatience)
	defer cancel()
	for _, done := range pending {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	lags := make(map[string]int64, len(builds))
	for name, b := range builds {
		b.lag.mu.Lock()
		if b.lag.known {
			lags[name] = b.lag.lag
		}
		b.lag.mu.Unlock()
	}
	return lags
}

func (v view) measureLag(b *build) chan struct{} {
	c := &b.lag
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.measuring != nil && time.Now().Before(c.expiresAt) {
		return c.measuring
	}
	done, started := make(chan struct{}), time.Now()
	c.measuring, c.expiresAt = done, started.Add(2*lagTimeout)
	go func() {
		defer close(done)
		ctx, cancel := context.WithTimeout(v.supervisor.life, lagTimeout)
		defer cancel()
		lag, err := b.Lag(ctx)

		c.mu.Lock()
		defer c.mu.Unlock()
		c.lag, c.known, c.expiresAt = lag, err == nil, time.Now().Add(lagLifetime)
		if err == nil {
			c.expiresAt = started.Add(min(max(lagLifetime, lagDuty*time.Since(started)), time.Minute))
		}
	}()
	return done
}
