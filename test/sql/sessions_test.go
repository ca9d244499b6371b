//go:build servers

package sql

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/test/internal/databases"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestOnlyTheConfigGivesAPassword(t *testing.T) {
	d := postgres.open(t)
	passwords := harness.WriteFile(t, "pgpass", "*:*:*:*:"+databases.Password+"\n")
	t.Setenv("PGPASSWORD", databases.Password)
	t.Setenv("PGPASSFILE", passwords)
	t.Setenv("PGSERVICEFILE", harness.WriteFile(t, "services", "[own]\npassword="+databases.Password+"\n"))
	t.Setenv("PGSERVICE", "own")
	url, _, _ := strings.Cut(d.url, "&password=")
	d.wantLogin(url, "set connection.password")
	d.wantLogin(url+"&passfile="+passwords, "")

	class, err := newRegistry().Sinks.Find("sql")
	harness.Check(t, err)
	sink, _ := class.Build(props{"connection.url": url, "connection.password": "wrong"})
	if _, err := sink.Open(t.Context(), connect.Task{}); err == nil || !strings.HasPrefix(err.Error(), "password authentication failed") {
		t.Errorf("a wrong password gave %v", err)
	}
}

func TestPostgresRefusesAValueThatItCannotParse(t *testing.T) {
	on(t, []product{postgres}, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, path jsonpath, query tsquery, grid int[])")
		for _, mode := range []string{"insert", "upsert"} {
			for _, value := range []string{`{"path":"((("}`, `{"query":"((("}`, `{"grid":[[[[[[[[1]]]]]]]]}`} {
				d.start(byID, props{"insert.mode": mode}).writeRejecting(map[int]string{0: ""}, message{"t", "1", value})
			}
		}
	})
}

func TestADeleteWhoseKeyTheColumnCannotHoldIsBad(t *testing.T) {
	on(t, mysqls, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (id varchar(9) CHARACTER SET latin1 PRIMARY KEY, n int)")
		d.start(byID).writeRejecting(map[int]string{1: ""}, message{"t", "a", `{"n":1}`}, message{"t", "東京", ""}, message{"t", "b", `{"n":2}`})
		d.want("SELECT n FROM t ORDER BY n", "1", "2")
	})
}

func TestARowInDoubtGetsItsLetterOnceAnotherPasses(t *testing.T) {
	on(t, []product{postgres}, func(t *testing.T, d *database) {
		d.failNegativeRows()
		dead := harness.Unique("dead")
		p := d.newPipe(exactlyOnce, props{
			"table.name.format": "t", "batch.size": "1", "errors.tolerance": "all", "errors.deadletterqueue.topic.name": dead,
		})
		p.kafka.CreateTopics(1, dead)
		topic, worker := p.newTopic("a", 1), p.startWorker()
		p.kafka.ProduceValues(topic, `{"n":1}`)
		p.kafka.WaitCommitted(p.group, topic)
		p.kafka.ProduceValues(topic, `{"n":-2}`)
		p.awaitHeld(worker, "P0004", topic+"-0@1")

		p.kafka.ProduceValues(topic, `{"n":3}`)
		p.kafka.WaitCommitted(p.group, topic)
		d.want("SELECT n FROM t ORDER BY n", "1", "3")
		if letter := p.kafka.Consume(dead, 1)[0]; string(letter.Value) != `{"n":-2}` {
			t.Errorf("the dead letter is %s", letter.Value)
		}
	})
}

func TestARenamedConnectorIsRefusedAtEachStart(t *testing.T) {
	on(t, []product{postgres}, func(_ *testing.T, d *database) {
		p := d.newLedger(nil)
		p.kafka.ProduceNumbered(p.newTopic("a", 2), 0, 10)
		worker := p.startWorker()
		p.awaitLedger(10)
		worker.Stop()
		p.connector["name"] += "-again"
		for range 2 {
			worker = p.startWorker()
			worker.WaitLog("To adopt that cursor")
			worker.Stop()
		}
		d.want("SELECT count(*) FROM ledger", "10")
	})
}

func TestAUsedUpAutoIncrementIsAnOutage(t *testing.T) {
	on(t, mysqls, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (seq tinyint AUTO_INCREMENT PRIMARY KEY, id int UNIQUE, n int)", "INSERT INTO t VALUES (127, 1, 0)")
		d.start(byID).writeHolding(map[string]int64{"t": 1},
			message{"t", "1", `{"n":1}`}, message{"t", "2", `{"n":2}`}, message{"t", "3", `{"n":3}`})
		d.start().writeHolding(map[string]int64{"t": 0}, values(`{"id":4}`, `{"id":5}`)...)
		d.want("SELECT * FROM t", "127|1|1")
	})
}

func TestASequenceThatIsBehindOrPastItsColumnIsAnOutage(t *testing.T) {
	on(t, []product{postgres}, func(_ *testing.T, d *database) {
		d.exec(`CREATE TABLE behind (seq serial PRIMARY KEY, n int); INSERT INTO behind SELECT generate_series(1, 99);
			CREATE SEQUENCE wide START 2147483648; CREATE TABLE past (seq int DEFAULT nextval('wide'), n int)`)
		task := d.start()
		task.writeHolding(map[string]int64{"behind": 0, "past": 1}, task.numbered("behind", "past", "behind", "past")...)
		task.writeRejecting(map[int]string{0: "duplicate"}, message{"behind", "", `{"seq":1}`})
	})
}

