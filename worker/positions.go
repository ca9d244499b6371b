package worker

import (
	"context"
	"fmt"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/subscription"
)

const resetKey = "consumer.override.auto.offset.reset"

// join opens a Writer if there is none, hands it the partitions that it lacks,
// and settles where each of them resumes.
func (t *task) join(ctx context.Context) error {
	joined, cursors, err := t.delivery.assign(ctx)
	if err != nil {
		return err
	}
	var unchecked []*partition
	for _, p := range joined {
		if cursor, stored := cursors[p.Partition]; stored && cursor >= 0 {
			t.resumeAtCursor(p, cursor)
		}
		if !p.checked {
			unchecked = append(unchecked, p)
		}
	}
	if err := t.checkPositions(ctx, unchecked); err != nil {
		t.delivery.closeWriter()
		return err
	}
	for _, p := range joined {
		t.ledger.assigned(p)
		t.connector.finish.reached(p)
	}
	return t.delivery.enterStops(ctx)
}

func (t *task) resumeAtCursor(p *partition, cursor int64) {
	if !p.checked && p.committer == byAtLeastOnce {
		p.floor = p.committed // it was delivered up to there while no cursor moved
	}
	if p.checked && cursor > p.durable {
		t.delivery.endOutage() // the failed call took effect, so there may be nothing left to retry
	}
	t.ledger.rebase(p, max(cursor, p.floor))
}

// checkPositions compares new partitions' positions with their logs, since the
// client would jump out of a bad one in silence. A broker that does not answer
// is no obstacle: the first fetch shows the same jump.
func (t *task) checkPositions(ctx context.Context, partitions []*partition) error {
	partitions = slices.DeleteFunc(partitions, func(p *partition) bool {
		if p.durable == unknown && !p.fromStart && t.plan.group.Reset == kafka.ResetNone {
			t.delivery.stopAt(p, unknown, lastingError{connect.ConfigError(resetKey, "it is none, and %s has no stored offset", p.Partition)})
		}
		p.checked = p.durable == unknown
		return p.checked
	})
	if len(partitions) == 0 {
		return nil
	}
	starts, ends := t.source.listOffsets(ctx, kafka.LogStart, partitions), t.sharedEnds(ctx, partitions)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err := t.ruleOutNewTopics(ctx, partitions, ends); err != nil {
		return err
	}
	var behind []*partition
	for _, p := range partitions {
		var refusal error
		start := starts[p.Topic][p.Index]
		switch end, known := ends[p.Topic][p.Index]; {
		case known && p.durable > end:
			refusal = t.wentBack(p, p.durable, end)
		case p.committed > max(p.durable, start) && p.committer == byOthers:
			refusal = lastingError{connect.ConfigError(connect.DeliveryGuaranteeKey,
				"another program has moved the group's offset of %s to %d, past the sink's cursor at %d, and reading on could repeat its work: "+
					"stop the connector, and alter its offset to the one that is right", p.Partition, p.committed, p.durable)}
		case p.durable < start:
			if refusal = t.expired(p, p.durable, start); refusal == nil {
				t.ledger.skipTo(p, start)
				behind = append(behind, p)
			}
		case p.committed > p.durable:
			t.log.Warn("the sink's cursor is behind the group's offset, as after a restore, so the records between are delivered again",
				"topic", p.Topic, "partition", p.Index, "cursor", p.durable, "group_offset", p.committed)
		}
		if p.checked = true; refusal != nil {
			t.ledger.commit(p) // so that the group's offset stays as it is
			t.delivery.stopAt(p, p.durable, refusal)
		}
	}
	if at, _ := t.startTime(); len(behind) > 0 && t.plan.group.Reset == kafka.ResetLater {
		t.log.Warn("auto.offset.reset skips ahead in the partitions that lost records", "partitions", len(behind))
		later := t.source.laterStarts(ctx, at, behind)
		for _, p := range behind {
			t.ledger.skipTo(p, max(later[p.Topic][p.Index], p.durable))
		}
	}
	return nil
}

// ruleOutNewTopics asks a broker before a log counts as truncated. Ends go by a
// topic's name, so they may be those of a re-created one that the listing has yet to show.
func (t *task) ruleOutNewTopics(ctx context.Context, partitions []*partition, ends Offsets) error {
	short := slices.DeleteFunc(slices.Clone(partitions), func(p *partition) bool {
		end, known := ends[p.Topic][p.Index]
		return !known || p.durable <= end
	})
	if len(short) == 0 {
		return nil
	}
	_, topics, err := kafka.ListTopics(ctx, t.connector.listing.client)
	if err != nil {
		return kafkaError{fmt.Errorf("list topics: %w", err)}
	}
	for _, p := range short {
		if !slices.ContainsFunc(topics, func(topic subscription.Topic) bool {
			return topic.Name == p.Topic && (topic.ID == p.TopicID || p.TopicID == connect.TopicID{})
		}) {
			t.connector.listing.catalog.Refresh()
			return kafkaError{fmt.Errorf("topic %s has just been deleted or re-created", p.Topic)}
		}
	}
	return nil
}

// sharedEnds returns how far each log is still the one that the sink's cursor
// was read from. The client checks the group's commits, but not cursors.
func (t *task) sharedEnds(ctx context.Context, partitions []*partition) Offsets {
	if !t.plan.exactlyOnce {
		return nil
	}
	if slices.ContainsFunc(partitions, func(p *partition) bool { return p.epoch == unknown }) {
		t.delivery.readLineage(ctx)
	}
	ends := t.source.listOffsets(ctx, kafka.LogEnd, partitions)
	for topic, epochEnds := range t.source.epochEnds(ctx, partitions) {
		for index, end := range epochEnds {
			setIn(ends, topic, index, end)
		}
	}
	return ends
}

// expired reports offsets that were removed before this connector read them. It
// returns an error if the partition may not go on.
func (t *task) expired(p *partition, from, to int64) error {
	err := fmt.Errorf("records were lost: offsets %d to %d of %s were removed by retention or deletion before they were read",
		from, to-1, p.Partition)
	if t.plan.group.Reset == kafka.ResetNone {
		return lastingError{connect.ConfigError(resetKey, "it is none, and %v", err)}
	}
	t.meter.update(func(s *Stats) { s.Expired += uint64(to - from) })
	t.meter.warn(connect.Warning{Kind: "expired", Message: err.Error(), Count: int(to - from)})
	t.noteError(err)
	t.log.Error("records were lost: retention or deletion removed them before they were read",
		"topic", p.Topic, "partition", p.Index, "first_offset", from, "last_offset", to-1)
	return nil
}

// wentBack reports a log that has lost what was read from it, as after an
// unclean leader election. It returns an error if the partition may not go on.
func (t *task) wentBack(p *partition, from, to int64) error {
	err := fmt.Errorf("the stored offset %d of %s is past the end of the log that it was read from, which now continues at %d", from, p.Partition, to)
	switch {
	case t.plan.exactlyOnce:
		return lastingError{connect.ConfigError(connect.DeliveryGuaranteeKey,
			"%v; reading on could repeat or skip records, so stop the connector and alter its offsets", err)}
	case t.plan.group.Reset == kafka.ResetNone:
		return lastingError{connect.ConfigError(resetKey, "it is none, and %v", err)}
	}
	t.meter.warn(connect.Warning{Kind: "truncated", Message: err.Error(), Count: int(from - to)})
	t.noteError(err)
	t.log.Error("the log is shorter than the stored offset, so records may repeat", "error", err)
	return nil
}
