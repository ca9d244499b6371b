package broker

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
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

func TestADeletedGroupsOffsetsStayDeleted(t *testing.T) {
	t.Parallel()
	for _, protocol := range [][]kgo.Opt{nil, {kgo.ServerSideBalancer()}} {
		f := start(t)
		f.produce("t", "a")
		member := f.own(append(protocol, kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"), kgo.DisableAutoCommit())...)
		f.poll(member, 1)
		check(t, member.CommitUncommittedOffsets(f.context()))
		if _, err := f.admin().DeleteGroup(f.context(), "g"); !errors.Is(err, kerr.NonEmptyGroup) || len(f.engine.commitsOf("g")) == 0 {
			t.Errorf("deleting a group with a member: got %v and the offsets %v", err, f.engine.commitsOf("g"))
		}
		member.Close()
		_, err := f.admin().DeleteGroup(f.context(), "g")
		check(t, err)
		if commits := f.crash().engine.commitsOf("g"); len(commits) > 0 {
			t.Errorf("the group came back with %v", commits)
		}
	}
}

func (f *fixture) beginTransaction(opts []kgo.Opt, topics ...string) *kgo.Client {
	f.t.Helper()
	producer := f.own(append([]kgo.Opt{kgo.TransactionalID("x"), kgo.TransactionTimeout(10 * patience)}, opts...)...)
	check(f.t, producer.BeginTransaction())
	for _, topic := range topics {
		check(f.t, f.send(producer, topic, "in "+topic))
	}
	return producer
}

func TestTransactionsOfBothProtocols(t *testing.T) {
	t.Parallel()
	for _, opts := range [][]kgo.Opt{nil, {kgo.MaxVersions(kversion.V3_6_0())}} {
		f := start(t)
		producer := f.beginTransaction(opts, "t")
		check(t, producer.EndTransaction(f.context(), kgo.TryAbort))
		check(t, producer.BeginTransaction())
		check(t, f.send(producer, "t", "committed"))
		check(t, producer.EndTransaction(f.context(), kgo.TryCommit))

		check(t, producer.BeginTransaction())
		check(t, f.send(producer, "t", "fenced"))
		check(t, f.beginTransaction(opts, "t").EndTransaction(f.context(), kgo.TryCommit))
		if producer.EndTransaction(f.context(), kgo.TryCommit) == nil {
			t.Error("a fenced producer could commit")
		}
		f.beginTransaction(append(opts, kgo.TransactionalID("slow"), kgo.TransactionTimeout(2*time.Second)), "t")
		f.produce("t", "after a timeout")
		for _, f := range []*fixture{f, f.crash()} {
			if got := f.poll(f.own(kgo.ConsumeTopics("t"), kgo.FetchIsolationLevel(kgo.ReadCommitted())), 3); !slices.Equal(got[:2], []string{"2:committed", "6:in t"}) || !strings.HasSuffix(got[2], "timeout") {
				t.Errorf("got %q", got)
			}
		}
	}
}

func TestACrashNeitherSplitsNorResumesATransaction(t *testing.T) {
	t.Parallel()
	f := start(t)
	producer := f.beginTransaction(nil, "a", "b")
	id, epoch, err := producer.ProducerID(f.context())
	check(t, err)
	ended := ask[*kmsg.EndTxnResponse](f.crash().raw("PLAINTEXT"), &kmsg.EndTxnRequest{Version: 5, TransactionalID: "x", ProducerID: id, ProducerEpoch: epoch, Commit: true})
	if ended.ErrorCode == 0 {
		t.Error("a transaction that the crash aborted could commit")
	}

	unmarked := f.logOf(topicPartition{"b", 0}).Size()
	check(t, producer.EndTransaction(f.context(), kgo.TryCommit))
	f = f.crash(func(dir string) { check(t, os.Truncate(filepath.Join(dir, "logs/b-0/0.dat"), unmarked)) })
	f.wantRecords("a", "0:in a")
	f.wantRecords("b", "0:in b")
}
