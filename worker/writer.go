package worker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
)

// prepareWriter opens a Writer if there is none, hands it the partitions that
// it lacks, and moves the client to where each of them resumes.
func (t *task) prepareWriter(ctx context.Context) error {
	if t.writer == nil {
		if err := t.deadLetters.prepare(ctx); err != nil {
			return err
		}
		writer, err := t.plan.sink.Open(ctx, t.runner.connector.sinkTask(t.runner.id, t.log))
		if err != nil {
			return fmt.Errorf("open the sink: %w", err)
		}
		t.writer = writer
		t.runner.setWriting(true)
	}
	if len(t.joining) > 0 {
		if err := t.assignJoining(ctx); err != nil {
			t.closeWriter()
			return err
		}
	}
	if !t.outage.inDelivery {
		t.endOutage()
	}
	return nil
}

func (t *task) assignJoining(ctx context.Context) error {
	partitions := make([]connect.Partition, 0, len(t.joining))
	for p := range t.joining {
		partitions = append(partitions, p.Partition)
	}
	// In one order everywhere, so that two tasks locking cursors can't deadlock.
	slices.SortFunc(partitions, func(a, b connect.Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
	})
	cursors, err := t.writer.Assign(ctx, partitions)
	if err != nil {
		return fmt.Errorf("assign partitions to the sink: %w", err)
	}
	for p := range t.joining {
		if next, ok := cursors[p.Partition]; ok && next >= 0 {
			t.rebase(p, next)
		}
	}
	if err := t.checkPositions(ctx); err != nil {
		return err
	}

	seeks := make(map[string]map[int32]kgo.EpochOffset)
	for p := range t.joining {
		if p.read != p.durable {
			if p.read = p.durable; seeks[p.Topic] == nil {
				seeks[p.Topic] = make(map[int32]kgo.EpochOffset)
			}
			seeks[p.Topic][p.Index] = kgo.EpochOffset{Epoch: -1, Offset: p.durable}
		}
	}
	t.client.SetOffsets(seeks)
	t.joining = partitionSet{}
	return nil
}

func (t *task) nextFlush() time.Time {
	if len(t.undurable) == 0 || t.tuning.FlushInterval <= 0 && t.outage.failures == 0 {
		return time.Time{}
	}
	return cmp.Or(t.flushAt, time.Now().Add(-time.Second))
}

// flush asks the Writer what is durable, and closes it if that fails.
func (t *task) flush(ctx context.Context, final bool) error {
	if len(t.undurable) == 0 {
		return nil
	}
	written := make(connect.Offsets, len(t.undurable))
	for p := range t.undurable {
		written[p.Partition] = p.written
	}
	durable, err := t.writer.Flush(ctx, connect.Checkpoint{Written: written, Final: final})
	if err != nil {
		t.outage.inDelivery = true
		t.closeWriter()
		return fmt.Errorf("flush the sink: %w", err)
	}
	for p := range t.undurable {
		// An answer past what was written can't be true, so it counts for nothing.
		if next, ok := durable[p.Partition]; ok && next > p.durable && next <= p.written {
			p.durable = next
			p.reported.forgetBefore(next)
			t.uncommitted.add(p)
			t.endOutage()
		}
		if p.durable == p.written {
			delete(t.undurable, p)
		}
	}

	interval := cmp.Or(max(t.tuning.FlushInterval, 0), t.worker.flushInterval)
	if len(t.undurable) > 0 {
		interval = max(interval, leastChoreInterval)
	}
	t.flushAt = time.Now().Add(interval)
	return nil
}

// settle makes durable all that can be, closes the Writer and commits.
func (t *task) settle(ctx context.Context) error {
	err := t.flush(ctx, true)
	t.closeWriter()
	t.commit(ctx, true)
	return err
}

// closeWriter gives up whatever is not durable. It will be read again.
func (t *task) closeWriter() {
	writer := t.writer
	if writer == nil {
		return
	}
	t.writer, t.flushAt = nil, time.Time{}
	for _, p := range t.partitions {
		p.written = p.durable
		t.joining.add(p)
	}
	clear(t.undurable)
	defer t.runner.setWriting(false)
	if err := writer.Close(); err != nil {
		t.log.Warn("cannot close the sink's writer", "error", err)
	}
}
