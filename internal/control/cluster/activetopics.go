package cluster

import (
	"context"
	"maps"
	"slices"
)

// maxActiveTopics bounds the names kept for a connector whose topics come and go.
const maxActiveTopics = 100_000

// noteActiveTopics remembers what a build has read, until it is published.
func (n *Node) noteActiveTopics(name string, b *build) {
	n.mu.Lock()
	defer n.mu.Unlock()
	k := n.keepers[name]
	for _, topic := range b.TakeActiveTopics() {
		if _, listed := n.topics[name][topic]; !listed && k != nil && len(n.topics[name])+len(k.read) < maxActiveTopics {
			if k.read == nil {
				k.read = map[string]struct{}{}
			}
			k.read[topic] = struct{}{}
		}
	}
}

func (n *Node) newTopics(name string) (entries []entry) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if k := n.keepers[name]; k != nil {
		maps.DeleteFunc(k.read, func(topic string, _ struct{}) bool { _, listed := n.topics[name][topic]; return listed })
		for topic := range k.read {
			entries = append(entries, set(topicKey(topic, name), true))
		}
	}
	return entries
}

// ActiveTopics returns the topics that a connector has read from since they were last reset, sorted.
func (n *Node) ActiveTopics(name string) []string {
	if b := n.buildOf(name); b != nil {
		n.noteActiveTopics(name, b)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	topics := []string{}
	if k := n.keepers[name]; k != nil {
		topics = slices.AppendSeq(slices.AppendSeq(topics, maps.Keys(n.topics[name])), maps.Keys(k.read))
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// ResetActiveTopics empties the list of [Node.ActiveTopics].
func (n *Node) ResetActiveTopics(ctx context.Context, name string) error {
	n.publishing.Lock()
	defer n.publishing.Unlock()
	if err := n.statuses.catchUp(ctx); err != nil {
		return err
	}
	var entries []entry
	for _, topic := range n.ActiveTopics(name) {
		entries = append(entries, unset(topicKey(topic, name)))
	}
	n.mu.Lock()
	if k := n.keepers[name]; k != nil {
		clear(k.read)
	}
	n.mu.Unlock()
	return n.statuses.put(ctx, entries...)
}
