package worker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
)

var keepsLetters = props{toleranceKey: "all", deadTopicKey: "dead", deadContextKey: "true"}

// produceKeyed takes records as key=value.
func (f *fixture) produceKeyed(topic string, partition int32, pairs ...string) {
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		f.check(f.client.ProduceSync(f.Context(), &kgo.Record{Topic: topic, Partition: partition, Key: []byte(key), Value: []byte(value)}).FirstErr())
	}
}

// mended runs a connector until it has so many letters. It returns one with no
// tasks, that takes what is not JSON too, and an empty store.
func (f *fixture) mended(letters int, more props) *Connector {
	f.Helper()
	c := f.start(keepsLetters)
	f.consume("dead", letters)
	c.Stop()
	f.store.with(func() { f.store.durable = nil })
	all := connectorProps(keepsLetters)
	maps.Copy(all, more)
	all["value.converter"] = "org.apache.kafka.connect.storage.StringConverter"
	return f.newWorker(nil).Start(all)
}

func (f *fixture) replay(c *Connector, want Replayed, stored ...string) {
	f.Helper()
	got, err := c.Replay(f.Context(), false, func(Replayed) {})
	f.check(err)
	if got != want || !slices.Equal(f.store.values(), stored) {
		f.Fatalf("replayed %+v and stored %q, want %+v and %q", got, f.store.values(), want, stored)
	}
}

func TestReplayDeliversEachOfItsOwnLettersOnce(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.produceKeyed("in", 0, "k=a", "k=refused", "k=1", "k=b")
	c := f.mended(3, nil)
	letter := f.consume("dead", 3)[0]
	foreign := cloneRecord(letter)
	foreign.Value, foreign.Headers[3].Value = []byte("foreign"), []byte("another")
	f.check(f.client.ProduceSync(f.Context(), cloneRecord(letter), foreign, &kgo.Record{Topic: "dead"}).FirstErr())

	f.replay(c, Replayed{Letters: 3, Delivered: 2, Failed: 1}, "a", "b")
	f.check(f.client.ProduceSync(f.Context(), cloneRecord(letter)).FirstErr())
	f.replay(c, Replayed{Letters: 1, Failed: 1}, "a", "b")
	sum, err := c.DeadLetters(f.Context())
	f.check(err)
	if sum.Waiting != 1 || sum.Replayed != 2 || sum.Unplaced != 1 || len(sum.Causes) != 1 || !strings.Contains(sum.Causes[0].Cause, ": refused") {
		t.Errorf("%+v", sum)
	}
	f.store.with(func() { f.store.lenient = true })
	f.replay(c, Replayed{Letters: 1, Delivered: 1}, "a", "b", "refused")
	f.replay(c, Replayed{}, "a", "b", "refused")
}

func TestReplayOverwritesNoNewerValue(t *testing.T) {
	f := newFixture(t)
	f.store.tuning.Idempotent = true
	f.createTopic("in", 2)
	f.produceKeyed("in", 0, "k=old", "k=1", "l=first", "l=second", "m=moved", "n=raced")
	time.Sleep(2 * time.Millisecond) // for a later timestamp
	f.produceKeyed("in", 1, "m=2")
	c := f.mended(5, nil)
	var once sync.Once
	f.store.hang = func(context.Context, *connect.Batch) error {
		once.Do(func() { f.produceKeyed("in", 0, "n=winner", "o=other") })
		return nil
	}
	f.replay(c, Replayed{Letters: 5, Delivered: 3, Superseded: 2}, "first", "second", "raced", "winner")
}

// raceWith produces a record while the first letters are being written, and fails the later writes with err.
func (f *fixture) raceWith(partition int32, pair string, err error) {
	time.Sleep(2 * time.Millisecond) // for a later timestamp
	var hasRaced bool
	f.store.hang = func(context.Context, *connect.Batch) error {
		if hasRaced {
			return err
		}
		hasRaced = true
		f.produceKeyed("in", partition, pair)
		return nil
	}
}

