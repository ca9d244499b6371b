package broker

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestEveryCodecReachesAnInProcessConsumer(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.wantLog("listening", "listener=PLAINTEXT", "address="+f.address("PLAINTEXT"))
	var want []string
	value := strings.Repeat("x", 1000)
	for i, codec := range []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	} {
		record := &kgo.Record{Topic: "t", Value: []byte(value), Headers: []kgo.RecordHeader{{Key: "h"}, {Key: "", Value: []byte("v")}}}
		check(t, f.client(f.address("PLAINTEXT"), kgo.ProducerBatchCompression(codec)).ProduceSync(f.context(), record).FirstErr())
		want = append(want, fmt.Sprintf("%d:%.20s", i, value))
	}
	unacknowledged := f.client(f.address("PLAINTEXT"), kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite())
	check(t, f.send(unacknowledged, "t", "a"))
	check(t, f.send(unacknowledged, "t", "b"))
	f.wantRecords("t", append(want, "5:a", "6:b")...)
}

func TestClientsAreToldTheirOwnListenersAddress(t *testing.T) {
	t.Parallel()
	needIPv6(t)
	f := start(t, props{
		keyListeners:   "A://127.0.0.1:0,B://127.0.0.1:0,B://[::1]:0",
		keyAdvertised:  "A://kafka.example.com:443",
		keyProtocolMap: "A:PLAINTEXT,B:PLAINTEXT",
	})
	for _, l := range f.Endpoints() {
		conn, err := net.Dial("tcp", l.Address())
		check(t, err)
		defer conn.Close()
		c, want := &raw{pipe{conn}, t}, fmt.Sprint(l.Host, l.Port)
		if l.Name == "A" {
			want = "kafka.example.com443"
		}
		metadata := ask[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 12}).Brokers[0]
		cluster := ask[*kmsg.DescribeClusterResponse](c, &kmsg.DescribeClusterRequest{}).Brokers[0]
		old := ask[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{Version: 2, CoordinatorKey: "g"})
		batched := ask[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorKeys: []string{"g"}}).Coordinators[0]
		got := []string{
			fmt.Sprint(metadata.Host, metadata.Port), fmt.Sprint(cluster.Host, cluster.Port),
			fmt.Sprint(old.Host, old.Port), fmt.Sprint(batched.Host, batched.Port),
		}
		if !slices.Equal(slices.Compact(slices.Clone(got)), []string{want}) {
			t.Errorf("%s announces %q, want %s", l, got, want)
		}
	}
}

func TestAutoCreation(t *testing.T) {
	t.Parallel()
	describe := func(f *fixture, version int16, allow bool, topic string) kmsg.MetadataResponseTopic {
		req := &kmsg.MetadataRequest{Version: version, AllowAutoTopicCreation: allow, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
		return ask[*kmsg.MetadataResponse](f.raw("PLAINTEXT"), req).Topics[0]
	}
	on, off := start(t, props{keyPartitions: "3"}), start(t, props{keyAutoCreate: "false"})
	for name, c := range map[string]struct {
		got  kmsg.MetadataResponseTopic
		want error
	}{
		"asked for":             {describe(on, 12, true, "a"), nil},
		"implied by version 1":  {describe(on, 1, false, "b"), nil},
		"not asked for":         {describe(on, 12, false, "c"), kerr.UnknownTopicOrPartition},
		"with an invalid name":  {describe(on, 12, true, "../d"), kerr.InvalidTopicException},
		"turned off altogether": {describe(off, 12, true, "e"), kerr.UnknownTopicOrPartition},
	} {
		if err := kerr.ErrorForCode(c.got.ErrorCode); err != c.want || (err == nil) != (len(c.got.Partitions) == 3) {
			t.Errorf("%s: got %v and %d partitions, want %v", name, err, len(c.got.Partitions), c.want)
		}
	}
	if all := ask[*kmsg.MetadataResponse](on.raw("PLAINTEXT"), &kmsg.MetadataRequest{Version: 0}); len(all.Topics) != 2 {
		t.Errorf("version 0 lists %d topics, want 2", len(all.Topics))
	}
}

func TestRecordsCommitsAndIdentitySurvive(t *testing.T) {
	t.Parallel()
	for name, again := range map[string]func(*fixture) *fixture{
		"a crash": func(f *fixture) *fixture { return f.crash() }, "a clean stop": (*fixture).restart,
	} {
		for protocol, choose := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
			t.Run(name+"/"+protocol, func(t *testing.T) {
				t.Parallel()
				f := start(t)
				f.produce("t", "a", "b")
				// A member that outlived the restart would hold the partition for longer than the test waits.
				group := append([]kgo.Opt{
					kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"), kgo.DisableAutoCommit(), kgo.RequestRetries(0),
					kgo.SessionTimeout(10 * patience), kgo.RebalanceTimeout(10 * patience),
				}, choose...)
				member := f.own(group...)
				f.poll(member, 1)
				check(t, member.CommitUncommittedOffsets(f.context()))
				before, err := f.admin().Metadata(f.context())
				check(t, err)

				f = again(f)
				if got := f.poll(f.own(group...), 1); got[0] != "1:b" {
					t.Errorf("the group resumed at %s, want 1:b", got[0])
				}
				after, err := f.admin().Metadata(f.context())
				check(t, err)
				if len(after.Cluster) != 22 || after.Cluster != before.Cluster || after.Topics["t"].ID != before.Topics["t"].ID {
					t.Errorf("the cluster was %+v and is %+v", before, after)
				}
			})
		}
	}
}

