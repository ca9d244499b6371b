package elasticsearch

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/sinkworker/sinkworker/connect"
)

// maxClaims bounds the memory of indexes, which a router can make without end.
const maxClaims = 100_000

// claims keeps topics such as Orders, orders and _orders from sharing an index that the config gave to none of them.
type claims struct {
	mu       sync.Mutex
	owners   map[string]string          // the topic, by index
	assigned map[string]map[string]bool // the topics that tasks were given, by the index that they would have unrouted
}

func (w *writer) Assign(ctx context.Context, partitions []connect.Partition) (connect.Offsets, error) {
	w.claims.mu.Lock()
	defer w.claims.mu.Unlock()
	for _, p := range partitions {
		if name, err := w.nameFor(p.Topic); err == nil && w.isDerived(p.Topic) {
			if w.claims.assigned[name] == nil {
				w.claims.assigned[name] = make(map[string]bool)
			}
			w.claims.assigned[name][p.Topic] = true
		}
	}
	return w.Writer.Assign(ctx, partitions)
}

// claim gives an index to the first topic that comes with a record for it. After a restart that may be the one that
// was held, so a topic that has a rival and is still at its start gets no index that exists.
func (w *writer) claim(ctx context.Context, t *target, r *connect.Record) error {
	if t.claimed || !w.isDerived(r.Topic) {
		return nil
	}
	owner, rival := w.claims.ownerOf(t.name, r)
	if rival != "" {
		exists, _, err := w.inspect(ctx, t.name)
		if err != nil {
			return err
		}
		if owner, _ = w.claims.ownerOf(t.name, r); exists && owner == "" {
			owner = rival
		}
	}
	if owner == "" {
		owner = w.claims.take(t.name, r.Topic)
	}
	if t.claimed = owner == r.Topic; t.claimed {
		return nil
	}
	return indexError{fmt.Errorf("the topics %[1]s and %[2]s would share the index %[3]s, and overwrite each other's documents: "+
		"set %[4]s=%[2]s:OTHER to part them, or %[4]s=%[1]s:%[3]s,%[2]s:%[3]s to share it", owner, r.Topic, t.name, indexMapKey)}
}

// ownerOf returns the index's owner, or else a topic that may have been that before a restart.
func (c *claims) ownerOf(index string, r *connect.Record) (owner, rival string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if owner = c.owners[index]; owner != "" || r.Offset > 0 || r.Topic != r.Origin.Topic {
		return owner, ""
	}
	for topic := range c.assigned[index] {
		if topic != r.Topic {
			rival = max(rival, topic)
		}
	}
	return "", rival
}

// take returns the owner, which is topic unless another task was first.
func (c *claims) take(index, topic string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.owners) >= maxClaims {
		clear(c.owners)
	}
	if c.owners[index] == "" {
		c.owners[index] = strings.Clone(topic)
	}
	return c.owners[index]
}
