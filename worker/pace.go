package worker

import (
	"sync"
	"time"
)

// pace keeps a connector's tasks in this process within their share of
// rate.limit.records. Workers share it as they share the partitions, so that
// they need not talk.
type pace struct {
	mu   sync.Mutex
	next time.Time // of the next batch
}

// paceBatches is how many batches a second's records are spread over.
const paceBatches = 10

func (c *Connector) nextBatchAt() time.Time {
	if c.plan.rateLimit == 0 {
		return time.Time{}
	}
	c.pace.mu.Lock()
	defer c.pace.mu.Unlock()
	return c.pace.next
}

// spend counts records whose delivery began at started.
func (c *Connector) spend(records int, started time.Time) {
	if c.plan.rateLimit == 0 {
		return
	}
	var all, here int
	topics, _, _ := c.watch.Snapshot()
	for _, topic := range topics {
		all += int(topic.Partitions)
	}
	for _, r := range c.snapshot() {
		r.update(func(s *TaskStatus) { here += s.Partitions })
	}
	perSecond := float64(c.plan.rateLimit) * float64(max(here, 1)) / float64(max(all, here, 1))

	c.pace.mu.Lock()
	defer c.pace.mu.Unlock()
	if c.pace.next.Before(started) {
		c.pace.next = started
	}
	c.pace.next = c.pace.next.Add(time.Duration(float64(records) / perSecond * float64(time.Second)))
}
