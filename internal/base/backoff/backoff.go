// Package backoff says how long to wait before trying again.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Policy doubles a wait with each failure, from First up to Longest.
type Policy struct {
	First, Longest time.Duration
}

// After returns the wait after that many failures in a row. It is up to a
// quarter short, so that those who failed together don't return together.
func (p Policy) After(failures int) time.Duration {
	wait := min(p.First, p.Longest)
	for ; failures > 1 && wait > 0 && wait < p.Longest; failures-- {
		wait = min(2*wait, p.Longest)
	}
	return wait - rand.N(wait/4+1)
}

// Sleep waits for d, or returns the context's error when that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
