//go:build servers

package sql

import (
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/databases"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// A snapshot goes by the tables' names, so each child here comes before its parent.
var bankTables = []string{
	"CREATE TABLE wallets (id int PRIMARY KEY, balance int NOT NULL, badge int UNIQUE, notes text)",
	`CREATE TABLE payments (id int PRIMARY KEY, wallet int NOT NULL, memo varchar(8) NOT NULL,
		FOREIGN KEY (wallet) REFERENCES wallets (id) ON DELETE CASCADE ON UPDATE CASCADE)`,
	"CREATE TABLE labels (id int PRIMARY KEY, payment int NOT NULL, FOREIGN KEY (payment) REFERENCES payments (id) ON DELETE CASCADE)",
	"CREATE TABLE clock (id int PRIMARY KEY, tick int NOT NULL)",
	"CREATE TABLE drafts (id int PRIMARY KEY)",
}

const (
	wallets = 20

	// bankState is the tick, and then what no transaction changes.
	bankState = `SELECT (SELECT tick FROM clock), (SELECT sum(balance) FROM wallets), (SELECT count(DISTINCT badge) FROM wallets),
		(SELECT count(*) FROM payments) - (SELECT count(*) FROM labels), (SELECT count(*) FROM payments WHERE wallet NOT IN (SELECT id FROM wallets))`
	soundBank, emptyBank = "2000|20|0|0", "NULL|NULL|0|0|0"
)

// bank is a source database and a seeded workload for it.
type bank struct {
	*database
	prefix   string
	random   *rand.Rand
	ids      [wallets]int // by badge
	tick     int
	replicas []*database
}

func newBank(source *database, replicas ...*database) *bank {
	b := &bank{database: source, prefix: harness.Unique("bank"), random: rand.New(rand.NewPCG(18, 1)), replicas: replicas}
	for _, d := range append(replicas, source) {
		for _, table := range bankTables { // SQLite can't drop a NOT NULL
			d.exec(strings.Replace(table, "(8) NOT NULL", "(8)"+d.pick("", " NOT NULL", " NOT NULL"), 1))
		}
	}
	b.exec("CREATE TABLE audit (id int PRIMARY KEY)", "INSERT INTO clock VALUES (1, 0)")
	for i := range b.ids {
		b.ids[i] = -1 - i
		var notes strings.Builder // long enough to be TOASTed
		for range 400 {
			fmt.Fprintf(&notes, "%x", b.random.Uint64())
		}
		b.exec(fmt.Sprintf("INSERT INTO wallets VALUES (%d, 100, %d, '%s'); INSERT INTO payments VALUES (%[1]d, %[1]d, 'first'); INSERT INTO labels VALUES (%[1]d, %[1]d)",
			b.ids[i], i, notes.String()))
	}
	return b
}

func (b *bank) work(transactions int) {
	for range transactions {
		b.tick++
		i := b.random.IntN(wallets)
		j := (i + 1 + b.random.IntN(wallets-1)) % wallets
		var steps string
		switch b.random.IntN(10) {
		case 0: // a unique value moves between rows
			steps = fmt.Sprintf("UPDATE wallets SET badge = NULL WHERE id = {a}; UPDATE wallets SET badge = %d WHERE id = {b}; UPDATE wallets SET badge = %d WHERE id = {a}", i, j)
		case 1:
			steps = "UPDATE wallets SET id = {n} WHERE id = {a}"
		case 2:
			steps = "DELETE FROM payments WHERE wallet = {a}"
		case 3:
			steps = "INSERT INTO drafts VALUES (-{n}); TRUNCATE drafts; INSERT INTO drafts VALUES ({n})"
		case 4:
			b.exec(fmt.Sprintf("INSERT INTO audit VALUES (%d)", -b.tick))
			steps = "INSERT INTO drafts VALUES ({n})"
		default:
			steps = `UPDATE wallets SET balance = balance - 7 WHERE id = {a}; INSERT INTO payments VALUES ({n}, {a}, 'rent');
				INSERT INTO audit VALUES ({n}); INSERT INTO labels VALUES ({n}, {n}); UPDATE wallets SET balance = balance + 7 WHERE id = {b}`
		}
		b.exec(strings.NewReplacer("{a}", strconv.Itoa(b.ids[i]), "{b}", strconv.Itoa(b.ids[j]), "{n}", strconv.Itoa(b.tick)).
			Replace("BEGIN; " + steps + "; UPDATE clock SET tick = {n}; COMMIT"))
		if strings.Contains(steps, "SET badge") {
			b.ids[i], b.ids[j] = b.ids[j], b.ids[i]
		} else if strings.Contains(steps, "SET id") {
			b.ids[i] = b.tick
		}
	}
}

func (b *bank) capture(class string, more props) props {
	host, port, _ := net.SplitHostPort(b.server.Addr)
	return merge(withSchemas, more, props{
		"name": b.prefix, "connector.class": "io.debezium.connector." + class, "topic.prefix": b.prefix,
		"database.hostname": host, "database.port": port, "database.user": databases.User, "database.password": databases.Password,
		"provide.transaction.metadata": "true", "skipped.operations": "none", "column.propagate.source.type": ".*", "poll.interval.ms": "20",
		"topic.creation.default.partitions": "2", "topic.creation.default.replication.factor": "1",
	})
}

func (b *bank) connectors() (list []props) {
	for _, replica := range b.replicas {
		list = append(list, merge(withSchemas, props{
			"name": b.prefix + replica.product, "connector.class": "sql", "connection.url": replica.url + replica.pick("?foreign_keys=true", "", ""),
			"topics.regex": b.prefix + `\..*`, "topics.exclude.pattern": `.*\.audit`, "transactions.topic": b.prefix + ".transaction",
			"table.name.format": "${source.table}", "errors.retry.delay.max.ms": "300",
		}))
	}
	return list
}

// watch reads a replica until the test ends. Each state must be sound, and none older than the last.
func watch(t *testing.T, replica *database) {
	var reading sync.WaitGroup
	t.Cleanup(reading.Wait)
	reading.Go(func() {
		for newest := -1; t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			cells, err := replica.tryCells(bankState)
			if err != nil || newest < 0 && strings.Join(cells[0], "|") == emptyBank {
				continue // a table is being widened, or the snapshot has yet to land
			}
			tick, _ := strconv.Atoi(cells[0][0])
			if strings.Join(cells[0][1:], "|") != soundBank || tick < newest {
				t.Errorf("after tick %d, the replica in %s shows %q", newest, replica.product, cells[0])
				return
			}
			newest = tick
		}
	})
}

