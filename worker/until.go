package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/backoff"
	"github.com/sinkworker/sinkworker/internal/kafka"
)

const (
	// A run that ends by itself gives its holds this long to pass, once nothing else is left.
	holdPatience = 5 * time.Second

	// It gives up on an outage after this long, or after errors.retry.timeout if that is longer.
	outagePatience = 30 * time.Second

	// It gives up on partitions that another member of the group has, and does not move, after this long.
	stallPatience = 10 * time.Minute
)

// Window bounds a run. A zero From leaves the start to auto.offset.reset, and a
// zero Until is the logs' present end.
type Window struct {
	From  time.Time // for partitions with no offset yet
	Until time.Time

	// Progress, if set, is told now and then how many offsets are left of how many.
	Progress func(left, total int64)
}

// finish is where a run ends. Its methods take a nil one as a run without end.
type finish struct {
	from time.Time
	ends map[connect.Partition]int64

	mu   sync.Mutex
	left map[connect.Partition]int64
}

func (f *finish) endOf(p connect.Partition) int64 {
	if f == nil {
		return never
	}
	return f.ends[p] // 0 for a partition that came later
}

// reached notes that the Writer has taken p up to written.
func (f *finish) reached(p *partition) {
	if f == nil || p.written == unknown {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.left[p.Partition] = f.ends[p.Partition] - p.written; f.left[p.Partition] <= 0 {
		delete(f.left, p.Partition)
	}
}

func (f *finish) remaining() (partitions int, offsets int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, left := range f.left {
		offsets += left
	}
	return len(f.left), offsets
}

// RunUntil runs all of the connector's tasks until they have delivered the
// window, then flushes, commits and stops them. It returns an error if anything
// is left. It is for a connector that has not run yet.
func (c *Connector) RunUntil(ctx context.Context, window Window) error {
	f, err := c.planFinish(ctx, window)
	if err != nil {
		return c.explain(err)
	}
	c.finish = f
	ids := make([]int, c.plan.tasks)
	for id := range ids {
		ids[id] = id
	}
	c.Run(ids...)
	trouble := c.awaitFinish(ctx, window.Progress)
	c.sealUnhurried(ctx)
	c.Run()
	if trouble != nil {
		return trouble
	}

	commits, err := c.groupCommits(ctx)
	if err != nil {
		return c.explain(err)
	}
	for p, end := range f.ends {
		if commits[partitionName{p.Topic, p.Index}].offset < end {
			return fmt.Errorf("%s is not committed up to offset %d; the log says why", p, end)
		}
	}
	return nil
}

// planFinish leaves out the partitions that have nothing in the window.
func (c *Connector) planFinish(ctx context.Context, window Window) (*finish, error) {
	if c.plan.transactionTopic != "" && (!window.From.IsZero() || !window.Until.IsZero()) {
		return nil, connect.ConfigError(connect.TransactionsKey, "a time would cut through transactions, so a run can only go --until end")
	}
	topics, err := c.selectedNow(ctx)
	if err != nil {
		return nil, err
	}
	starts, err := c.offsetsAt(ctx, topics, time.UnixMilli(0))
	if err != nil {
		return nil, err
	}
	ends, err := c.offsetsAt(ctx, topics, window.Until)
	if err != nil {
		return nil, err
	}
	f := &finish{from: window.From, ends: ends, left: map[connect.Partition]int64{}}
	maps.DeleteFunc(ends, func(p connect.Partition, end int64) bool { return end <= starts[p] })
	for p, end := range ends {
		f.left[p] = end - starts[p]
	}
	return f, nil
}

func (c *Connector) awaitFinish(ctx context.Context, progress func(left, total int64)) error {
	var total, before int64
	var lookedAt time.Time
	for movedAt := time.Now(); ; {
		partitions, left := c.finish.remaining()
		if left != before {
			total, before, movedAt = max(total, left), left, time.Now()
		}
		if progress != nil {
			progress(left, total)
		}
		status, still := c.Status(), time.Since(movedAt)
		failed := slices.IndexFunc(status.Tasks, func(t TaskStatus) bool {
			return t.State == Failed || t.Interrupted && still > max(outagePatience, c.plan.errors.alarmAfter)
		})
		switch held := status.Held; {
		case failed >= 0:
			return errors.New(status.Tasks[failed].LastError)
		case partitions == 0:
			return nil
		case (len(held) >= partitions || len(held) > 0 && c.plan.transactionTopic != "") && still > holdPatience:
			return fmt.Errorf("%d of its partitions are held; the first is %s-%d at offset %d: %s",
				len(held), held[0].Topic, held[0].Partition, held[0].Offset, held[0].Cause)
		case still > max(stallPatience, c.plan.errors.alarmAfter):
			return fmt.Errorf("%d partitions have not moved for %v: see whether another worker in group %s has them", partitions, still.Round(time.Second), c.plan.group.ID)
		case still > time.Second && time.Since(lookedAt) > time.Second:
			if err := c.lookElsewhere(ctx); err != nil {
				return err
			}
			lookedAt = time.Now()
		}
		if err := backoff.Sleep(ctx, 50*time.Millisecond); err != nil {
			return errors.New("it was interrupted before the end")
		}
	}
}

// lookElsewhere learns what no task here would: that another member of the group
// has delivered a partition, or that its topic is gone.
func (c *Connector) lookElsewhere(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, holdPatience)
	defer cancel()
	commits, _ := c.groupCommits(ctx) // the tasks tell of an outage
	existing, unlisted := c.listing.catalog.Topics()
	f := c.finish
	f.mu.Lock()
	defer f.mu.Unlock()
	for p, left := range f.left {
		if unlisted == nil && isGone(existing, p.Topic, p.TopicID) {
			return fmt.Errorf("topic %s was deleted or re-created before its end was reached", p.Topic)
		}
		commit := commits[partitionName{p.Topic, p.Index}]
		if f.left[p] = min(left, f.ends[p]-commit.offset); f.left[p] <= 0 {
			delete(f.left, p)
		}
	}
	return nil
}

// sealUnhurried lets the tasks' last flush take the time that it needs, unless ctx ends.
func (c *Connector) sealUnhurried(ctx context.Context) {
	runners := c.snapshot()
	for _, r := range runners {
		r.requestStop()
	}
	for _, r := range runners {
		select {
		case <-r.done:
		case <-ctx.Done():
		}
	}
}

// startTime returns the time from which a partition with no offset is read, and
// false if that is not later than its start. A zero time is its end.
func (r *runner) startTime() (at time.Time, later bool) {
	if f := r.connector.finish; f != nil && !f.from.IsZero() {
		return f.from, true
	}
	if lookback := r.plan.group.Lookback; lookback > 0 {
		at = time.Now().Add(-lookback)
	}
	return at, r.plan.group.Reset == kafka.ResetLater
}
