package broker

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/internal/base/backoff"
)

const (
	compactionCheck  = 15 * time.Second
	transactionCheck = time.Second

	connectorGroupPrefix = "connect-"
)

// Readers lists the connectors, running or not: each one's group, and whether it selects a topic.
type Readers = map[string]func(topic string) bool

// KeepUnread tells the broker whose unread records the default retention and
// compaction must spare. Until then, and after nil, they spare all.
func (b *Broker) KeepUnread(list func() Readers) { b.readers.Store(&list) }

// every runs a chore at an interval until the broker closes.
func (b *Broker) every(interval time.Duration, chore string, do func() error) {
	b.running.Go(func() {
		// A first, early pass serves a worker that never runs for a whole interval.
		for wait := min(interval, 30*time.Second); backoff.Sleep(b.ctx, wait) == nil; wait = interval {
			if err := do(); err != nil {
				b.complaints.error("embedded broker cannot "+chore, "error", err)
			}
		}
	})
}

// clean applies the policies of either the compacted topics or the others.
func (b *Broker) clean(now time.Time, compacted bool) (err error) {
	readers := sync.OnceValues(b.findReaders)
	for _, t := range b.catalog.Load().byName {
		policy := b.settingsOf(t.name).Policy
		if policy.Compact != compacted {
			continue
		}
		all, failed := readers()
		if failed != nil {
			return failed
		}
		for partition, unread := range all.unreadFrom(t) {
			if b.ctx.Err() != nil {
				return nil
			}
			spared, failed := t.partitions[partition].Clean(policy, now, unread.offset, b.ctx.Done())
			if spared && unread.group != "" {
				b.complaints.warn("embedded broker keeps records past their retention until a connector has read them; to let them go, delete the connector and its group",
					"topic", t.name, "group", unread.group)
			}
			if failed != nil {
				err = fmt.Errorf("partition %d of %s: %w", partition, t.name, failed) // and go on with the others
			}
		}
	}
	return err
}

// A reader is a connector's group.
type reader struct {
	group   string
	selects func(topic string) bool
	commits map[string]map[int32]kfake.GroupCommit
}

type readers []reader

// findReaders adds to the worker's connectors the groups of those that it does
// not have now, as when a file is missing, for the topics that they have begun.
func (b *Broker) findReaders() (all readers, err error) {
	list := b.readers.Load()
	if list == nil || *list == nil {
		return readers{{selects: func(string) bool { return true }}}, nil
	}
	connectors := (*list)()
	for group, selects := range connectors {
		all = append(all, reader{group, selects, b.engine.commitsOf(group)})
	}
	groups, err := b.engine.call(&kmsg.ListGroupsRequest{})
	if err != nil {
		return nil, fmt.Errorf("list the groups: %w", err)
	}
	for _, g := range groups.(*kmsg.ListGroupsResponse).Groups {
		if connectors[g.Group] == nil && strings.HasPrefix(g.Group, connectorGroupPrefix) {
			commits := b.engine.commitsOf(g.Group)
			all = append(all, reader{g.Group, func(topic string) bool { return len(commits[topic]) > 0 }, commits})
		}
	}
	return all, nil
}

// A position is where the group that is furthest behind stands in a partition.
type position struct {
	group  string
	offset int64
}

// unreadFrom returns a position for each of a topic's partitions.
func (all readers) unreadFrom(t *topic) []position {
	positions := make([]position, len(t.partitions))
	for i := range positions {
		positions[i].offset = math.MaxInt64
	}
	for _, r := range all {
		if !r.selects(t.name) {
			continue
		}
		for i := range positions {
			if offset := r.commits[t.name][int32(i)].Offset; offset < positions[i].offset { // 0 without a commit
				positions[i] = position{r.group, offset}
			}
		}
	}
	return positions
}

func (e *engine) commitsOf(group string) map[string]map[int32]kfake.GroupCommit {
	if info := e.GroupInfo(group); info != nil {
		return info.Commits
	}
	return nil
}
