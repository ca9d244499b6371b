package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
)

// backlog is the offsets of a partition that lay past the group's commit at one time.
type backlog struct {
	next, end int64
	at        time.Time
}

// Lag returns how many offsets of the selected topics lie past the group's
// commits, wherever the tasks run. It asks the brokers on every call.
func (c *Connector) Lag(ctx context.Context) (lag int64, err error) {
	backlogs, err := c.backlogs(ctx)
	for _, b := range backlogs {
		lag += b.end - b.next
	}
	return lag, c.explain(err)
}

// PartitionLag is how far one partition's commit is behind.
type PartitionLag struct {
	connect.Partition
	Next, Records int64
	Age           time.Duration // of the oldest record that is not committed
}

// lagReaders is how many partitions are asked for their oldest record at once.
const lagReaders = 8

// PartitionLags is [Connector.Lag] for each partition, in order. It reads one
// record from each that is behind.
func (c *Connector) PartitionLags(ctx context.Context) ([]PartitionLag, error) {
	backlogs, err := c.backlogs(ctx)
	if err != nil {
		return nil, c.explain(err)
	}
	lags := make([]PartitionLag, 0, len(backlogs))
	for p, b := range backlogs {
		lags = append(lags, PartitionLag{Partition: p, Next: b.next, Records: b.end - b.next})
	}
	slices.SortFunc(lags, func(a, b PartitionLag) int { return comparePartitions(a.Partition, b.Partition) })

	var readers errgroup.Group
	readers.SetLimit(lagReaders)
	for i, lag := range lags {
		readers.Go(func() error {
			// One partition that can't be read must not blank the others. Its hold tells of it.
			oldest, _ := c.reader().First(ctx, kafka.Range{Partition: lag.Partition, From: lag.Next, To: lag.Next + lag.Records})
			if oldest != nil && timestampOf(oldest) != connect.NoTimestamp {
				lags[i].Age = max(time.Since(oldest.Timestamp), 0)
			}
			return ctx.Err()
		})
	}
	return lags, readers.Wait()
}

// backlogs leaves out a partition that has no leader.
func (c *Connector) backlogs(ctx context.Context) (map[connect.Partition]backlog, error) {
	commits, err := c.groupCommits(ctx)
	if err != nil {
		return nil, err
	}
	topics, _, _ := c.watch.Snapshot() // a pattern's error shows as the tasks' failure
	all := indexesOfTopics(topics)
	starts := kafka.ListOffsets(ctx, c.listing.client, kafka.LogStart, all)
	ends := kafka.ListOffsets(ctx, c.listing.client, kafka.LogEnd, all)
	backlogs, now := make(map[connect.Partition]backlog), time.Now()
	for _, topic := range topics {
		for index, end := range ends[topic.Name] {
			next := end
			if commit, begun := commits[partitionName{topic.Name, index}]; begun || c.plan.group.Reset != kafka.ResetLater {
				next = min(max(commit.offset, starts[topic.Name][index]), end)
			}
			backlogs[connect.Partition{Topic: topic.Name, TopicID: topic.ID, Index: index}] = backlog{next, end, now}
		}
	}
	if len(backlogs) == 0 && len(topics) > 0 {
		return nil, errors.New("no broker says where the topics end")
	}
	return backlogs, nil
}
