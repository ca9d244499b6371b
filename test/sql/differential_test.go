//go:build servers

package sql

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/databases"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

var (
	differentialSeed = flag.Uint64("seed", 1, "the seed of the differential test's random values")
	differentialRows = flag.Int("rows", 2, "how many random values the differential test tries of each type")
)

// comparison is one source, with a table for each type, and two replicas of it.
type comparison struct {
	types                []sourceType
	source, ours, theirs *database
	records              int
}

// Real Debezium reads each type from PostgreSQL and MySQL. Its records go through
// its own JDBC sink and through ours, into tables like the source's. Our cell has
// to be the source's, as far as the record holds that. With -v, the test lists
// where theirs differs.
func TestAgainstDebeziumsJDBCSink(t *testing.T) {
	t.Parallel()
	comparisons := []*comparison{newComparison(t, ownPostgres, postgresTypes), newComparison(t, mysql, mysqlTypes)}
	var args []string
	for _, c := range comparisons {
		args = append(args, harness.WriteProps(t, "source", c.sourceConfig()), harness.WriteProps(t, "sink", c.sinkConfig()), strconv.Itoa(c.records))
	}
	output := json.NewDecoder(strings.NewReader(harness.JavaIn(t, "jdbc-sink", "Replicate", args...)))
	for _, c := range comparisons {
		messages := make([]message, c.records)
		for i := range messages {
			var r struct{ Topic, Key, Value, Error string }
			harness.Check(t, output.Decode(&r))
			if messages[i] = (message{r.Topic, r.Key, r.Value}); r.Error != "" {
				t.Logf("Debezium's sink refuses a record of %s: %.200s", r.Topic, r.Error)
			}
		}
		c.compare(t, messages)
	}
}

func newComparison(t *testing.T, p product, types []sourceType) *comparison {
	c := &comparison{types: types, source: p.open(t)}
	sameServer := onServer(p.name, func(harness.T) *databases.Server { return c.source.server })
	c.ours, c.theirs = sameServer.open(t), sameServer.open(t)
	random := rand.New(rand.NewPCG(*differentialSeed, 0))
	tables := []string{c.source.pick("", "CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE EXTENSION ltree; "+
		"CREATE TYPE mood AS ENUM ('calm', 'in a hurry'); CREATE DOMAIN price AS numeric(8,2)", "DO 0")}
	var inserts []string
	for i, typ := range types {
		tables = append(tables, fmt.Sprintf("CREATE TABLE t%d (id int PRIMARY KEY, v %s NULL)", i, typ.name))
		literals := append(strings.Split(typ.edges, " | "), "NULL")
		for n := 0; typ.random != nil && n < *differentialRows; n++ {
			literals = append(literals, typ.random(random))
		}
		for id, literal := range literals {
			inserts = append(inserts, fmt.Sprintf("INSERT INTO t%d VALUES (%d, %s)", i, id, literal))
		}
	}
	for _, d := range []*database{c.source, c.ours, c.theirs} {
		d.exec(strings.Join(tables, "; "))
	}
	c.source.exec("BEGIN; " + strings.Join(inserts, "; ") + "; COMMIT")
	c.records = len(inserts)
	return c
}

func (c *comparison) sourceConfig() props {
	d := c.source
	host, port, _ := net.SplitHostPort(d.server.Addr)
	common := props{
		"name": d.name, "topic.prefix": d.product, "snapshot.mode": "initial_only", "column.propagate.source.type": ".*",
		"database.hostname": host, "database.port": port, "database.user": databases.User, "database.password": databases.Password,
		"offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
	}
	if d.product == "postgres" {
		return merge(common, props{
			"connector.class": "io.debezium.connector.postgresql.PostgresConnector", "database.dbname": d.name, "plugin.name": "pgoutput",
		})
	}
	return merge(common, props{
		"connector.class":       "io.debezium.connector.mysql.MySqlConnector",
		"database.include.list": d.name, "database.server.id": "77", "database.connectionTimeZone": "UTC",
		"snapshot.locking.mode": "none", "include.schema.changes": "false", "enable.time.adjuster": "false",
		"schema.history.internal":                                   "io.debezium.relational.history.MemorySchemaHistory",
		"schema.history.internal.store.only.captured.databases.ddl": "true",
	})
}

var toSourceTables = props{"insert.mode": "upsert", "primary.key.mode": "record_key", "collection.name.format": "${source.table}"}

func (c *comparison) sinkConfig() props {
	url, _, _ := strings.Cut(c.theirs.url, "?")
	return merge(toSourceTables, props{
		"name": "theirs", "connection.url": url + c.theirs.pick("", "", "?sessionVariables=sql_mode=STRICT_ALL_TABLES,time_zone='%2B00:00'"),
		"connection.username": databases.User, "connection.password": databases.Password,
		"connection.pool.min_size": "1", "connection.pool.acquire_increment": "1", "flush.max.retries": "0",
	})
}

func (c *comparison) compare(t *testing.T, messages []message) {
	write := func(layer props) {
		task := c.ours.start(withSchemas, toSourceTables, props{"connector.class": debezium}, layer)
		rejected, err := task.try(messages...)
		if err != nil || len(task.held) > 0 {
			t.Fatalf("got %v and the holds %v", err, task.held)
		}
		for i, err := range rejected {
			_, payload, _ := strings.Cut(messages[i].value, `"payload"`)
			t.Errorf("%s: %v refuses %.100s: %v", c.source.product, layer, payload, err)
		}
	}
	for _, mode := range []string{"insert", "upsert"} { // PostgreSQL gets them in different ways
		write(props{"insert.mode": mode})
		for i, typ := range c.types {
			c.compareTable(t, fmt.Sprint("t", i), typ)
		}
	}
	// The tables that the sink makes have other types, which must take each value too.
	write(props{"schema.evolution": "basic", "collection.name.format": "made_${source.table}"})
}

func (c *comparison) compareTable(t *testing.T, table string, typ sourceType) {
	cells := func(d *database) map[string]string {
		byID := make(map[string]string)
		for _, row := range d.cells("SELECT id, " + d.pick("", "v::text", "v") + " FROM " + table) {
			byID[row[0]] = row[1]
		}
		return byID
	}
	ours, theirs := cells(c.ours), cells(c.theirs)
	for id, want := range cells(c.source) {
		report := fmt.Sprintf("%s %s: the source has %.80q, we have %.80q, Debezium's sink has %.80q", c.source.product, typ.name, want, ours[id], theirs[id])
		if left, isKnown := typ.inRecord[want]; isKnown {
			want = left
		}
		if got, landed := ours[id]; !landed || got != want {
			t.Error(report)
		} else if theirs[id] != want {
			t.Log(report)
		}
	}
}
