package worker

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/connect"
)

var tunings = map[string]connect.Tuning{"plain": {}, "cuts": {Cuts: true}, "rolls back": {RollsBack: true}}

func TestBrokenTopicHoldsOnlyItself(t *testing.T) {
	for _, call := range []string{"assign", "write", "flush", "error", "boast"} {
		for _, guarantee := range []string{"at-least-once", "exactly-once"} {
			t.Run(call+" "+guarantee, func(t *testing.T) {
				f := newFixture(t)
				f.store.brokenCall = call
				f.store.breakTopic("in-broken", fmt.Errorf("hunter2! is denied"))
				f.createTopic("in-broken", 1)
				f.createTopic("in-good", 1)
				f.commit("in-broken", 0, "")
				f.produce("in-broken", 0, "1", "2")
				f.produce("in-good", 0, "3")
				c := f.start(props{"delivery.guarantee": guarantee, "password": "hunter2!"})

				first := f.awaitHolds(c, "in-broken-0@0")[0]
				f.awaitFailures(c, 4)
				f.produce("in-good", 0, "4")
				f.awaitCommit("in-good", 0, 2)
				f.awaitStore("3", "4")
				held := f.awaitHolds(c, "in-broken-0@0")[0]
				if held.Cause != "[hidden] is denied" || held.Since != first.Since || !held.NextRetry.After(held.Since) {
					t.Errorf("the hold began as %+v, and is %+v", first, held)
				}
				if task := c.Status().Tasks[0]; task.State != Running || task.Interrupted {
					t.Errorf("task: %+v", task)
				}

				f.store.breakTopic("in-broken", nil)
				f.awaitCommit("in-broken", 0, 2)
				f.awaitStore("1", "2", "3", "4")
				f.awaitHolds(c)
			})
		}
	}
}

func TestRetriesOfAHoldFetchNothing(t *testing.T) {
	f := newFixture(t)
	f.store.brokenCall = "write"
	f.store.breakTopic("in", errDown)
	f.createTopic("in", 1)
	f.produce("in", 0, numbers(0, 100)...)
	c := f.start(nil)
	f.awaitFailures(c, 2)
	var fetches atomic.Int64
	f.broker.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		fetches.Add(1)
		return nil, nil, false
	})
	f.awaitFailures(c, 20)
	if stats := c.Stats(); fetches.Load() > 1 || stats.RecordsIn > 100+stats.DestinationErrors {
		t.Errorf("%d retries made %d fetches and converted %d records", stats.DestinationErrors, fetches.Load(), stats.RecordsIn)
	}
	f.store.with(func() {
		if f.store.opens != 1 {
			t.Errorf("the sink was opened %d times", f.store.opens)
		}
	})
}

func TestTroubleEndsWhenTheCursorShowsThatAFailedCallTookEffect(t *testing.T) {
	t.Run("outage", func(t *testing.T) {
		f := newFixture(t)
		f.store.failCalls("reply", errDown)
		f.createTopic("in", 1)
		f.produce("in", 0, "1")
		c := f.start(props{"delivery.guarantee": "exactly-once"})
		f.awaitCommit("in", 0, 1)
		f.eventually("the outage is over", func() bool { return !c.Status().Tasks[0].Interrupted })
	})
	t.Run("hold", func(t *testing.T) {
		f := newFixture(t)
		f.store.brokenCall = "write"
		f.store.breakTopic("in", errDown)
		f.createTopic("in", 1)
		f.produce("in", 0, "1")
		c := f.start(props{"delivery.guarantee": "exactly-once"})
		f.awaitHolds(c, "in-0@0")
		f.store.with(func() {
			f.store.hang = func(_ context.Context, batch *connect.Batch) error {
				p := batch.Records[0].Origin
				f.store.with(func() { f.check(f.store.owners[p].keep(batch.Next)) })
				return errDown
			}
		})
		f.awaitCommit("in", 0, 1)
		f.awaitHolds(c)
	})
}

func TestOutageEndsWithTheTopicThatMetIt(t *testing.T) {
	f := newFixture(t)
	f.store.revokes = true
	f.store.failCalls("write", errDown)
	f.createTopic("in", 1)
	f.produce("in", 0, "1")
	c := f.startOn(f.newWorker(props{"topics.discovery.interval.ms": "1000"}), nil)
	f.awaitFailures(c, 2)
	f.broker.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.broker.KeepControl()
		time.Sleep(leastChoreInterval)
		return request.ResponseKind(), nil, true // so that the next Writer gets no record
	})
	f.deleteTopic("in")
	f.awaitPartitions(c, 0)
	f.eventually("the outage is over", func() bool { return !c.Status().Tasks[0].Interrupted })
}

func TestSinksTroubleDoesNotReplaceAHoldThatNeedsAnOperator(t *testing.T) {
	f := newFixture(t)
	f.store.brokenCall = "assign"
	f.createTopic("in-good", 1)
	f.createTopic("in-unplaced", 1)
	f.commit("in-good", 0, "")
	c := f.start(props{"errors.scope": "partition", resetKey: "none"})
	want := f.awaitHolds(c, "in-unplaced-0@-1")[0]

	c.SetPaused(true)
	f.awaitState(c, Paused)
	f.store.breakTopic("in-unplaced", errDown)
	c.SetPaused(false)
	f.produce("in-good", 0, "1")
	f.awaitCommit("in-good", 0, 1)
	if got := f.awaitHolds(c, "in-unplaced-0@-1")[0]; got != want {
		t.Errorf("the hold was %+v, and is %+v", want, got)
	}
}

