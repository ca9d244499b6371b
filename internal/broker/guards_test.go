package broker

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/internal/broker/commitlog"
)

func record(offset int32, value string) []byte {
	body := (&kmsg.Record{OffsetDelta: offset, Value: []byte(value)}).AppendTo(nil)[1:]
	return append(kbin.AppendVarint(nil, int32(len(body))), body...)
}

func batch(attributes int16, count int32, records ...[]byte) []byte {
	return commitlog.Encode(kmsg.RecordBatch{
		Attributes: attributes, NumRecords: count, LastOffsetDelta: count - 1, ProducerID: -1, ProducerEpoch: -1, Records: bytes.Join(records, nil),
	})
}

func produceRequest(topic string, batches ...[]byte) *kmsg.ProduceRequest {
	t := kmsg.ProduceRequestTopic{Topic: topic}
	for i, b := range batches {
		t.Partitions = append(t.Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(i), Records: b})
	}
	return &kmsg.ProduceRequest{Version: 9, Acks: -1, Topics: []kmsg.ProduceRequestTopic{t}}
}

func TestBadFramesCloseOnlyTheirConnection(t *testing.T) {
	t.Parallel()
	f := start(t, logins("SASL_PLAINTEXT", "alice"), props{keyListeners: "PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0"})
	twice := produceRequest("t", nil, nil)
	twice.Topics[0].Partitions[1].Partition = 0
	announce := func(size uint32, key kmsg.Key) []byte {
		return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(nil, size), uint16(key))
	}
	for want, data := range map[string][]byte{
		"speaks HTTP":                               []byte("GET / HTTP/1.1\r\n\r\n"),
		"4294967295 bytes is outside the limit":     announce(1<<32-1, kmsg.Produce),
		"0 bytes is outside the limit of 104857600": announce(0, kmsg.Produce),
		"outside the limit of 2097152":              announce(3<<20, kmsg.Metadata),
		"header is cut short":                       frame("size\x7f\x7f\x00").sealed(),
		"(API key 32639) is not supported":          frame("size\x7f\x7f\x00\x00corr\x00\x00").sealed(),
		"version 13 of Produce":                     encode(&kmsg.ProduceRequest{Version: 13}),
		"version 2 of Produce":                      encode(&kmsg.ProduceRequest{Version: 2}),
		"of AlterUserSCRAMCredentials":              encode(&kmsg.AlterUserSCRAMCredentialsRequest{}),
		"of WriteTxnMarkers":                        encode(&kmsg.WriteTxnMarkersRequest{}),
		"malformed Metadata":                        frame("size\x00\x03\x00\x01corr\x00\x00\x7f\xff\xff\xff").sealed(),
		"more than 40000 topics and partitions":     encode(produceRequest("t", make([][]byte, 2*maxPartitions)...)),
		`partition 0 of \"t\" twice`:                encode(twice),
	} {
		f.raw("PLAINTEXT").wantClosed(data)
		f.wantLog("connection closed", want)
	}
	f.raw("SASL_PLAINTEXT").wantClosed(announce(maxLoginBytes+1, kmsg.SASLHandshake))
	f.wantLog("login failed", "outside the limit of 16384")
	f.produce("t", "still up")
}

func TestANewerApiVersionsIsAnsweredInVersionZero(t *testing.T) {
	t.Parallel()
	answer, err := start(t).raw("PLAINTEXT").roundTrip(frame("size\x00\x12\x00\x63corr????").sealed())
	check(t, err)
	response, err := parseResponse(answer, &kmsg.ApiVersionsRequest{Version: 0})
	check(t, err)
	if r := response.(*kmsg.ApiVersionsResponse); r.ErrorCode != kerr.UnsupportedVersion.Code || len(r.ApiKeys) != len(served) {
		t.Errorf("got error %d and %d of the %d APIs", r.ErrorCode, len(r.ApiKeys), len(served))
	}
}

