package subscription

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/sinkworker/sinkworker/internal/base/backoff"
	"github.com/sinkworker/sinkworker/internal/base/throttle"
)

const (
	listTimeout = 30 * time.Second
	maxBackoff  = 5 * time.Second
	minGap      = 200 * time.Millisecond // between listings, however often Refresh is called
	recheck     = time.Second            // the longest wait while a topic's absence is unconfirmed
	stretch     = 4                      // the pause after a listing is at least this many times its duration
)

// ErrNotListed is the error of [Catalog.Topics] until the first listing has ended.
var ErrNotListed = errors.New("the cluster's topics have not been listed yet")

// Topic is one topic of a cluster.
type Topic struct {
	Name       string
	ID         [16]byte // zero on brokers before Kafka 2.8
	Partitions int32
	Internal   bool
}

// Catalog is the listing of a cluster's topics that all connectors share.
// Its methods are safe for concurrent use.
type Catalog struct {
	list       func(context.Context) ([]Topic, error)
	interval   time.Duration
	log        *slog.Logger
	refresh    chan struct{}
	failureLog throttle.Throttle

	mu      sync.Mutex
	topics  []Topic // sorted by name, and replaced rather than changed
	err     error
	listed  bool
	changed chan struct{} // closed when topics is replaced
}

// NewCatalog returns a catalog that calls list about once per interval while it runs.
// list returns every topic, in any order; the catalog does not keep the slice.
func NewCatalog(list func(context.Context) ([]Topic, error), interval time.Duration, log *slog.Logger) *Catalog {
	return &Catalog{
		list: list, interval: interval, log: log,
		refresh: make(chan struct{}, 1), err: ErrNotListed, changed: make(chan struct{}),
	}
}

// Run keeps the listing fresh until ctx ends. Call it once.
func (c *Catalog) Run(ctx context.Context) {
	known, failures := ledger{entries: map[string]*entry{}}, 0
	retry := backoff.Policy{First: min(c.interval, recheck), Longest: maxBackoff}
	for {
		start := time.Now()
		listing, err := c.listOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		took := time.Since(start)
		gap, pause := min(minGap, c.interval), c.interval
		if err != nil {
			failures++
			pause = retry.After(failures)
			c.fail(err, failures)
		} else {
			if failures > 0 {
				c.log.Info("topics can be listed again", "failed_attempts", failures)
				c.failureLog.Reset()
			}
			failures = 0
			changed, unconfirmed := known.merge(listing)
			c.publish(&known, changed)
			if unconfirmed {
				pause = min(pause, recheck)
			}
			gap, pause = max(gap, took), max(pause, min(stretch*took, listTimeout))
		}
		if !sleep(ctx, gap, nil) || !sleep(ctx, pause-gap, c.refresh) {
			return
		}
	}
}

func (c *Catalog) listOnce(ctx context.Context) ([]Topic, error) {
	select {
	case <-c.refresh: // this listing answers it
	default:
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	return c.list(ctx)
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
		return false
	case <-wake:
	case <-time.After(d):
	}
	return true
}

func (c *Catalog) fail(err error, failures int) {
	c.mu.Lock()
	c.err = err
	c.mu.Unlock()
	if c.failureLog.Allow("") {
		c.log.Warn("cannot list topics; retrying", "attempts", failures, "error", err)
	}
}

func (c *Catalog) publish(known *ledger, changed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = nil
	if changed || !c.listed {
		c.topics, c.listed = known.topics(), true
		close(c.changed)
		c.changed = make(chan struct{})
	}
}

// Refresh asks for a listing now, and does not wait for it.
func (c *Catalog) Refresh() {
	select {
	case c.refresh <- struct{}{}:
	default:
	}
}

// Topics returns the known topics, sorted by name, and the latest listing's error.
// A failed listing leaves the topics as they were. The slice is shared: don't change it.
func (c *Catalog) Topics() ([]Topic, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.topics, c.err
}

func (c *Catalog) current() (topics []Topic, listed bool, changed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.topics, c.listed, c.changed
}
