package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/sinkworker/sinkworker/connect"
)

const (
	maxConnectors = 5000

	// maxConfigBytes keeps a config within a broker's default message size.
	maxConfigBytes = 512 << 10
)

// The refusals of a change. An invalid config is a [connect.Problems].
var (
	ErrNotFound    = errors.New("not found")
	ErrExists      = errors.New("already exists")
	ErrNotStopped  = errors.New("must be stopped before its offsets can be changed")
	ErrStillActive = errors.New("is still stopping on some worker")
)

func refusal(name string, why error) error { return fmt.Errorf("connector %s %w", name, why) }

// change runs decide on the latest state, writes what it returns, and waits for
// this worker to act on it. The current definition is nil if there is none.
//
// No lock is held while decide runs, since checking a config may start a plugin.
// It runs again if the connector has changed meanwhile.
func (n *Node) change(ctx context.Context, name string, decide func(current *definition, target Target) ([]entry, error)) error {
	for {
		if err := n.configs.catchUp(ctx); err != nil {
			return err
		}
		seen := n.state.wish(name)
		entries, err := decide(seen.definition, seen.target)
		if err != nil {
			return err
		}
		err = n.write(ctx, name, seen, entries)
		if err == nil {
			n.supervisor.settle(ctx, name)
		}
		if !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

var errOvertaken = errors.New("another change came first")

func (n *Node) write(ctx context.Context, name string, seen wish, entries []entry) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	if len(entries) == 0 {
		return nil
	}
	return n.inTurn(ctx, name, func() error {
		if now := n.state.wish(name); now.definition != seen.definition || now.target != seen.target {
			return errOvertaken
		}
		if seen.definition == nil { // one that was deleted and is made again no longer comes from its file
			delete(n.files, name)
		}
		if file, fromFile := n.files[name]; fromFile && n.config.Standalone() {
			return n.overrideFile(ctx, file, entries)
		}
		return n.configs.put(ctx, entries...)
	})
}

// Create adds a connector. The initial target may be empty.
func (n *Node) Create(ctx context.Context, config map[string]string, initial Target) error {
	name := config["name"]
	return n.change(ctx, name, func(current *definition, _ Target) ([]entry, error) {
		if current != nil {
			return nil, refusal(name, ErrExists)
		}
		return definitionEntries(nil, config, initial), n.admit(nil, config)
	})
}

// Put adds a connector or replaces its config, with what edit makes of the
// stored one, which is nil if there is none. The same config again changes
// nothing. edit is called again if another change comes first.
func (n *Node) Put(ctx context.Context, name string, edit func(stored map[string]string) (map[string]string, error)) (config map[string]string, created bool, err error) {
	err = n.change(ctx, name, func(current *definition, _ Target) ([]entry, error) {
		var stored map[string]string
		if created = current == nil; !created {
			stored = current.props
		}
		if config, err = edit(stored); err != nil {
			return nil, err
		}
		if config["name"] != name {
			return nil, connect.Problems{{Key: "name", Message: "a connector can't be renamed"}}
		}
		return definitionEntries(current, config, Run), n.admit(current, config)
	})
	return config, created, err
}

func (n *Node) admit(current *definition, config map[string]string) error {
	if count := len(n.state.names()); current == nil && count >= maxConnectors {
		return connect.Problems{{Message: fmt.Sprintf("there are %d connectors already, which is the limit", count)}}
	}
	if size := len(set("", config).value); size > maxConfigBytes {
		return connect.Problems{{Message: fmt.Sprintf("the config has %d bytes, and the limit is %d", size, maxConfigBytes)}}
	}
	problems := n.Check(config).Problems
	for _, p := range problems {
		if problems.Err() == nil {
			n.log.Warn(p.Error(), "connector", config["name"])
		}
	}
	return problems.Err()
}

func definitionEntries(current *definition, config map[string]string, initial Target) []entry {
	name := config["name"]
	switch {
	case current == nil: // the target goes first, so that no worker starts a stopped connector
		return []entry{targetEntry(name, Stop, initial), set(configKind+name, config)}
	case maps.Equal(current.props, config):
		return nil
	default:
		return []entry{set(configKind+name, config)}
	}
}

func targetEntry(name string, current, wanted Target) entry {
	switch {
	case wanted == "":
		wanted = Run
	case wanted == Pause && !current.hasTasks():
		wanted = dormant
	}
	return set(targetKind+name, wanted)
}

func (w wish) deletionEntries(name string) []entry {
	return append([]entry{unset(configKind + name), unset(targetKind + name), unset(restartKind + name)}, w.withdrawals(name)...)
}

// Delete removes a connector. Its offsets stay, as in Connect.
func (n *Node) Delete(ctx context.Context, name string) error {
	return n.change(ctx, name, func(current *definition, _ Target) ([]entry, error) {
		if current == nil {
			return nil, refusal(name, ErrNotFound)
		}
		return n.state.wish(name).deletionEntries(name), nil
	})
}

// SetTarget runs, pauses or stops a connector.
func (n *Node) SetTarget(ctx context.Context, name string, wanted Target) error {
	return n.change(ctx, name, func(current *definition, target Target) ([]entry, error) {
		if current == nil {
			return nil, refusal(name, ErrNotFound)
		}
		return []entry{targetEntry(name, target, wanted)}, nil
	})
}

// Restart restarts some of a connector's tasks, or the connector and all of
// them, wherever they run. Config providers are read again.
func (n *Node) Restart(ctx context.Context, name string, connector bool, tasks []int) error {
	if n.state.wish(name).definition == nil {
		return refusal(name, ErrNotFound)
	}
	if err := n.requests.put(ctx, set(restartKind+name, restart{connector, tasks})); err != nil {
		return err
	}
	n.supervisor.settle(ctx, name)
	return nil
}

// SetLogLevel changes a logger on every running worker.
func (n *Node) SetLogLevel(ctx context.Context, logger, level string) error {
	return n.requests.put(ctx, set(loggerKind+logger, level), unset(loggerKind+logger))
}
