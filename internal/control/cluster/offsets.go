package cluster

import (
	"context"
	"time"

	"github.com/sinkworker/sinkworker/worker"
)

// Offsets returns where a connector would resume.
func (n *Node) Offsets(ctx context.Context, name string) (worker.Offsets, error) {
	b, err := n.currentBuild(ctx, name)
	if err != nil {
		return nil, err
	}
	return b.Offsets(ctx)
}

// AlterOffsets sets offsets of a stopped connector, as [worker.Connector.AlterOffsets] does.
// Like a reset, it withdraws the skips and rewinds that wait.
func (n *Node) AlterOffsets(ctx context.Context, name string, offsets worker.Offsets) error {
	b, err := n.stoppedBuild(ctx, name)
	if err != nil {
		return err
	}
	if err := b.AlterOffsets(ctx, offsets); err != nil {
		return err
	}
	return n.keep(ctx, n.state.wish(name).withdrawals(name)...)
}

// ResetOffsets forgets every offset of a stopped connector.
func (n *Node) ResetOffsets(ctx context.Context, name string) error {
	b, err := n.stoppedBuild(ctx, name)
	if err != nil {
		return err
	}
	if err := b.ResetOffsets(ctx); err != nil {
		return err
	}
	return n.keep(ctx, n.state.wish(name).withdrawals(name)...)
}

func (n *Node) currentBuild(ctx context.Context, name string) (*build, error) {
	n.supervisor.settle(ctx, name)
	if b := n.supervisor.build(name); b != nil {
		return b, nil
	}
	return nil, refusal(name, ErrNotFound)
}

// stoppedBuild waits for every worker's tasks to have made their last commit.
func (n *Node) stoppedBuild(ctx context.Context, name string) (*build, error) {
	if err := n.configs.catchUp(ctx); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(settleTimeout); ; {
		c, err := n.Connector(name)
		switch {
		case err != nil:
			return nil, err
		case c.State != string(Stop):
			return nil, refusal(name, ErrNotStopped)
		case len(c.Tasks) == 0:
			return n.currentBuild(ctx, name)
		case time.Now().After(deadline) || ctx.Err() != nil:
			return nil, refusal(name, ErrStillActive)
		}
		time.Sleep(publishInterval / 5)
	}
}
