package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/connect"
)

var deadLetterProps = props{
	"errors.tolerance": "all", "errors.deadletterqueue.topic.name": "dead",
	"errors.deadletterqueue.context.headers.enable": "true",
}

func TestBadRecordFailsTheTaskAtItsOffset(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.produce("in", 0, "1", "2", "{not json", "3")
	c := f.start(props{"errors.deadletterqueue.topic.name": "dead"})
	task := f.awaitState(c, Failed)
	if !strings.Contains(task.LastError, "topic in, partition 0, offset 2: VALUE_CONVERTER") || !task.NextRetry.IsZero() {
		t.Errorf("status: %+v", task)
	}
	f.awaitStore("1", "2")
	if got := f.committed("in", 0); got != 2 {
		t.Errorf("committed %d, want 2", got)
	}
	if got := f.consume("dead", 1); string(got[0].Value) != "{not json" {
		t.Errorf("dead letter: %q", got[0].Value)
	}
}

func TestRejectedRecord(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.produce("in", 0, "1", `"refused"`, "2")
	strict := f.start(nil)
	if task := f.awaitState(strict, Failed); !strings.Contains(task.LastError, "offset 1: TASK_PUT memory: the store refuses it") {
		t.Errorf("status: %+v", task)
	}
	c := f.start(deadLetterProps)
	f.awaitCommit("in", 0, 3)
	f.awaitStore("1", "2")
	if got := f.consume("dead", 1); string(got[0].Value) != `"refused"` {
		t.Errorf("dead letter: %q", got[0].Value)
	}
	if stats := c.Stats(); stats.DeadLetters != 1 || stats.RecordsOut != 2 {
		t.Errorf("stats: %+v", stats)
	}
}

func TestRecordsAheadOfARejectedOneLandOnce(t *testing.T) {
	f := newFixture(t)
	f.store.tuning.RollsBack = true
	f.createTopic("in", 1)
	f.produce("in", 0, "1", "2", `"refused"`, "3", `"refused"`)
	for range 2 {
		w := f.newWorker(nil)
		if task := f.awaitState(f.startOn(w, nil), Failed); !strings.Contains(task.LastError, "offset 2: TASK_PUT") {
			t.Errorf("status: %+v", task)
		}
		f.awaitStore("1", "2")
		f.awaitCommit("in", 0, 2)
		w.Close()
	}
}

func TestATruncateIsBadForASinkThatAppliesNone(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.produce("in", 0, `{"schema":{"type":"struct","name":"t.Envelope","fields":[{"field":"op","type":"string"},`+
		`{"field":"before","type":"struct","optional":true,"fields":[]},{"field":"after","type":"struct","optional":true,"fields":[]},`+
		`{"field":"source","type":"struct","fields":[]}]},"payload":{"source":{},"op":"t"}}`)
	config := props{"value.converter": "JsonConverter", "transforms": "unwrap", "transforms.unwrap.type": "ExtractNewRecordState"}
	if task := f.awaitState(f.start(config), Failed); !strings.Contains(task.LastError, "HasHeaderKey with name=__debezium-truncate") {
		t.Errorf("status: %+v", task)
	}
	maps.Copy(config, props{
		"transforms": "unwrap,drop", "transforms.drop.type": "Filter", "transforms.drop.predicate": "p",
		"predicates": "p", "predicates.p.type": "HasHeaderKey", "predicates.p.name": "__debezium-truncate",
	})
	f.start(config)
	f.awaitCommit("in", 0, 1)
	f.awaitStore()
}

func TestDroppedRecordsAreCounted(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.produce("in", 0, "{", "1", "}")
	c := f.start(props{"errors.tolerance": "all"})
	f.awaitCommit("in", 0, 3)
	f.awaitLog("dropping bad records")
	if got := c.Stats().Dropped; got != 2 {
		t.Errorf("counted %d dropped records, want 2", got)
	}
}

func TestNothingIsCommittedPastAnUnsentDeadLetter(t *testing.T) {
	for _, bad := range []string{"{not json", `"refused"`} {
		t.Run(bad, func(t *testing.T) {
			f := newFixture(t)
			f.createTopic("in", 1)
			f.produce("in", 0, "1", bad, "2")
			var allowed atomic.Bool
			f.broker.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
				f.broker.KeepControl()
				topic := request.(*kmsg.ProduceRequest).Topics[0]
				reply := request.ResponseKind().(*kmsg.ProduceResponse)
				reply.Topics = []kmsg.ProduceResponseTopic{{Topic: topic.Topic, TopicID: topic.TopicID,
					Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: kerr.TopicAuthorizationFailed.Code}}}}
				return reply, nil, !allowed.Load()
			})
			c := f.start(deadLetterProps)
			f.awaitFailures(c, 3)
			f.awaitLog("write to the dead-letter topic dead")
			if got := f.committed("in", 0); got > 1 {
				t.Fatalf("committed %d, past the bad record", got)
			}
			allowed.Store(true)
			f.awaitCommit("in", 0, 3)
			f.awaitStore("1", "2")
			f.consume("dead", 1)
		})
	}
}

