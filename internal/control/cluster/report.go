package cluster

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/worker"
)

const (
	maxTextBytes    = 4096 // of an error, a cause or a warning
	maxWarningKinds = 50   // each labels a metric
)

// report is what one worker says of one connector. It holds no secret. Workers
// of other releases read it, so fields are only ever added.
type report struct {
	Version  string    `json:"version"` // of the definition
	Failure  string    `json:"failure,omitempty"`
	RetryAt  time.Time `json:"retry_at,omitzero"`
	Tasks    []Task    `json:"tasks,omitempty"`
	Rate     float64   `json:"rate,omitempty"`
	Warnings []Warning `json:"warnings,omitempty"`
}

// Task is one task's condition.
type Task struct {
	ID          int       `json:"id"`
	State       string    `json:"state"`
	WorkerID    string    `json:"worker_id"`
	Partitions  int       `json:"partitions"`
	Interrupted bool      `json:"interrupted,omitempty"`
	LastError   string    `json:"last_error,omitempty"`
	LastErrorAt time.Time `json:"last_error_at,omitzero"`
	NextRetry   time.Time `json:"next_retry,omitzero"`
	FailedAt    *Spot     `json:"failed_at,omitempty"`
}

// inTrouble also heeds NextRetry, which is all that some releases say of an outage.
func (t Task) inTrouble() bool {
	return t.State == string(worker.Failed) || t.Interrupted || !t.NextRetry.IsZero()
}

// Warning counts one kind of data that was dropped, rounded, skipped or expired.
type Warning struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
	Count   int    `json:"count"`
}

// condition returns what this worker has to say of a build now.
func (b *build) condition(workerID string) (report, holdList) {
	status := b.Status()
	r := report{Version: b.version, Failure: status.Failure, RetryAt: b.retryAt.UTC(), Rate: b.rate.current()}
	for _, t := range status.Tasks {
		r.Tasks = append(r.Tasks, Task{
			ID: t.ID, State: string(t.State), WorkerID: workerID, Partitions: t.Partitions, Interrupted: t.Interrupted,
			LastError: t.LastError, LastErrorAt: t.LastErrorAt.UTC(), NextRetry: t.NextRetry.UTC(),
		})
		if t.FailedAt != nil && t.State == worker.Failed {
			r.Tasks[len(r.Tasks)-1].FailedAt = new(spotOf(*t.FailedAt))
		}
	}
	for _, w := range status.Warnings[:min(len(status.Warnings), maxWarningKinds)] {
		r.Warnings = append(r.Warnings, Warning{w.Kind, w.Message, w.Count})
	}
	return r.shortened(maxTextBytes), listHolds(status.Held)
}

func (r report) shortened(limit int) report {
	r.Failure, r.Tasks, r.Warnings = shorten(r.Failure, limit), slices.Clone(r.Tasks), slices.Clone(r.Warnings)
	for i, t := range r.Tasks {
		r.Tasks[i].LastError = shorten(t.LastError, limit)
	}
	for i, w := range r.Warnings {
		r.Warnings[i] = Warning{shorten(w.Kind, limit), shorten(w.Message, limit), w.Count}
	}
	return r
}

// shorten keeps both ends: an error starts with its place and ends with its cause.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	const gap = "..."
	end := max(limit-len(gap), 0) / 2
	return strings.ToValidUTF8(text[:end]+gap+text[len(text)-end:], "")
}

// sameStates reports whether two reports differ at most in their details.
func (r report) sameStates(other report) bool {
	return r.Version == other.Version && r.Failure == other.Failure && len(r.Warnings) == len(other.Warnings) &&
		slices.EqualFunc(r.Tasks, other.Tasks, func(a, b Task) bool {
			return a.ID == b.ID && a.State == b.State && a.Interrupted == b.Interrupted && reflect.DeepEqual(a.FailedAt, b.FailedAt)
		})
}
