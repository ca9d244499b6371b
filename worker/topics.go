package worker

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/subscription"
)

const (
	// doubtTime lets the listing catch up with a topic that the client can't find.
	doubtTime = 3 * time.Second

	// maxFormerIDs bounds the memory of topics that have come and gone.
	maxFormerIDs = 100_000
)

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
	selected, changed, err := t.connector.watch.Snapshot()
	t.topicsChanged = changed
	if err != nil {
		return err
	}
	added, removed := t.source.selectTopics(selected)
	return t.replaceTopics(ctx, removed, added)
}

// resubscribe removes the doubted topics from the client, and adds them again.
func (t *task) resubscribe(ctx context.Context) error {
	doubted := maps.Clone(t.source.doubted)
	t.source.resubscribeAt = time.Time{}
	return t.replaceTopics(ctx, doubted, slices.Collect(maps.Keys(doubted)))
}

func (t *task) replaceTopics(ctx context.Context, removed map[string]bool, added []string) error {
	err := t.giveUp(ctx, t.ledger.matching(func(p *partition) bool { return removed[p.Topic] }))
	t.source.replaceTopics(slices.Collect(maps.Keys(removed)), added)
	return err
}

// selectTopics notes the topics that are selected now. A re-created one is both
// removed and added. From here on, nothing is committed for a removed one.
func (s *source) selectTopics(selected []subscription.Topic) (added []string, removed map[string]bool) {
	before, grown := s.topics, false
	s.topics, removed = make(map[string]subscription.Topic, len(selected)), make(map[string]bool)
	for _, topic := range selected {
		s.topics[topic.Name] = topic
		if old, known := before[topic.Name]; !known || old.ID != topic.ID {
			added = append(added, topic.Name)
		} else if old.Partitions != topic.Partitions {
			grown = true
		}
	}
	for name, old := range before {
		if topic, stays := s.topics[name]; !stays || topic.ID != old.ID {
			if len(s.formerIDs) >= maxFormerIDs {
				clear(s.formerIDs)
			}
			removed[name], s.formerIDs[name] = true, old.ID
		}
	}
	for _, name := range added {
		if s.wasRecreated(name) {
			s.noteRecreated(name)
		}
	}
	if grown {
		s.client.ForceMetadataRefresh()
	}
	return added, removed
}

func (s *source) wasRecreated(topic string) bool {
	former, known := s.formerIDs[topic]
	return known && former != s.topics[topic].ID
}

func (s *source) noteRecreated(topic string) {
	if s.throttle.Allow("re-created " + topic) {
		s.log.Warn("topic was re-created, so it is read from its start", "topic", topic)
	}
}

func (s *source) replaceTopics(removed, added []string) {
	if len(removed) > 0 {
		s.client.PurgeTopicsFromClient(removed...)
		s.client.ResumeFetchTopics(removed...) // a pause would outlive the purge
	}
	for _, name := range removed {
		delete(s.doubted, name)
	}
	s.client.AddConsumeTopics(added...)
}

// doubt pauses a topic that the client has given up on, or knows under another
// ID than we do. Unless the listing settles it first, it is added anew.
func (s *source) doubt(topic string) {
	if _, subscribed := s.topics[topic]; !subscribed || s.doubted[topic] {
		return
	}
	s.doubted[topic] = true
	s.client.PauseFetchTopics(topic)
	s.connector.listing.catalog.Refresh()
	s.resubscribeAt = earliest(s.resubscribeAt, time.Now().Add(doubtTime))
}

func (s *source) partitionOf(topic string, index int32) connect.Partition {
	return connect.Partition{Topic: s.topics[topic].Name, TopicID: s.topics[topic].ID, Index: index}
}
