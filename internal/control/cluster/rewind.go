package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/subscription"
	"github.com/sinkworker/sinkworker/worker"
)

// Rewind takes a connector back to a time. While it is in the config log, no
// worker runs the connector's tasks. Doing it twice is doing it once, so after a
// kill the next lead starts over, and the connector's target never changes.
type Rewind struct {
	To     time.Time `json:"to"`
	Topics string    `json:"topics,omitempty"` // a pattern
}

func (r Rewind) plan(ctx context.Context, b *build) (_ worker.Rewind, err error) {
	var only *subscription.Selector
	if r.Topics != "" {
		if only, err = subscription.NewPattern(r.Topics); err != nil {
			return worker.Rewind{}, refusef("%v", err)
		}
	}
	return b.PlanRewind(ctx, r.To, only)
}

// PlanRewind says what a rewind would do.
func (n *Node) PlanRewind(ctx context.Context, name string, r Rewind) (worker.Rewind, error) {
	b, err := n.currentBuild(ctx, name)
	if err != nil {
		return worker.Rewind{}, err
	}
	plan, err := r.plan(ctx, b)
	if c, _ := n.Connector(name); !slices.ContainsFunc(c.Tasks, func(t Task) bool { return t.State == string(worker.Running) }) {
		plan.Uncommitted = 0 // any other task has committed all that landed
	}
	return plan, err
}

// Rewind returns once the offsets have moved and the tasks are back.
func (n *Node) Rewind(ctx context.Context, name string, r Rewind) error {
	id := rand.Text()
	if err := n.keep(ctx, set(tableKey(rewindKind, id, name), r)); err != nil {
		return err
	}
	done := await(ctx, commandPatience, func(context.Context) bool {
		_, pending := n.state.wish(name).rewinds[id]
		return !pending
	})
	if !done {
		return connect.Outage(fmt.Errorf("the rewind is not done after %v. It goes on, and the tasks wait for it; the workers' logs say what holds it up", commandPatience))
	}
	n.supervisor.settle(ctx, name)
	await(ctx, 5*time.Second, func(context.Context) bool {
		c, _ := n.Connector(name) // a deleted one has no tasks
		return !slices.ContainsFunc(c.Tasks, func(t Task) bool { return t.State == unassigned })
	})
	return nil
}

// rewind plans only once every task has made its last commit. Kafka refuses the
// new offsets if a task is in the group all the same.
func (k *keeper) rewind(ctx context.Context, b *build, w wish) error {
	reports, _ := k.supervisor.state.heard(k.name)
	if slices.ContainsFunc(w.members, func(m member) bool { return m != k.supervisor.self && len(reports[m.Token].Tasks) > 0 }) {
		return refusal(k.name, ErrStillActive)
	}
	for _, r := range w.rewinds {
		plan, err := r.plan(ctx, b)
		if err != nil {
			return err
		}
		if err := b.AlterOffsets(ctx, plan.Offsets); err != nil {
			return err
		}
		k.supervisor.state.log.Info("rewound", "connector", k.name, "to", r.To, "records", plan.Records)
	}
	return k.supervisor.keep(ctx, w.withdrawals(k.name)...)
}
