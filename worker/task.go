package worker

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/pipeline"
	"github.com/sinkworker/sinkworker/subscription"
)

const (
	defaultBatchRecords = 1000

	// leastChoreInterval keeps a zero in the config from making the loop spin.
	leastChoreInterval = 10 * time.Millisecond

	leaveTimeout = 3 * time.Second

	// pollTime is about the longest that one poll's records keep a task from other work.
	pollTime = 100 * time.Millisecond
)

// task is one run of one task: a member of the connector's group. Its goroutine
// owns every field; see the package's invariants.
type task struct {
	runner *runner
	worker *Worker
	plan   *plan
	meter  *meter
	log    *slog.Logger

	client      *kgo.Client
	pipeline    *pipeline.Pipeline
	deadLetters *deadLetters
	writer      connect.Writer
	tuning      connect.Tuning
	batch       batch
	pollRecords int // see resizePolls

	rebalances chan *rebalance
	pending    *rebalance    // received, and not yet answered
	leave      func()        // calls leaveGroup once
	closed     chan struct{} // tells the client's callbacks that nobody will answer

	topics        map[string]subscription.Topic // as handed to the client
	topicsChanged <-chan struct{}
	formerIDs     map[string]connect.TopicID
	held          map[string]hold
	toPause       []string // held during the current poll

	partitions  map[partitionName]*partition
	joining     partitionSet // not yet assigned to the writer
	undurable   partitionSet
	uncommitted partitionSet

	paused            bool
	outage            outage
	flushAt, commitAt time.Time
	warnings          throttle
}

func newTask(r *runner) (*task, error) {
	c, w, p := r.connector, r.connector.worker, r.connector.plan
	chain, problems := pipeline.New(w.opts.Registry, w.opts.Props, p.props)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	t := &task{
		runner: r, worker: w, plan: p, meter: &c.meter, log: r.log, pipeline: chain, tuning: tuningOf(p),
		deadLetters: &deadLetters{plan: p, taskID: r.id, log: r.log},
		rebalances:  make(chan *rebalance), closed: make(chan struct{}),
		topics: map[string]subscription.Topic{}, formerIDs: map[string]connect.TopicID{}, held: map[string]hold{},
		partitions: map[partitionName]*partition{},
		joining:    partitionSet{}, undurable: partitionSet{}, uncommitted: partitionSet{},
	}
	t.pollRecords = t.tuning.BatchRecords
	t.leave = sync.OnceFunc(t.leaveGroup)
	opts := append(p.consumer.GroupOptions(p.group.ID, p.exactlyOnce, r.memoryShare), t.rebalanceOptions()...)
	var err error
	t.client, err = p.consumer.NewClient(fmt.Sprintf("connector-consumer-%s-%d", p.name, r.id), r.log,
		append(opts, kgo.WithHooks(w.member(p.group.ID)))...)
	if err != nil {
		return nil, connect.ConfigError("consumer.*", "%v", err)
	}
	return t, nil
}

func tuningOf(p *plan) connect.Tuning {
	var tuning connect.Tuning
	if tuner, ok := p.sink.(connect.Tuner); ok {
		tuning = tuner.Tuning()
	}
	if p.group.MaxRecords > 0 {
		tuning.BatchRecords = p.group.MaxRecords
	} else if tuning.BatchRecords <= 0 {
		tuning.BatchRecords = defaultBatchRecords
	}
	return tuning
}

// run works until the task is stopped or fails, then saves what it can.
func (t *task) run(ctx context.Context) error {
	var err error
	for err == nil && t.runner.stopping.Err() == nil {
		if err = t.step(ctx); err != nil && !isFatal(err) {
			t.backOff(err)
			err = nil
		}
	}
	if _, isConfig := asProblem(err); isConfig {
		t.meter.update(func(s *Stats) { s.ConfigErrors++ })
	}
	if lastErr := t.settle(ctx); lastErr != nil {
		t.log.Warn("the last flush failed; what was not durable will be read again", "error", lastErr)
	}
	return err
}

// step does the one most urgent thing.
func (t *task) step(ctx context.Context) error {
	now := time.Now()
	switch {
	case t.pending != nil:
		return t.answerRebalance(ctx)
	case t.topicsHaveChanged():
		return t.followTopics(ctx)
	case t.paused != t.runner.connector.paused.Load():
		if t.paused = !t.paused; t.paused {
			return t.settle(ctx)
		}
		return nil
	case isDue(t.nextCommit(), now):
		err := t.flush(ctx, false)
		t.commit(ctx, false)
		t.batch = batch{} // so that a task that falls idle holds no buffers
		return err
	case isDue(t.nextFlush(), now):
		return t.flush(ctx, false)
	case isDue(t.nextRelease(), now):
		return t.releaseTopics(ctx)
	case t.paused || now.Before(t.outage.retryAt):
		t.wait(nil)
		return nil
	case t.writer == nil || len(t.joining) > 0:
		return t.prepareWriter(ctx)
	default:
		return t.deliver(ctx, t.poll())
	}
}

func isDue(at, now time.Time) bool { return !at.IsZero() && !now.Before(at) }

// poll returns records, or nothing if something else needs the task first.
func (t *task) poll() kgo.Fetches {
	select {
	case t.pending = <-t.rebalances:
		return nil
	default:
	}
	//nolint:staticcheck // a nil context asks the client not to wait
	if fetches := t.client.PollRecords(nil, t.pollRecords); len(fetches) > 0 {
		return fetches
	}

	var fetches kgo.Fetches
	ctx, cancel := context.WithCancel(context.Background())
	polled := make(chan struct{})
	go func() {
		defer close(polled)
		fetches = t.client.PollRecords(ctx, t.pollRecords)
	}()
	t.wait(polled)
	cancel()
	<-polled
	return fetches
}

// resizePolls lets a quick sink take several batches in one poll. The client
// fetches again only once a reply is polled to its end, so that is what makes
// fetching and writing overlap. A slow sink gets one, to stay responsive.
func (t *task) resizePolls(delivered int, took time.Duration) {
	if took > pollTime {
		t.pollRecords = max(t.tuning.BatchRecords, int(float64(delivered)*pollTime.Seconds()/took.Seconds()/2))
	} else if delivered >= t.pollRecords {
		t.pollRecords *= 2
	}
}

// wait returns when step may have something to do.
func (t *task) wait(polled <-chan struct{}) {
	sleep, now := time.Hour, time.Now()
	for _, at := range [...]time.Time{t.nextCommit(), t.nextFlush(), t.nextRelease()} {
		if !at.IsZero() {
			sleep = min(sleep, at.Sub(now))
		}
	}
	if polled == nil && !t.paused {
		sleep = min(sleep, t.outage.retryAt.Sub(now))
	}
	timer := time.NewTimer(sleep)
	defer timer.Stop()
	select {
	case t.pending = <-t.rebalances:
	case <-polled:
	case <-timer.C:
	case <-t.topicsChanged:
	case <-t.runner.woken:
	case <-t.runner.stopping.Done():
	}
}

// close must come after the last commit, since it gives up the partitions.
func (t *task) close() {
	defer t.leave()
	defer t.deadLetters.close()
	t.closeWriter()
}

// leaveGroup touches none of the task's state, so that another goroutine can
// free the partitions of a task that is stuck in its sink.
func (t *task) leaveGroup() {
	close(t.closed)
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	if err := t.client.LeaveGroupContext(ctx); err != nil {
		t.log.Warn("cannot leave the group; the other members will wait out the session", "error", err)
		go t.client.Close() // it would wait for the same broker
		return
	}
	t.client.Close()
}
