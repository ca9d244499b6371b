package worker

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/connect"
)

func TestFollowsTopicsAndPartitions(t *testing.T) {
	f := newFixture(t)
	c := f.start(nil)
	f.createTopic("other", 1)
	f.produce("other", 0, "0")
	f.createTopic("in1", 1)
	f.produce("in1", 0, "1")
	f.awaitStore("1")

	_, err := f.admin.UpdatePartitions(t.Context(), 2, "in1")
	f.check(err)
	f.client = f.newClient()
	f.produce("in1", 1, "2")
	f.createTopic("in2", 1)
	f.produce("in2", 0, "3")
	f.awaitStore("1", "2", "3")

	f.deleteTopic("in1")
	f.awaitPartitions(c, 1)
	f.produce("in2", 0, "4")
	f.awaitCommit("in2", 0, 2)
	if got := c.Topics(); !slices.Equal(got, []string{"in2"}) {
		t.Errorf("Topics() = %q", got)
	}
	if got := c.TakeActiveTopics(); !slices.Equal(got, []string{"in1", "in2"}) {
		t.Errorf("TakeActiveTopics() = %q", got)
	}
}

func TestRecreatedTopicIsReadFromItsStart(t *testing.T) {
	for name, more := range map[string]props{
		"at least once": {},
		"exactly once":  {"delivery.guarantee": "exactly-once"},
		"latest":        {"consumer.override.auto.offset.reset": "latest"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.createTopic("in", 1)
			f.commit("in", 0, "")
			f.produce("in", 0, numbers(0, 3)...)
			f.start(more)
			f.awaitCommit("in", 0, 3)
			f.deleteTopic("in")
			f.createTopic("in", 1)
			f.produce("in", 0, numbers(3, 8)...)
			f.awaitCommit("in", 0, 5)
			f.awaitStore(numbers(0, 8)...)
			f.awaitLog("re-created")
		})
	}
}

func TestARecreatedTopicThatTheListingHasYetToShowIsNotTakenForTruncated(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.produce("in", 0, numbers(0, 3)...)
	c := f.startOn(f.newWorker(props{"topics.discovery.interval.ms": "3600000"}), props{"delivery.guarantee": "exactly-once"})
	f.awaitCommit("in", 0, 3)
	c.Run()
	f.deleteTopic("in")
	f.createTopic("in", 1)
	f.produce("in", 0, numbers(3, 5)...)
	c.Run(0)
	f.awaitStore(numbers(0, 5)...)
}

func (f *fixture) commit(topic string, offset int64, stamp string) {
	f.Helper()
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: topic, At: offset, LeaderEpoch: -1, Metadata: stamp})
	f.check(f.admin.CommitAllOffsets(f.Context(), "connect-c", offsets))
}

func TestCommitStampedForAnEarlierTopicIsIgnored(t *testing.T) {
	for cluster, want := range map[string][]string{"kfake": numbers(0, 3), "a mirrored cluster": numbers(2, 3)} {
		t.Run(cluster, func(t *testing.T) {
			f := newFixture(t)
			f.createTopic("in", 1)
			f.produce("in", 0, numbers(0, 3)...)
			f.commit("in", 2, stampOf(cluster, connect.TopicID{1}, true))
			f.start(nil)
			f.awaitCommit("in", 0, 3)
			f.awaitStore(want...)
		})
	}
}

func TestUnreadableTopicStarvesNoOther(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in-denied", 1)
	f.createTopic("in-open", 1)
	f.produce("in-denied", 0, "1")
	var allowed atomic.Bool
	deniedID := f.broker.TopicInfo("in-denied").TopicID
	f.broker.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.broker.KeepControl()
		for _, topic := range request.(*kmsg.FetchRequest).Topics {
			if topic.TopicID == deniedID && !allowed.Load() {
				partition := kmsg.NewFetchResponseTopicPartition()
				partition.ErrorCode = kerr.TopicAuthorizationFailed.Code
				reply := request.ResponseKind().(*kmsg.FetchResponse)
				reply.Topics = []kmsg.FetchResponseTopic{{TopicID: deniedID, Partitions: []kmsg.FetchResponseTopicPartition{partition}}}
				return reply, nil, true
			}
		}
		return nil, nil, false
	})
	c := f.start(nil)
	f.awaitLog("cannot read topic in-denied")
	f.awaitHolds(c, "in-denied-0@-1")
	f.produce("in-open", 0, "2")
	f.awaitStore("2")
	allowed.Store(true)
	f.awaitStore("1", "2")
	f.awaitHolds(c)
}

