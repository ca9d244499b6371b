package rest

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/internal/control/cluster"
	"github.com/sinkworker/sinkworker/worker"
)

const (
	failed     = string(worker.Failed)
	restarting = "RESTARTING"

	// maxListedTopics keeps a status small when a pattern selects thousands.
	maxListedTopics = 1000
)

// Status is Connect's, with the fields after Type added.
type Status struct {
	Name      string       `json:"name"`
	Connector state        `json:"connector"`
	Tasks     []TaskStatus `json:"tasks"`
	Type      string       `json:"type"`

	Healthy   bool              `json:"healthy"`
	Held      []Hold            `json:"held"`
	HeldCount int               `json:"held_count"`
	Warnings  []cluster.Warning `json:"warnings"`
	Skips     []cluster.Spot    `json:"pending_skips,omitempty"`
	Rewinding bool              `json:"rewinding,omitempty"`

	Lag               *int64   `json:"lag"` // null while the brokers do not answer
	RecordsPerSecond  float64  `json:"records_per_second"`
	MatchedTopics     []string `json:"matched_topics"`
	MatchedTopicCount int      `json:"matched_topic_count"`
}

// Hold is a partition that waits for a repair.
type Hold struct {
	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	Cause     string    `json:"cause"`
	Since     time.Time `json:"since"`
	NextRetry time.Time `json:"next_retry,omitzero"`
}

type state struct {
	State     string    `json:"state"`
	WorkerID  string    `json:"worker_id"`
	Version   string    `json:"version"`
	Trace     string    `json:"trace,omitempty"`
	NextRetry time.Time `json:"next_retry,omitzero"`
}

// TaskStatus is one task in a [Status].
type TaskStatus struct {
	ID int `json:"id"`
	state
	Partitions  int           `json:"partitions"`
	Interrupted bool          `json:"interrupted,omitempty"`
	LastError   string        `json:"last_error,omitempty"`
	LastErrorAt time.Time     `json:"last_error_at,omitzero"`
	FailedAt    *cluster.Spot `json:"failed_at,omitempty"`
}

func (a *api) statusOf(c cluster.Connector, lags map[string]int64) Status {
	status := Status{
		Name: c.Name, Connector: state{c.State, c.WorkerID, a.Version, c.Failure, c.NextRetry}, Tasks: []TaskStatus{}, Type: sinkType,
		Healthy: c.Healthy, Held: []Hold{}, HeldCount: c.HeldCount, Warnings: append([]cluster.Warning{}, c.Warnings...),
		Skips: c.Skips, Rewinding: c.Rewinding,
		RecordsPerSecond: math.Round(c.Rate*10) / 10, MatchedTopicCount: len(c.Matched),
		MatchedTopics: append([]string{}, c.Matched[:min(len(c.Matched), maxListedTopics)]...),
	}
	if lag, known := lags[c.Name]; known {
		status.Lag = &lag
	}
	for _, h := range c.Held {
		status.Held = append(status.Held, Hold(h))
	}
	for _, task := range c.Tasks {
		status.Tasks = append(status.Tasks, a.taskStatusOf(task))
	}
	return status
}

func (a *api) taskStatusOf(t cluster.Task) TaskStatus {
	status := TaskStatus{
		ID: t.ID, state: state{State: t.State, WorkerID: t.WorkerID, Version: a.Version, NextRetry: t.NextRetry},
		Partitions: t.Partitions, Interrupted: t.Interrupted, LastError: t.LastError, LastErrorAt: t.LastErrorAt, FailedAt: t.FailedAt,
	}
	if t.State == failed {
		status.Trace = t.LastError
	}
	return status
}

func (a *api) getStatus(r *http.Request) (int, any, error) {
	lags := a.Node.Lags(r.Context(), r.PathValue("name"))
	c, err := a.connector(r)
	return http.StatusOK, a.statusOf(c, lags), err
}

func (a *api) task(r *http.Request) (cluster.Task, error) {
	c, err := a.connector(r)
	if err != nil {
		return cluster.Task{}, err
	}
	for _, task := range c.Tasks {
		if strconv.Itoa(task.ID) == r.PathValue("task") {
			return task, nil
		}
	}
	return cluster.Task{}, errorf(http.StatusNotFound, "connector %s has no task %.20s", c.Name, r.PathValue("task"))
}

func (a *api) getTaskStatus(r *http.Request) (int, any, error) {
	task, err := a.task(r)
	return http.StatusOK, a.taskStatusOf(task), err
}

func (a *api) restartTask(r *http.Request) (int, any, error) {
	task, err := a.task(r)
	if err == nil {
		err = a.Node.Restart(r.Context(), r.PathValue("name"), false, []int{task.ID})
	}
	return http.StatusNoContent, nil, err
}

func (a *api) restart(r *http.Request) (int, any, error) {
	c, err := a.connector(r)
	if err != nil {
		return 0, nil, err
	}
	includeTasks, onlyFailed := flag(r, "includeTasks", false), flag(r, "onlyFailed", false)
	if !includeTasks && !onlyFailed {
		return http.StatusNoContent, nil, a.Node.Restart(r.Context(), c.Name, true, nil)
	}

	status, whole := a.statusOf(c, nil), !onlyFailed || c.State == failed
	if whole {
		status.Connector.State = restarting
	}
	var tasks []int
	for i, task := range c.Tasks {
		if includeTasks && (!onlyFailed || task.State == failed) {
			tasks, status.Tasks[i].State = append(tasks, task.ID), restarting
		}
	}
	return http.StatusAccepted, status, a.Node.Restart(r.Context(), c.Name, whole, tasks)
}

// flag reads a query parameter as Java reads a boolean.
func flag(r *http.Request, name string, unset bool) bool {
	if query := r.URL.Query(); query.Has(name) {
		return strings.EqualFold(query.Get(name), "true")
	}
	return unset
}