func TestCommitsSurviveATornEntryBeforeThem(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.produce("t", "a", "b", "c")
	consumeOne := func(f *fixture, want string) {
		member := f.own(kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"), kgo.DisableAutoCommit())
		if got := f.poll(member, 1)[0]; got != want {
			t.Errorf("the group resumed at %s, want %s", got, want)
		}
		check(t, member.CommitUncommittedOffsets(f.context()))
	}
	consumeOne(f, "0:a")
	f = f.crash(func(dir string) {
		log, err := os.ReadFile(filepath.Join(dir, groupsFile+syncedSuffix))
		check(t, err)
		check(t, os.WriteFile(filepath.Join(dir, groupsFile+syncedSuffix), append(log, log[:20]...), 0o600))
	})
	consumeOne(f, "1:b")
	consumeOne(f.crash(), "2:c")
}

func TestAFailedWriteIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	f := start(t)
	obstacle := f.dir.file("topics.json.tmp")
	check(t, os.Mkdir(obstacle, 0o700))
	f.raw("PLAINTEXT").wantClosed(encode(&kmsg.CreateTopicsRequest{
		Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: 1, ReplicationFactor: 1}},
	}))
	f.wantLog("level=ERROR", "cannot write to its data directory")

	check(t, os.Remove(obstacle))
	f.produce("t", "a")
	f.crash().wantRecords("t", "0:a")
}

func TestDataFolder(t *testing.T) {
	t.Parallel()
	running := start(t)
	if info, err := os.Stat(running.dir.path); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the folder is %v, %v; want mode 0700", info, err)
	}
	with := func(files ...string) string {
		dir := t.TempDir()
		for pair := range slices.Chunk(files, 2) {
			check(t, os.WriteFile(filepath.Join(dir, pair[0]), []byte(pair[1]), 0o600))
		}
		return dir
	}
	for want, dir := range map[string]string{
		"in use by another sinkworker":  running.dir.path,
		"has format version 3":          with(formatFile, `{"version":3}`),
		"holds meta.properties":         with("meta.properties", ""),
		formatFile + " is damaged":      with(formatFile, "{"),
		"topics but cannot be loaded":   with(formatFile, `{"version":1}`, "topics.json", "{}"),
		"parsing topics.json: unexpect": with(formatFile, `{"version":1}`, "meta.json", "{}", "topics.json", "{"),
	} {
		err := newFixture(t, props{keyLogDirs: dir}).start()
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), keyLogDirs) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFailedStartLeavesTheFolderUnlocked(t *testing.T) {
	t.Parallel()
	taken := start(t).address("PLAINTEXT")
	f := newFixture(t, props{keyListeners: "PLAINTEXT://" + taken})
	if err := f.start(); err == nil || !strings.Contains(err.Error(), "broker.listeners: listen on PLAINTEXT://"+taken) {
		t.Fatalf("got %v, want the listener named", err)
	}
	start(t, props{keyLogDirs: f.props[keyLogDirs]})
}

func TestCloseEndsWaitingRequests(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.produce("t", "a")
	f.poll(f.own(kgo.ConsumeTopics("t"), kgo.FetchMaxWait(time.Hour)), 1)
	silent := f.raw("PLAINTEXT")
	ask[*kmsg.ApiVersionsResponse](silent, &kmsg.ApiVersionsRequest{})
	check(t, f.Close())
	silent.wantClosed(nil)
	if _, err := f.Dial(); !errors.Is(err, errClosed) {
		t.Errorf("dialling a closed broker: %v", err)
	}
}
