package worker

import (
	"context"
	"errors"

	"github.com/sinkworker/sinkworker/internal/kafka"
)

// Lag returns how many offsets of the selected topics lie past the group's
// commits, wherever the tasks run. It asks the brokers on every call, and
// leaves out a partition that has no leader.
func (c *Connector) Lag(ctx context.Context) (lag int64, err error) {
	committed, err := c.groupCommits(ctx)
	if err != nil {
		return 0, c.explain(err)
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
	answered := len(all) == 0
	for topic, partitions := range ends {
		for index, end := range partitions {
			answered = true
			if commit, begun := committed[partitionName{topic, index}]; begun || c.plan.group.Reset != kafka.ResetLater {
				lag += max(end-max(commit.offset, starts[topic][index]), 0)
			}
		}
	}
	if !answered {
		return 0, errors.New("no broker says where the topics end")
	}
	return lag, nil
}
