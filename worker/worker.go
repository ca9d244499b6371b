package worker

import (
	"cmp"
	"crypto/sha256"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/redact"
	"github.com/sinkworker/sinkworker/internal/base/throttle"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/internal/records/pipeline"
)

// Options is what a Worker is made from.
type Options struct {
	Props    map[string]string // with config providers already resolved
	Registry *connect.Registry
	Log      *slog.Logger

	// Resolve, if set, replaces the config providers' placeholders in a
	// connector's properties, and returns the values that are secret.
	Resolve func(props map[string]string) (resolved map[string]string, secrets []string, err error)

	// LatestProps, if set, resolves Props again, or returns nil. A new connection
	// to Kafka then logs in with the password of that time.
	LatestProps func() map[string]string

	// Secrets are values in Props to keep out of logs, statuses and problems.
	Secrets []string

	// EmbeddedBroker connects to the broker to use if bootstrap.servers is unset.
	EmbeddedBroker func() (net.Conn, error)

	// MemoryLimit, if set, is the process's. Many tasks then get less than
	// task.memory.bytes each.
	MemoryLimit int64
}

// Worker holds what the connectors of one process share. It is safe for
// concurrent use.
type Worker struct {
	opts          Options
	connectorKeys connect.Keys
	problems      connect.Problems
	fleet         *fleet
	throttle      throttle.Throttle

	stateDir      string
	flushInterval time.Duration
	commitTimeout time.Duration
	discovery     time.Duration
	grace         time.Duration
	taskMemory    int64        // 0 if it is not set
	tasks         atomic.Int64 // that are running

	mu         sync.Mutex
	connectors map[*Connector]struct{}
	listings   map[[sha256.Size]byte]*listing
	roster     *kafka.Roster
	rosterOnce sync.Once
}

// New checks the worker's properties. It connects to nothing until a connector
// starts, so it also serves to validate configs.
func New(opts Options) (*Worker, connect.Problems) {
	opts.Log = cmp.Or(opts.Log, slog.Default())
	cfg := Keys().Parse(opts.Props)
	cfg.Report(pipeline.CheckWorker(opts.Registry, opts.Props)...)
	for _, role := range []kafka.Role{kafka.Consumer, kafka.Producer, kafka.Admin} {
		_, problems := kafka.Source{Worker: opts.Props}.Settings(role)
		cfg.Report(problems...)
	}
	w := &Worker{
		opts:          opts,
		connectorKeys: ConnectorKeys(),
		problems:      cfg.Problems(),
		fleet:         newFleet(opts.Props),
		stateDir:      cfg.String(stateDirKey),
		flushInterval: max(cfg.Millis(flushIntervalKey), leastChoreInterval),
		commitTimeout: cfg.Millis(flushTimeoutKey),
		discovery:     cfg.Millis(discoveryKey),
		grace:         cfg.Millis(shutdownKey),
		taskMemory:    cfg.Int64(memoryKey),
		connectors:    make(map[*Connector]struct{}),
		listings:      make(map[[sha256.Size]byte]*listing),
	}
	return w, redact.New(opts.Secrets...).Problems(w.problems)
}

// Close stops every connector, all at once, and waits for them.
func (w *Worker) Close() {
	var stopping sync.WaitGroup
	for _, c := range w.running() {
		stopping.Go(c.Stop)
	}
	stopping.Wait()
	w.rosterOnce.Do(func() {})
	w.roster.Close()
	w.roster = nil
}

func (w *Worker) running() []*Connector {
	w.mu.Lock()
	defer w.mu.Unlock()
	connectors := make([]*Connector, 0, len(w.connectors))
	for c := range w.connectors {
		connectors = append(connectors, c)
	}
	return connectors
}

// member returns a new consumer's entry in the list of group members.
func (w *Worker) member(group string) *kafka.Member {
	w.rosterOnce.Do(func() {
		var err error
		if w.roster, err = kafka.OpenRoster(filepath.Join(w.stateDir, "members"), w.opts.Log); err != nil {
			w.opts.Log.Warn("cannot use "+stateDirKey+", so a restart after a crash will wait out the old sessions", "error", err)
		}
	})
	return w.roster.Member(group)
}
