package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/internal/base/backoff"
	"github.com/sinkworker/sinkworker/worker"
)

// DeadLetters sums up a connector's dead letters.
func (n *Node) DeadLetters(ctx context.Context, name string) (worker.DeadLetters, error) {
	b, err := n.currentBuild(ctx, name)
	if err != nil {
		return worker.DeadLetters{}, err
	}
	return b.DeadLetters(ctx)
}

// Replay delivers a connector's dead letters from this worker, after any replay that is under way.
func (n *Node) Replay(ctx context.Context, name string, force bool, progress func(worker.Replayed)) (worker.Replayed, error) {
	if !n.config.Standalone() {
		// The queue is apart from the one for changes: no connector's name holds a line break.
		own := turn{id: n.supervisor.self.Token + " " + rand.Text(), connector: "replay\n" + name}
		defer n.endTurn(own)
		if err := n.awaitReplayTurn(ctx, own); err != nil {
			return worker.Replayed{}, fmt.Errorf("waiting for another replay to end: %w", err)
		}
	}
	b, err := n.currentBuild(ctx, name)
	if err != nil {
		return worker.Replayed{}, err
	}
	return b.Replay(ctx, force, progress)
}

// awaitReplayTurn lets a turn last for as long as its worker is in the cluster.
func (n *Node) awaitReplayTurn(ctx context.Context, own turn) error {
	err := n.configs.put(ctx, set(turnKind+own.id, own.connector))
	for tries := 1; err == nil; tries++ {
		first, queued := n.state.firstTurn(own)
		isHolder := func(m member) bool { return strings.HasPrefix(first.id, m.Token+" ") }
		switch {
		case !queued:
			return errOvertaken
		case first == own:
			return nil
		case slices.ContainsFunc(n.state.wish("").members, isHolder):
			err = backoff.Sleep(ctx, commandBackoff.After(tries))
		default:
			err = n.configs.put(ctx, unset(turnKind+first.id))
		}
	}
	return err
}

// endTurn keeps trying, since nobody else ends the turn of a worker that lives.
func (n *Node) endTurn(own turn) {
	life := n.supervisor.life
	go func() {
		for tries := 1; n.configs.put(life, unset(turnKind+own.id)) != nil; tries++ {
			if backoff.Sleep(life, commandBackoff.After(tries)) != nil {
				return
			}
		}
	}()
}