func TestMalformedBatchesStayOutOfTheLog(t *testing.T) {
	t.Parallel()
	f := start(t, props{keyPartitions: "2"})
	ask[*kmsg.MetadataResponse](f.raw("PLAINTEXT"), &kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{{Topic: new("t")}}})

	var bomb bytes.Buffer
	w, err := zstd.NewWriter(&bomb, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	check(t, err)
	_, err = io.Copy(w, bytes.NewReader(make([]byte, commitlog.MaxBatchBytes+1)))
	check(t, errors.Join(err, w.Close()))
	overlong := record(0, "x")
	overlong[0] += 100

	const zstdCodec, logAppendTimeFlag, controlFlag = 4, 0x08, 0x20
	cases := map[string][]byte{
		"claims -5 records":          batch(0, -5),
		"claims 0 records":           batch(0, 0),
		"record 1 of 1000000000":     batch(0, 1e9, record(0, "x")),
		"record 0 of 1 is malformed": batch(0, 1, overlong),
		"offsets of the batch's":     batch(0, 2, record(0, "x"), record(7, "x")),
		"follow the batch's last":    batch(0, 1, record(0, "x"), record(1, "x")),
		"LogAppendTime":              batch(logAppendTimeFlag, 1, record(0, "x")),
		"a control batch":            batch(controlFlag, 1, record(0, "x")),
		"does not decompress":        batch(zstdCodec, 1, record(0, "x")),
		"decompresses to more than":  batch(zstdCodec, 1, bomb.Bytes()),
	}
	c := f.raw("PLAINTEXT")
	for want, bad := range cases {
		got := ask[*kmsg.ProduceResponse](c, produceRequest("t", bad, batch(0, 1, record(0, "good")))).Topics[0].Partitions
		if got[0].ErrorCode != kerr.InvalidRecord.Code || !strings.Contains(*got[0].ErrorMessage, want) || got[1].ErrorCode != 0 {
			t.Errorf("%s: got %+v", want, got)
		}
	}
	f = f.crash()
	f.wantOffsets("t", 0, 0)
	if got := f.logOf(topicPartition{"t", 1}).Bounds().End; got != int64(len(cases)) {
		t.Errorf("the good partition has %d records, want %d", got, len(cases))
	}
}

func TestProducingToDeletedTopics(t *testing.T) {
	t.Parallel()
	f := start(t)
	producer := f.own(kgo.ManualFlushing())
	both := func() {
		producer.Produce(f.context(), &kgo.Record{Topic: "a"}, nil)
		producer.Produce(f.context(), &kgo.Record{Topic: "b"}, nil)
		check(t, producer.Flush(f.context()))
	}
	both()
	_, err := f.admin().DeleteTopics(f.context(), "a", "b")
	check(t, err)
	both()
	f.produce("c", "still up")
}

func TestJoinGroupWithOddProtocols(t *testing.T) {
	t.Parallel()
	c := start(t).raw("PLAINTEXT")
	join := func(protocols ...string) error {
		req := &kmsg.JoinGroupRequest{Version: 3, Group: "g", ProtocolType: "consumer", SessionTimeoutMillis: 10000}
		for _, name := range protocols {
			req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name})
		}
		return kerr.ErrorForCode(ask[*kmsg.JoinGroupResponse](c, req).ErrorCode)
	}
	check(t, join("range", "range"))
	if err := join(); err != kerr.InconsistentGroupProtocol {
		t.Errorf("no protocols: got %v", err)
	}
}

func TestCreateTopicsIsCheckedTopicByTopic(t *testing.T) {
	t.Parallel()
	f := start(t)
	topic := func(name string, partitions int32, replicas int16, config ...string) kmsg.CreateTopicsRequestTopic {
		topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}
		if len(config) > 0 {
			topic.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: config[0], Value: &config[1]}}
		}
		return topic
	}
	req, want := &kmsg.CreateTopicsRequest{Version: 7}, map[string]error{}
	for err, topics := range map[error][]kmsg.CreateTopicsRequestTopic{
		nil:                           {topic("ok", 2, 1, "retention.ms", "-1"), topic(strings.Repeat("n", 249), -1, -1)},
		kerr.InvalidTopicException:    {topic("", 1, 1), topic("..", 1, 1), topic("a/b c", 1, 1), topic(strings.Repeat("n", 250), 1, 1)},
		kerr.PolicyViolation:          {topic("huge", 1e6, 1)},
		kerr.InvalidPartitions:        {topic("none", 0, 1), topic("negative", -2, 1)},
		kerr.InvalidReplicationFactor: {topic("three", 1, 3), topic("zero", 1, 0)},
		kerr.InvalidConfig: {
			topic("c1", 1, 1, "retention.ms", "1 day"), topic("c2", 1, 1, "segment.bytes", "1"),
			topic("c3", 1, 1, "kfake.is_internal", "true"), topic("c4", 1, 1, "message.timestamp.type", "LogAppendTime"),
		},
	} {
		for _, topic := range topics {
			req.Topics, want[topic.Topic] = append(req.Topics, topic), err
		}
	}
	answers := ask[*kmsg.CreateTopicsResponse](f.raw("PLAINTEXT"), req).Topics
	for _, got := range answers {
		if err := kerr.ErrorForCode(got.ErrorCode); err != want[got.Topic] || (err == nil) != (f.engine.TopicInfo(got.Topic) != nil) {
			t.Errorf("%.20q: got %v, want %v", got.Topic, err, want[got.Topic])
		}
	}
	if len(answers) != len(want) {
		t.Errorf("got %d answers, want %d", len(answers), len(want))
	}
	_, err := f.admin().CreateTopic(f.context(), 1, 3, nil, "the-workers-dlq")
	check(t, err)
}