func TestScopeDecidesWhatAConfigErrorStops(t *testing.T) {
	f := newFixture(t)
	f.store.brokenCall = "write"
	f.store.breakTopic("in-broken", connect.ConfigError("auto.create", "no such table"))
	f.createTopic("in-broken", 1)
	f.createTopic("in-good", 1)
	f.produce("in-broken", 0, "1")
	if task := f.awaitState(f.start(nil), Failed); !strings.Contains(task.LastError, "auto.create: no such table") {
		t.Errorf("status: %+v", task)
	}

	c := f.start(props{"errors.scope": "partition"})
	f.awaitHolds(c, "in-broken-0@0")
	f.produce("in-good", 0, "2")
	f.awaitStore("2")
	f.store.breakTopic("in-broken", nil)
	f.awaitStore("1", "2")
	f.awaitHolds(c)
}

func TestBadRecordHoldsItsPartitionAtItsOffset(t *testing.T) {
	for name, tuning := range tunings {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.store.tuning = tuning
			f.createTopic("in", 3)
			f.produce("in", 0, "1", `"refused"`, "2")
			f.produce("in", 1, "3", "4", "{not json", "5")
			f.produce("in", 2, "6")
			c := f.start(props{"errors.scope": "partition", "errors.deadletterqueue.topic.name": "dead"})
			held := f.awaitHolds(c, "in-0@1", "in-1@2")
			if !strings.Contains(held[0].Cause, "the store refuses it") || !strings.Contains(held[1].Cause, "VALUE_CONVERTER") {
				t.Errorf("holds: %+v", held)
			}
			f.awaitCommit("in", 0, 1)
			f.awaitCommit("in", 1, 2)
			f.produce("in", 2, "7")
			f.awaitStore("1", "3", "4", "6", "7")

			f.store.with(func() { f.store.lenient = true })
			f.awaitHolds(c, "in-1@2")
			f.awaitStore("1", "refused", "2", "3", "4", "6", "7")
			if got := f.broker.PartitionInfo("dead", 0).HighWatermark; got != 0 {
				t.Errorf("held records left %d dead letters", got)
			}
		})
	}
}

func TestSinkThatCutsFailsExactlyAtTheRejectedRecord(t *testing.T) {
	f := newFixture(t)
	f.store.tuning.Cuts = true
	f.createTopic("in", 1)
	f.produce("in", 0, "1", "2", `"refused"`, "3")
	f.awaitState(f.start(nil), Failed)
	f.awaitStore("1", "2")
	f.awaitCommit("in", 0, 2)
}

func TestSinkDropsAreCountedAndShown(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.produce("in", 0, "1", `"ignored"`, `"ignored"`, "2")
	c := f.start(props{"password": "hunter2!"})
	f.awaitCommit("in", 0, 4)
	if stats := c.Stats(); stats.Dropped != 2 || stats.RecordsOut != 2 {
		t.Errorf("stats: %+v", stats)
	}
	want := []connect.Warning{{Kind: "dropped", Message: "ignored with [hidden]", Count: 2, Dropped: true}}
	if got := c.Status().Warnings; !slices.Equal(got, want) {
		t.Errorf("warnings: %+v", got)
	}
}

func TestRandomHoldsLoseRepeatAndReorderNothing(t *testing.T) {
	for i, call := range []string{"assign", "write", "flush", "error"} {
		for name, tuning := range tunings {
			t.Run(call+" "+name, func(t *testing.T) {
				f := newFixture(t)
				f.store.brokenCall, f.store.tuning, f.store.revokes = call, tuning, tuning.Cuts
				faults, changes := rand.New(rand.NewPCG(uint64(i), 1)), rand.New(rand.NewPCG(uint64(i), uint64(len(name))))
				f.store.fault = func(string) error {
					if faults.IntN(25) == 0 {
						return errDown
					}
					return nil
				}
				f.store.hang = cutAtRandom(rand.New(rand.NewPCG(uint64(i), 2)))
				topics := []string{"in0", "in1", "in2"}
				for _, topic := range topics {
					f.createTopic(topic, 1)
				}
				c := f.start(props{"delivery.guarantee": "exactly-once", "errors.scope": "partition", "consumer.override.max.poll.records": "7"})
				const rounds = 45
				for round := range rounds {
					f.produce(topics[round%3], 0, slices.Insert(numbers(round*5, round*5+5), changes.IntN(6), `"refused"`)...)
					f.store.breakTopic(topics[changes.IntN(3)], []error{nil, errDown}[changes.IntN(2)])
					f.store.with(func() { f.store.lenient = changes.IntN(3) > 0 })
					c.SetPaused(round%11 == 3)
					time.Sleep(15 * time.Millisecond)
				}
				f.store.with(func() { f.store.fault, f.store.lenient, f.store.broken = nil, true, nil })
				f.awaitStore(append(numbers(0, rounds*5), slices.Repeat([]string{"refused"}, rounds)...)...)
				f.awaitHolds(c)

				var last [3]int
				for _, value := range f.store.values() {
					var n int
					if _, err := fmt.Sscan(value, &n); err == nil && n < last[n/5%3] {
						t.Errorf("%d landed after %d", n, last[n/5%3])
					} else if err == nil {
						last[n/5%3] = n
					}
				}
			})
		}
	}
}
