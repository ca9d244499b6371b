package worker

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
)

var errDown = errors.New("the store is down")

func TestCommitsOnlyWhatIsDurable(t *testing.T) {
	f := newFixture(t)
	f.store.lateOnly = true
	f.createTopic("in", 1)
	f.produce("in", 0, numbers(0, 10)...)
	c := f.start(nil)

	flushes := 0
	f.store.with(func() {
		f.store.fault = func(call string) error {
			if call == "flush" {
				flushes++
			}
			return nil
		}
	})
	f.eventually("three flushes have passed", func() (done bool) {
		f.store.with(func() { done = flushes >= 3 })
		return done
	})
	if got := f.committed("in", 0); got > 0 {
		t.Fatalf("committed %d before anything was durable", got)
	}
	c.Stop()
	f.awaitStore(numbers(0, 10)...)
	if got := f.committed("in", 0); got != 10 {
		t.Fatalf("committed %d after the stop, want 10", got)
	}
}

func TestOutageIsWaitedOut(t *testing.T) {
	for _, call := range []string{"open", "assign", "write", "flush"} {
		t.Run(call, func(t *testing.T) {
			f := newFixture(t)
			f.store.failCalls(call, errDown)
			f.createTopic("in", 1)
			f.produce("in", 0, numbers(0, 10)...)
			c := f.start(props{"errors.tolerance": "all", "errors.deadletterqueue.topic.name": "dead"})

			f.awaitFailures(c, 3)
			f.awaitPartitions(c, 1)
			task := c.Status().Tasks[0]
			if task.State != Running || task.NextRetry.IsZero() || !strings.Contains(task.LastError, errDown.Error()) {
				t.Errorf("status in an outage: %+v", task)
			}
			if got := f.committed("in", 0); got > 0 || c.Stats().DeadLetters > 0 {
				t.Errorf("in an outage: committed %d, %d dead letters", got, c.Stats().DeadLetters)
			}

			f.store.failCalls("", nil)
			f.awaitCommit("in", 0, 10)
			f.awaitStore(numbers(0, 10)...)
			f.awaitLog("delivery resumed")
		})
	}
}

func TestRandomFaultsLoseAndRepeatNothing(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f := newFixture(t)
			faults := rand.New(rand.NewPCG(seed, 1))
			f.store.fault = func(string) error {
				if faults.IntN(12) == 0 {
					return errDown
				}
				return nil
			}
			f.createTopic("in", 3)
			c := f.start(props{"delivery.guarantee": "exactly-once", "consumer.override.max.poll.records": "7"})
			rounds := 0
			for ; rounds < 30 || c.Stats().DestinationErrors < 5; rounds++ {
				f.produce("in", int32(rounds%3), numbers(rounds*5, rounds*5+5)...)
				c.SetPaused(rounds%7 == 3)
				time.Sleep(10 * time.Millisecond)
			}
			c.SetPaused(false)
			f.store.failCalls("", nil)
			f.eventually("the lag is gone", func() bool {
				lag, err := c.Lag(t.Context())
				return err == nil && lag == 0
			})
			f.awaitStore(numbers(0, rounds*5)...)
		})
	}
}

func TestFilteredRecordsAndMarkersAreCommitted(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	producer := f.newClient(kgo.TransactionalID("t"))
	for value, outcome := range map[string]kgo.TransactionEndTry{"1": kgo.TryCommit, "2": kgo.TryAbort} {
		f.check(producer.BeginTransaction())
		f.check(producer.ProduceSync(t.Context(), &kgo.Record{Topic: "in", Value: []byte(value)}, &kgo.Record{Topic: "in"}).FirstErr())
		f.check(producer.EndTransaction(t.Context(), outcome))
	}
	c := f.start(props{
		"consumer.override.isolation.level": "READ_COMMITTED",
		"transforms":                        "drop,route",
		"transforms.drop.type":              "Filter", "transforms.drop.predicate": "gone",
		"transforms.route.type": "RegexRouter", "transforms.route.regex": ".*", "transforms.route.replacement": "elsewhere",
		"predicates": "gone", "predicates.gone.type": "RecordIsTombstone",
	})
	f.awaitCommit("in", 0, 6)
	f.awaitStore("1")
	if stats := c.Stats(); stats.RecordsIn != 2 || stats.RecordsOut != 1 || stats.Filtered != 1 {
		t.Errorf("stats: %+v", stats)
	}
}

