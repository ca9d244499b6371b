package worker

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/connect"
)

func TestLostPartitionsAreNeitherFlushedNorCommitted(t *testing.T) {
	f := newFixture(t)
	f.store.lateOnly = true
	f.createTopic("in", 1)
	f.commit("in", 0, "")
	f.produce("in", 0, "1", "2")
	c := f.start(nil)
	f.eventually("the records are written", func() bool { return c.Stats().RecordsOut == 2 })

	var lockedOut atomic.Bool
	lockedOut.Store(true)
	f.answerWithError(kmsg.Heartbeat, &lockedOut, func(r kmsg.Response) { r.(*kmsg.HeartbeatResponse).ErrorCode = kerr.GroupAuthorizationFailed.Code })
	f.answerWithError(kmsg.JoinGroup, &lockedOut, func(r kmsg.Response) { r.(*kmsg.JoinGroupResponse).ErrorCode = kerr.GroupAuthorizationFailed.Code })
	f.awaitLog("lost the partitions")
	f.awaitPartitions(c, 0)
	if values, committed := f.store.values(), f.committed("in", 0); len(values) > 0 || committed != 0 {
		t.Errorf("after the loss, the store holds %q and the commit is %d", values, committed)
	}
	f.eventually("the task is interrupted", func() bool {
		task := c.Status().Tasks[0]
		return task.Interrupted && strings.Contains(task.LastError, "GROUP_AUTHORIZATION_FAILED")
	})

	lockedOut.Store(false)
	f.eventually("the records are written again", func() bool { return c.Stats().RecordsOut == 4 })
	if task := c.Status().Tasks[0]; task.Interrupted {
		t.Errorf("back in the group: %+v", task)
	}
	c.Stop()
	f.awaitStore("1", "2")
}

func TestFencedTaskGoesOnFromTheNewOwnersCursor(t *testing.T) {
	f := newFixture(t)
	f.createTopic("in", 1)
	f.produce("in", 0, "1")
	f.start(props{"delivery.guarantee": "exactly-once"})
	f.awaitCommit("in", 0, 1)

	// Another owner takes the cursor, and delivers the next two records.
	f.store.with(func() {
		cursor := f.store.cursors[partitionName{"in", 0}]
		cursor.Next = 3
		f.store.cursors[partitionName{"in", 0}], f.store.owners[cursor.Partition] = cursor, nil
		f.store.durable = append(f.store.durable, "2", "3")
	})
	f.produce("in", 0, "2", "3", "4")
	f.awaitLog(connect.ErrFenced.Error())
	f.awaitCommit("in", 0, 4)
	f.awaitStore("1", "2", "3", "4")
}

func TestRevokerKeepsItsOtherPartitionsOpen(t *testing.T) {
	f := newFixture(t)
	f.store.lateOnly, f.store.revokes = true, true
	f.createTopic("in-gone", 1)
	f.createTopic("in-stays", 1)
	f.produce("in-gone", 0, "1")
	f.produce("in-stays", 0, "2")
	c := f.start(nil)
	f.eventually("the records are written", func() bool { return c.Stats().RecordsOut == 2 })
	f.deleteTopic("in-gone")
	f.awaitPartitions(c, 1)
	f.awaitStore("1")
	c.Stop()
	f.awaitStore("1", "2")
	if f.store.opens != 1 {
		t.Errorf("the sink was opened %d times", f.store.opens)
	}
}