func TestANewerValueIsWrittenAgainWhateverStopsTheReplay(t *testing.T) {
	for name, trouble := range map[string]error{"nothing": nil, "outage": errors.New("it is down"), "hold": &connect.PartitionError{Err: errors.New("it is locked")}} {
		for partition, guarantee := range []string{"at-least-once", "exactly-once"} {
			t.Run(name+" "+guarantee, func(t *testing.T) {
				f := newFixture(t)
				f.store.tuning = connect.Tuning{Upserts: true, Truncates: true, BatchRecords: 1}
				f.createTopic("in", 2)
				f.produceKeyed("in", 0, "k=old")
				c := f.mended(1, props{connect.DeliveryGuaranteeKey: guarantee})
				f.raceWith(int32(partition), "k=new", trouble)
				if trouble == nil {
					f.replay(c, Replayed{Letters: 1, Delivered: 1}, "old", "new")
					return
				}
				if _, err := c.Replay(f.Context(), false, func(Replayed) {}); err == nil {
					t.Fatal("no error")
				}
				f.store.with(func() { f.store.hang = nil })
				f.produceKeyed("in", int32(partition), "k=newest")
				f.replay(c, Replayed{Letters: 1, Superseded: 1}, "old", "newest")
				f.replay(c, Replayed{}, "old", "newest")
			})
		}
	}
}

func TestALetterFailsIfItsNewerValueCannotBeWrittenAgain(t *testing.T) {
	for pair, tuning := range map[string]connect.Tuning{"k=new": {Truncates: true}, "k=refused": {Idempotent: true}} {
		t.Run(pair, func(t *testing.T) {
			f := newFixture(t)
			f.store.tuning = tuning
			f.createTopic("in", 1)
			f.produceKeyed("in", 0, "k=old")
			c := f.mended(1, nil)
			f.raceWith(0, pair, nil)
			f.replay(c, Replayed{Letters: 1, Failed: 1}, "old")
			f.wantCause(c, errOutdone)
		})
	}
}

func (f *fixture) wantCause(c *Connector, want error) {
	f.Helper()
	sum, err := c.DeadLetters(f.Context())
	if f.check(err); len(sum.Causes) != 1 || !strings.Contains(sum.Causes[0].Cause, want.Error()) {
		f.Errorf("the causes are %+v, want %q", sum.Causes, want)
	}
}

