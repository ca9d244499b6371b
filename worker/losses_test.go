package worker

import (
	"slices"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

func (f *fixture) awaitWarning(c *Connector, kind string, count int) {
	f.Helper()
	f.eventually("there is a warning of kind "+kind, func() bool {
		return slices.ContainsFunc(c.Status().Warnings, func(w connect.Warning) bool { return w.Kind == kind && w.Count == count })
	})
}

func TestDeletingUnreadRecordsIsLoud(t *testing.T) {
	for name, stall := range map[string]func(*fixture, *Connector){
		"stopped": func(_ *fixture, c *Connector) { c.Run() },
		"paused":  func(f *fixture, c *Connector) { c.SetPaused(true); f.awaitState(c, Paused) },
		"outage":  func(f *fixture, _ *Connector) { f.store.failCalls("write", errDown) },
		"held":    func(f *fixture, _ *Connector) { f.store.breakTopic("in", errDown) },
	} {
		for _, fate := range []string{"deleted", "re-created"} {
			t.Run(name+" "+fate, func(t *testing.T) {
				f := newFixture(t)
				f.store.brokenCall = "write"
				f.createTopic("in", 1)
				f.produce("in", 0, "1")
				c := f.start(nil)
				f.awaitCommit("in", 0, 1)
				stall(f, c)
				f.produce("in", 0, "2", "3", "4")
				f.eventually("the log's end is known", func() (known bool) {
					c.tails.change(connect.Partition{Topic: "in", TopicID: f.broker.TopicInfo("in").TopicID}, func(entry *tail) { known = entry.end == 4 })
					return known
				})
				if f.deleteTopic("in"); fate == "re-created" {
					f.createTopic("in", 1)
				}
				f.awaitWarning(c, "expired", 3)
				f.awaitLog("topic in was deleted or re-created with at least 3 offsets unread")
				if got := c.Stats().Expired; got != 3 {
					t.Errorf("counted %d lost offsets, want 3", got)
				}
			})
		}
	}
}

func TestTopicThatIsDeletedWhileTheWorkerIsDownIsReported(t *testing.T) {
	f := newFixture(t)
	state := props{stateDirKey: t.TempDir()}
	for _, topic := range []string{"in-read", "in-later"} {
		f.createTopic(topic, 1)
		f.produce(topic, 0, "1")
	}
	w := f.newWorker(state)
	c := f.startOn(w, nil)
	f.awaitCommit("in-read", 0, 1)
	f.awaitCommit("in-later", 0, 1)
	f.deleteTopic("in-read")
	f.awaitPartitions(c, 1)
	f.awaitLog("topics left the subscription")
	w.Close()
	if got := c.Status().Warnings; len(got) > 0 {
		t.Errorf("deleting a topic that was read to its end gave %+v", got)
	}

	f.deleteTopic("in-later")
	f.createTopic("in-later", 1)
	f.awaitWarning(f.startOn(f.newWorker(state), nil), "deleted", 1)
	f.awaitLog("records may have been lost: topic in-later")
}

func TestPatternLeavesOutStorageAndDeadLetters(t *testing.T) {
	f := newFixture(t)
	reserved := []string{"_schemas", "connect-configs", "docker-connect-cluster-status", "my_connect_configs", "ours", "ours-status", "own", "theirs"}
	for _, topic := range append([]string{"connections", "orders-status"}, reserved...) {
		f.createTopic(topic, 1)
		f.produce(topic, 0, topic)
	}
	w := f.newWorker(props{"config.storage.topic": "ours", "value.converter": "StringConverter"})
	w.Declare("other", props{deadTopicKey: "theirs"})
	c := f.startOn(w, props{"topics.pattern": ".*", deadTopicKey: "own"})
	f.awaitStore("connections", "orders-status")
	if got := c.Topics(); len(got) != 2 {
		t.Errorf("the pattern selects %q", got)
	}
	f.awaitLog("topics=" + strings.Join(reserved, ","))

	f.startOn(w, props{"name": "named", "topics.pattern": "", "topics": "theirs,_schemas"})
	f.awaitStore("connections", "orders-status", "theirs", "_schemas")
}

func TestTwoConnectorsCannotShareAGroup(t *testing.T) {
	f := newFixture(t)
	for name, c := range map[string]struct{ worker, other, connector props }{
		"the worker's":    {props{workerGroupKey: "all"}, props{}, nil},
		"both overridden": {nil, props{groupKey: "g"}, props{groupKey: " g"}},
		"one overridden":  {nil, props{}, props{groupKey: "connect-other"}},
	} {
		w, config := f.newWorker(c.worker), connectorProps(c.connector)
		w.Declare("other", c.other)
		const want = "connector other is in the consumer group"
		if problems := w.Check(config)[0].Problems; problems.Err() == nil || !strings.Contains(problems.Error(), want) {
			t.Errorf("%s: Check finds %v", name, problems)
		}
		if got := w.Start(config).Status().Failure; !strings.Contains(got, want) {
			t.Errorf("%s: the connector starts with the failure %q", name, got)
		}
		w.Declare("other", nil)
		if err := w.Check(config)[0].Problems.Err(); err != nil {
			t.Errorf("%s: alone, %v", name, err)
		}
	}
}
