package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/worker"
)

// Spot names a record as an operator does.
type Spot struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

func spotOf(p worker.Place) Spot { return Spot{p.Topic, p.Index, p.Offset} }

func (s Spot) String() string {
	return fmt.Sprintf("offset %d of %s-%d", s.Offset, s.Topic, s.Partition)
}

// skip asks whichever task reads a record to pass over it. It stays in the config
// log until the connector's offset has passed it, so it outlives any worker.
type skip struct {
	Spot
	TopicID connect.TopicID `json:"topic_id"`
}

func (s skip) key(connector string) string {
	return tableKey(skipKind, fmt.Sprintf("%s:%d:%d", s.Topic, s.Partition, s.Offset), connector)
}

func (s skip) isPassed(offsets worker.Offsets) bool { return offsets[s.Topic][s.Partition] > s.Offset }

func (w wish) placesToSkip() (places []worker.Place) {
	for _, key := range slices.Sorted(maps.Keys(w.skips)) {
		s := w.skips[key]
		places = append(places, worker.Place{Partition: connect.Partition{Topic: s.Topic, TopicID: s.TopicID, Index: s.Partition}, Offset: s.Offset})
	}
	return places
}

// Skip returns once the task that owns the record has committed past it. If that
// must wait for an operator, the skip stays in force, and waitsFor says for what.
func (n *Node) Skip(ctx context.Context, name string, at Spot) (waitsFor string, err error) {
	s, err := n.admitSkip(ctx, name, at)
	if err != nil {
		return "", err
	}
	before, err := n.Connector(name)
	if err != nil {
		return "", err
	}
	if err := n.keep(ctx, set(s.key(name), s)); err != nil {
		return "", err
	}
	if before.State == string(Stop) || before.State == string(Pause) {
		return "the connector is resumed", nil
	}
	isPassed := func(ctx context.Context) bool {
		offsets, err := n.Offsets(ctx, name)
		return err == nil && s.isPassed(offsets)
	}
	ended := await(ctx, commandPatience, func(ctx context.Context) bool {
		now, _ := n.Connector(name) // a deleted one runs into the timeout
		obstacle := now.newFailure(before)
		if isPassed(ctx) {
			return true
		}
		if obstacle != nil {
			waitsFor = fmt.Sprintf("its task gets past %s, where it has failed now", obstacle)
		}
		return obstacle != nil
	})
	if waitsFor != "" {
		return waitsFor, nil
	}
	if err := n.keep(ctx, unset(s.key(name))); err != nil || ended {
		return "", err
	}
	if await(ctx, time.Second, isPassed) { // a task had taken it up just then
		return "", nil
	}
	return "", connect.Outage(fmt.Errorf("no task has got past %s in %v, so the skip is withdrawn: see the connector's status for what holds it up; to skip several records at once, pause it first", at, commandPatience))
}

// admitSkip refuses a skip that can't be meant, or whose record may have been delivered.
func (n *Node) admitSkip(ctx context.Context, name string, at Spot) (skip, error) {
	b, err := n.currentBuild(ctx, name)
	if err != nil {
		return skip{}, err
	}
	record, err := b.peekExactly(ctx, at)
	if err != nil {
		return skip{}, err
	}
	offsets, err := b.Offsets(ctx)
	if err != nil {
		return skip{}, err
	}
	s := skip{at, record.TopicID}
	if s.isPassed(offsets) {
		return skip{}, refusef("%s is delivered or skipped already: the connector is at offset %d", at, offsets[at.Topic][at.Partition])
	}

	c, err := n.Connector(name)
	if err != nil {
		return skip{}, err
	}
	for _, stuck := range c.stuck() {
		if stuck.Topic != at.Topic || stuck.Partition != at.Partition {
			continue
		}
		first, err := b.Peek(ctx, at.Topic, at.Partition, max(stuck.Offset, offsets[at.Topic][at.Partition]))
		if err == nil && first.Offset != at.Offset {
			err = refusef("the connector is stuck at %s, not at offset %d: only that record can be skipped", spotOf(first.Place), at.Offset)
		}
		return s, err
	}
	flows := c.State == string(Run) && c.HeldCount == len(c.Held) && !slices.ContainsFunc(c.Tasks, func(t Task) bool {
		return t.inTrouble() || t.State == unassigned
	})
	if flows {
		return skip{}, refusef("%s-%d is not stuck, so offset %d may be delivered already: to skip it all the same, pause the connector first", at.Topic, at.Partition, at.Offset)
	}
	return s, nil
}

// newFailure returns the record at which a task has failed since before, or nil.
func (c Connector) newFailure(before Connector) *Spot {
	for _, t := range c.Tasks {
		isOld := slices.ContainsFunc(before.Tasks, func(old Task) bool { return old.FailedAt != nil && t.FailedAt != nil && *old.FailedAt == *t.FailedAt })
		if t.FailedAt != nil && !isOld {
			return t.FailedAt
		}
	}
	return nil
}

// dropPassedSkips clears up after the skips that no request has waited for.
func (k *keeper) dropPassedSkips(ctx context.Context, b *build, w wish) error {
	offsets, err := b.Offsets(ctx)
	if err != nil {
		return err
	}
	var passed []entry
	for _, s := range w.skips {
		if s.isPassed(offsets) || !slices.Contains(b.Topics(), s.Topic) && len(b.Topics()) > 0 {
			passed = append(passed, unset(s.key(k.name)))
		}
	}
	return k.supervisor.keep(ctx, passed...)
}
