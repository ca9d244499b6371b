//go:build servers

package sql

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/databases"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var (
	postgres = onServer("postgres", harness.Shared(startPostgres))
	mariadb  = onServer("mariadb", harness.Shared(startMariaDB))
	mysql    = onServer("mysql", harness.Shared(startMySQL))

	// These start a server for each test, for faults that other tests would feel.
	ownPostgres = onServer("postgres", startPostgres)
	ownMariaDB  = onServer("mariadb", startMariaDB)

	mysqls   = []product{mariadb, mysql}
	servers  = []product{postgres, mariadb, mysql}
	products = []product{sqlite, postgres, mariadb, mysql}
)

func startPostgres(t harness.T) *databases.Server {
	server, err := databases.StartPostgres("wal_level=logical", "max_connections=200")
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, server.Close()) })
	return server
}

// startMariaDB starts a server that would cut values to fit, if the sink let it.
func startMariaDB(t harness.T) *databases.Server {
	server, err := databases.StartMariaDB("sql-mode=NO_BACKSLASH_ESCAPES", "max-allowed-packet=4M")
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, server.Close()) })
	return server
}

func startMySQL(t harness.T) *databases.Server {
	mysqld := filepath.Join(harness.ToolsDir(t), "mysql-server", "bin", "mysqld")
	server, err := databases.StartMySQL(mysqld, "sql-mode=NO_BACKSLASH_ESCAPES", "max-allowed-packet=4M", "max-connections=300")
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, server.Close()) })
	return server
}

func onServer(name string, get func(harness.T) *databases.Server) product {
	return product{name, func(t testing.TB) *database {
		d := &database{t: t, product: name, server: get(t), name: "d" + harness.Unique("")[1:]}
		var err error
		d.client, err = d.server.CreateDatabase(d.name)
		harness.Check(t, err)
		d.url = d.server.URL(d.name)
		return d
	}}
}

// behindProxy leads the sink, but not the test, through a proxy that can read its requests.
func (d *database) behindProxy() *harness.Proxy {
	proxy := harness.StartProxy(d.t, d.server.Addr)
	d.url = d.plainURL(proxy.Address)
	return proxy
}

func (d *database) plainURL(address string) string {
	return d.server.URLVia(address, d.name) + d.pick("", "&sslmode=disable", "&useSSL=false")
}

// newUser makes the database's one other user, who may use just these tables.
func (d *database) newUser(tables ...string) string {
	d.t.Helper()
	d.exec("CREATE USER " + d.account() + d.pick("", " PASSWORD '", " IDENTIFIED BY '") + databases.Password + "'")
	for _, table := range tables {
		d.exec(`GRANT SELECT, INSERT, UPDATE ON "` + table + `" TO ` + d.account())
	}
	return "u" + d.name
}

func (d *database) account() string { return "u" + d.name + d.pick("", "", "@'127.0.0.1'") }

// await waits until a query gives the rows.
func (d *database) await(query string, want ...string) {
	d.t.Helper()
	harness.Retry(d.t, query, func() error {
		cells, err := d.tryCells(query)
		if got := joinCells(cells); err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("got %.300q, want %.300q", got, want)
		}
		return err
	})
}

// hold runs a statement in a transaction, which keeps its locks until release is called.
func (d *database) hold(statement string) (release func()) {
	d.t.Helper()
	tx, err := d.client.BeginTx(d.t.Context(), nil)
	harness.Check(d.t, err)
	_, err = tx.Exec(statement)
	harness.Check(d.t, err)
	return func() { harness.Check(d.t, tx.Rollback()) }
}

// awaitBlocked waits until a statement that holds the word waits for a lock.
func (d *database) awaitBlocked(word string) {
	d.t.Helper()
	waits := map[string]string{"mariadb": "time_ms > 200", "mysql": "time > 0"}[d.product]
	d.await("SELECT DISTINCT 1 FROM "+d.pick("",
		"pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND query",
		"information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID() AND "+waits+" AND info",
	)+" LIKE '%"+word+"%'", "1")
}

// pipe is one connector on Apache Kafka that writes the topics with a unique prefix.
type pipe struct {
	*database
	kafka         *harness.Kafka
	prefix, group string
	connector     props
}

func (d *database) newPipe(layers ...props) *pipe {
	name := harness.Unique("sql")
	return &pipe{database: d, kafka: harness.SharedKafka(d.t), prefix: name + ".", group: "connect-" + name, connector: merge(props{
		"name": name, "connector.class": "sql", "connection.url": d.url, "topics.regex": name + `\..*`, "errors.retry.delay.max.ms": "300",
	}, merge(layers...))}
}

func (p *pipe) newTopic(name string, partitions int) string {
	p.kafka.CreateTopics(partitions, p.prefix+name)
	return p.prefix + name
}

var quickWorker = props{"offset.flush.interval.ms": "200", "consumer.heartbeat.interval.ms": "300"}

func (p *pipe) startWorker() *harness.Worker { return p.kafka.StartWorker(quickWorker, p.connector) }
