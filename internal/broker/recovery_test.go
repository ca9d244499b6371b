package broker

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/internal/base/disk"
)

func (f *fixture) commitOffset(group, topic string, offset int64) {
	f.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	check(f.t, f.admin().CommitAllOffsets(f.context(), group, offsets))
}

func (f *fixture) wantCommitted(group, topic string, want int64) {
	f.t.Helper()
	if got := f.engine.currentOffsets()(groupPartition{group, topic, 0}); got != want {
		f.t.Errorf("%s is at %d of %s, want %d", group, got, topic, want)
	}
}

func TestCommitsAfterADamagedEntryAreKept(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.produce("t", "a")
	for _, group := range []string{"first", "middle", "last"} {
		f.commitOffset(group, "t", 1)
	}
	f = f.crash(func(dir string) {
		path := filepath.Join(dir, groupsFile+syncedSuffix)
		data, err := os.ReadFile(path)
		check(t, err)
		check(t, os.WriteFile(path, bytes.ReplaceAll(data, []byte("middle"), []byte("mi")), 0o600))
	})
	f.wantLog("level=ERROR", "drops a damaged entry", groupsFile)
	f.wantCommitted("first", "t", 1)
	f.wantCommitted("last", "t", 1)
}

func TestARewriteOfTheStateLogsThatNeverReachedTheDisk(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.produce("t", "a", "b")
	f.commitOffset("g", "t", 1)
	f = f.restart() // which rewrites them, and syncs
	f.commitOffset("g", "t", 2)
	for _, name := range []string{groupsFile, producersFile} {
		check(t, disk.Replace(f.dir.file(name), nil))
	}
	f = f.crash()
	f.wantCommitted("g", "t", 2)
	f.commitOffset("g", "t", 0)
	f.crash().wantCommitted("g", "t", 0)
}

func TestADecidedCommitKeepsItsOffsetsThroughACrash(t *testing.T) {
	t.Parallel()
	f := start(t)
	inputs := []string{"in", "overtaken", "anew"}
	for _, topic := range inputs {
		f.produce(topic, "a", "b", "c")
	}
	f.commitOffset("g", "in", 1)
	id, epoch, err := f.beginTransaction(nil, "out").ProducerID(f.context())
	check(t, err)
	for _, topic := range inputs {
		ask[*kmsg.TxnOffsetCommitResponse](f.raw("PLAINTEXT"), &kmsg.TxnOffsetCommitRequest{
			Version: 5, TransactionalID: "x", ProducerID: id, ProducerEpoch: epoch, Group: "g", Generation: -1,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 2}}}},
		})
	}
	f.crash().wantCommitted("g", "in", 1)

	f.transactions.mu.Lock() // so that it gets no further than the decision
	defer f.transactions.mu.Unlock()
	check(t, f.transactions.decide(f.transactions.open[id]))
	f.commitOffset("g", "overtaken", 3)
	_, err = f.admin().DeleteTopic(f.context(), "anew")
	check(t, err)
	_, err = f.admin().CreateTopic(f.context(), 1, 1, nil, "anew")
	check(t, err)
	once := f.crash()
	for _, after := range []*fixture{once.crash(), once} {
		after.wantRecords("out", "0:in out")
		for topic, want := range map[string]int64{"in": 2, "overtaken": 3, "anew": -1} {
			after.wantCommitted("g", topic, want)
		}
		retry := &kmsg.EndTxnRequest{Version: 5, TransactionalID: "x", ProducerID: id, ProducerEpoch: epoch, Commit: true}
		check(t, kerr.ErrorForCode(ask[*kmsg.EndTxnResponse](after.raw("PLAINTEXT"), retry).ErrorCode))
	}
}

func TestANewTopicInheritsNoCommitOfADeletedOne(t *testing.T) {
	t.Parallel()
	f := start(t)
	check(t, f.beginTransaction(nil, "t").EndTransaction(f.context(), kgo.TryCommit))
	_, err := f.admin().DeleteTopic(f.context(), "t")
	check(t, err)
	f.beginTransaction(nil, "t") // by the same producer ID, at the same offset
	f = f.crash()
	f.produce("t", "plain")
	f.wantRecords("t", "2:plain")
}

// In format 1, kfake kept the records, and each start wrote the markers that a crash had left out.
func TestFormatOneKeepsWhatACrashAborted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	dir := t.TempDir()
	for i, value := range []string{"aborted at a start", "aborted at the upgrade"} {
		old, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.DataDir(dir), kfake.SeedTopics(1, "t"))
		check(t, err)
		t.Cleanup(old.Close)
		producer := f.client(old.ListenAddrs()[0], kgo.TransactionalID("x"))
		id, _, err := producer.ProducerID(f.context())
		check(t, err)
		if i > 0 {
			_, err := producer.Broker(0).Request(f.context(), &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
				ProducerID: id, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: "t", Partitions: []int32{0}}},
			}}})
			check(t, err)
			check(t, producer.BeginTransaction())
			check(t, f.send(producer, "t", "committed"))
			check(t, producer.EndTransaction(f.context(), kgo.TryCommit))
		}
		check(t, producer.BeginTransaction())
		check(t, f.send(producer, "t", value))
		crashed := t.TempDir()
		check(t, os.CopyFS(crashed, os.DirFS(dir)))
		dir = crashed
	}
	check(t, os.WriteFile(filepath.Join(dir, formatFile), []byte(`{"version":1}`), 0o600))
	f = start(t, props{keyLogDirs: dir})
	check(t, f.beginTransaction(nil, "t").EndTransaction(f.context(), kgo.TryCommit))
	f.wantRecords("t", "2:committed", "6:in t")
}
