package cluster

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/internal/base/loglevel"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/subscription"
	"github.com/sinkworker/sinkworker/worker"
)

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
	opts   Options
	config *Config
	worker *worker.Worker
	log    *slog.Logger
	self   member

	// client sees the topics that the connectors see.
	client    *kgo.Client
	explain   func(error) error
	clusterID atomic.Pointer[string]

	configs, requests, statuses store
	closers                     []func() // run last to first
	joined                      chan struct{}
	started                     chan struct{}

	// life ends when the node closes; working counts the goroutines that heed it.
	life    context.Context
	end     context.CancelFunc
	working sync.WaitGroup

	// changing is held from a change's check to its write.
	changing sync.Mutex
	files    map[string]map[string]string // the connectors last read from files

	// publishing is held from a look at the active topics to its write.
	publishing sync.Mutex

	mu          sync.Mutex
	members     []member
	definitions map[string]*definition
	targets     map[string]Target
	reports     map[string]map[string]report   // by connector and worker's token
	topics      map[string]map[string]struct{} // the active ones, by connector
	keepers     map[string]*keeper
	keeping     bool // false while the logs are replayed, and after Close
}

// New returns a node that runs nothing yet. The options must have been checked.
func New(opts Options) (*Node, error) {
	settings, _ := kafka.Source{Worker: opts.Props, Embedded: opts.EmbeddedBroker}.Settings(kafka.Consumer)
	client, err := settings.NewClient("sinkworker", slog.New(slog.DiscardHandler), kgo.RequestRetries(1))
	if err != nil {
		return nil, err
	}
	n := &Node{
		opts: opts, config: opts.Config, log: opts.Log, self: member{opts.WorkerID, rand.Text()},
		client: client, explain: settings.Explain, closers: []func(){client.Close},
		joined: make(chan struct{}), started: make(chan struct{}),
		definitions: map[string]*definition{}, targets: map[string]Target{}, keepers: map[string]*keeper{},
		reports: map[string]map[string]report{}, topics: map[string]map[string]struct{}{},
	}
	n.worker, _ = worker.New(opts.Options)
	n.life, n.end = context.WithCancel(context.Background())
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
	if err := n.untilDone(ctx, func() error { return n.LoadFiles(ctx, files, true) }); err != nil {
		return err
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	n.keeping = true
	for name := range n.definitions {
		n.wakeKeeper(name)
	}
	n.working.Go(n.publish)
	close(n.started)
	return nil
}

// Started is closed once Start has succeeded.
func (n *Node) Started() <-chan struct{} { return n.started }

// Close flushes and commits every task, and only then leaves the cluster, so
// that no task runs twice. It must not overlap Start.
func (n *Node) Close() {
	n.mu.Lock()
	n.keeping = false
	n.mu.Unlock()
	n.end()
	n.working.Wait()
	n.worker.Close()
	for _, release := range slices.Backward(n.closers) {
		release()
	}
	n.closers = nil
}

// Check checks a config by itself and against the running connectors.
func (n *Node) Check(config map[string]string) worker.Report { return n.worker.Check(config)[0] }

// Topics asks a broker for the cluster's topics.
func (n *Node) Topics(ctx context.Context) ([]subscription.Topic, error) {
	_, topics, err := kafka.ListTopics(ctx, n.client)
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
