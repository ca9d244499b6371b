//go:build servers

package sql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/databases"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// fault is a state of the database that no record is to blame for.
type fault struct {
	cause, mend, reported string
	ofOneTable            bool
}

func (d *database) faults(user string) []fault {
	if d.product == "mariadb" {
		account := d.account()
		grant := "GRANT ALL ON " + d.name + ".t TO " + account
		return []fault{
			{"REVOKE INSERT ON " + d.name + ".t FROM " + account, grant, "command denied", true},
			{"SET GLOBAL read_only = ON", "SET GLOBAL read_only = OFF", "read-only", false}, // the test's own user is exempt
			{
				"CREATE TRIGGER fills BEFORE INSERT ON t FOR EACH ROW INSERT INTO tiny SELECT seq FROM seq_1_to_1000000",
				"DROP TRIGGER fills", "is full", true,
			},
		}
	}
	reconnect := "; SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '" + user + "'"
	readOnly := "BEGIN; ALTER ROLE " + user + " SET default_transaction_read_only = "
	return []fault{
		{"REVOKE INSERT ON t FROM " + user, "GRANT INSERT ON t TO " + user, "permission denied for table", true},
		{"REVOKE USAGE ON SCHEMA public FROM PUBLIC", "GRANT USAGE ON SCHEMA public TO PUBLIC", "permission denied for schema", true},
		{readOnly + "on; COMMIT" + reconnect, readOnly + "off; COMMIT" + reconnect, "read-only transaction", false},
		{"BEGIN; ALTER ROLE " + user + " NOLOGIN; COMMIT" + reconnect, "ALTER ROLE " + user + " LOGIN", "not permitted to log in", false},
		{
			`CREATE FUNCTION fills() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
			CREATE TRIGGER fills BEFORE INSERT ON t EXECUTE FUNCTION fills()`,
			"DROP TRIGGER fills ON t", "disk_full", true,
		},
	}
}

func TestAnOutageCommitsNothingAndWritesNoDeadLetters(t *testing.T) {
	on(t, []product{postgres, ownMariaDB}, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (n int, lane text)", d.pick("", "SELECT 1", "CREATE TABLE tiny (n int) ENGINE = MEMORY MAX_ROWS = 1"))
		user, dead := d.newUser("t"), harness.Unique("dead")
		p := d.newPipe(props{
			"connection.user": user, "table.name.format": "t", "errors.tolerance": "all", "errors.deadletterqueue.topic.name": dead,
		})
		p.kafka.CreateTopics(1, dead)
		topic, worker, count := p.newTopic("a", 1), p.startWorker(), int64(10)
		p.kafka.ProduceNumbered(topic, 0, count)
		p.kafka.WaitCommitted(p.group, topic)

		for _, f := range d.faults(user) {
			d.exec(f.cause)
			p.kafka.ProduceNumbered(topic, count, count+10)
			if f.ofOneTable {
				p.awaitHeld(worker, f.reported, fmt.Sprintf("%s-0@%d", topic, count))
			} else {
				worker.WaitLog("delivery is interrupted", f.reported)
			}
			if committed := p.kafka.Committed(p.group, topic)[0]; committed != count {
				t.Errorf("%s: committed %d, want %d", f.reported, committed, count)
			}
			d.exec(f.mend)
			count += 10
			p.kafka.WaitCommitted(p.group, topic)
			d.want("SELECT count(*), count(DISTINCT n) FROM t", fmt.Sprintf("%d|%[1]d", count))
		}

		p.kafka.ProduceValues(topic, `{"n":"bad"}`)
		if first := p.kafka.Consume(dead, 1)[0]; string(first.Value) != `{"n":"bad"}` {
			t.Errorf("the first dead letter is %s", first.Value)
		}
		if strings.Contains(worker.Log(), databases.Password) {
			t.Error("the log holds the password")
		}
	})
}

func TestABadRowStopsTheTaskAtItsOffsetOrIsSetAside(t *testing.T) {
	on(t, products, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (n int CHECK (n > 0))")
		p := d.newPipe(props{"table.name.format": "t"})
		topic := p.newTopic("a", 1)
		p.kafka.ProduceValues(topic, `{"n":1}`, `{"n":2}`, `{"n":-3}`, `{"n":4}`)
		worker := p.startWorker()
		worker.WaitLog("bad record", topic, "partition 0, offset 2")
		worker.Stop()
		d.want("SELECT n FROM t ORDER BY n", "1", "2")

		dead := p.kafka.NewTopic("dead", 1)
		p.connector = merge(p.connector, props{"errors.tolerance": "all", "errors.deadletterqueue.topic.name": dead})
		p.startWorker()
		p.kafka.WaitCommitted(p.group, topic)
		d.want("SELECT n FROM t ORDER BY n", "1", "2", "4")
		if letter := p.kafka.Consume(dead, 1)[0]; string(letter.Value) != `{"n":-3}` {
			t.Errorf("the dead letter is %s", letter.Value)
		}
	})
}
