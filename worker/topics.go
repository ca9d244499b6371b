package worker

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sinkworker/sinkworker/subscription"
)

const (
	// holdTime is how long a topic that can't be read is left alone.
	holdTime = 3 * time.Second

	// maxFormerIDs bounds the memory of topics that have come and gone.
	maxFormerIDs = 100_000
)

// hold keeps a failing topic out of the fetches, so that it can't starve the others.
type hold struct {
	until time.Time

	// resubscribe says that the client has given up on the topic, or knows it
	// under another ID than we do, so it has to be removed and added again.
	resubscribe bool
}

func (t *task) topicsHaveChanged() bool {
	select {
	case <-t.topicsChanged:
		return true
	default:
		return t.topicsChanged == nil
	}
}

// followTopics makes the client consume exactly the topics that are selected now.
func (t *task) followTopics(ctx context.Context) error {
	selected, changed, err := t.runner.connector.watch.Snapshot()
	if t.topicsChanged = changed; err != nil {
		return fatalError{err}
	}
	next := make(map[string]subscription.Topic, len(selected))
	var added []string
	grown := false
	for _, topic := range selected {
		next[topic.Name] = topic
		if old, known := t.topics[topic.Name]; !known || old.ID != topic.ID {
			added = append(added, topic.Name)
		} else if old.Partitions != topic.Partitions {
			grown = true
		}
	}
	gone := make(map[string]bool)
	for name, old := range t.topics {
		if topic, stays := next[name]; !stays || topic.ID != old.ID {
			if gone[name] = true; len(t.formerIDs) >= maxFormerIDs {
				clear(t.formerIDs)
			}
			t.formerIDs[name] = old.ID
		}
	}
	for _, name := range added {
		if former, known := t.formerIDs[name]; known && former != next[name].ID && t.warnings.allow("re-created "+name) {
			t.log.Warn("topic was re-created, so it is read from its start", "topic", name)
		}
	}

	t.topics = next // from here on, nothing is committed for a topic that is gone
	err = t.unsubscribe(ctx, gone)
	t.client.AddConsumeTopics(added...)
	if grown {
		t.client.ForceMetadataRefresh()
	}
	return err
}

// unsubscribe flushes what was read from the topics, and makes the client forget them.
func (t *task) unsubscribe(ctx context.Context, topics map[string]bool) (err error) {
	if len(topics) == 0 {
		return nil
	}
	if affected := func(p *partition) bool { return topics[p.Topic] }; t.owns(affected) {
		err = t.settle(ctx)
		t.drop(affected)
	}
	names := slices.Collect(maps.Keys(topics))
	t.client.PurgeTopicsFromClient(names...)
	t.client.ResumeFetchTopics(names...) // a pause would outlive the purge
	maps.DeleteFunc(t.held, func(name string, _ hold) bool { return topics[name] })
	return err
}

func (t *task) holdTopic(name string, resubscribe bool) {
	if _, subscribed := t.topics[name]; !subscribed {
		return
	}
	h, held := t.held[name]
	if !held {
		// Topics that fail together are released together.
		if h.until = t.nextRelease(); h.until.IsZero() {
			h.until = time.Now().Add(holdTime)
		}
		t.toPause = append(t.toPause, name)
	}
	h.resubscribe = h.resubscribe || resubscribe
	t.held[name] = h
}

// pauseHeld pauses all at once, since each call copies the client's whole list.
func (t *task) pauseHeld() {
	if len(t.toPause) > 0 {
		t.client.PauseFetchTopics(t.toPause...)
		t.toPause = nil
	}
}

func (t *task) nextRelease() time.Time {
	for _, h := range t.held {
		return h.until
	}
	return time.Time{}
}

// releaseTopics gives the held topics another try.
func (t *task) releaseTopics(ctx context.Context) error {
	again := make(map[string]bool)
	for name, h := range t.held {
		if h.resubscribe {
			again[name] = true
		}
	}
	t.client.ResumeFetchTopics(slices.Collect(maps.Keys(t.held))...)
	clear(t.held)
	err := t.unsubscribe(ctx, again)
	t.client.AddConsumeTopics(slices.Collect(maps.Keys(again))...)
	return err
}
