package worker

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"
)

// runner keeps one task going, and holds what others may ask about it.
type runner struct {
	connector *Connector
	id        int
	log       *slog.Logger

	stopping    context.Context // done once the task should flush and leave
	requestStop context.CancelFunc
	abort       context.CancelFunc // cancels the calls to the sink
	woken       chan struct{}
	done        chan struct{}

	mu      sync.Mutex
	current TaskStatus
	writing bool
	leave   func() // ends the current run's membership of the group
}

const (
	firstRestartDelay = time.Second
	maxRestartDelay   = time.Minute
)

func startRunner(c *Connector, id int) *runner {
	r := &runner{
		connector: c, id: id, log: c.log.With("task", id),
		woken: make(chan struct{}, 1), done: make(chan struct{}),
		current: TaskStatus{ID: id, State: Running},
	}
	var ctx context.Context
	ctx, r.abort = context.WithCancel(context.Background())
	r.stopping, r.requestStop = context.WithCancel(ctx)
	go r.supervise(ctx)
	return r
}

// supervise runs the task, and again after each failure that can pass.
func (r *runner) supervise(ctx context.Context) {
	defer close(r.done)
	r.connector.worker.tasks.Add(1)
	defer r.connector.worker.tasks.Add(-1)
	for delay := firstRestartDelay; ; delay = min(2*delay, maxRestartDelay) {
		err := r.runOnce(ctx)
		if err == nil {
			return
		}
		var restartAt time.Time
		if !isFatal(err) {
			restartAt = time.Now().Add(delay)
		}
		r.update(func(s *TaskStatus) {
			*s = TaskStatus{ID: r.id, State: Failed, LastError: err.Error(), LastErrorAt: time.Now(), NextRetry: restartAt}
		})
		if restartAt.IsZero() {
			r.log.Error("task failed; it stays down until it is restarted", "error", err)
			return
		}
		r.log.Error("task failed; it will restart", "error", err, "in", delay)
		select {
		case <-r.stopping.Done():
			return
		case <-time.After(delay):
		}
		r.update(func(s *TaskStatus) { s.State, s.NextRetry = Running, time.Time{} })
	}
}

// runOnce turns a panic into an error, so that a bug in one sink or transform
// does not stop the other connectors.
func (r *runner) runOnce(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	select {
	case <-r.connector.listing.ready:
	case <-r.stopping.Done():
		return nil
	}
	t, err := newTask(r)
	if err != nil {
		return err
	}
	defer t.close()
	r.mu.Lock()
	r.leave = t.leave
	r.mu.Unlock()
	r.log.Info("task started", "group", r.connector.plan.group.ID)
	return t.run(ctx)
}

// stop waits for the task to flush, commit and leave. Past the graceful timeout
// it cancels the sink's calls, and abandons a sink that ignores even that.
func (r *runner) stop() {
	w := r.connector.worker
	r.requestStop()
	defer r.abort()
	defer time.AfterFunc(w.grace, r.abort).Stop()
	select {
	case <-r.done:
	case <-time.After(w.grace + 2*w.commitTimeout + leaveTimeout):
		r.log.Error("task did not stop, and is abandoned; what it has not committed will be read again")
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.leave != nil {
			go r.leave()
		}
	}
}

func (r *runner) wake() {
	select {
	case r.woken <- struct{}{}:
	default:
	}
}

func (r *runner) update(change func(*TaskStatus)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.current)
}

func (r *runner) noteError(err error) {
	r.update(func(s *TaskStatus) { s.LastError, s.LastErrorAt = err.Error(), time.Now() })
}

func (r *runner) setWriting(writing bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writing = writing
}

func (r *runner) status() TaskStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := r.current
	if status.State == Running && r.connector.paused.Load() && !r.writing {
		status.State, status.NextRetry = Paused, time.Time{}
	}
	return status
}
