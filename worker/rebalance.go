package worker

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

func (t *task) isRebalancing() bool {
	if t.pending == nil {
		select {
		case t.pending = <-t.source.rebalances:
		default:
		}
	}
	return t.pending != nil
}

func (t *task) answerRebalance(ctx context.Context) (err error) {
	event := t.pending
	t.pending = nil
	defer event.answer()

	removed := t.ledger.matching(func(p *partition) bool { return event.lost || slices.Contains(event.removed[p.Topic], p.Index) })
	switch {
	case event.assigned != nil:
		t.accept(context.WithoutCancel(ctx), event)
	case len(removed) == 0:
	case event.lost:
		t.log.Warn("lost the partitions; their next owner repeats what was not committed", "partitions", len(removed))
		t.delivery.closeWriter()
		t.forget(removed)
	default:
		err = t.giveUp(ctx, removed)
		t.log.Info("partitions revoked", "revoked", len(removed), "owned", len(t.ledger.partitions))
	}
	return err
}

// accept takes on new partitions. It does not wait for the sink, which may be
// down: join moves them to the sink's cursors before they are polled.
func (t *task) accept(ctx context.Context, event *rebalance) {
	before, commits := len(t.ledger.partitions), t.source.commitsOf(event.commits)
	var unplaced []*partition
	for topic, offsets := range event.assigned {
		if _, subscribed := t.source.topics[topic]; !subscribed {
			delete(event.assigned, topic)
			continue
		}
		for index := range offsets {
			if name := (partitionName{topic, index}); t.ledger.partitions[name] == nil {
				if p := t.addPartition(name, commits); p.read == unknown && !p.fromStart {
					unplaced = append(unplaced, p)
				}
			}
		}
	}
	if at, later := t.startTime(); later && len(unplaced) > 0 {
		// Left to the client, "latest" would be later at each restart until a record had landed.
		starts := t.source.laterStarts(ctx, at, unplaced)
		for _, p := range unplaced {
			if start, answered := starts[p.Topic][p.Index]; answered {
				t.ledger.rebase(p, start)
				p.read = start
			}
		}
	}

	for topic, offsets := range event.assigned {
		for index := range offsets {
			switch p := t.ledger.partitions[partitionName{topic, index}]; {
			case p.read == unknown && p.fromStart:
				offsets[index] = kgo.NewOffset().AtStart()
			case p.read != unknown && p.read != offsets[index].EpochOffset().Offset:
				offsets[index] = kgo.NewOffset().At(p.read).WithEpoch(p.epoch)
			}
		}
	}
	if added := len(t.ledger.partitions) - before; added > 0 {
		t.log.Info("partitions assigned", "assigned", added, "owned", len(t.ledger.partitions))
	}
}

func (t *task) addPartition(name partitionName, commits map[partitionName]groupCommit) *partition {
	commit, found := commits[name]
	outdated := commit.by == byEarlierTopic
	if outdated {
		t.source.noteRecreated(name.topic)
	}
	if outdated || !found {
		commit = noCommit
	}
	p := t.ledger.add(t.source.partitionOf(name.topic, name.index), commit)
	if t.transactions == nil { // else it goes on to the end of a transaction
		p.until = t.connector.finish.endOf(p.Partition)
	}
	t.connector.tails.taken(p)
	p.fromStart = outdated || t.source.wasRecreated(name.topic)
	return p
}
