package worker

import (
	"context"
	"sync"
	"time"
)

// hurry is how a stop, a pause or a rebalance gets a task out of a slow call:
// it asks the sink to finish, and later cancels the call.
type hurry struct {
	mu      sync.Mutex
	waiting int
	asked   chan struct{} // closed while anyone waits
	ctx     context.Context
	cancel  context.CancelFunc
}

func newHurry() *hurry {
	h := &hurry{asked: make(chan struct{})}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	return h
}

// current returns the context and the [connect.Batch.Hurry] for the next call.
func (h *hurry) current() (context.Context, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiting == 0 && h.ctx.Err() != nil {
		h.ctx, h.cancel = context.WithCancel(context.Background())
	}
	return h.ctx, h.asked
}

// ask hurries the task until done is called, and cancels its calls after grace.
func (h *hurry) ask(grace time.Duration) (done func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiting++; h.waiting == 1 {
		close(h.asked)
	}
	timer := time.AfterFunc(grace, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.cancel()
	})
	return sync.OnceFunc(func() {
		timer.Stop()
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.waiting--; h.waiting == 0 {
			h.asked = make(chan struct{})
		}
	})
}
