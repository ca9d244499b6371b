package worker

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/backoff"
)

// runner keeps one task going, through its restarts.
type runner struct {
	reporter
	worker    *Worker
	connector *Connector
	id        int

	stopping    context.Context // done once the task should flush and leave
	requestStop context.CancelFunc
	hurry       *hurry
	endPause    func() // ends the hurry of a pause; guarded by the connector's lock
	woken       chan struct{}
	done        chan struct{}
	leaveRun    atomic.Pointer[func()] // of the current run
}

var restarts = backoff.Policy{First: time.Second, Longest: time.Minute}

func startRunner(c *Connector, id int) *runner {
	r := &runner{
		reporter: reporter{plan: c.plan, log: c.log.With("task", id), meter: &c.meter, current: TaskStatus{ID: id, State: Running}},
		worker:   c.worker, connector: c, id: id,
		hurry: newHurry(), woken: make(chan struct{}, 1), done: make(chan struct{}),
	}
	r.stopping, r.requestStop = context.WithCancel(context.Background())
	go r.supervise()
	return r
}

// supervise runs the task, and again after each failure that can pass. A panic
// is one, so that a bug in one sink or transform stops no other connector.
func (r *runner) supervise() {
	defer close(r.done)
	r.worker.tasks.Add(1)
	defer r.worker.tasks.Add(-1)
	for failures := 1; ; failures++ {
		err := connect.Safely(r.runOnce)
		if err == nil {
			return
		}
		r.countError(err)
		if staysDown(err) {
			r.fail(err, time.Time{})
			r.log.Error("task failed; it stays down until it is restarted", "error", err)
			return
		}
		delay := restarts.After(failures)
		r.fail(err, time.Now().Add(delay))
		r.log.Error("task failed; it will restart", "error", err, "in", delay.Round(time.Millisecond))
		if backoff.Sleep(r.stopping, delay) != nil {
			return
		}
		r.update(func(s *TaskStatus) { s.State, s.NextRetry, s.FailedAt = Running, time.Time{}, nil })
	}
}

func (r *runner) runOnce() error {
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
	r.leaveRun.Store(&t.source.leave)
	r.log.Info("task started", "group", r.plan.group.ID)
	return t.run()
}

// stop waits for the task to flush, commit and leave. Past the graceful timeout
// it cancels the sink's calls, and abandons a sink that ignores even that.
func (r *runner) stop() {
	r.requestStop()
	r.hurry.ask(r.worker.grace)
	select {
	case <-r.done:
	case <-time.After(r.worker.grace + 2*r.worker.commitTimeout + leaveTimeout):
		r.log.Error("task did not stop, and is abandoned; what it has not committed will be read again")
		if leave := r.leaveRun.Load(); leave != nil {
			go (*leave)()
		}
	}
}

func (r *runner) hurryForPause(paused bool) {
	if paused && r.endPause == nil {
		r.endPause = r.hurry.ask(r.worker.grace)
	} else if !paused && r.endPause != nil {
		r.endPause()
		r.endPause = nil
	}
}

func (r *runner) wake() {
	select {
	case r.woken <- struct{}{}:
	default:
	}
}
