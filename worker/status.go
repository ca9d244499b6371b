package worker

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/subscription"
)

// State is a task's state, under Connect's name for it.
type State string

// A task that is waiting out an outage is Running.
const (
	Running State = "RUNNING"
	Paused  State = "PAUSED"
	Failed  State = "FAILED"
)

// Status is a connector's condition in this process. It holds no secret.
type Status struct {
	Failure string // why the config can't run, or empty
	Tasks   []TaskStatus

	Held     []Hold            // by topic and partition
	Warnings []connect.Warning // one of each kind, counted since the connector started
}

// Hold is a partition that waits for a repair while the others flow.
type Hold struct {
	Topic     string
	Partition int32
	Offset    int64 // of the record that it waits at; -1 if that is not known yet
	Cause     string
	Since     time.Time
	NextRetry time.Time // zero if only a change of its offset can help
}

// TaskStatus is one task's condition.
type TaskStatus struct {
	ID         int
	State      State
	Partitions int

	// Interrupted says that the task waits out an outage, or can't reach Kafka.
	Interrupted bool

	// LastError outlives its cause. For a Failed task it is the reason.
	LastError   string
	LastErrorAt time.Time
	FailedAt    *Place // the record that a Failed task could not pass, if there is one

	// NextRetry is set while the task waits out an outage, or has failed and
	// will restart by itself.
	NextRetry time.Time
}

// Status returns the connector's condition.
func (c *Connector) Status() Status {
	if c.err != nil {
		return Status{Failure: c.plan.redactor.Text(c.err.Error())}
	}
	status := Status{Warnings: c.meter.sortedWarnings()}
	for i, w := range status.Warnings {
		status.Warnings[i].Message = truncate(c.plan.redactor.Text(w.Message), maxCauseBytes)
	}
	_, unreachable := c.listing.catalog.Topics()
	if errors.Is(unreachable, subscription.ErrNotListed) {
		unreachable = nil
	}
	runners := c.snapshot()
	for _, id := range slices.Sorted(maps.Keys(runners)) {
		task, held := runners[id].status(c.paused.Load())
		if unreachable != nil && task.State != Failed && task.NextRetry.IsZero() {
			task.Interrupted, task.LastError, task.LastErrorAt = true, "cannot list topics: "+unreachable.Error(), time.Now()
		}
		task.LastError = c.plan.redactor.Text(task.LastError)
		status.Tasks, status.Held = append(status.Tasks, task), append(status.Held, held...)
	}
	slices.SortFunc(status.Held, func(a, b Hold) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return status
}

// Topics returns the names of the topics that the connector selects now, sorted.
func (c *Connector) Topics() []string {
	if c.err != nil {
		return nil
	}
	topics, _, _ := c.watch.Snapshot() // a pattern's error shows as the tasks' failure
	names := make([]string, len(topics))
	for i, topic := range topics {
		names[i] = topic.Name
	}
	return names
}
