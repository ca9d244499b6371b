package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/sinkworker/sinkworker/internal/base/backoff"
)

const (
	// turnTimeout is how long a turn may last before its worker is taken for dead.
	turnTimeout = 10 * time.Second
	turnPoll    = 5 * time.Millisecond
)

// turn is a worker's place in the queue to change a connector. The config log's
// order is the queue's, so all workers agree on it. A change that lost can't
// simply be written and passed over: compaction would keep it, as the last.
type turn struct{ id, connector string }

// inTurn calls write once the changes to the connector that came before it are in the state.
func (n *Node) inTurn(ctx context.Context, connector string, write func() error) error {
	if n.config.Standalone() {
		return write()
	}
	own := rand.Text()
	defer func() {
		_ = n.configs.put(ctx, unset(turnKind+own)) // or else the next in line waits out turnTimeout
	}()
	if err := n.configs.put(ctx, set(turnKind+own, connector)); err != nil {
		return err
	}
	if err := n.awaitTurn(ctx, turn{own, connector}); err != nil {
		return err
	}
	return write()
}

func (n *Node) awaitTurn(ctx context.Context, own turn) error {
	var watched turn
	var since time.Time
	for {
		first, queued := n.state.firstTurn(own)
		switch {
		case !queued: // another worker took this one for dead
			return errOvertaken
		case first == own:
			return nil
		case first != watched:
			watched, since = first, time.Now()
		case time.Since(since) > turnTimeout:
			if err := n.configs.put(ctx, unset(turnKind+first.id)); err != nil {
				return err
			}
		}
		if err := backoff.Sleep(ctx, turnPoll); err != nil {
			return fmt.Errorf("waiting for another worker's change of %s: %w", own.connector, err)
		}
	}
}

// firstTurn returns the head of the queue that own is in, if it still is.
func (s *state) firstTurn(own turn) (first turn, queued bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.turns, own) {
		return turn{}, false
	}
	return s.turns[slices.IndexFunc(s.turns, func(t turn) bool { return t.connector == own.connector })], true
}
