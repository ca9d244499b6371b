package cluster

import (
	"context"
	"slices"
	"sync"
)

// maxActiveTopics bounds the names kept for a connector whose topics come and go.
const maxActiveTopics = 100_000

// readTopics are those that a connector has read from, until the status log lists them.
type readTopics struct {
	mu    sync.Mutex
	names []string // replaced, never changed
}

func (b *build) unlistedTopics(s *state, name string) []string {
	b.read.mu.Lock()
	defer b.read.mu.Unlock()
	names := slices.Concat(b.read.names, b.TakeActiveTopics())
	slices.Sort(names)
	b.read.names = s.unlisted(name, slices.Compact(names))
	return b.read.names
}

// ActiveTopics returns the topics that a connector has read from since they were last reset, sorted.
func (v view) ActiveTopics(name string) []string {
	topics := []string{}
	if b := v.supervisor.build(name); b != nil {
		topics = append(topics, b.unlistedTopics(v.state, name)...)
		topics = append(topics, v.state.activeTopics(name)...)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// ResetActiveTopics empties the list of a connector's active topics.
func (n *Node) ResetActiveTopics(ctx context.Context, name string) error {
	n.publisher.mu.Lock()
	defer n.publisher.mu.Unlock()
	if err := n.statuses.catchUp(ctx); err != nil {
		return err
	}
	var entries []entry
	for _, topic := range n.ActiveTopics(name) {
		entries = append(entries, unset(tableKey(topicKind, topic, name)))
	}
	if b := n.supervisor.build(name); b != nil {
		b.read.mu.Lock()
		b.read.names = nil
		b.read.mu.Unlock()
	}
	return n.statuses.put(ctx, entries...)
}
