package cluster

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/internal/base/loglevel"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/subscription"
	"github.com/sinkworker/sinkworker/worker"
)

// refreshTimeout is how long a read waits for Kafka before it makes do with what is known.
const refreshTimeout = time.Second

// Options is what a Node is made from.
type Options struct {
	worker.Options
	Config   *Config
	StateDir string
	WorkerID string
	Levels   *loglevel.Levels
}

// Node is this process's part of the cluster. It is safe for concurrent use.
// The methods that concern connectors must wait for [Node.Started].
type Node struct {
	view
	publisher publisher
	opts      Options
	config    *Config
	log       *slog.Logger

	// client sees the topics that the connectors see.
	client    *kgo.Client
	explain   func(error) error
	clusterID atomic.Pointer[string]

	configs, requests, statuses store
	closers                     []func() // run last to first
	joined                      chan struct{}
	started                     chan struct{}

	life       context.Context // ends when the node closes
	end        context.CancelFunc
	publishing sync.WaitGroup

	// changing is held from a change's last look at the state to its write, and
	// never while a sink or a plugin works.
	changing sync.Mutex
	files    map[string]File // the connectors last read from files
}

// New returns a node that runs nothing yet. The options must have been checked.
func New(opts Options) (*Node, error) {
	settings, _ := kafka.Source{Worker: opts.Props, Embedded: opts.EmbeddedBroker, LatestWorker: opts.LatestProps}.Settings(kafka.Consumer)
	client, err := settings.NewClient("sinkworker", slog.New(slog.DiscardHandler), kgo.RequestRetries(1))
	if err != nil {
		return nil, err
	}
	n := &Node{
		opts: opts, config: opts.Config, log: opts.Log, client: client, explain: settings.Explain, closers: []func(){client.Close},
		joined: make(chan struct{}), started: make(chan struct{}),
	}
	n.life, n.end = context.WithCancel(context.Background())
	w, _ := worker.New(opts.Options)
	n.state = newState(opts.Log)
	n.supervisor = &supervisor{state: n.state, worker: w, self: member{opts.WorkerID, rand.Text()}, resolve: opts.Resolve, keep: n.keep, life: n.life}
	n.publisher = publisher{view: n.view, standalone: opts.Config.Standalone()}
	return n, nil
}

// Start loads the stored connectors, adds those from files, and starts this
// worker's share. In a cluster it first waits for Kafka, for as long as it takes.
func (n *Node) Start(ctx context.Context, files []File) error {
	open := func() error { return n.join(ctx) }
	if n.config.Standalone() {
		open = n.standAlone
	}
	if err := open(); err != nil {
		return err
	}
	if err := n.untilDone(ctx, func() error { return n.LoadFiles(ctx, files) }); err != nil {
		return err
	}
	n.supervisor.start()
	n.publishing.Go(func() { n.publisher.run(n.life, n.statuses, n.log) })
	close(n.started)
	return nil
}

// applyConfigs takes the config log's entries, and carries out its requests
// unless they are from before the start.
func (n *Node) applyConfigs(entries ...entry) {
	n.state.applyConfigs(entries...)
	for _, e := range entries {
		switch kind, name := cutKind(e.key); kind {
		case configKind:
			var props map[string]string
			if d := n.state.wish(name).definition; d != nil {
				props = d.props
			}
			n.supervisor.worker.Declare(name, props)
			n.supervisor.wake(name, errand{})
		case targetKind:
			n.supervisor.wake(name, errand{})
		case skipKind, rewindKind:
			_, connector, _ := strings.Cut(name, "/")
			n.supervisor.wake(connector, errand{})
		case restartKind:
			if request, ok := decode[restart](n.log, e); ok {
				n.supervisor.wake(name, errand{restart: request})
			}
		case loggerKind:
			if level, ok := decode[string](n.log, e); ok && n.HasStarted() {
				_, _ = n.opts.Levels.Set(name, level) // the worker that was asked has checked it
			}
		}
	}
}

// Refresh reads what the other workers have changed, unless Kafka is slow to answer.
func (n *Node) Refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	_ = n.configs.catchUp(ctx) // an answer that is a little old is better than none
}

// Started is closed once Start has succeeded.
func (n *Node) Started() <-chan struct{} { return n.started }

// HasStarted reports whether Start has succeeded.
func (n *Node) HasStarted() bool {
	select {
	case <-n.started:
		return true
	default:
		return false
	}
}

// Close flushes and commits every task, and only then leaves the cluster, so
// that no task runs twice. It must not overlap Start.
func (n *Node) Close() {
	n.end()
	n.publishing.Wait()
	n.supervisor.wait()
	n.supervisor.worker.Close()
	for _, release := range slices.Backward(n.closers) {
		release()
	}
	n.closers = nil
}

// Check checks a config by itself and against the running connectors.
func (n *Node) Check(config map[string]string) worker.Report {
	return n.supervisor.worker.Check(config)[0]
}

// Topics asks a broker for the topics that a pattern may select.
func (n *Node) Topics(ctx context.Context) ([]subscription.Topic, error) {
	_, topics, err := kafka.ListTopics(ctx, n.client)
	topics = slices.DeleteFunc(topics, func(t subscription.Topic) bool { return n.supervisor.worker.WhyLeftOut(t) != "" })
	return topics, n.explain(err)
}

// Ping asks a broker for the Kafka cluster's ID.
func (n *Node) Ping(ctx context.Context) error {
	id, err := kafka.ClusterID(ctx, n.client)
	if err == nil {
		n.clusterID.Store(&id)
	}
	return n.explain(err)
}

// KafkaClusterID returns the Kafka cluster's ID, or "" if no broker has answered yet.
func (n *Node) KafkaClusterID(ctx context.Context) string {
	if n.clusterID.Load() == nil && n.Ping(ctx) != nil {
		return ""
	}
	return *n.clusterID.Load()
}
