package broker

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/internal/broker/commitlog"
)

func TestSequenceNumbersSurviveAnyRestart(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.produce("t", "first")
	send := func(sequence int32) kmsg.ProduceResponseTopicPartition {
		batch := commitlog.Encode(kmsg.RecordBatch{ProducerID: 7, FirstSequence: sequence, NumRecords: 1, Records: record(0, "x")})
		return ask[*kmsg.ProduceResponse](f.raw("PLAINTEXT"), produceRequest("t", batch)).Topics[0].Partitions[0]
	}
	for i, clean := range []bool{true, false, false, true, true, false} {
		sequence := int32(i)
		first := send(sequence)
		if clean {
			f = f.restart()
		} else {
			f = f.crash()
		}
		if again := send(sequence); first.ErrorCode != 0 || again.ErrorCode != 0 || again.BaseOffset != first.BaseOffset {
			t.Errorf("batch %d got %+v, and again %+v", i, first, again)
		}
		if gap := send(sequence + 2); gap.ErrorCode != kerr.OutOfOrderSequenceNumber.Code {
			t.Errorf("a batch after a gap got %+v", gap)
		}
		f.wantOffsets("t", 0, int64(i)+2)
	}
}

func TestPipelinedRequestsAreAnsweredInOrder(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.produce("t", "first")
	c, produce := f.raw("PLAINTEXT"), produceRequest("t", batch(0, 1, record(0, "x")))
	list := &kmsg.ListOffsetsRequest{Version: 1, Topics: []kmsg.ListOffsetsRequestTopic{{Topic: "t", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: -1}}}}}
	const requests = 3 * maxUnanswered
	_, err := c.Write([]byte(strings.Repeat(string(encode(produce)), requests) + string(encode(list))))
	check(t, err)
	next := func(req kmsg.Request) kmsg.Response {
		answer, err := c.roundTrip(nil)
		check(t, err)
		response, err := parseResponse(answer, req)
		check(t, err)
		return response
	}
	for i := range int64(requests) {
		if got := next(produce).(*kmsg.ProduceResponse).Topics[0].Partitions[0]; got.BaseOffset != i+1 || f.bounds("t").End <= got.BaseOffset {
			t.Fatalf("request %d got %+v, with the log durable to %d", i, got, f.bounds("t").End)
		}
	}
	if got := next(list).(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0].Offset; got != requests+1 {
		t.Errorf("the end offset is %d, want %d", got, requests+1)
	}
}

func TestABatchThatCannotBeWrittenIsRefused(t *testing.T) {
	t.Parallel()
	f := start(t)
	_, err := f.admin().CreateTopic(f.context(), 2, 1, nil, "t")
	check(t, err)
	obstacle := f.dir.partitionDir(topicPartition{"t", 0})
	check(t, os.WriteFile(obstacle, nil, 0o600))
	good := batch(0, 1, record(0, "x"))
	if got := ask[*kmsg.ProduceResponse](f.raw("PLAINTEXT"), produceRequest("t", good, good)).Topics[0].Partitions; got[0].ErrorCode != kerr.KafkaStorageError.Code || got[1].ErrorCode != 0 {
		t.Errorf("got %+v", got)
	}
	f.wantLog("level=ERROR", "cannot use its data directory", "topic=t partition=0")
	check(t, os.Remove(obstacle))
	ask[*kmsg.ProduceResponse](f.raw("PLAINTEXT"), produceRequest("t", good))
	f.crash().wantOffsets("t", 0, 1)
}

func TestANewTopicGetsNoRecordsOfADeletedOne(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.produce("t", "a", "b")
	f = f.crash(func(dir string) { check(t, os.WriteFile(filepath.Join(dir, "topics.json"), []byte("{}"), 0o600)) })
	f.wantLog("has no topic for a directory", "t-0")
	f.produce("t", "new")
	f.crash().wantOffsets("t", 0, 1)
}

func TestOffsetsByTimestamp(t *testing.T) {
	t.Parallel()
	f := start(t)
	var records []*kgo.Record
	for _, millis := range []int64{100, 300, 200, 900, 400} {
		records = append(records, &kgo.Record{Topic: "t", Timestamp: time.UnixMilli(millis)})
	}
	check(t, f.own().ProduceSync(f.context(), records...).FirstErr())
	f.deleteBelow("t", 1)
	for timestamp, want := range map[int64]string{0: "1@300", 301: "3@900", 901: "-1@-1", -1: "5@-1", -2: "1@-1", -3: "3@900"} {
		got := ask[*kmsg.ListOffsetsResponse](f.raw("PLAINTEXT"), &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
			{Topic: "t", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: timestamp}}},
		}}).Topics[0].Partitions[0]
		if fmt.Sprintf("%d@%d", got.Offset, got.Timestamp) != want || got.ErrorCode != 0 {
			t.Errorf("timestamp %d: got %+v, want %s", timestamp, got, want)
		}
	}
}

// BenchmarkProduce sends records of 100 bytes to one partition over TCP, from one
// idempotent producer with acks=all. Each answer waits for an fsync in TMPDIR.
func BenchmarkProduce(b *testing.B) {
	for name, opts := range map[string][]kgo.Opt{
		"defaults":       nil,
		"16-KiB-batches": {kgo.ProducerBatchMaxBytes(16 << 10), kgo.ProducerBatchCompression(kgo.NoCompression())}, // as Java's
	} {
		b.Run(name, func(b *testing.B) {
			f := start(b)
			producer, err := kgo.NewClient(append(opts, kgo.SeedBrokers(f.address("PLAINTEXT")), kgo.AllowAutoTopicCreation())...)
			check(b, err)
			defer producer.Close()
			check(b, f.send(producer, "t", "the topic is made"))
			b.ResetTimer()
			for i := range b.N {
				producer.Produce(b.Context(), &kgo.Record{Topic: "t", Value: fmt.Appendf(nil, "%0100d", i)}, nil)
			}
			check(b, producer.Flush(b.Context()))
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "records/s")
			f.wantOffsets("t", 0, int64(b.N)+1)
		})
	}
}