func TestALetterStaysIfCompactionMayHaveRemovedItsTombstone(t *testing.T) {
	f := newFixture(t)
	f.store.tuning.Idempotent = true
	_, err := f.admin.CreateTopic(f.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact"), "delete.retention.ms": new("0")}, "in")
	f.check(err)
	f.produceKeyed("in", 0, "j=kept", "k=deleted")
	c := f.mended(2, nil)
	f.check(f.client.ProduceSync(f.Context(), &kgo.Record{Topic: "in", Key: []byte("k"), Timestamp: time.Now().Add(-time.Hour)}).FirstErr())
	f.produceKeyed("in", 0, "l=1")
	f.broker.Compact()
	f.replay(c, Replayed{Letters: 2, Delivered: 1, Failed: 1}, "kept")
	f.wantCause(c, errUnknowable)
}

func TestALetterStaysIfAnotherPartitionHasItsKeyAtTheSameTime(t *testing.T) {
	f := newFixture(t)
	f.store.tuning.Idempotent = true
	f.createTopic("in", 2)
	for partition, value := range []string{"1", "tied"} {
		record := &kgo.Record{Topic: "in", Partition: int32(partition), Key: []byte("k"), Value: []byte(value), Timestamp: time.UnixMilli(5000)}
		f.check(f.client.ProduceSync(f.Context(), record).FirstErr())
	}
	c := f.mended(1, nil)
	f.replay(c, Replayed{Letters: 1, Failed: 1})
	f.wantCause(c, errTied)
}

func TestReplayNeedsForceWhereLaterRecordsHaveExpired(t *testing.T) {
	f := newFixture(t)
	f.store.tuning.Idempotent = true
	f.createTopic("in", 1)
	f.produceKeyed("in", 0, "k=unsure", "j=1", "l=sure")
	c := f.mended(2, nil)
	_, err := f.admin.DeleteRecords(f.Context(), kadm.Offsets{"in": {0: {Topic: "in", At: 3}}})
	f.check(err)
	f.replay(c, Replayed{Letters: 2, Delivered: 1, Failed: 1}, "sure")
	_, err = c.Replay(f.Context(), true, func(Replayed) {})
	f.check(err)
	f.replay(c, Replayed{}, "sure", "unsure")
}

func TestAReplayThatBreaksOffIsFinishedByTheNext(t *testing.T) {
	for _, call := range []string{"open", "assign", "write", "flush", "reply"} {
		t.Run(call, func(t *testing.T) {
			f := newFixture(t)
			f.store.tuning.BatchRecords = 2
			f.createTopic("in", 1)
			f.produce("in", 0, "a", "refused", "b", "c")
			c := f.mended(4, props{connect.DeliveryGuaranteeKey: "exactly-once"})
			f.store.failCalls(call, errors.New("it is down"))
			if _, err := c.Replay(f.Context(), false, func(Replayed) {}); err == nil {
				t.Fatal("no error")
			}
			f.store.with(func() { f.store.fault, f.store.lenient = nil, true })
			_, err := c.Replay(f.Context(), false, func(Replayed) {})
			f.check(err)
			if got := slices.Sorted(slices.Values(f.store.values())); !slices.Equal(got, []string{"a", "b", "c", "refused"}) || len(f.store.cursors) > 0 {
				t.Errorf("stored %q, with the cursors %v", got, f.store.cursors)
			}
		})
	}
}

func TestAnOpenRoundIsFinishedBeforeAnotherMovesItsCursors(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.createTopic("dead", 2)
	c := f.mended(0, props{connect.DeliveryGuaranteeKey: "exactly-once"})
	post := func(partition int32, offset int64, value string) {
		d := deadLetters{plan: c.plan}
		d.add(nil, failure{source: &kgo.Record{Topic: "in", Offset: offset, Value: []byte(value)}, err: errors.New("why")})
		letter := d.waiting[0].Record
		letter.Topic, letter.Partition = "dead", partition
		f.check(f.client.ProduceSync(f.Context(), letter).FirstErr())
	}
	post(1, 0, "a")
	f.store.failCalls("write", errors.New("it is down"))
	if _, err := c.Replay(f.Context(), false, func(Replayed) {}); err == nil {
		t.Fatal("no error")
	}
	f.store.with(func() { f.store.fault = nil })
	post(0, 1, "b")
	f.replay(c, Replayed{Letters: 2, Delivered: 2}, "a", "b")
}

func TestABrokenTopicHoldsUpNoOtherTopicsReplay(t *testing.T) {
	for _, call := range []string{"assign", "write", "flush", "error"} {
		t.Run(call, func(t *testing.T) {
			f := newFixture(t)
			for _, topic := range []string{"in1", "in2"} {
				f.createTopic(topic, 1)
				f.produce(topic, 0, topic)
			}
			c := f.mended(2, nil)
			f.store.brokenCall = call
			f.store.breakTopic("in1", errors.New("it is locked"))
			f.replay(c, Replayed{Letters: 2, Delivered: 1, Failed: 1}, "in2")
			f.store.breakTopic("in1", nil)
			f.replay(c, Replayed{Letters: 1, Delivered: 1}, "in2", "in1")
		})
	}
}

func TestTheLetterOfARecordThatFailedItsTaskIsNotReplayed(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.produce("in", 0, `"refused"`)
	c := f.start(props{deadTopicKey: "dead", deadContextKey: "true"})
	f.awaitState(c, Failed)
	f.store.with(func() { f.store.lenient = true })
	f.replay(c, Replayed{})
}

func TestALetterOpensAsItsRecordWas(t *testing.T) {
	inner := []kgo.RecordHeader{{Key: "h"}, {Key: contextPrefix + "topic", Value: []byte("inner")}, {Key: timestampHeader, Value: []byte("1")}}
	source := &kgo.Record{Topic: "t", Partition: 2, Offset: 7, Value: []byte("v"), Headers: inner, Timestamp: time.UnixMilli(5000)}
	d := deadLetters{plan: &plan{name: "c", errors: errorPolicy{contextHeader: true}}}
	d.add(nil, failure{source: source, err: errors.New("why")})
	got, placed := openLetter(d.waiting[0].Record)
	if !placed || got.cause != "why" || letterIDOf(got.source) != letterIDOf(source) || timestampOf(got.source) != 5000 || len(got.source.Headers) != len(inner) {
		t.Errorf("%+v from %+v", got, got.source)
	}
}
