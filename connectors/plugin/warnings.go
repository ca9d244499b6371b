package plugin

import (
	"log/slog"
	"slices"
	"sync"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin/internal/wire"
	"github.com/sinkworker/sinkworker/internal/base/throttle"
)

// warnings sums up a task's warnings in the plugin, until a result takes them
// along. Those that no result can take are logged.
type warnings struct {
	log    *slog.Logger
	logged *throttle.Throttle
	agreed capabilities

	mu      sync.Mutex
	waiting []*wire.Warning // one for each kind
	ended   bool
}

func (ws *warnings) add(warning connect.Warning) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.ended || !ws.agreed.has(wire.Capability_WARN) {
		if ws.logged.Allow(warning.Kind) {
			ws.log.Warn(warning.Message, "kind", warning.Kind, "count", warning.Count)
		}
		return
	}
	kind, dropped := wire.Text(warning.Kind), warning.Dropped && ws.agreed.has(wire.Capability_DROP)
	i := slices.IndexFunc(ws.waiting, func(w *wire.Warning) bool { return w.Kind == kind && w.Dropped == dropped })
	if i < 0 {
		i, ws.waiting = len(ws.waiting), append(ws.waiting, &wire.Warning{Kind: kind, Dropped: dropped})
	}
	ws.waiting[i].Message = wire.Text(warning.Message)
	ws.waiting[i].Count += int64(warning.Count)
}

func (ws *warnings) take() []*wire.Warning {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	taken := ws.waiting
	ws.waiting = nil
	return taken
}

// takeLast is take for the task's last result.
func (ws *warnings) takeLast() []*wire.Warning {
	ws.mu.Lock()
	ws.ended = true
	ws.mu.Unlock()
	return ws.take()
}
