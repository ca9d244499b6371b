package broker

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// byHand keeps the broker's own passes out of a test's way, as far as it can.
var byHand = props{keyRetentionCheck: "3600000", keyRetentionHours: "10"}

func (f *fixture) passAt(hours int) {
	f.t.Helper()
	for _, compacted := range []bool{false, true} {
		check(f.t, f.clean(time.Now().Add(time.Duration(hours)*time.Hour), compacted))
	}
}

func TestRecordsExpireByArrivalAndOffsetsGoOn(t *testing.T) {
	t.Parallel()
	f := start(t, byHand)
	f.produce("t", "a", "b")
	check(t, f.own().ProduceSync(f.context(), &kgo.Record{Topic: "t", Timestamp: time.Unix(1, 0)}).FirstErr())
	f.passAt(0)
	f.produce("t", "d")
	f.passAt(9)
	f.wantOffsets("t", 0, 4)

	f = f.crash()
	f.passAt(11)
	f.wantOffsets("t", 3, 4)
	f = f.crash()
	f.wantRecords("t", "3:d")

	f.passAt(20)
	f = f.crash().restart().crash()
	f.wantOffsets("t", 4, 4)
	f.produce("t", "e")
	f.crash().wantRecords("t", "4:e")
}

func TestRetentionBySizeFreesDiskByItself(t *testing.T) {
	t.Parallel()
	f := start(t, props{keyRetentionCheck: "10", keyRetentionBytes: "2000000", keySegmentBytes: "1048576"})
	producer := f.own(kgo.ProducerBatchCompression(kgo.NoCompression()))
	for range 10 { // five segments of two
		check(t, f.send(producer, "t", strings.Repeat("x", 600_000)))
	}
	f.eventually("the old segments to go", func() bool { return f.bounds("t").Start >= 6 })
	f.wantOffsets("t", 6, 10)
	if held, err := filepath.Glob(f.dir.file("logs/t-0/*.dat")); err != nil || len(held) != 2 {
		t.Errorf("the folder holds %v, %v; want two segments", held, err)
	}
}

func TestTopicsOverrideRetention(t *testing.T) {
	t.Parallel()
	f := start(t, byHand)
	for topic, config := range map[string]map[string]*string{
		"brief": {"retention.ms": new("1000")}, "forever": {"retention.ms": new("-1")}, "compacted": {"cleanup.policy": new("compact")},
	} {
		_, err := f.admin().CreateTopic(f.context(), 1, 1, config, topic)
		check(t, err)
		f.produce(topic, "a")
	}
	f = f.restart()
	f.passAt(0)
	f.passAt(1)
	f.wantOffsets("brief", 1, 1)
	f.passAt(1000)
	f.wantOffsets("forever", 0, 1)
	f.wantOffsets("compacted", 0, 1)
}

func (f *fixture) deleteBelow(topic string, offset int64) {
	f.t.Helper()
	var below kadm.Offsets
	below.AddOffset(topic, 0, offset, -1)
	deleted, err := f.admin().DeleteRecords(f.context(), below)
	check(f.t, err)
	check(f.t, deleted.Error())
}

func TestDeletedRecordsStayDeleted(t *testing.T) {
	t.Parallel()
	f := start(t)
	for topic, below := range map[string]int64{"some": 2, "all": 3, "recreated": 3} {
		f.produce(topic, "a", "b", "c")
		f.deleteBelow(topic, below)
	}
	_, err := f.admin().DeleteTopic(f.context(), "recreated")
	check(t, err)
	f.produce("recreated", "new")

	f = f.crash()
	f.wantOffsets("some", 2, 3)
	f.wantOffsets("all", 3, 3)
	f.wantOffsets("recreated", 0, 1)
}

func TestMarksBeyondALostEndDeleteNothingNew(t *testing.T) {
	t.Parallel()
	f := start(t, byHand)
	f.produce("t", "a", "b", "c")
	f.passAt(0)
	f = f.crash(func(dir string) { check(t, os.Truncate(filepath.Join(dir, "logs/t-0/0.dat"), 100)) })
	f.wantLog("lost the end of a partition", "end_offset=1 was_at_least=3")
	f.produce("t", "new")
	f.passAt(11)
	f.wantRecords("t", "0:a", "1:new")
}

