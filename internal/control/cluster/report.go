package cluster

import (
	"bytes"
	"math"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sinkworker/sinkworker/worker"
)

const (
	publishInterval = 250 * time.Millisecond

	// A change of state is published at once. Rates and passing errors change
	// all the time, and would flood the status topic.
	detailInterval = 3 * time.Second
	rateWindow     = 2 * time.Second

	maxErrorBytes = 4096
)

// report is what one worker says of one connector. It holds no secret.
type report struct {
	Version string    `json:"version"` // of the definition
	Failure string    `json:"failure,omitempty"`
	RetryAt time.Time `json:"retry_at,omitzero"`
	Tasks   []Task    `json:"tasks,omitempty"`
	Rate    float64   `json:"rate,omitempty"`
}

// Task is one task's condition.
type Task struct {
	ID          int       `json:"id"`
	State       string    `json:"state"`
	WorkerID    string    `json:"worker_id"`
	Partitions  int       `json:"partitions"`
	LastError   string    `json:"last_error,omitempty"`
	LastErrorAt time.Time `json:"last_error_at,omitzero"`
	NextRetry   time.Time `json:"next_retry,omitzero"`
}

func (n *Node) reportOf(b *build) report {
	status := b.Status()
	r := report{Version: b.version, Failure: shorten(status.Failure), RetryAt: b.retryAt.UTC(), Rate: b.rate.current()}
	for _, t := range status.Tasks {
		r.Tasks = append(r.Tasks, Task{
			ID: t.ID, State: string(t.State), WorkerID: n.self.WorkerID, Partitions: t.Partitions,
			LastError: shorten(t.LastError), LastErrorAt: t.LastErrorAt.UTC(), NextRetry: t.NextRetry.UTC(),
		})
	}
	return r
}

func shorten(message string) string {
	if len(message) <= maxErrorBytes {
		return message
	}
	return strings.ToValidUTF8(message[:maxErrorBytes], "") + "..."
}

// sameStates reports whether two reports differ at most in their details.
func (r report) sameStates(other report) bool {
	same := r.Version == other.Version && r.Failure == other.Failure && len(r.Tasks) == len(other.Tasks)
	for i := 0; same && i < len(r.Tasks); i++ {
		same = r.Tasks[i].ID == other.Tasks[i].ID && r.Tasks[i].State == other.Tasks[i].State
	}
	return same
}

// publish keeps the status log true. It compares what is with what the log says,
// so a failed write, or a report that another worker removed, mends itself.
func (n *Node) publish() {
	interval := publishInterval
	if n.config.Standalone() {
		interval = rateWindow / 2 // nobody reads its reports
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var detailedAt, warnedAt time.Time
	for {
		select {
		case <-n.life.Done():
			return
		case <-ticker.C:
		}
		detailed := time.Since(detailedAt) >= detailInterval
		if detailed {
			detailedAt = time.Now()
		}
		if err := n.publishOnce(detailed); err != nil && n.life.Err() == nil && time.Since(warnedAt) > 30*time.Second {
			warnedAt = time.Now()
			n.log.Warn("the other workers see an old status of this one", "error", err)
		}
	}
}

func (n *Node) publishOnce(detailed bool) error {
	n.publishing.Lock()
	defer n.publishing.Unlock()
	entries := n.leftovers()
	for name, b := range n.builds() {
		b.rate.sample(b.Stats())
		n.noteActiveTopics(name, b)
		entries = append(entries, n.newTopics(name)...)
		if !n.config.Standalone() {
			entries = append(entries, n.changedReport(name, n.reportOf(b), detailed)...)
		}
	}
	return n.statuses.put(n.life, entries...)
}

func (n *Node) builds() map[string]*build {
	n.mu.Lock()
	defer n.mu.Unlock()
	builds := make(map[string]*build, len(n.keepers))
	for name, k := range n.keepers {
		if b := k.built.Load(); b != nil {
			builds[name] = b
		}
	}
	return builds
}

func (n *Node) changedReport(name string, now report, detailed bool) []entry {
	n.mu.Lock()
	published, known := n.reports[name][n.self.Token]
	n.mu.Unlock()
	if math.Abs(now.Rate-published.Rate) < published.Rate/10 {
		now.Rate = published.Rate
	}
	e := set(reportKey(n.self.Token, name), now)
	if known && now.sameStates(published) && (!detailed || bytes.Equal(e.value, set("", published).value)) {
		return nil
	}
	return []entry{e}
}

// leftovers deletes this worker's reports of deleted connectors. The first
// worker also clears up after dead workers, and forgets deleted connectors' topics.
func (n *Node) leftovers() (entries []entry) {
	n.mu.Lock()
	defer n.mu.Unlock()
	isFirst := len(n.members) > 0 && n.members[0] == n.self
	for name, reports := range n.reports {
		for token := range reports {
			if token == n.self.Token && n.keepers[name] == nil || isFirst && !n.isMember(token) {
				entries = append(entries, unset(reportKey(token, name)))
			}
		}
	}
	for name, topics := range n.topics {
		if isFirst && n.definitions[name] == nil {
			for topic := range topics {
				entries = append(entries, unset(topicKey(topic, name)))
			}
		}
	}
	return entries
}

// isMember needs the node's lock.
func (n *Node) isMember(token string) bool {
	for _, m := range n.members {
		if m.Token == token {
			return true
		}
	}
	return false
}

// rate measures the records that a build's sink takes each second.
type rate struct {
	since   time.Time // only the publisher samples
	records uint64
	bits    atomic.Uint64
}

func (r *rate) sample(stats worker.Stats) {
	if elapsed := time.Since(r.since); elapsed >= rateWindow-publishInterval/2 {
		if !r.since.IsZero() {
			r.bits.Store(math.Float64bits(float64(stats.RecordsOut-r.records) / elapsed.Seconds()))
		}
		r.since, r.records = time.Now(), stats.RecordsOut
	}
}

func (r *rate) current() float64 { return math.Float64frombits(r.bits.Load()) }