func TestTheServersSessionSettingsChangeNoValue(t *testing.T) {
	on(t, []product{ownMariaDB}, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (s text)", "SET GLOBAL init_connect = 'SET NAMES latin1, sql_select_limit = 1, sql_mode = EMPTY_STRING_IS_NULL'")
		d.start(props{"connection.user": d.newUser("t")}).write(values(`{"s":"naïve 東京"}`, `{"s":""}`)...)
		d.want("SELECT s FROM t ORDER BY s", "", "naïve 東京")
	})
}

func TestPostgresReadsNoTimeInItsOwnZone(t *testing.T) {
	on(t, []product{postgres}, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (n serial, at timestamptz)", "ALTER DATABASE "+d.name+" SET timezone = 'Asia/Tokyo'")
		for _, zone := range []string{"UTC", "UTC+2", "America/New_York"} {
			d.start(props{"db.timezone": zone}).write(values(`{"at":"2030/05/01 10:00"}`)...)
		}
		d.start().write(values(`{"at":"May 1 2030 10:00 PST"}`, `{"at":"2030-05-01+05:00"}`, `{"at":"epoch"}`)...)
		d.want("SELECT to_char(at AT TIME ZONE 'UTC', 'HH24') FROM t ORDER BY n", "10", "08", "14", "18", "19", "00")

		d.exec("DROP TABLE t; CREATE TABLE t (n serial, at timetz)")
		d.start(props{"db.timezone": "UTC+2"}).write(values(`{"at":"10:00"}`, `{"at":"10:00 PM"}`, `{"at":1000}`, `{"at":"10:00-05"}`, `{"at":"10:00Z"}`)...)
		d.want("SELECT at::text FROM t ORDER BY n", "10:00:00+02", "22:00:00+02", "00:00:01+02", "10:00:00-05", "10:00:00+00")
	})
}

func TestATriggerThatTheUserCannotListSeesEachChange(t *testing.T) {
	on(t, mysqls, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, n int)", "CREATE TABLE seen (seq serial, n int)",
			"CREATE TRIGGER added AFTER INSERT ON t FOR EACH ROW INSERT INTO seen (n) VALUES (NEW.n)",
			"CREATE TRIGGER changed AFTER UPDATE ON t FOR EACH ROW INSERT INTO seen (n) VALUES (NEW.n)")
		d.start(byID, props{"connection.user": d.newUser("t")}).
			write(message{"t", "1", `{"n":1}`}, message{"t", "1", `{"n":2}`}, message{"t", "1", `{"n":3}`})
		d.want("SELECT n FROM seen ORDER BY seq", "1", "2", "3")
	})
}

func TestAPostgresTargetThatCanNeverTakeTheStatement(t *testing.T) {
	on(t, []product{postgres}, func(_ *testing.T, d *database) {
		d.exec(`CREATE MATERIALIZED VIEW frozen AS SELECT 1 AS id, 1 AS n; CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE, n int);
			CREATE TABLE ruled (id int PRIMARY KEY, n int); CREATE RULE copies AS ON INSERT TO ruled DO ALSO INSERT INTO deferred VALUES (NEW.id)`)
		d.start().wantConfigError("table.name.format", message{"frozen", "", `{"n":1}`})
		for _, table := range []string{"deferred", "ruled"} {
			d.start(byID).wantConfigError("insert.mode", message{table, "1", `{"n":1}`})
		}
	})
}

func TestAnIdentityColumnIsSetOnlyInANewRow(t *testing.T) {
	on(t, []product{postgres}, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (id text PRIMARY KEY, invoice_no int GENERATED ALWAYS AS IDENTITY, n int)")
		for n, mode := range []string{"upsert", "upsert", "update"} {
			d.start(byID, props{"insert.mode": mode}).write(message{"t", "a", fmt.Sprintf(`{"invoice_no":5001,"n":%d}`, n)})
			d.want("SELECT * FROM t", fmt.Sprint("a|5001|", n))
		}
	})
}

func TestAMissingSchemaIsMadeWithItsTable(t *testing.T) {
	on(t, servers, func(_ *testing.T, d *database) {
		record, format := message{d.name + "_eu", "", `{"n":1}`}, props{"table.name.format": "${topic}.orders"}
		d.start(format, props{"auto.create": "false"}).wantConfigError("auto.create", record)
		d.start(format).write(record)
		d.want("SELECT n FROM "+record.topic+".orders", "1")
	})
}

// startPgBouncer returns the address of a pooler of transactions in front of the database.
func (d *database) startPgBouncer() string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(d.t, err)
	address := free.Addr().String()
	harness.Check(d.t, free.Close())
	config := fmt.Sprintf("[databases]\n%s = host=127.0.0.1 port=%s user=%s password=%s\n"+
		"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %s\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n",
		d.name, strings.TrimPrefix(d.server.Addr, "127.0.0.1:"), databases.User, databases.Password, strings.TrimPrefix(address, "127.0.0.1:"))
	if os.Geteuid() == 0 {
		config += "user = nobody\n"
	}
	program, _ := exec.LookPath("pgbouncer")
	harness.StartProcess(d.t, "pgbouncer", cmp.Or(program, "/usr/sbin/pgbouncer"), harness.WriteFile(d.t, "pgbouncer.ini", config)).WaitLog("process up")
	return address
}
