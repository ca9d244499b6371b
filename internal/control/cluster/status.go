package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/worker"
)

// Unassigned is the state of a connector or a task that its worker has not reported on yet.
const Unassigned = "UNASSIGNED"

// refreshTimeout is how long a read waits for Kafka before it makes do with what is known.
const refreshTimeout = time.Second

// Connector is a connector's config and its condition across the cluster.
type Connector struct {
	Name   string
	Config map[string]string // as it was written; don't change it

	State     string
	WorkerID  string
	Failure   string // why the config can't run
	NextRetry time.Time
	Tasks     []Task

	Rate    float64  // records a second
	Matched []string // the topics that it selects now
}

// Refresh reads what the other workers have changed, unless Kafka is slow to answer.
func (n *Node) Refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	_ = n.configs.catchUp(ctx) // an answer that is a little old is better than none
}

// Names returns the connectors' names, sorted.
func (n *Node) Names() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return append([]string{}, slices.Sorted(maps.Keys(n.definitions))...)
}

func (n *Node) buildOf(name string) *build {
	n.mu.Lock()
	defer n.mu.Unlock()
	if k := n.keepers[name]; k != nil {
		return k.built.Load()
	}
	return nil
}

// Connector asks no broker. Its one error is [ErrNotFound].
func (n *Node) Connector(name string) (Connector, error) {
	b := n.buildOf(name)
	n.mu.Lock()
	d, target, members, reports := n.definitions[name], n.targets[name], n.members, map[string]report{}
	maps.Copy(reports, n.reports[name])
	n.mu.Unlock()
	if d == nil {
		return Connector{}, refusal(name, ErrNotFound)
	}

	c := Connector{Name: name, Config: d.props}
	tasks, _ := strconv.Atoi(strings.TrimSpace(d.props["tasks.max"])) // a guess, until it is built
	if delete(reports, n.self.Token); b != nil {
		reports[n.self.Token], c.Matched = n.reportOf(b), b.Topics()
		if b.version == d.version {
			tasks = b.MaxTasks()
		}
	}
	owners := place(name, min(max(tasks, 1), worker.MaxTasks), members)
	if len(owners) == 0 {
		c.State = Unassigned
		return c, nil
	}
	for _, m := range members {
		c.Rate += reports[m.Token].Rate
	}

	// The connector as a whole is said to be where its first task is.
	head := reports[owners[0].Token]
	c.WorkerID = owners[0].WorkerID
	switch {
	case target == Stop:
		c.State = string(Stop)
	case head.Version != d.version:
		c.State = Unassigned
	case head.Failure != "":
		c.State, c.Failure, c.NextRetry = string(worker.Failed), head.Failure, head.RetryAt
		return c, nil
	case target == dormant:
		c.State = string(Pause)
	default:
		c.State = string(cmp.Or(target, Run))
	}
	for id, owner := range owners {
		if r := reports[owner.Token]; target.hasTasks() || len(r.Tasks) > 0 {
			c.Tasks = append(c.Tasks, r.task(id, owner, d))
		}
	}
	return c, nil
}

func (r report) task(id int, owner member, d *definition) Task {
	switch i := slices.IndexFunc(r.Tasks, func(t Task) bool { return t.ID == id }); {
	case r.Version == d.version && r.Failure != "": // only that worker can't run the config
		return Task{ID: id, State: string(worker.Failed), WorkerID: owner.WorkerID, LastError: r.Failure, NextRetry: r.RetryAt}
	case r.Version == d.version && i >= 0:
		return r.Tasks[i]
	default:
		return Task{ID: id, State: Unassigned, WorkerID: owner.WorkerID}
	}
}

// Local is a connector's part in this process.
type Local struct {
	worker.Stats
	worker.Status
	Matched int
}

// Locals returns each connector's part in this process, by name.
func (n *Node) Locals() map[string]Local {
	locals := map[string]Local{}
	for name, b := range n.builds() {
		locals[name] = Local{b.Stats(), b.Status(), len(b.Topics())}
	}
	return locals
}

// Workers returns the ID of each worker in the cluster.
func (n *Node) Workers() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return workerIDs(n.members)
}

func workerIDs(members []member) []string {
	ids := make([]string, len(members))
	for i, m := range members {
		ids[i] = m.WorkerID
	}
	return ids
}
