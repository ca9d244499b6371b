//go:build servers

package sql

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestARevokedTableHoldsOnlyItsTopicUntilTheGrant(t *testing.T) {
	for _, guarantee := range []string{"at-least-once", "exactly-once"} {
		t.Run(guarantee, func(t *testing.T) {
			on(t, servers, func(t *testing.T, d *database) {
				p := d.newPipe(props{"delivery.guarantee": guarantee, "errors.tolerance": "all"})
				var topics []string
				for _, name := range []string{"a", "b", "c", "d"} {
					topics = append(topics, p.newTopic(name, 2))
					d.exec(`CREATE TABLE "` + p.prefix + name + `" (n int, lane text)`)
				}
				p.connector["connection.user"] = d.newUser(topics...)
				if guarantee == "exactly-once" {
					d.start(exactlyOnce) // makes the cursor table
					d.exec("GRANT SELECT, INSERT, UPDATE ON sinkworker_cursors TO " + d.account())
				}
				produce := func(start, end int64) {
					for _, topic := range topics {
						p.kafka.ProduceNumbered(topic, start, end)
					}
				}
				wantLanded := func(count int, topics ...string) {
					p.kafka.WaitCommitted(p.group, topics...)
					for _, topic := range topics {
						d.want(`SELECT count(*), count(DISTINCT n) FROM "`+topic+`"`, fmt.Sprintf("%d|%[1]d", count))
					}
				}
				worker, broken := p.startWorker(), topics[0]
				produce(0, 10)
				wantLanded(10, topics...)

				d.exec(`REVOKE INSERT ON "` + broken + `" FROM ` + d.account())
				produce(10, 20)
				p.awaitHeld(worker, "denied", broken+"-0@5", broken+"-1@5")
				produce(20, 30)
				wantLanded(30, topics[1:]...)
				if committed := p.kafka.Committed(p.group, broken); committed[0] != 5 || committed[1] != 5 {
					t.Errorf("the held topic's offsets are %v", committed)
				}

				d.exec(`GRANT INSERT ON "` + broken + `" TO ` + d.account())
				wantLanded(30, topics...)
				p.awaitHeld(worker, "")
			})
		})
	}
}

// awaitHeld waits until the status shows just these holds, as topic-partition@offset.
func (p *pipe) awaitHeld(worker *harness.Worker, cause string, want ...string) {
	p.t.Helper()
	harness.Retry(p.t, "the holds", func() error {
		var status struct {
			Healthy bool
			Held    []struct {
				Topic, Cause      string
				Partition, Offset int
			}
		}
		_, body := worker.REST("GET", "/connectors/"+p.connector["name"]+"/status", nil)
		harness.Check(p.t, json.Unmarshal([]byte(body), &status))
		var got []string
		for _, h := range status.Held {
			if strings.Contains(h.Cause, cause) {
				got = append(got, fmt.Sprintf("%s-%d@%d", h.Topic, h.Partition, h.Offset))
			}
		}
		if !slices.Equal(got, want) || status.Healthy != (len(want) == 0) {
			return fmt.Errorf("the status is %s, want the holds %v", body, want)
		}
		return nil
	})
}

// lock keeps every other session from the tables until release is called.
func (d *database) lock(tables ...string) (release func()) {
	d.t.Helper()
	session, err := d.client.Conn(d.t.Context())
	harness.Check(d.t, err)
	_, err = session.ExecContext(d.t.Context(), d.pick("",
		"BEGIN; LOCK "+strings.Join(tables, ", "), "LOCK TABLES "+strings.Join(tables, " WRITE, ")+" WRITE"))
	harness.Check(d.t, err)
	return func() {
		_, err := session.ExecContext(d.t.Context(), d.pick("", "ROLLBACK", "UNLOCK TABLES"))
		harness.Check(d.t, err)
		harness.Check(d.t, session.Close())
	}
}

func TestALockedTableHoldsOnlyItsPartitions(t *testing.T) {
	on(t, servers, func(_ *testing.T, d *database) {
		d.exec(threeTables)
		d.start(exactlyOnce, props{"lock.timeout.ms": "500"}).wantOnlyBHeld(connect.Unscoped, func() func() { return d.lock("b") })
	})
}

func TestManyLockedTablesCostOneWaitInAll(t *testing.T) {
	on(t, servers, func(t *testing.T, d *database) {
		var tables []string
		for i := range 20 {
			tables = append(tables, fmt.Sprint("t", i))
		}
		task := d.start()
		task.write(task.numbered(tables...)...)
		defer d.lock(tables[1:]...)()

		started := time.Now()
		for range 10 {
			want := make(map[string]int64)
			for i, table := range tables[1:] {
				want[table] = task.offset + 1 + int64(i)
			}
			task.writeHolding(want, task.numbered(tables...)...)
		}
		limit := 10 * 2 * time.Second // one wait in each batch
		if d.product == "mysql" {
			limit = 10 * 19 * time.Second / 2 // its probes take longer, but not the second of its shortest wait
		}
		if took := time.Since(started); took >= limit {
			t.Errorf("10 batches took %v", took)
		}
		d.want("SELECT count(*) FROM t0", "11")
	})
}

