package worker

import (
	"context"
	"errors"
	"time"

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

// backlogs leaves out a partition that has no leader.
func (c *Connector) backlogs(ctx context.Context) (map[connect.Partition]backlog, error) {
	commits, err := c.groupCommits(ctx)
	if err != nil {
		return nil, err
	}
	topics, _, _ := c.watch.Snapshot() // a pattern's error shows as the tasks' failure
	all := make(map[string][]int32, len(topics))
	for _, topic := range topics {
		for index := range topic.Partitions {
			all[topic.Name] = append(all[topic.Name], index)
		}
	}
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