func TestOneRequestDeletesFromAPartitionTwice(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.produce("t", "a", "b", "c")
	ask[*kmsg.DeleteRecordsResponse](f.raw("PLAINTEXT"), &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: "t", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}, {Offset: -1}}},
	}})
	f.crash().wantOffsets("t", 3, 3)
}

func (f *fixture) commit(group, topic string, offset int64) {
	f.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, leaderEpoch)
	check(f.t, f.admin().CommitAllOffsets(f.context(), group, offsets))
}

func TestTheDefaultRetentionSparesWhatAConnectorHasNotRead(t *testing.T) {
	t.Parallel()
	const eightDays = 8 * 24
	f := start(t)
	_, err := f.admin().CreateTopic(f.context(), 1, 1, map[string]*string{"retention.ms": new("1000")}, "s.limited")
	check(t, err)
	for _, topic := range []string{"s.begun", "s.untouched", "s.limited", "of-an-absent-connector", "of-a-consumer"} {
		f.produce(topic, "a", "b", "c")
	}
	f.commit("stopped", "s.begun", 1)
	f.commit("connect-absent", "of-an-absent-connector", 2)
	f.commit("console", "of-a-consumer", 1)
	f.passAt(0)
	f.passAt(eightDays)
	f.wantOffsets("of-a-consumer", 0, 3) // the connectors are not known yet

	f.KeepUnread(func() Readers {
		return Readers{"stopped": func(topic string) bool { return strings.HasPrefix(topic, "s.") }}
	})
	f.passAt(eightDays)
	for topic, first := range map[string]int64{"s.begun": 1, "s.untouched": 0, "s.limited": 3, "of-an-absent-connector": 2, "of-a-consumer": 3} {
		f.wantOffsets(topic, first, 3)
	}
	f.wantLog("until a connector has read them", "topic=s.begun group=stopped")

	f.commit("stopped", "s.begun", 3)
	f.passAt(eightDays)
	f.wantOffsets("s.begun", 3, 3)
}

func TestCompactionByTheBrokersPolicy(t *testing.T) {
	t.Parallel()
	f := start(t, props{keyCleanupPolicy: "compact", keyRetentionCheck: "10"})
	f.KeepUnread(func() Readers { return Readers{"g": func(string) bool { return true }} })
	producer := f.own(kgo.ManualFlushing(), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	for range 10 {
		for i := range 100 {
			producer.Produce(f.context(), &kgo.Record{Topic: "t", Key: []byte{byte(i % 2)}, Value: []byte(strconv.Itoa(i))}, nil)
		}
		check(t, producer.Flush(f.context()))
	}
	f.passAt(0)
	f.wantRecords("t", "0:0", "1:1") // the connector has yet to read them

	before := f.logOf(topicPartition{"t", 0}).Size()
	f.commit("g", "t", 1000)
	f.eventually("the compaction", func() bool { return f.logOf(topicPartition{"t", 0}).Size() < before/4 })
	f.wantRecords("t", "998:98", "999:99")
	f = f.restart()
	f.wantRecords("t", "998:98", "999:99")
	f.wantOffsets("t", 0, 1000)

	configs, err := f.admin().DescribeTopicConfigs(f.context(), "t")
	check(t, err)
	if !slices.ContainsFunc(configs[0].Configs, func(c kadm.Config) bool { return c.Key == "cleanup.policy" && c.MaybeValue() == "compact" }) {
		t.Errorf("the topic is described as %+v", configs[0].Configs)
	}
}

func TestTheEpochEndsWhereThePartitionDoes(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.produce("t", "a", "b", "c")
	for _, change := range []func(){
		func() {}, func() { f = f.crash() }, func() { f.deleteBelow("t", 3) }, func() { f = f.crash() }, func() { f = f.restart() },
	} {
		change()
		var req kadm.OffsetForLeaderEpochRequest
		req.Add("t", 0, leaderEpoch)
		answers, err := f.admin().OffsetForLeaderEpoch(f.context(), req)
		check(t, err)
		if got := answers["t"][0]; got.Err != nil || got.LeaderEpoch != leaderEpoch || got.EndOffset != 3 {
			t.Errorf("got %+v, want the end offset 3", got)
		}
	}
}
