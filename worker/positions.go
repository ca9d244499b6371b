package worker

import (
	"context"
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
)

const resetKey = "consumer.override.auto.offset.reset"

// checkPositions compares the joining partitions' positions with their logs,
// since the client would jump out of a bad one in silence. A broker that does
// not answer is no obstacle: the first fetch shows the same jump.
func (t *task) checkPositions(ctx context.Context) error {
	unchecked := partitionSet{}
	for p := range t.joining {
		if p.durable == unknown && !p.fromStart && t.plan.group.Reset == kafka.ResetNone {
			return connect.ConfigError(resetKey, "it is none, and %s has no stored offset", p.Partition)
		}
		if p.durable != unknown && !p.checked {
			unchecked.add(p)
		}
	}
	if len(unchecked) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, t.worker.commitTimeout)
	defer cancel()
	indexes := unchecked.indexes()
	starts := kafka.ListOffsets(ctx, t.client, kafka.LogStart, indexes)
	var ends map[string]map[int32]int64
	if t.plan.exactlyOnce && t.plan.group.Reset == kafka.ResetLater {
		// From the start, a fetch shows that the log went back. From the end, it would not.
		ends = kafka.ListOffsets(ctx, t.client, kafka.LogEnd, indexes)
	}
	for p := range unchecked {
		p.checked = true
		if end, ok := ends[p.Topic][p.Index]; ok && p.durable > end {
			return t.wentBack(p, end)
		}
		if start, ok := starts[p.Topic][p.Index]; ok && p.durable < start && t.plan.group.Reset != kafka.ResetLater {
			if err := t.expired(p, p.durable, start); err != nil {
				return err
			}
			t.rebase(p, start)
		}
	}
	return nil
}

// expired reports offsets that were removed before this connector read them.
func (t *task) expired(p *partition, from, to int64) error {
	err := fmt.Errorf("records were lost: offsets %d to %d of %s were removed by retention or deletion before they were read",
		from, to-1, p.Partition)
	if t.plan.group.Reset == kafka.ResetNone {
		return connect.ConfigError(resetKey, "it is none, and %v", err)
	}
	t.meter.update(func(s *Stats) { s.Expired += uint64(to - from) })
	t.runner.noteError(err)
	t.log.Error("records were lost: retention or deletion removed them before they were read",
		"topic", p.Topic, "partition", p.Index, "first_offset", from, "last_offset", to-1)
	return nil
}

// wentBack reports a log that is shorter than our position in it, as after an
// unclean leader election or a restore.
func (t *task) wentBack(p *partition, offset int64) error {
	err := fmt.Errorf("the stored offset %d of %s is past the end of its log, which now continues at %d",
		max(p.read, p.durable), p.Partition, offset)
	switch {
	case t.plan.exactlyOnce:
		return connect.ConfigError(connect.DeliveryGuaranteeKey,
			"%v; reading on could repeat records, so stop the connector and alter its offsets", err)
	case t.plan.group.Reset == kafka.ResetNone:
		return connect.ConfigError(resetKey, "it is none, and %v", err)
	}
	t.runner.noteError(err)
	t.log.Error("the log is shorter than the stored offset, so records may repeat", "error", err)
	return nil
}
