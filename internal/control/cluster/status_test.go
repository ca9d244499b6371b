package cluster

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/worker"
)

// publisherOf returns the publisher of a worker that has the connector "c" and has built nothing.
func publisherOf(self member, members ...member) *publisher {
	s := newState(slog.New(slog.DiscardHandler))
	s.setMembers(members)
	s.applyConfigs(set(configKind+"c", props{"name": "c"}))
	return &publisher{view: view{s, &supervisor{state: s, self: self}}}
}

func TestTheLargestStatusFitsItsRecordsAndReachesOtherWorkers(t *testing.T) {
	f := newFixture(t)
	long := func(n int) string { return fmt.Sprintf("%d starts%sends", n, strings.Repeat("<\x01é", 1024)) } // JSON makes it longer
	var held []worker.Hold
	for n := range 10_000 {
		held = append(held, worker.Hold{Topic: fmt.Sprintf("%0249d", n), Offset: 1 << 62, Cause: long(n), Since: time.Now(), NextRetry: time.Now()})
	}
	r := report{}
	for id := range worker.MaxTasks {
		r.Tasks = append(r.Tasks, Task{ID: id, State: "RUNNING", WorkerID: "worker-1", LastError: long(id), LastErrorAt: time.Now(), NextRetry: time.Now()})
	}
	for n := range maxWarningKinds {
		r.Warnings = append(r.Warnings, Warning{fmt.Sprint("kind-", n), long(n), 1})
	}

	writer := member{"worker-1", "one"}
	entries := publisherOf(writer).update(&publication{}, "c", r, listHolds(held), time.Now())
	for _, e := range entries {
		if len(e.value) > maxRecordBytes {
			t.Errorf("%s has %d bytes", e.key, len(e.value))
		}
		f.check(f.client.ProduceSync(t.Context(), &kgo.Record{Topic: "in", Key: []byte(keyPrefix + e.key), Value: e.value}).FirstErr())
	}

	reader := publisherOf(member{"worker-2", "two"}, writer)
	reader.state.applyStatuses(entries...)
	c, err := reader.Connector("c")
	f.check(err)
	if c.Healthy || c.HeldCount != 10_000 || len(c.Held) != maxListedHolds || len(c.Warnings) != maxWarningKinds {
		t.Fatalf("healthy: %v; %d of %d holds; %d warnings", c.Healthy, len(c.Held), c.HeldCount, len(c.Warnings))
	}
	if h := c.Held[999]; h.Topic != held[999].Topic || h.Offset != 1<<62 || !strings.HasPrefix(h.Cause, "999 starts") || !strings.HasSuffix(h.Cause, "ends") {
		t.Errorf("the last hold is %+v", h)
	}
}

func TestHoldsAreWrittenWhenTheyChangeAndNotForARetry(t *testing.T) {
	p, last, now := publisherOf(member{"worker-1", "one"}), &publication{}, time.Now()
	hold := worker.Hold{Topic: "in", Cause: "no table", Since: now, NextRetry: now}
	retried, worse := hold, hold
	retried.NextRetry, worse.Cause = now.Add(time.Hour), "no right"
	for i, step := range []struct {
		held   []worker.Hold
		writes int
	}{{nil, 1}, {[]worker.Hold{hold}, 1}, {[]worker.Hold{retried}, 0}, {[]worker.Hold{worse}, 1}, {nil, 1}, {nil, 0}} {
		entries := p.update(last, "c", report{}, listHolds(step.held), now.Add(time.Duration(i)*time.Minute))
		p.state.applyStatuses(entries...)
		if _, lists := p.state.heard("c"); len(entries) != step.writes || lists["one"].Count != len(step.held) {
			t.Errorf("step %d wrote %d records, and left %+v", i, len(entries), lists)
		}
	}
}

// During a rolling upgrade, some workers' reports know nothing of holds, health or warnings.
func TestReportsOfTheFirstReleaseRead(t *testing.T) {
	const outage = `,"last_error":"down","last_error_at":"2026-01-02T03:04:05Z","next_retry":"2026-01-02T03:04:06Z"`
	for fields, want := range (props{
		`"RUNNING"`:                  "RUNNING 2  12.5 healthy=true",
		`"RUNNING"` + outage:         "RUNNING 2 down 12.5 healthy=false",
		`"FAILED","last_error":"no"`: "FAILED 2 no 12.5 healthy=false",
	}) {
		reader := publisherOf(member{"new", "two"}, member{"old", "one"})
		text := `{"version":"34d4ef5d76af5eb4","tasks":[{"id":0,"worker_id":"old","partitions":2,"state":` + fields + `}],"rate":12.5}`
		reader.state.applyStatuses(entry{key: "report/one/c", value: []byte(text)})
		c, err := reader.Connector("c")
		if err != nil {
			t.Fatal(err)
		}
		task := c.Tasks[0]
		if got := fmt.Sprintf("%s %d %s %v healthy=%v", task.State, task.Partitions, task.LastError, c.Rate, c.Healthy); got != want {
			t.Errorf("%s reads as %q, want %q", text, got, want)
		}
	}
}

func TestAHoldThatIsNotRetriedHasNoNextRetry(t *testing.T) {
	now := time.UnixMilli(1_700_000_000_000)
	retried, lasting := listHolds([]worker.Hold{{NextRetry: now.Add(-time.Second)}}), listHolds([]worker.Hold{{}})
	if retried.sameHolds(lasting) {
		t.Error("the end of a hold's retries would not be published")
	}
	if holds, _ := mergeHolds([]holdList{retried}, now); !holds[0].NextRetry.Equal(now) {
		t.Errorf("a retry that has passed is given as %v, want %v", holds[0].NextRetry, now)
	}
	if holds, _ := mergeHolds([]holdList{lasting}, now); !holds[0].NextRetry.IsZero() {
		t.Errorf("a hold that is not retried has a next retry at %v", holds[0].NextRetry)
	}
}
