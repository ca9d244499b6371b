package worker

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/subscription"
)

func (f *fixture) place(topic string, offset int64) Place {
	return Place{connect.Partition{Topic: topic, TopicID: f.broker.TopicInfo(topic).TopicID}, offset}
}

func TestSkipPassesExactlyOneRecord(t *testing.T) {
	for name, tuning := range tunings {
		for _, scope := range []string{"task", "partition"} {
			t.Run(name+" "+scope, func(t *testing.T) {
				f := newFixture(t)
				f.store.tuning, f.store.lateOnly, f.store.revokes = tuning, true, tuning.Cuts
				f.createTopic("in", 1)
				f.produce("in", 0, "1", `"refused"`, "2")
				config := props{scopeKey: scope, "delivery.guarantee": "exactly-once", retryDelayKey: "3600000"}
				if tuning.RollsBack {
					config[deadTopicKey] = "dead"
				}
				c, place := f.start(config), f.place("in", 1)
				if scope == "partition" {
					f.awaitHolds(c, "in-0@1")
				} else if at := f.awaitState(c, Failed).FailedAt; at == nil || *at != place {
					t.Errorf("the task has failed at %v", at)
				}

				c.SetSkips([]Place{place})
				f.eventually("the skip is committed", func() bool { return f.committed("in", 0) >= 2 })
				c.SetSkips(nil)
				f.awaitWarning(c, "skipped", 1)
				f.produce("in", 0, "3", `"refused"`)
				if scope == "partition" {
					f.awaitHolds(c, "in-0@4")
				} else {
					f.awaitState(c, Failed)
				}
				c.Stop()
				if got := f.store.values(); tuning != (connect.Tuning{}) && fmt.Sprint(got) != "[1 2 3]" {
					t.Errorf("the store holds %q", got)
				}
				if stats := c.Stats(); (stats.Dropped == 1) == tuning.RollsBack || tuning.RollsBack && string(f.consume("dead", 1)[0].Value) != `"refused"` {
					t.Errorf("stats: %+v", stats)
				}
			})
		}
	}
}

func TestRateLimitCoversAllTasksAndWorkers(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 4)
	config := props{rateKey: "200", tasksKey: "4"}
	first, second := f.start(config), f.start(config)
	first.Run(0, 1)
	second.Run(2, 3)
	f.eventually("each task has a partition", func() bool {
		tasks := append(first.Status().Tasks, second.Status().Tasks...)
		return tasks[0].Partitions*tasks[1].Partitions*tasks[2].Partitions*tasks[3].Partitions == 1
	})
	started := time.Now()
	for partition := range 4 {
		f.produce("in", int32(partition), numbers(partition*100, partition*100+100)...)
	}
	f.eventually("all have landed", func() bool {
		landed := len(f.store.values())
		if allowed := 200 * (time.Since(started).Seconds() + 0.2); float64(landed) > allowed {
			t.Fatalf("%d records have landed where %.0f are allowed", landed, allowed)
		}
		return landed == 400
	})
}

// produceHourly makes record n one hour later than record n-1, and returns the time of the first.
func (f *fixture) produceHourly(topic string, count int) time.Time {
	first := time.Now().Add(-24 * time.Hour).Truncate(time.Second)
	for n := range count {
		record := &kgo.Record{Topic: topic, Value: []byte(fmt.Sprint(n)), Timestamp: first.Add(time.Duration(n) * time.Hour)}
		f.check(f.client.ProduceSync(f.Context(), record).FirstErr())
	}
	return first
}

func TestRunUntilDeliversItsWindowAndEnds(t *testing.T) {
	f := newFixture(t)
	f.store.lateOnly = true
	f.createTopic("in", 3)
	first := f.produceHourly("in", 8)
	run := func(window Window, want ...string) {
		t.Helper()
		c := f.newWorker(nil).Start(connectorProps(props{tasksKey: "2"}))
		f.check(c.RunUntil(t.Context(), window))
		if diff := cmp.Diff(want, f.store.values()); diff != "" {
			t.Fatalf("after %+v (-want +got):\n%s", window, diff)
		}
	}
	run(Window{From: first.Add(90 * time.Minute), Until: first.Add(5 * time.Hour)}, "2", "3", "4")
	run(Window{Until: first.Add(time.Hour)}, "2", "3", "4")
	run(Window{From: first}, numbers(2, 8)...)
	run(Window{}, numbers(2, 8)...)
}

func TestRunUntilFailsIfAnythingIsLeft(t *testing.T) {
	for scope, want := range map[string]string{"task": "bad record at topic in-bad", "partition": "the first is in-bad-0 at offset 1"} {
		t.Run(scope, func(t *testing.T) {
			f := newFixture(t)
			f.createTopic("in-bad", 1)
			f.produce("in-bad", 0, "1", "{", "2")
			err := f.newWorker(nil).Start(connectorProps(props{scopeKey: scope})).RunUntil(t.Context(), Window{})
			if err == nil || !strings.Contains(err.Error(), want) || f.committed("in-bad", 0) != 1 {
				t.Errorf("got %v at offset %d, want %q", err, f.committed("in-bad", 0), want)
			}
		})
	}
}

func TestRewindAndLagGoByTime(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.createTopic("in2", 1)
	first := f.produceHourly("in", 4)
	f.produceHourly("in2", 2)
	c := f.start(nil)
	f.awaitCommit("in", 0, 4)
	f.awaitCommit("in2", 0, 2)
	c.Run()

	only, _ := subscription.NewPattern("in2")
	for _, want := range []struct {
		to   time.Time
		only *subscription.Selector
		Rewind
	}{
		{time.UnixMilli(0), nil, Rewind{Offsets: Offsets{"in": {0: 0}, "in2": {0: 0}}, Records: 6}},
		{time.UnixMilli(0), only, Rewind{Offsets: Offsets{"in2": {0: 0}}, Records: 2}},
		{time.Now(), nil, Rewind{Offsets: Offsets{}, Records: 0}},
		{first.Add(2 * time.Hour), nil, Rewind{Offsets: Offsets{"in": {0: 2}}, Records: 2}},
	} {
		got, err := c.PlanRewind(t.Context(), want.to, want.only)
		if f.check(err); !maps.EqualFunc(got.Offsets, want.Offsets, maps.Equal) || got.Records != want.Records || !got.Doubles {
			t.Errorf("to %v: got %+v, want %+v", want.to, got, want.Rewind)
		}
	}

	f.check(c.AlterOffsets(t.Context(), Offsets{"in": {0: 2}}))
	lags, err := c.PartitionLags(t.Context())
	if f.check(err); len(lags) != 2 || lags[0].Records != 2 || lags[0].Age.Round(time.Hour) != 22*time.Hour || lags[1].Records != 0 || lags[1].Age != 0 {
		t.Errorf("lags: %+v", lags)
	}
}

func TestARewindGoesByTheGroupWhereACursorCannotTell(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.produce("in", 0, "1", "2")
	c := f.start(exactlyOnce)
	f.awaitCommit("in", 0, 2)
	c.Run()
	f.store.with(func() {
		cursor := f.store.cursors[partitionName{"in", 0}]
		cursor.Next = connect.NoOffset
		f.store.cursors[partitionName{"in", 0}] = cursor
	})
	if got, err := c.PlanRewind(t.Context(), time.UnixMilli(0), nil); err != nil || got.Records != 2 {
		t.Errorf("got %+v, %v; want 2 records", got, err)
	}
}
