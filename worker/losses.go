package worker

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/backoff"
	"github.com/sinkworker/sinkworker/subscription"
)

const (
	// A connector that flows learns where its logs end from its fetches, so it seldom asks.
	measureWhileFlowing = 30 * time.Second

	// measureDuty keeps the measuring of a large subscription to a small part of the time.
	measureDuty = 20

	// A partition that a task has left is taken to have a new owner after this long.
	handoverTime = 10 * time.Second

	tailLifetime = 10 * time.Minute
)

// tails remembers what a connector has yet to read, since Kafka deletes a
// topic's offsets and commits along with it.
type tails struct {
	mu          sync.Mutex
	byPartition map[connect.Partition]tail
}

type tail struct {
	backlog
	unowned bool // no task has it, so nobody else would tell of its loss
	stalled bool // it was not being read, so its log may have grown unseen
}

func (t *tails) change(p connect.Partition, change func(*tail)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry := t.byPartition[p]
	change(&entry)
	entry.at = time.Now()
	t.byPartition[p] = entry
}

func (t *tails) taken(p *partition) {
	t.change(p.Partition, func(entry *tail) { entry.unowned, entry.stalled = false, false })
}

func (t *tails) left(p *partition, stalled bool) {
	t.change(p.Partition, func(entry *tail) {
		if p.durable != unknown {
			entry.next, entry.end = p.durable, max(entry.end, p.end, p.durable)
		}
		entry.unowned, entry.stalled = true, stalled
	})
}

func (t *tails) idle(topics []subscription.Topic) {
	for _, topic := range topics {
		for index := range topic.Partitions {
			t.change(connect.Partition{Topic: topic.Name, TopicID: topic.ID, Index: index}, func(entry *tail) { entry.unowned, entry.stalled = true, true })
		}
	}
}

func (t *tails) measured(backlogs map[connect.Partition]backlog) {
	for p, b := range backlogs {
		t.change(p, func(entry *tail) {
			if b.end >= entry.end { // else it is a new topic's, which the listing has yet to show
				entry.backlog = b
			}
		})
	}
}

// lost returns the topics that are gone with records unread, and how many are known to be.
func (t *tails) lost(existing []subscription.Topic) map[string]int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	unread := make(map[string]int64)
	for p, entry := range t.byPartition {
		switch age := time.Since(entry.at); {
		case entry.unowned && isGone(existing, p.Topic, p.TopicID):
			if entry.end > entry.next || entry.stalled {
				unread[p.Topic] += entry.end - entry.next
			}
			delete(t.byPartition, p)
		case entry.unowned && age > handoverTime, age > tailLifetime:
			delete(t.byPartition, p)
		}
	}
	return unread
}

func isGone(existing []subscription.Topic, name string, id connect.TopicID) bool {
	topic, exists := subscription.Find(existing, name)
	return !exists || topic.ID != id && id != connect.TopicID{}
}

// SetLeads says whether this worker is the one that speaks for the connector
// while no task runs. It is, unless it is told otherwise.
func (c *Connector) SetLeads(leads bool) { c.follows.Store(!leads) }

// watchForLosses tells of topics that are deleted before they are read, for as
// long as the connector exists here.
func (c *Connector) watchForLosses(ctx context.Context) {
	var saved []subscription.Topic
	var measureAt time.Time
	earlier, measuredAt := c.loadTopics(), time.Now()
	for running := true; running; {
		running = backoff.Sleep(ctx, c.worker.discovery) == nil
		existing, err := c.listing.catalog.Topics()
		if err != nil {
			continue
		}
		lost := c.tails.lost(existing)
		for name, id := range earlier {
			if !c.follows.Load() && isGone(existing, name, id) {
				lost[name] += 0
			}
		}
		for topic, unread := range lost {
			c.reportLoss(topic, unread)
		}
		earlier = nil

		topics, _, _ := c.watch.Snapshot()
		topics = slices.DeleteFunc(slices.Clone(topics), func(t subscription.Topic) bool { return isGone(existing, t.Name, t.ID) })
		if len(lost) > 0 || !slices.Equal(topics, saved) {
			c.saveTopics(topics)
			saved = topics
		}

		idle, stalled := c.isIdleOrStalled()
		if idle && !c.follows.Load() {
			c.tails.idle(topics)
			stalled = true
		}
		if running && time.Now().After(measureAt) && (stalled || !idle && time.Since(measuredAt) > measureWhileFlowing) {
			measuredAt = time.Now()
			c.measureTails(ctx)
			measureAt = time.Now().Add(min(measureDuty*time.Since(measuredAt), measureWhileFlowing))
		}
	}
}

// isIdleOrStalled reports whether no task runs here, and whether one leaves records unread.
func (c *Connector) isIdleOrStalled() (idle, stalled bool) {
	idle = true
	for _, r := range c.snapshot() {
		task, held := r.status(c.paused.Load())
		idle = idle && task.State == Failed
		stalled = stalled || task.State == Paused || task.Interrupted || len(held) > 0
	}
	return idle, stalled
}

func (c *Connector) measureTails(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, c.worker.commitTimeout)
	defer cancel()
	backlogs, _ := c.backlogs(ctx) // the status shows a cluster that does not answer
	c.tails.measured(backlogs)
}

func (c *Connector) reportLoss(topic string, unread int64) {
	w := connect.Warning{Kind: "deleted", Count: 1,
		Message: "records may have been lost: topic " + topic + " was deleted or re-created while it was not being read"}
	if unread > 0 {
		c.meter.update(func(s *Stats) { s.Expired += uint64(unread) })
		w = connect.Warning{Kind: "expired", Count: int(unread),
			Message: fmt.Sprintf("records were lost: topic %s was deleted or re-created with at least %d offsets unread", topic, unread)}
	}
	c.meter.warn(w)
	c.log.Error(w.Message, "topic", topic)
}