func TestPauseCommitsAndKeepsThePartitions(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.produce("in", 0, "1")
	c := f.startOn(f.newWorker(props{"offset.flush.interval.ms": "3600000"}), nil)
	f.eventually("the record is written", func() bool { return c.Stats().RecordsOut == 1 })

	c.SetPaused(true)
	f.awaitState(c, Paused)
	f.awaitCommit("in", 0, 1)
	f.produce("in", 0, "2")
	f.createTopic("in2", 1)
	f.produce("in2", 0, "3")
	f.awaitPartitions(c, 2)
	if got := c.Stats().RecordsIn; got != 1 {
		t.Fatalf("read %d records, some while paused", got)
	}

	c.SetPaused(false)
	f.eventually("all are written", func() bool { return c.Stats().RecordsOut == 3 })
	c.Stop()
	f.awaitStore("1", "2", "3")
}

func TestRebalanceHandsOverWithoutRepeats(t *testing.T) {
	for name, override := range map[string]props{
		"cooperative": {},
		"eager":       {"consumer.override.partition.assignment.strategy": "org.apache.kafka.clients.consumer.RangeAssignor"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.store.lateOnly = true
			f.createTopic("in", 4)
			produced := 0
			produceAndAwait := func(connectors ...*Connector) {
				for p := range int32(4) {
					f.produce("in", p, numbers(produced, produced+5)...)
					produced += 5
				}
				f.eventually("all is written", func() bool {
					written := 0
					for _, c := range connectors {
						written += int(c.Stats().RecordsOut)
					}
					return written >= produced
				})
			}
			first := f.start(override)
			produceAndAwait(first)
			second := f.start(override)
			f.awaitPartitions(second, 2)
			produceAndAwait(first, second)
			first.Stop()
			f.awaitPartitions(second, 4)
			produceAndAwait(first, second)
			second.Stop()
			f.awaitStore(numbers(0, produced)...)
		})
	}
}

func TestPanicRestartsTheTask(t *testing.T) {
	f := newFixture(t)
	panics := 1
	f.store.fault = func(call string) error {
		if call == "write" && panics > 0 {
			panics--
			panic("a bug in the sink")
		}
		return nil
	}
	f.createTopic("in", 1)
	f.produce("in", 0, "1")
	f.start(nil)
	f.awaitStore("1")
	f.awaitLog("a bug in the sink")
}

func TestConfigErrorFailsOnlyItsConnector(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.produce("in", 0, "1")
	f.store.failCalls("open", connect.ConfigError("password", "hunter2! is refused"))
	w := f.newWorker(nil)
	failing := f.startOn(w, props{"name": "failing", "password": "hunter2!"})
	task := f.awaitState(failing, Failed)
	if !strings.Contains(task.LastError, "password: [hidden] is refused") || !task.NextRetry.IsZero() {
		t.Errorf("status: %+v", task)
	}
	f.awaitLog("task failed")
	if strings.Contains(f.log.String(), "hunter2") {
		t.Error("the log holds the password")
	}

	f.store.failCalls("", nil)
	f.startOn(w, nil)
	f.awaitStore("1")
	failing.RestartTasks(0)
	f.awaitStore("1", "1")
}

func TestLargeBatchesAreCutToTheBudget(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	values := slices.Repeat([]string{strings.Repeat("x", 100<<10)}, 40)
	f.produce("in", 0, values...)
	f.startOn(f.newWorker(props{"task.memory.bytes": "1048576"}), props{"value.converter": "StringConverter"})
	f.awaitCommit("in", 0, 40)
	f.store.with(func() {
		if len(f.store.durable) != 40 || f.store.writes < 4 {
			t.Errorf("%d values in %d writes, want 40 in at least 4", len(f.store.durable), f.store.writes)
		}
	})
}