func TestRetriesRepeatNoDeadLetter(t *testing.T) {
	for _, failing := range []string{"write", "flush"} {
		t.Run(failing, func(t *testing.T) {
			f := newFixture(t)
			f.createTopic("in", 2)
			f.produce("in", 0, "1", `"refused"`, "{not json", "2")
			f.produce("in", 1, "3", "4", "{not json")
			f.store.failCalls(failing, errDown)
			c := f.start(deadLetterProps)
			f.awaitFailures(c, 5)
			f.store.failCalls(failing, nil)
			f.awaitCommit("in", 0, 4)
			f.awaitCommit("in", 1, 3)
			f.awaitStore("1", "2", "3", "4")
			if got := f.broker.PartitionInfo("dead", 0).HighWatermark; got != 3 {
				t.Errorf("3 bad records left %d dead letters", got)
			}
		})
	}
}

// registryConverter stands for a converter whose schema registry can be down.
type registryConverter struct{ down *atomic.Bool }

func (r registryConverter) Convert(_ context.Context, _ *connect.Arena, in *connect.Encoded) (connect.Data, error) {
	if string(in.Bytes) == "2" && r.down.Load() {
		return connect.Data{}, connect.Outage(errDown)
	}
	return connect.Data{Value: connect.BorrowedString(in.Bytes)}, nil
}

func TestConverterOutageRepeatsAndDropsNothing(t *testing.T) {
	f := newFixture(t)
	var down atomic.Bool
	down.Store(true)
	f.registry.Converters.Add(connect.Class[connect.Converter]{
		Name: "registry", New: func(*connect.Config) (connect.Converter, error) { return registryConverter{&down}, nil },
	})
	f.createTopic("in", 1)
	f.produce("in", 0, "1", "2", "3")
	c := f.start(props{"value.converter": "registry", "errors.tolerance": "all"})
	f.awaitFailures(c, 3)
	f.awaitStore("1")
	down.Store(false)
	f.awaitCommit("in", 0, 3)
	f.awaitStore("1", "2", "3")
}

type recordedRecord struct {
	Topic      string
	Partitions int32 `json:"topic_partitions"`
	Partition  int32
	Offset     int64
	Key, Value *string
	Timestamp  int64
	Headers    [][2]*string
}

func TestDeadLettersAgreeWithConnect(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/dead-letters.json")
	var recorded struct {
		Cases []struct {
			About, Connector string
			Config           props
			Source           recordedRecord
			Letter           recordedRecord `json:"dead_letter"`
		}
	}
	if err != nil || json.Unmarshal(text, &recorded) != nil || len(recorded.Cases) == 0 {
		t.Fatalf("cannot read the cases: %v", err)
	}
	toBytes := func(s *string) []byte {
		if s == nil {
			return nil
		}
		return []byte(*s)
	}
	toRecord := func(r recordedRecord) *kgo.Record {
		record := &kgo.Record{
			Topic: r.Topic, Partition: r.Partition, Key: toBytes(r.Key), Value: toBytes(r.Value), Timestamp: time.UnixMilli(r.Timestamp),
		}
		for _, header := range r.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: *header[0], Value: toBytes(header[1])})
		}
		return record
	}
	comparable := func(r *kgo.Record) []string {
		parts := []string{fmt.Sprintf("%#v %#v %d", r.Key, r.Value, r.Timestamp.UnixMilli())}
		for _, header := range r.Headers {
			if strings.Contains(header.Key, ".exception.") && len(header.Value) > 0 {
				header.Value = []byte("ours to word")
			}
			parts = append(parts, fmt.Sprintf("%s=%q %t", header.Key, header.Value, header.Value == nil))
		}
		return parts
	}
	for _, c := range recorded.Cases {
		t.Run(c.About, func(t *testing.T) {
			f := newFixture(t)
			// Connect keeps any timestamp. We keep only a recent one: see TestDeadLetterOutlivesRetention.
			c.Source.Timestamp = time.Now().Add(-time.Minute).UnixMilli()
			c.Letter.Timestamp = c.Source.Timestamp
			f.createTopic(c.Source.Topic, c.Source.Partitions)
			f.produce(c.Source.Topic, c.Source.Partition, slices.Repeat([]string{`{"id":{"n":1}}`}, int(c.Source.Offset))...)
			f.check(f.client.ProduceSync(t.Context(), toRecord(c.Source)).FirstErr())
			c.Config["name"], c.Config["connector.class"], c.Config["topics.pattern"] = c.Connector, "memory", ""
			connector := f.start(c.Config)
			f.eventually("the letter is sent", func() bool { return connector.Stats().DeadLetters > 0 })
			if diff := cmp.Diff(comparable(toRecord(c.Letter)), comparable(f.consume(c.Letter.Topic, 1)[0])); diff != "" {
				t.Errorf("dead letter (-want +got):\n%s", diff)
			}
		})
	}
}

