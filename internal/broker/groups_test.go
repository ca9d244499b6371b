package broker

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAGroupChangesProtocolAtARestart(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.produce("t", "a", "b")
	group := []kgo.Opt{kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"), kgo.DisableAutoCommit()}
	newer := f.own(append(group, kgo.ServerSideBalancer())...)
	f.poll(newer, 1)
	check(t, newer.CommitUncommittedOffsets(f.context()))
	if err := f.own(group...).PollFetches(f.context()).Err(); !errors.Is(err, kerr.InconsistentGroupProtocol) {
		t.Errorf("a classic member beside a newer one: got %v", err)
	}

	f = f.restart()
	classic := f.own(group...)
	if got := f.poll(classic, 1); got[0] != "1:b" {
		t.Errorf("the group resumed at %s, want 1:b", got[0])
	}
	check(t, classic.CommitUncommittedOffsets(f.context()))
}

func TestAnUnknownGroupHasNoOffsets(t *testing.T) {
	t.Parallel()
	c := start(t).raw("PLAINTEXT")
	one := ask[*kmsg.OffsetFetchResponse](c, &kmsg.OffsetFetchRequest{
		Version: 7, Group: "g", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "t", Partitions: []int32{0}}},
	})
	many := ask[*kmsg.OffsetFetchResponse](c, &kmsg.OffsetFetchRequest{
		Version: 8, Groups: []kmsg.OffsetFetchRequestGroup{{Group: "g", Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "t", Partitions: []int32{0}}}}},
	}).Groups[0]
	if one.ErrorCode != 0 || many.ErrorCode != 0 || one.Topics[0].Partitions[0].Offset != -1 || many.Topics[0].Partitions[0].Offset != -1 {
		t.Errorf("got %+v and %+v", one, many)
	}
}

func TestAFetchSessionDoesNotOutliveARestart(t *testing.T) {
	t.Parallel()
	fetch := func(f *fixture, session, epoch int32, topic [16]byte) *kmsg.FetchResponse {
		return ask[*kmsg.FetchResponse](f.raw("PLAINTEXT"), &kmsg.FetchRequest{
			Version: 13, SessionID: session, SessionEpoch: epoch,
			Topics: []kmsg.FetchRequestTopic{{TopicID: topic, Partitions: []kmsg.FetchRequestTopicPartition{{}}}},
		})
	}
	f := start(t)
	f.produce("t", "a")
	session := fetch(f, 0, 0, f.engine.TopicInfo("t").TopicID).SessionID
	if err := kerr.ErrorForCode(fetch(f.restart(), session, 1, [16]byte{1}).ErrorCode); err != kerr.FetchSessionIDNotFound {
		t.Errorf("got %v", err)
	}
}

func TestATransactionCutOffByACrashStaysAborted(t *testing.T) {
	t.Parallel()
	begin := func(f *fixture, value string) *kgo.Client {
		producer := f.own(kgo.TransactionalID("x"), kgo.TransactionTimeout(10*patience))
		check(t, producer.BeginTransaction())
		check(t, f.send(producer, "t", value))
		return producer
	}
	for _, interrupt := range []func(*fixture) *fixture{
		func(f *fixture) *fixture { return f.crash() },
		func(f *fixture) *fixture { return f.restart().crash() },
	} {
		f := start(t)
		begin(f, "abandoned")
		f = interrupt(f)
		check(t, begin(f, "committed").EndTransaction(f.context(), kgo.TryCommit))
		f.wantRecords("t", "2:committed")
		f.crash().wantRecords("t", "2:committed")
	}
}

func TestATransactionOutlivesACleanRestart(t *testing.T) {
	t.Parallel()
	f := start(t)
	producer := f.own(kgo.TransactionalID("x"), kgo.TransactionTimeout(10*patience))
	check(t, producer.BeginTransaction())
	check(t, f.send(producer, "t", "a"))
	id, epoch, err := producer.ProducerID(f.context())
	check(t, err)

	f = f.restart()
	ended := ask[*kmsg.EndTxnResponse](f.raw("PLAINTEXT"), &kmsg.EndTxnRequest{Version: 5, TransactionalID: "x", ProducerID: id, ProducerEpoch: epoch, Commit: true})
	check(t, kerr.ErrorForCode(ended.ErrorCode))
	f.wantRecords("t", "0:a")
}