func (b *bank) converge(tables ...string) {
	b.t.Helper()
	for _, table := range tables {
		query := "SELECT * FROM " + table + " ORDER BY id"
		for _, replica := range b.replicas {
			replica.await(query, b.rows(query)...)
		}
	}
}

func startMySQLWithBinlog(t harness.T) *databases.Server {
	server, err := databases.StartMySQL(filepath.Join(harness.ToolsDir(t), "mysql-server", "bin", "mysqld"), "log-bin=binlog", "sync-binlog=0")
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, server.Close()) })
	return server
}

func TestReplicasShowOnlyStatesThatTheirSourcesHad(t *testing.T) {
	t.Parallel()
	kafka := harness.SharedKafka(t)
	fromPostgres := newBank(ownPostgres.open(t), postgres.open(t), mariadb.open(t), sqlite.open(t))
	fromMySQL := newBank(onServer("mysql", startMySQLWithBinlog).open(t), postgres.open(t), mysql.open(t))
	banks := []*bank{fromPostgres, fromMySQL}
	var connectors []props
	for _, b := range banks {
		kafka.CreateTopics(1, b.prefix+".transaction")
		connectors = append(connectors, b.connectors()...)
		for _, replica := range b.replicas {
			watch(t, replica)
		}
	}
	work := func(transactions int) {
		for _, b := range banks {
			b.work(transactions)
		}
	}
	converge := func(tables ...string) {
		t.Helper()
		for _, b := range banks {
			b.converge(tables...)
		}
	}
	sources := kafka.StartConnect(props{"offset.flush.interval.ms": "3600000"},
		fromPostgres.capture("postgresql.PostgresConnector", props{"database.dbname": fromPostgres.name, "plugin.name": "pgoutput"}),
		fromMySQL.capture("mysql.MySqlConnector", props{
			"database.server.id": "77", "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
			"schema.history.internal.file.filename": filepath.Join(t.TempDir(), "history"),
		}))
	for _, b := range banks { // a busy machine can pause a snapshot for so long that it seems over
		last := b.prefix + "." + b.pick("", "public", b.name) + ".wallets"
		harness.Eventually(t, "the snapshot reaches "+last, func() bool {
			topics, err := kafka.Admin.ListTopics(kafka.Context(), last)
			return err == nil && topics.Has(last)
		})
		kafka.Consume(last, wallets)
	}
	worker := kafka.StartWorker(merge(quickWorker, props{"task.memory.bytes": "1048576"}), connectors...)
	converge("wallets")
	work(20)
	converge("clock")
	sources.Stop() // it stores its offsets only now, so after a kill it sends all again from here
	sources.Start()

	work(60)
	converge("clock")
	for range 3 {
		work(30)
		worker.Restart()
	}
	work(30)
	sources.Restart()
	work(30)
	for _, b := range banks {
		b.exec(b.pick("", "ALTER TABLE payments ALTER memo TYPE varchar(40), ALTER memo DROP NOT NULL", "ALTER TABLE payments MODIFY memo varchar(40)"),
			"CREATE TABLE late (id int PRIMARY KEY, memo text)",
			// Larger than a batch, with the changes of tables at its end.
			`BEGIN; INSERT INTO drafts SELECT 100000 + 400 * a.badge + 20 * b.badge + c.badge FROM wallets a, wallets b, wallets c WHERE a.badge < 3;
			INSERT INTO late VALUES (1, 'new'); UPDATE payments SET memo = CASE WHEN id % 2 = 0 THEN 'more than eight letters' END; COMMIT`)
	}
	converge("late")
	worker.Restart()
	work(20)
	converge("clock", "wallets", "payments", "labels", "drafts")
	for _, b := range banks {
		kafka.WaitCommitted("connect-"+b.prefix+"postgres", b.prefix+".transaction")
		worker.WaitAnswer("/connectors/"+b.prefix+"postgres/status", `"healthy":true`)
	}

	// The topics alone don't say which rows a truncate took from other partitions, or a cascade in MySQL.
	verified := merge(connectors[0], props{"topics.exclude.pattern": `.*\.(audit|drafts)`})
	harness.StartProcess(t, "verify", harness.Binary(t), "verify",
		"--worker", harness.WriteProps(t, "worker", worker.Props), harness.WriteProps(t, "connector", verified)).Output()
}
