package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/sinkworker/sinkworker/internal/base/backoff"
)

const (
	// commandPatience is how long a request waits for a skip or a rewind.
	commandPatience = 45 * time.Second

	// A lead looks this often at skips, and gives one try at a command this long.
	skipInterval   = 5 * time.Second
	commandTimeout = 2 * time.Minute
)

var commandBackoff = backoff.Policy{First: 50 * time.Millisecond, Longest: time.Second}

// RefusedError is a command that makes no sense as things stand.
type RefusedError struct{ error }

func refusef(format string, args ...any) error { return RefusedError{fmt.Errorf(format, args...)} }

// await reports whether done came true in time.
func await(ctx context.Context, patience time.Duration, done func(context.Context) bool) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for tries := 1; !done(ctx); tries++ {
		if backoff.Sleep(ctx, commandBackoff.After(tries)) != nil {
			return false
		}
	}
	return true
}

// withdrawals deletes a connector's skips and rewinds.
func (w wish) withdrawals(connector string) (entries []entry) {
	for key := range w.skips {
		entries = append(entries, unset(tableKey(skipKind, key, connector)))
	}
	for key := range w.rewinds {
		entries = append(entries, unset(tableKey(rewindKind, key, connector)))
	}
	return entries
}

// followCommands does the lead's part, and returns when to do it again, if at all.
func (k *keeper) followCommands(w wish) <-chan time.Time {
	b := k.built.Load()
	if b == nil || !k.leads {
		return nil
	}
	ctx, cancel := context.WithTimeout(k.supervisor.life, commandTimeout)
	defer cancel()
	switch {
	case len(w.rewinds) > 0:
		err := k.rewind(ctx, b, w)
		if err == nil {
			k.rewindFailures = 0
			return nil
		}
		if k.rewindFailures++; k.rewindFailures%30 == 10 { // the first tries find tasks still stopping
			k.supervisor.state.log.Warn("cannot rewind yet, and the tasks wait", "connector", k.name, "error", err)
		}
		return time.After(commandBackoff.After(k.rewindFailures))
	case len(w.skips) > 0 && w.target != Pause && w.target.hasTasks():
		ctx, cancel := context.WithTimeout(ctx, skipInterval)
		defer cancel()
		_ = k.dropPassedSkips(ctx, b, w) // one that stays does no harm
		return time.After(skipInterval)
	default:
		return nil
	}
}
