package worker

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/connect"
)

var exactlyOnce = props{"delivery.guarantee": "exactly-once"}

func TestChangingTheGuaranteeRepeatsAndSkipsNothing(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	runUntil := func(config props, offset int64) *Connector {
		c := f.start(config)
		f.awaitCommit("in", 0, offset)
		c.Run()
		return c
	}
	f.produce("in", 0, "1")
	runUntil(exactlyOnce, 1)
	f.produce("in", 0, "2")
	runUntil(nil, 2)
	offsets, err := f.newWorker(nil).Start(connectorProps(exactlyOnce)).Offsets(t.Context())
	if f.check(err); offsets["in"][0] != 2 {
		t.Errorf("Offsets() = %v, want the newer commit", offsets)
	}
	f.produce("in", 0, "3")
	runUntil(exactlyOnce, 3)
	f.awaitStore("1", "2", "3")

	f.check(runUntil(nil, 3).AlterOffsets(t.Context(), Offsets{"in": {0: 2}}))
	runUntil(exactlyOnce, 3)
	f.awaitStore("1", "2", "3", "3")
	f.check(runUntil(nil, 3).ResetOffsets(t.Context()))
	runUntil(exactlyOnce, 3)
	f.awaitStore("1", "2", "3", "3", "1", "2", "3")
}

func TestCommitOfAnotherProgramPastTheCursorFailsTheTask(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.produce("in", 0, "1")
	c := f.start(exactlyOnce)
	f.awaitCommit("in", 0, 1)
	c.Run()
	f.produce("in", 0, "2", "3")
	f.commit("in", 2, "")
	for range 2 {
		c.Run(0)
		if task := f.awaitState(c, Failed); !strings.Contains(task.LastError, "offset of in-0 to 2, past the sink's cursor at 1") {
			t.Errorf("status: %+v", task)
		}
		c.Run()
	}
	f.check(c.AlterOffsets(t.Context(), Offsets{"in": {0: 2}}))
	c.Run(0)
	f.awaitStore("1", "3")
}

// truncateAt makes the broker say, as after an unclean election, that the first
// leader's records from offset on are no longer in the log.
func (f *fixture) truncateAt(offset int64) {
	f.broker.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.broker.KeepControl()
		reply := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		reply.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{
			Topic: "in", Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: offset}},
		}}
		return reply, nil, true
	})
}

func TestLogThatLostItsTailAndGrewAgainIsNoticed(t *testing.T) {
	for _, name := range []string{"commit", "commit and cursor", "cursor alone"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.createTopic("in", 1)
			f.produce("in", 0, "1", "2", "3")
			config := exactlyOnce
			if name == "commit" {
				config = nil
			}
			c := f.start(config)
			f.awaitCommit("in", 0, 3)
			c.Run()
			if name == "cursor alone" {
				f.commit("in", 1, stampOf("kfake", connect.TopicID{}, true))
			}
			f.produce("in", 0, "4")
			f.truncateAt(2)
			c.Run(0)
			if name == "commit" {
				f.awaitStore("1", "2", "3", "3", "4")
			} else if task := f.awaitState(c, Failed); !strings.Contains(task.LastError, "which now continues at 2") {
				t.Errorf("status: %+v", task)
			}
		})
	}
}

func TestLatestReadsAnOpenTransactionWhole(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.produce("in", 0, "0")
	producer := f.newClient(kgo.TransactionalID("t"))
	f.check(producer.BeginTransaction())
	f.check(producer.ProduceSync(t.Context(), &kgo.Record{Topic: "in", Value: []byte("1")}).FirstErr())
	c := f.start(props{"consumer.override.auto.offset.reset": "latest", "consumer.override.isolation.level": "read_committed"})
	f.awaitPartitions(c, 1)
	f.check(producer.ProduceSync(t.Context(), &kgo.Record{Topic: "in", Value: []byte("2")}).FirstErr())
	f.check(producer.EndTransaction(t.Context(), kgo.TryCommit))
	f.awaitStore("1", "2")
}