func TestRecordsDataIsShownOnlyWhenAskedFor(t *testing.T) {
	for _, include := range []bool{false, true} {
		t.Run(fmt.Sprint(include), func(t *testing.T) {
			f := newFixture(t)
			f.createTopic("in", 1)
			f.produce("in", 0, `"refused"`)
			task := f.awaitState(f.start(props{logMessagesKey: fmt.Sprint(include), deadTopicKey: "dead", deadContextKey: "true"}), Failed)
			f.awaitLog("task failed")
			if strings.Contains(task.LastError, "refused") != include || strings.Contains(f.log.String(), "refused") != include {
				t.Errorf("the status says %q, or the log differs", task.LastError)
			}
			if !slices.ContainsFunc(f.consume("dead", 1)[0].Headers, func(h kgo.RecordHeader) bool { return strings.Contains(string(h.Value), "refused") }) {
				t.Error("the dead letter's cause lacks the value")
			}
		})
	}
}

func TestDeadLetterOutlivesRetention(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	started := time.Now().Truncate(time.Millisecond)
	stamps := []time.Time{started.AddDate(-2, 0, 0), started.AddDate(0, 0, 7)}
	for _, stamp := range stamps {
		f.check(f.client.ProduceSync(t.Context(), &kgo.Record{Topic: "in", Value: []byte("{"), Timestamp: stamp}).FirstErr())
	}
	f.start(deadLetterProps)
	f.awaitCommit("in", 0, 2)
	for i, letter := range f.consume("dead", 2) {
		if letter.Timestamp.Before(started) || letter.Timestamp.After(time.Now()) {
			t.Errorf("the letter of a record of %v is stamped %v", stamps[i], letter.Timestamp)
		}
		if last := letter.Headers[len(letter.Headers)-1]; last.Key != timestampHeader || string(last.Value) != fmt.Sprint(stamps[i].UnixMilli()) {
			t.Errorf("the letter of a record of %v ends in the header %s=%s", stamps[i], last.Key, last.Value)
		}
	}
}

func TestCheck(t *testing.T) {
	f := newFixture(t)
	f.registry.Sinks.Add(connect.Class[connect.Sink]{
		Name: "plain", New: func(*connect.Config) (connect.Sink, error) { return struct{ connect.Sink }{}, nil },
	})
	w := f.newWorker(props{"connector.client.config.override.policy": "Principal"})
	for _, c := range []struct {
		more    props
		want    string
		warning bool
	}{
		{props{"connector.class": "memroy"}, "did you mean memory?", false},
		{props{"task.max": "2"}, "task.max: unknown key, so it has no effect; did you mean tasks.max?", true},
		{props{"tasks.max": "0"}, "tasks.max: 0 is too small", false},
		{props{"name": "a\nb"}, "name: it may hold no control character", false},
		{props{"connector.class": "plain", "delivery.guarantee": "Exactly-Once"}, "delivery.guarantee: the plain sink", false},
		{props{"errors.tolerance": "ALL"}, "errors.tolerance: bad records will be dropped", true},
		{props{"errors.deadletterqueue.topic.name": "in", "topics": "in", "topics.pattern": ""}, "own subscription selects", false},
		{props{"errors.deadletterqueue.topic.name": "a b c"}, "is no topic name", false},
		{props{"topics.pattern": "de.*"}, "it leaves out dead, since it holds the dead-letter records of connector other", true},
		{props{"consumer.override.group.id": "g"}, "consumer.override.group.id: the worker's connector.client", false},
	} {
		other := props{"name": "other", "connector.class": "memory", "topics": "watched", deadTopicKey: "dead"}
		got := w.Check(connectorProps(c.more), other)[0].Problems
		if len(got) != 1 || !strings.Contains(got.Error(), c.want) || got[0].Warning != c.warning {
			t.Errorf("%v: got %+v, want one problem with %q", c.more, got, c.want)
		}
	}
}
