package worker

import (
	"context"
	"fmt"
	"maps"
	"time"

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
	behind := partitionSet{}
	for p := range unchecked {
		p.checked = true
		if end, ok := ends[p.Topic][p.Index]; ok && p.durable > end {
			return t.wentBack(p, end)
		}
		if start, ok := starts[p.Topic][p.Index]; ok && p.durable < start {
			if err := t.expired(p, p.durable, start); err != nil {
				return err
			}
			t.rebase(p, start)
			behind.add(p)
		}
	}
	if len(behind) > 0 && t.plan.group.Reset == kafka.ResetLater {
		t.log.Warn("auto.offset.reset skips ahead in the partitions that lost records", "partitions", len(behind))
		t.skipAhead(ctx, behind)
	}
	return nil
}

// skipAhead moves partitions to where auto.offset.reset says now. Left to the
// client, "latest" would be later at each restart until a record had landed.
func (t *task) skipAhead(ctx context.Context, partitions partitionSet) {
	ctx, cancel := context.WithTimeout(ctx, t.worker.commitTimeout)
	defer cancel()
	indexes := partitions.indexes()
	offsets := kafka.ListOffsets(ctx, t.client, kafka.LogEnd, indexes)
	if lookback := t.plan.group.Lookback; lookback > 0 {
		for topic, recent := range kafka.ListOffsets(ctx, t.client, max(time.Now().Add(-lookback).UnixMilli(), 0), indexes) {
			if offsets[topic] != nil {
				maps.Copy(offsets[topic], recent)
			}
		}
	}
	for p := range partitions {
		if offset, ok := offsets[p.Topic][p.Index]; ok {
			t.rebase(p, offset)
		}
	}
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
