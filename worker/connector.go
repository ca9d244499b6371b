package worker

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/internal/records/pipeline"
	"github.com/sinkworker/sinkworker/subscription"
)

// Connector is one version of one connector's config, and the tasks of it that
// run in this process. It is safe for concurrent use.
type Connector struct {
	worker  *Worker
	plan    *plan
	log     *slog.Logger
	err     error // why it can't run; if set, listing and watch are nil
	listing *listing
	watch   *subscription.Watch
	paused  atomic.Bool
	meter   meter

	skips  atomic.Pointer[[]Place]
	pace   pace
	finish *finish // nil unless it runs until a given end

	tails        tails
	follows      atomic.Bool // another worker leads
	stopWatching func()

	life      context.Context // ends when it stops
	replaying sync.Mutex      // held for the whole of a replay

	changing sync.Mutex // held for the whole of a change to the set of tasks
	stopped  bool

	mu      sync.Mutex
	runners map[int]*runner
}

// Start returns a connector with no tasks yet. If its config can't run, its
// status says why, and no task ever starts.
func (w *Worker) Start(props map[string]string) *Connector {
	c := w.newConnector(props)
	p := c.plan
	if c.err == nil {
		groups, _ := w.fleet.snapshot()
		c.err = checkGroup(p.name, w.groupOf(p.name, props), groups)
	}
	if c.err == nil {
		w.reserveDeadLetters(p.name, p.errors.topic)
		c.listing, c.err = w.useListing(p)
	}
	if c.err == nil {
		c.startWatching()
	} else {
		c.log.Error("connector failed", "error", c.err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.connectors[c] = struct{}{}
	return c
}

func (w *Worker) newConnector(props map[string]string) *Connector {
	p := w.plan(props)
	c := &Connector{
		worker: w, plan: p, err: p.problems.Err(), runners: make(map[int]*runner),
		log: p.redactor.Logger(w.opts.Log).With("connector", p.name),
	}
	c.skips.Store(new([]Place))
	return c
}

func (c *Connector) startWatching() {
	c.watch = c.listing.catalog.Watch(c.plan.selector, c.log)
	c.tails.byPartition = make(map[connect.Partition]tail)
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() { c.watchForLosses(ctx) })
	watching.Go(func() { c.renewReplayMarks(ctx) })
	c.life = ctx
	c.stopWatching = func() {
		cancel()
		watching.Wait()
		c.watch.Close()
	}
}

// MaxTasks returns the connector's tasks.max.
func (c *Connector) MaxTasks() int { return c.plan.tasks }

// Run makes the tasks with these IDs, and only them, run in this process. It
// returns once the others have flushed and committed.
func (c *Connector) Run(ids ...int) {
	c.changing.Lock()
	defer c.changing.Unlock()
	c.run(ids)
}

func (c *Connector) run(ids []int) {
	var stopping sync.WaitGroup
	before := c.snapshot()
	for id, r := range before {
		if !slices.Contains(ids, id) {
			stopping.Go(r.stop)
		}
	}
	stopping.Wait()
	if c.err == nil && len(before) == 0 && len(ids) > 0 {
		c.listing.catalog.Refresh() // a topic may have been re-created just now
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.runners, func(id int, _ *runner) bool { return !slices.Contains(ids, id) })
	for _, id := range ids {
		if c.runners[id] == nil && c.err == nil && !c.stopped {
			c.runners[id] = startRunner(c, id)
		}
	}
}

// RestartTasks stops tasks and starts them afresh, if they run in this process.
func (c *Connector) RestartTasks(ids ...int) {
	c.changing.Lock()
	defer c.changing.Unlock()
	all := slices.Collect(maps.Keys(c.snapshot()))
	c.run(slices.DeleteFunc(slices.Clone(all), func(id int) bool { return slices.Contains(ids, id) }))
	c.run(all)
}

// SetPaused pauses or resumes every task, present and future, and returns at
// once. A paused task flushes, commits and keeps its partitions.
func (c *Connector) SetPaused(paused bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.runners {
		r.hurryForPause(paused)
	}
	c.paused.Store(paused)
	for _, r := range c.runners {
		r.wake()
	}
}

// Stop flushes, commits, leaves the group and frees the connector.
func (c *Connector) Stop() {
	c.changing.Lock()
	defer c.changing.Unlock()
	if c.stopped {
		return
	}
	c.stopped = true
	c.run(nil)
	if c.err == nil {
		c.stopWatching()
		c.replaying.Lock() // a replay must leave the sink before that closes
		defer c.replaying.Unlock()
		c.listing.release()
	}
	c.plan.closeSink()
	c.worker.mu.Lock()
	defer c.worker.mu.Unlock()
	delete(c.worker.connectors, c)
}

func (c *Connector) snapshot() map[int]*runner {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.runners)
}

// newPipeline returns converters and transforms for one goroutine, fitted to the sink.
func (c *Connector) newPipeline() (*pipeline.Pipeline, error) {
	chain, problems := pipeline.New(c.worker.opts.Registry, c.worker.opts.Props, c.plan.props)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	chain.Feed(c.plan.sink)
	if !c.plan.tuning().Truncates {
		chain.RefuseTruncates()
	}
	return chain, nil
}

// reader reads as the connector's tasks do, outside their group.
func (c *Connector) reader() kafka.Reader {
	return kafka.Reader{Client: c.listing.client, ReadCommitted: c.plan.readsCommitted()}
}

// clusterID may be asked once the cluster has answered.
func (c *Connector) clusterID() string { return *c.listing.clusterID.Load() }

// sinkTask describes a task to the sink, for a call that has no partition to hold.
func (c *Connector) sinkTask(id int, log *slog.Logger) connect.Task {
	return connect.Task{
		Connector: c.plan.name, ID: id, ClusterID: c.clusterID(), Log: log,
		Hold: func(connect.Partition, int64, error) {}, Warn: c.meter.warn,
	}
}
