//go:build servers

package sql

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

var intoT = props{"table.name.format": "t"}

// deliver produces pairs of key and value, and waits until they are committed.
func (p *pipe) deliver(topic string, pairs ...string) {
	p.t.Helper()
	p.produce(topic, pairs...)
	p.kafka.WaitCommitted(p.group, topic)
}

func (p *pipe) produce(topic string, pairs ...string) {
	var records []*kgo.Record
	for ; len(pairs) > 0; pairs = pairs[2:] {
		records = append(records, &kgo.Record{Topic: topic, Key: bytesOf(pairs[0]), Value: bytesOf(pairs[1])})
	}
	p.kafka.Produce(records...)
}

func TestVerifyFindsAndRepairsUpserts(t *testing.T) {
	on(t, products, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id bigint PRIMARY KEY, a text, b numeric(9,2) CHECK (b >= 0), mine int DEFAULT 7)")
		p := d.newPipe(byID, intoT, exactlyOnce, props{
			"errors.tolerance": "all", "errors.deadletterqueue.topic.name": harness.Unique("letters"), "errors.deadletterqueue.topic.replication.factor": "1",
		})
		topic := p.newTopic("t", 1)
		w := p.startWorker()
		p.deliver(topic, "1", `{"a":"old","b":1.5}`, "2", `{"a":"two","b":2}`, "3", `{"a":""}`, "4", `{"a":"gone"}`, "5", `{"a":"five"}`,
			"1", `{"a":"new"}`, "4", "", "2", `{"a":"refused","b":-1}`, "6", `{not json`)
		w.WantVerdict("exit 0, checked 4, dead_letters 2")

		d.exec("DELETE FROM t WHERE id = 1", "UPDATE t SET a = NULL WHERE id = 3", "INSERT INTO t (id) VALUES (4), (99)", "UPDATE t SET mine = 8")
		if v := w.WantVerdict("exit 1, checked 4, missing 1, different 1, extra 2, dead_letters 2"); len(v.Examples) != 4 {
			t.Errorf("the examples are %v", v.Examples)
		}
		w.WantVerdict("exit 1, checked 4, missing 1, different 1, extra 2, repaired 3, dead_letters 2", "--repair")
		d.want("SELECT id FROM t WHERE id IN (4, 99)", "99")
		d.exec("DELETE FROM t WHERE id = 99")
		w.WantVerdict("exit 0, checked 4, dead_letters 2")
		d.want("SELECT id, a FROM t WHERE b = 1.5", "1|new")

		p.deliver(topic, "7", `{"a":"seven"}`)
		if log := w.Log(); strings.Contains(log, "taken over") {
			t.Errorf("the task was fenced:\n%s", log)
		}

		// A task has written one newer value without a commit, and is about to write another.
		w.Stop()
		p.produce(topic, "5", `{"a":"newer"}`, "7", `{"a":"newer"}`)
		d.exec("UPDATE t SET a = 'newer' WHERE id = 5", "UPDATE t SET a = 'changed' WHERE id = 7")
		w.WantVerdict("exit 1, checked 5, different 1, pending 2, dead_letters 2", "--repair")
		d.want("SELECT a FROM t WHERE id IN (5, 7) ORDER BY id", "newer", "changed")
	})
}

func TestARepairUndoesNoRecordThatIsBadOnlyNow(t *testing.T) {
	on(t, []product{postgres}, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id bigint PRIMARY KEY, n numeric(9,1))")
		p := d.newPipe(byID, intoT, props{
			"errors.tolerance": "all", "errors.deadletterqueue.topic.name": harness.Unique("letters"), "errors.deadletterqueue.topic.replication.factor": "1",
			"errors.deadletterqueue.context.headers.enable": "true",
		})
		topic, name := p.newTopic("t", 1), p.connector["name"]
		w := p.startWorker()
		p.deliver(topic, "1", `{"n":1}`, "1", `{"n":1.26}`, "2", `{"n":2}`)

		// The file, which verify reads, goes on refusing what the running connector rounds.
		w.REST(http.MethodPatch, "/connectors/"+name+"/config", props{"lossy.values": "round"})
		harness.StartProcess(t, "replay", harness.Binary(t), "dead-letters", name, "--replay", "--url", w.URL).Output()
		d.exec("UPDATE t SET n = 9 WHERE id = 2")
		w.WantVerdict("exit 1, checked 2, different 2, repaired 1, dead_letters 1", "--repair")
		p.deliver(topic, "2", `{"n":2.26}`)
		w.WantVerdict("exit 1, checked 2, different 2, skipped 1, dead_letters 1", "--repair")
		d.want("SELECT n FROM t ORDER BY id", "1.3", "2.3")
	})
}

func TestVerifyCountsInsertsAndKnowsWhatHasExpired(t *testing.T) {
	on(t, products, func(t *testing.T, d *database) {
		p := d.newPipe(intoT)
		topic := p.newTopic("t", 1)
		w := p.startWorker()
		p.deliver(topic, "", `{"n":1}`, "", `{"n":1}`, "", `{"n":2.5,"later":"x"}`, "", `{"n":3,"nested":{"b":1,"a":[2]}}`)
		w.WantVerdict("exit 0, checked 4")
		d.exec("DELETE FROM t WHERE n = 1")
		w.WantVerdict("exit 0, checked 4, missing 2, repaired 2", "--repair")
		d.exec("DROP TABLE t")
		w.WantVerdict("exit 0, checked 4, missing 4, repaired 4", "--repair")
		d.exec("INSERT INTO t (n) VALUES (1)")
		w.WantVerdict("exit 1, checked 4, extra 1", "--repair")

		var before kadm.Offsets
		before.AddOffset(topic, 0, 2, -1)
		_, err := kadm.NewClient(p.kafka.NewClient()).DeleteRecords(p.kafka.Context(), before)
		harness.Check(t, err)
		if v := w.WantVerdict("exit 3, checked 2, unknown 3"); !strings.Contains(v.Notes[0], "retention") {
			t.Errorf("the notes are %q", v.Notes)
		}
	})
}

func TestVerifyBesideARunningConnector(t *testing.T) {
	on(t, products, func(t *testing.T, d *database) {
		p := d.newPipe(intoT, props{"insert.mode": "upsert", "pk.mode": "record_value", "pk.fields": "id"})
		topic := p.newTopic("t", 1)
		p.kafka.Encode = func(n harness.Numbered) []byte { return fmt.Appendf(nil, `{"id":%d,"n":%d}`, n.N%50, n.N) }
		p.kafka.ProduceNumbered(topic, 0, 50)
		w := p.startWorker()
		p.kafka.WaitCommitted(p.group, topic)
		stream := p.kafka.StartStream(500, topic)
		for range 3 {
			if v := w.Verify("--repair"); v.Exit != 0 || v.Checked != 50 || v.Repaired != 0 {
				t.Errorf("got %v: %s %v", v, v.Error, v.Examples)
			}
		}
		stream.Stop()
	})
}