func TestADeniedChangeOfATableHoldsOnlyItsPartitions(t *testing.T) {
	on(t, servers, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE a (n int); CREATE TABLE b (n int)")
		task := d.start(props{"connection.user": d.newUser("a", "b")})
		wide, homeless := message{"b", "", `{"n":2,"m":2}`}, message{"c", "", `{"n":3}`}
		task.writeHolding(map[string]int64{"b": 1, "c": 2}, message{"b", "", `{"n":1}`}, wide, homeless, message{"a", "", `{"n":4}`})
		task.wantCursors(nil) // and no error, although the user may not look for them

		d.exec("ALTER TABLE b ADD m int", "CREATE TABLE c (n int)", "GRANT SELECT, INSERT ON c TO "+d.account())
		task.write(wide, homeless)
		d.want("SELECT n FROM a UNION ALL SELECT n FROM b UNION ALL SELECT n FROM c ORDER BY n", "1", "2", "3", "4")
	})
}

func TestACursorTableWithoutLineageTakesItWithNoChange(t *testing.T) {
	on(t, servers, func(t *testing.T, d *database) {
		p := connect.Partition{Topic: "t", TopicID: connect.TopicID{1, 15: 0xff}}
		d.exec(`CREATE TABLE t (n int); CREATE TABLE sinkworker_cursors (connector varchar(200), topic varchar(249), partition_index int,
			next_offset bigint, topic_id text, cluster_id text, owner bigint, version int NOT NULL DEFAULT 1,
			PRIMARY KEY (connector, topic, partition_index))`,
			"INSERT INTO sinkworker_cursors VALUES ('test', 't', 0, 7, '"+p.TopicID.String()+"', 'cluster', 1, 1)")
		task := d.start(exactlyOnce, props{"connection.user": d.newUser("t", "sinkworker_cursors")})
		if resume, err := task.writer.Assign(t.Context(), []connect.Partition{p}); err != nil || resume[p] != 7 {
			t.Fatalf("Assign gave %v, %v", resume, err)
		}
		batch := &connect.Batch{Next: connect.Offsets{p: 20}, Lineage: map[connect.Partition]int32{p: 3}}
		harness.Check(t, task.writer.Write(t.Context(), batch))
		_, err := task.writer.Flush(t.Context(), connect.Checkpoint{Written: batch.Next})
		harness.Check(t, err)
		if got, want := task.cursors(), []connect.Cursor{{Partition: p, ClusterID: "cluster", Next: 20, Lineage: 3}}; !slices.Equal(got, want) {
			t.Errorf("the cursors are %v, want %v", got, want)
		}
	})
}

func TestAWriteThatIsHurriedMidwayLeavesItsRecordsForLater(t *testing.T) {
	on(t, servers, func(t *testing.T, d *database) {
		d.exec(threeTables)
		task := d.start(exactlyOnce, props{"lock.timeout.ms": "60000"})
		task.assign("a", "b")
		task.write(task.numbered("a", "b")...)

		release := d.lock("a")
		batch, hurry, ended := task.batch(task.numbered("a", "b", "a")), make(chan struct{}), make(chan error, 1)
		batch.Hurry = hurry
		go func() { ended <- task.writer.Write(t.Context(), batch) }()
		d.awaitBlocked(d.pick("", "COPY", "INSERT"))
		close(hurry)
		release()
		harness.Check(t, <-ended)
		_, err := task.writer.Flush(t.Context(), connect.Checkpoint{Written: batch.Next})
		harness.Check(t, err)
		task.wantCursors(map[string]int64{"a": 2, "b": 3})
		d.want("SELECT n FROM a UNION ALL SELECT n FROM b ORDER BY n", "0", "1")
	})
}

func TestACancelledWriteLeavesNothingRunningOnTheServer(t *testing.T) {
	on(t, servers, func(t *testing.T, d *database) {
		d.exec(threeTables)
		d.exec(d.pick("",
			`CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(3600); RETURN NEW; END';
			CREATE TRIGGER slow BEFORE INSERT ON b FOR EACH ROW EXECUTE FUNCTION slow()`,
			"CREATE TRIGGER slow BEFORE INSERT ON b FOR EACH ROW SET @slept = SLEEP(3600)"))
		task := d.start()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		batch, ended := task.batch(task.numbered("a", "b")), make(chan error, 1)
		go func() { ended <- task.writer.Write(ctx, batch) }()
		sleepers := "SELECT count(*) FROM " + d.pick("",
			"pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'",
			"information_schema.processlist WHERE db = DATABASE() AND state = 'User sleep'")
		d.await(sleepers, "1")
		cancel()
		if err := <-ended; err == nil {
			t.Error("the write succeeded")
		}
		_ = task.writer.Close() // its connection is gone
		d.await(sleepers, "0")
		d.want("SELECT n FROM a")
	})
}

func TestUnderPartitionScopeAMissingTableOrColumnWaitsForItsRepair(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		p := d.newPipe(exactlyOnce, props{"errors.scope": "partition", "auto.create": "false", "auto.evolve": "false"})
		whole, narrow, missing := p.newTopic("a", 1), p.newTopic("b", 1), p.newTopic("c", 1)
		d.exec(`CREATE TABLE "`+whole+`" (n int, lane text)`, `CREATE TABLE "`+narrow+`" (n int)`)
		for _, topic := range []string{whole, narrow, missing} {
			p.kafka.ProduceNumbered(topic, 0, 10)
		}
		worker := p.startWorker()
		p.awaitHeld(worker, "table", narrow+"-0@0", missing+"-0@0")
		p.kafka.WaitCommitted(p.group, whole)

		d.exec(`CREATE TABLE "`+missing+`" (n int, lane text)`, `ALTER TABLE "`+narrow+`" ADD lane text`)
		for _, topic := range []string{whole, narrow, missing} {
			p.kafka.WaitCommitted(p.group, topic)
			d.want(`SELECT count(*), count(DISTINCT n) FROM "`+topic+`"`, "10|10")
		}
		p.awaitHeld(worker, "")
	})
}
