//go:build servers

package sql

import (
	"encoding/json"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/databases"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// replayShop takes a capture through Apache Kafka and the binary.
func (d *database) replayShop(capture string, layers ...props) {
	p := d.newPipe(layers...)
	var topics []string
	var records []*kgo.Record
	for _, m := range shopMessages(d.t, capture) {
		records = append(records, &kgo.Record{Topic: p.prefix + m.topic, Key: bytesOf(m.key), Value: bytesOf(m.value)})
		if !slices.Contains(topics, p.prefix+m.topic) {
			topics = append(topics, p.prefix+m.topic)
		}
	}
	p.kafka.CreateTopics(1, topics...)
	p.kafka.Produce(records...)
	p.startWorker()
	p.kafka.WaitCommitted(p.group, topics...)
}

func TestShopRebuildsItsSource(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]props{"debezium": byDebezium, "confluent": byConfluent} {
		t.Run(name+" into the source's tables", func(t *testing.T) {
			on(t, []product{postgres}, func(t *testing.T, d *database) {
				d.exec(string(readShop(t, "schema.sql")))
				d.replayShop("records-nulls-kept.jsonl.gz", config)
				d.wantShop(shopSource(t))
			})
		})
		t.Run(name+" into new tables", func(t *testing.T) {
			on(t, products, func(t *testing.T, d *database) {
				d.replayShop("records-nulls-kept.jsonl.gz", config, creating)
				d.wantShop(shopSource(t))
			})
		})
	}
}

// By default Debezium's converter has put a default in place of some nulls.
func TestShopInDebeziumsDefaultOutputLosesNothingMore(t *testing.T) {
	on(t, []product{postgres}, func(t *testing.T, d *database) {
		var lost []struct {
			Table, Column string
			Key           struct{ ID string }
			Records       *string
		}
		harness.Check(t, json.Unmarshal(readShop(t, "lost.json"), &lost))
		source := shopSource(t)
		for _, cell := range lost {
			for _, row := range source[cell.Table] {
				if *row["id"] == cell.Key.ID {
					row[cell.Column] = cell.Records
				}
			}
		}
		d.exec(string(readShop(t, "schema.sql")))
		d.replayShop("records.jsonl.gz", byDebezium)
		d.wantShop(source)
	})
}

func TestReplicasFollowALiveDebeziumSource(t *testing.T) {
	t.Parallel()
	// A server of its own, since a new slot waits for every open transaction.
	source := ownPostgres.open(t)
	kafka, name := harness.SharedKafka(t), harness.Unique("live")
	const long = "(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 300) i)" // so that it is TOASTed
	source.exec("CREATE TABLE items (id bigint PRIMARY KEY, title text DEFAULT 'none', stock int, notes text)",
		"INSERT INTO items SELECT i, 'item ' || i, i, "+long+" FROM generate_series(1, 50) i")

	host, port, _ := net.SplitHostPort(source.server.Addr)
	kafka.StartConnect(nil, merge(withSchemas, props{
		"name": name, "connector.class": "io.debezium.connector.postgresql.PostgresConnector", "topic.prefix": name,
		"database.hostname": host, "database.port": port, "database.dbname": source.name,
		"database.user": databases.User, "database.password": databases.Password, "plugin.name": "pgoutput", "slot.name": name,
		"topic.creation.default.partitions": "2", "topic.creation.default.replication.factor": "1",
	}))
	var replicas []*database
	var connectors []props
	for i, p := range products {
		replica := p.open(t)
		replicas = append(replicas, replica)
		connectors = append(connectors, merge([]props{byDebezium, byConfluent}[i/2], creating, props{
			"name": name + p.name, "connection.url": replica.url, "topics.regex": name + `\.public\..*`,
			"tasks.max": "2", "delivery.guarantee": "exactly-once",
		}))
	}
	kafka.StartWorker(quickWorker, connectors...)
	converge := func(query string) {
		t.Helper()
		for _, replica := range replicas {
			replica.await(query, source.rows(query)...)
		}
	}
	converge("SELECT id, title, stock, notes FROM items ORDER BY id")

	source.exec(strings.Split(`UPDATE items SET stock = -stock WHERE id % 2 = 0;
		UPDATE items SET title = NULL WHERE id % 3 = 0;
		DELETE FROM items WHERE id % 5 = 0;
		UPDATE items SET id = 9007199254740993, notes = 'moved' WHERE id = 1;
		ALTER TABLE items ADD colour text;
		UPDATE items SET colour = 'teal' WHERE id % 7 = 0;
		CREATE TABLE returns (item bigint, reason text, "order" int, PRIMARY KEY (item, reason));
		INSERT INTO returns SELECT id, 'too ' || coalesce(colour, 'plain'), stock FROM items;
		DELETE FROM returns WHERE item < 10`, ";")...)
	converge("SELECT id, title, stock, notes, colour FROM items ORDER BY id")
	converge("SELECT * FROM returns ORDER BY item")
}
