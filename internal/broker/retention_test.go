package broker

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

// byHand keeps the broker's own passes out of a test's way, as far as it can.
var byHand = props{keyRetentionCheck: "3600000", keyRetentionHours: "10"}

func (f *fixture) passAt(hours int) {
	f.t.Helper()
	check(f.t, f.applyRetention(time.Now().Add(time.Duration(hours)*time.Hour)))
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
	f.eventually("the old segments to go", func() bool { return f.engine.PartitionInfo("t", 0).LogStartOffset >= 6 })
	f.wantOffsets("t", 6, 10)
	if held, err := segments(f.dir.partitionDir(topicPartition{"t", 0})); err != nil || len(held) != 2 {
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
	f = f.crash(func(dir string) { check(t, os.Truncate(filepath.Join(dir, "partitions/t-0/0.dat"), 100)) })
	f.wantLog("lost the end of a partition", "end_offset=1 was_at_least=3")
	f.produce("t", "new")
	f.passAt(11)
	f.wantRecords("t", "0:a", "1:new")
}

func TestArrivalsAreFewAndNeverEarly(t *testing.T) {
	keep := retention{millis: 3200, bytes: -1}
	rapid.Check(t, func(t *rapid.T) {
		var m marks
		var now int64
		var arrivedAt []int64 // by offset
		for _, gap := range rapid.SliceOfN(rapid.Int64Range(0, 150), 200, 400).Draw(t, "gaps") {
			now += gap
			arrivedAt = append(arrivedAt, now)
			m.arrived(now, int64(len(arrivedAt)), keep)
			below, _ := m.expiredBelow(now, keep)
			m.Arrivals = slices.DeleteFunc(m.Arrivals, func(a arrival) bool { return a.End < below })
			if below > 0 && now-arrivedAt[below-1] < keep.millis {
				t.Fatalf("offset %d expires early", below-1)
			}
			if age := now - arrivedAt[below]; age > keep.millis+keep.millis/arrivalsPerPeriod {
				t.Fatalf("offset %d is kept at the age of %d", below, age)
			}
			if len(m.Arrivals) > 2*arrivalsPerPeriod+3 {
				t.Fatalf("%d arrivals are remembered", len(m.Arrivals))
			}
		}
	})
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