func TestExpiredRecordsAreReportedWithTheirRange(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.produce("in", 0, numbers(0, 10)...)
	f.commit("in", 2, "")
	var start kadm.Offsets
	start.AddOffset("in", 0, 7, -1)
	_, err := f.admin.DeleteRecords(t.Context(), start)
	f.check(err)

	strict := f.start(props{"consumer.override.auto.offset.reset": "none"})
	if task := f.awaitState(strict, Failed); !strings.Contains(task.LastError, "offsets 2 to 6 of in-0") {
		t.Errorf("status: %+v", task)
	}
	c := f.start(nil)
	f.awaitStore(numbers(7, 10)...)
	f.awaitLog("first_offset=2 last_offset=6")
	if got := c.Stats().Expired; got != 5 {
		t.Errorf("counted %d expired offsets, want 5", got)
	}
}

func TestOffsetPastTheLog(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.produce("in", 0, "1", "2")
	f.commit("in", 50, "")
	exact := f.start(props{"delivery.guarantee": "exactly-once"})
	if task := f.awaitState(exact, Failed); !strings.Contains(task.LastError, "offset 50 of in-0 is past the end") {
		t.Errorf("status: %+v", task)
	}
	f.start(nil)
	f.awaitCommit("in", 0, 2)
	f.awaitStore("1", "2")
}

func TestCursorsOverruleTheGroupUntilReset(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.produce("in", 0, numbers(0, 4)...)
	f.store.cursors[partitionName{"in", 0}] = connect.Cursor{Partition: connect.Partition{Topic: "in"}, ClusterID: "elsewhere", Next: 1}
	c := f.start(props{"delivery.guarantee": "exactly-once"})
	if task := f.awaitState(c, Failed); !strings.Contains(task.LastError, `cluster "elsewhere"`) {
		t.Errorf("status: %+v", task)
	}

	c.Run()
	for _, offsets := range []Offsets{{"in": {9: 0}}, {"in": {0: 5}}, {"nowhere": {0: 0}}} {
		if err := c.AlterOffsets(t.Context(), offsets); !errors.Is(err, ErrNoSuchOffset) {
			t.Errorf("altering to %v: %v", offsets, err)
		}
	}
	f.check(c.AlterOffsets(t.Context(), Offsets{"in": {0: 3}}))
	f.commit("in", 1, "")
	offsets, err := c.Offsets(t.Context())
	if f.check(err); offsets["in"][0] != 3 {
		t.Errorf("Offsets() = %v, want the cursor's 3", offsets)
	}
	c.Run(0)
	f.awaitStore("3")

	c.Run()
	f.check(c.ResetOffsets(t.Context()))
	c.Run(0)
	f.awaitStore("3", "0", "1", "2", "3")
}

func TestLatestIsFixedWhenFirstAssignedEvenIfTheSinkIsDown(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.produce("in", 0, "0")
	f.store.failCalls("open", errors.New("down"))
	latest := props{"consumer.override.auto.offset.reset": "latest"}
	c := f.start(latest)
	f.awaitPartitions(c, 1)
	f.produce("in", 0, "1")
	c.Stop()

	f.store.failCalls("", nil)
	f.start(latest)
	f.awaitStore("1")
}

func TestTaskThatIsStuckInItsSinkGivesUpItsPartitions(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.produce("in", 0, "0")
	stuck, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	f.store.hang = func(context.Context, *connect.Batch) error {
		f.store.with(func() { f.store.hang = nil })
		close(stuck)
		<-release
		return errDown
	}
	c := f.startOn(f.newWorker(props{shutdownKey: "0", flushTimeoutKey: "200"}), nil)
	<-stuck
	c.RestartTasks(0)
	f.awaitStore("0")
}