func TestPartitionsAreLimitedInTotal(t *testing.T) {
	t.Parallel()
	f := start(t)
	admin, ctx := f.admin(), f.context()
	_, err := admin.CreateTopic(ctx, maxPartitions-1, 1, nil, "big")
	check(t, err)
	if _, err := admin.CreateTopic(ctx, 2, 1, nil, "more"); !errors.Is(err, kerr.PolicyViolation) {
		t.Errorf("one partition too many: got %v", err)
	}
	if grown, err := admin.UpdatePartitions(ctx, maxPartitions+1, "big"); err != nil || !errors.Is(grown["big"].Err, kerr.PolicyViolation) {
		t.Errorf("growing past the limit: got %v, %v", grown, err)
	}
	_, err = admin.DeleteTopic(ctx, "big")
	check(t, err)
	_, err = admin.CreateTopic(ctx, 2, 1, nil, "more")
	check(t, err)
	if grown, err := admin.UpdatePartitions(ctx, 5, "more"); err != nil || grown["more"].Err != nil {
		t.Errorf("growing: got %v, %v", grown, err)
	}
}

func TestOnlyValidTopicConfigsCanBeAltered(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.produce("t", "a")
	admin, ctx := f.admin(), f.context()
	set := func(name, value string) []kadm.AlterConfig { return []kadm.AlterConfig{{Name: name, Value: &value}} }
	outcome := func(results kadm.AlterConfigsResponses, err error) error {
		check(t, err)
		return results[0].Err
	}
	for i, c := range []struct{ got, want error }{
		{outcome(admin.AlterBrokerConfigs(ctx, set("log.cleaner.backoff.ms", "0"))), kerr.PolicyViolation},
		{outcome(admin.AlterBrokerConfigsState(ctx, set("log.cleaner.backoff.ms", "0"))), kerr.PolicyViolation},
		{outcome(admin.AlterTopicConfigs(ctx, set("retention.bytes", "x"), "t")), kerr.InvalidConfig},
		{outcome(admin.AlterTopicConfigsState(ctx, set("cleanup.policy", "x"), "t")), kerr.InvalidConfig},
		{outcome(admin.AlterTopicConfigsState(ctx, set("retention.bytes", "5"), "t")), nil},
		{outcome(admin.AlterTopicConfigs(ctx, set("retention.ms", "7"), "t")), nil},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("change %d: got %v, want %v", i, c.got, c.want)
		}
	}
	if got := f.crash().settingsOf("t"); got.MaxAge != 7 || got.MaxBytes != 5 {
		t.Errorf("the topic's retention is %+v", got)
	}
}

func TestClientsCannotFloodTheLog(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	log := limitedLog{log: slog.New(slog.NewTextHandler(&out, nil))}
	for port := range 3000 {
		log.warn("denied", "client", port)
	}
	log.throttle.Reset()
	log.warn("later")
	if text := out.String(); strings.Count(text, "\n") != 1001 || !strings.HasSuffix(text, "dropped=2000\n") {
		t.Errorf("got %d lines, ending in %q", strings.Count(text, "\n"), text[len(text)-60:])
	}
}
