package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/worker"
)

// unassigned is the state of a connector or a task that its worker has not reported on yet.
const unassigned = "UNASSIGNED"

// view answers questions from what the other workers have published and what
// this one's builds say now. It keeps nothing, so it needs no lock.
type view struct {
	state      *state
	supervisor *supervisor
}

// Connector is a connector's config and its condition across the cluster.
type Connector struct {
	Name   string
	Config map[string]string // as it was written; don't change it

	State     string
	WorkerID  string
	Failure   string // why the config can't run
	NextRetry time.Time
	Tasks     []Task

	Healthy   bool
	Held      []worker.Hold // the first of them, by topic and partition
	HeldCount int
	Warnings  []Warning // by kind

	Skips     []Spot // that wait for their records
	Rewinding bool

	Rate    float64  // records a second
	Matched []string // the topics that it selects now

	Here *Local // nil until this worker has built it
}

// Local is a connector's part in this process.
type Local struct {
	worker.Stats
	Failure   string
	Tasks     []Task
	HeldCount int
	Warnings  []Warning
}

// Names returns the connectors' names, sorted.
func (v view) Names() []string {
	names := append([]string{}, v.state.names()...)
	slices.Sort(names)
	return names
}

// Workers returns the ID of each worker in the cluster.
func (v view) Workers() []string { return v.state.workers() }

// Connector asks no broker. Its one error is [ErrNotFound].
func (v view) Connector(name string) (Connector, error) {
	b, w, self := v.supervisor.build(name), v.state.wish(name), v.supervisor.self
	if w.definition == nil {
		return Connector{}, refusal(name, ErrNotFound)
	}
	c := Connector{Name: name, Config: w.props, Rewinding: len(w.rewinds) > 0}
	for _, place := range w.placesToSkip() {
		c.Skips = append(c.Skips, spotOf(place))
	}
	tasks, _ := strconv.Atoi(strings.TrimSpace(w.props["tasks.max"])) // a guess, until it is built
	reports, holds := v.state.heard(name)
	reports[self.Token], holds[self.Token] = report{}, holdList{}
	if b != nil {
		r, held := b.condition(self.WorkerID)
		if problems := v.state.fileProblems.Load(); problems != nil && (*problems)[name] != "" && r.Failure == "" {
			r.Warnings = append(r.Warnings, Warning{"invalid-file", "it runs on as it was, since its file is invalid: " + (*problems)[name], 1})
		}
		reports[self.Token], holds[self.Token] = r, held
		c.Matched, c.Here = b.Topics(), &Local{b.Stats(), r.Failure, r.Tasks, held.Count, r.Warnings}
		if b.version == w.version {
			tasks = b.MaxTasks()
		}
	}
	c.addUp(w.members, reports, holds)
	c.locate(w, place(name, min(max(tasks, 1), worker.MaxTasks), w.members), reports)
	c.Healthy = c.State != unassigned && c.Failure == "" && c.HeldCount == 0 && !slices.ContainsFunc(c.Tasks, func(t Task) bool {
		return t.inTrouble() || t.State == unassigned && w.target.hasTasks()
	})
	return c, nil
}

// addUp takes only living workers' figures.
func (c *Connector) addUp(members []member, reports map[string]report, holds map[string]holdList) {
	var lists []holdList
	warnings := map[string]Warning{}
	for _, m := range members {
		c.Rate += reports[m.Token].Rate
		lists = append(lists, holds[m.Token])
		for _, w := range reports[m.Token].Warnings {
			w.Count += warnings[w.Kind].Count
			warnings[w.Kind] = w
		}
	}
	c.Held, c.HeldCount = mergeHolds(lists, time.Now())
	c.Warnings = slices.SortedFunc(maps.Values(warnings), func(a, b Warning) int { return cmp.Compare(a.Kind, b.Kind) })
}

// locate sets the states. The connector as a whole is said to be where its first task is.
func (c *Connector) locate(w wish, owners []member, reports map[string]report) {
	if len(owners) == 0 {
		c.State = unassigned
		return
	}
	head := reports[owners[0].Token]
	c.WorkerID = owners[0].WorkerID
	switch {
	case w.target == Stop:
		c.State = string(Stop)
	case head.Version != w.version:
		c.State = unassigned
	case head.Failure != "":
		c.State, c.Failure, c.NextRetry = string(worker.Failed), head.Failure, head.RetryAt
		return
	case w.target == dormant:
		c.State = string(Pause)
	default:
		c.State = string(cmp.Or(w.target, Run))
	}
	for id, owner := range owners {
		if r := reports[owner.Token]; w.target.hasTasks() || len(r.Tasks) > 0 {
			c.Tasks = append(c.Tasks, r.task(id, owner, w.version))
		}
	}
}

func (r report) task(id int, owner member, version string) Task {
	switch i := slices.IndexFunc(r.Tasks, func(t Task) bool { return t.ID == id }); {
	case r.Version == version && r.Failure != "": // only that worker can't run the config
		return Task{ID: id, State: string(worker.Failed), WorkerID: owner.WorkerID, LastError: r.Failure, NextRetry: r.RetryAt}
	case r.Version == version && i >= 0:
		return r.Tasks[i]
	default:
		return Task{ID: id, State: unassigned, WorkerID: owner.WorkerID}
	}
}
