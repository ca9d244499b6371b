package main

import (
	"database/sql"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/databases"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

const shopTables = `CREATE TABLE orders (id bigint PRIMARY KEY, parent bigint, note text);
	CREATE TABLE lines (id bigint PRIMARY KEY, parent bigint REFERENCES orders, note text)`

func (s *scene) startPostgres() *databases.Server {
	server, err := databases.StartPostgres("wal_level=logical", "max_wal_size=8GB")
	harness.Check(s.t, err)
	s.t.Cleanup(func() { harness.Check(s.t, server.Close()) })
	return server
}

func (s *scene) newDatabase(server *databases.Server, name, tables string) *sql.DB {
	db, err := server.CreateDatabase(name)
	harness.Check(s.t, err)
	_, err = db.Exec(tables)
	harness.Check(s.t, err)
	return db
}

func (s *scene) number(db *sql.DB, query string) (n int64) {
	harness.Check(s.t, db.QueryRow(query).Scan(&n))
	return n
}

func replicaSink(url, transactionTopic string) harness.Props {
	const json = "org.apache.kafka.connect.json.JsonConverter"
	return harness.Props{
		"name": harness.Unique("scale"), "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector", "connection.url": url,
		"topics.pattern": `shop\.public\..*`, "transactions.topic": transactionTopic, "collection.name.format": "${source.table}",
		"insert.mode": "upsert", "primary.key.mode": "record_key", "delivery.guarantee": "exactly-once",
		"key.converter": json, "key.converter.schemas.enable": "false", "value.converter": json, "value.converter.schemas.enable": "false",
	}
}

// fillShop writes transactions as Debezium does. Each fourth row is an order, and the others are its lines.
func (s *scene) fillShop(transactions, rows int) {
	s.CreateTopics(1, "shop.transaction")
	s.CreateTopics(2, "shop.public.orders", "shop.public.lines")
	client := s.NewClient(kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.ProducerBatchMaxBytes(128<<10))
	defer client.Close()
	var round []*kgo.Record
	flush := func() {
		harness.Check(s.t, client.ProduceSync(s.Context(), round...).FirstErr())
		round = nil
	}
	mark := func(format string, args ...any) {
		round = append(round, &kgo.Record{Topic: "shop.transaction", Value: fmt.Appendf(nil, format, args...)})
	}
	for n := range transactions {
		xid, first, counts := 700+n, 1+n*rows, map[string]int{}
		mark(`{"status":"BEGIN","id":"%d:%d","event_count":null,"data_collections":null,"ts_ms":1700000000000}`, xid, first)
		for i := range rows {
			id, table := first+i, "lines"
			if i%4 == 0 {
				table = "orders"
			}
			counts[table]++
			round = append(round, &kgo.Record{Topic: "shop.public." + table, Partition: int32(id / 4 % 2), Key: fmt.Appendf(nil, `{"id":%d}`, id), Value: fmt.Appendf(nil,
				`{"before":null,"after":{"id":%[1]d,"parent":%[2]d,"note":"%[3]x"},"source":{"version":"3.7.1.Final","connector":"postgresql","name":"shop",`+
					`"ts_ms":1700000000000,"snapshot":"false","db":"shop","sequence":"[\"%[4]d\",\"%[1]d\"]","schema":"public","table":%[5]q,"txId":%[6]d,"lsn":%[1]d},`+
					`"transaction":{"id":"%[6]d:%[1]d","total_order":%[7]d,"data_collection_order":%[8]d},"op":"c","ts_ms":1700000000000}`,
				id, id-i%4, fmt.Sprint(id*id, id), first, table, xid, i+1, counts[table])})
			if len(round) >= 20_000 {
				flush()
			}
		}
		mark(`{"status":"END","id":"%d:%d","event_count":%d,"data_collections":[{"data_collection":"public.orders","event_count":%d},`+
			`{"data_collection":"public.lines","event_count":%d}],"ts_ms":1700000000000}`, xid, first+rows, rows, counts["orders"], counts["lines"])
	}
	flush()
}

// smallTransactions leaves the foreign key out, since plain upserts can't keep it.
func (s *scene) smallTransactions() {
	rows, server := min(*backlog, 800_000)/4*4, s.startPostgres()
	s.fillShop(rows/4, 4)
	var plain float64
	for i, topic := range []string{"", "shop.transaction"} {
		name := fmt.Sprint("replica", i)
		db := s.newDatabase(server, name, strings.Replace(shopTables, "REFERENCES orders", "", 1))
		w := s.startWorker(replicaSink(server.URL(name), topic))
		await := func(least int) (landed int64) {
			harness.Eventually(s.t, "the rows land", func() bool {
				err := db.QueryRow("SELECT sum(next_offset) FROM sinkworker_cursors WHERE topic LIKE 'shop.public.%'").Scan(&landed)
				return err == nil && landed >= int64(least)
			})
			return landed
		}
		from, start := await(rows/5), time.Now()
		rate := float64(await(rows)-from) / time.Since(start).Seconds()
		if got := s.number(db, "SELECT (SELECT count(*) FROM orders) + (SELECT count(*) FROM lines)"); got != int64(rows) {
			s.t.Fatalf("%d of %d rows landed", got, rows)
		}
		if topic == "" {
			plain = rate
			s.report("plain upserts: %.0f rows/s, %v of CPU", rate, w.CPU())
		} else {
			s.report("transactions of 4 rows: %.0f rows/s (%.0f%%), %v of CPU", rate, 100*rate/plain, w.CPU())
		}
		w.Stop()
	}
}

func (s *scene) largeTransaction() {
	rows, server := min(*backlog, 5_000_000), s.startPostgres()
	s.fillShop(1, rows)
	db := s.newDatabase(server, "replica", shopTables)
	w, start := s.startWorker(replicaSink(server.URL("replica"), "shop.transaction")), time.Now()
	for ; s.number(db, "SELECT count(*) FROM orders WHERE id = 1") == 0; time.Sleep(200 * time.Millisecond) {
		if time.Since(start) > 10*harness.Patience {
			s.t.Fatalf("the transaction did not land: %s", w.Log())
		}
	}
	s.report("%d rows in %v, with a peak of %.0f MB", s.number(db, "SELECT (SELECT count(*) FROM orders) + (SELECT count(*) FROM lines)"),
		time.Since(start).Round(time.Second), megabytes(w.PeakRSS()))
}

// replicaLatency runs from the commit in one database, through Debezium, to a reader of another.
func (s *scene) replicaLatency() {
	const warmUp, measured = 15_000, 15_000
	server := s.startPostgres()
	source, replica := s.newDatabase(server, "shop", shopTables), s.newDatabase(server, "replica", shopTables)
	host, port, _ := net.SplitHostPort(server.Addr)
	s.CreateTopics(1, "shop.transaction", "shop.public.orders", "shop.public.lines")
	sink := replicaSink(server.URL("replica"), "shop.transaction")
	s.startWorker(sink)
	s.NewConnect(harness.StockJVM, nil, harness.Props{
		"name": "shop", "connector.class": "io.debezium.connector.postgresql.PostgresConnector", "topic.prefix": "shop", "plugin.name": "pgoutput",
		"database.hostname": host, "database.port": port, "database.dbname": "shop", "database.user": databases.User, "database.password": databases.Password,
		"provide.transaction.metadata": "true", "poll.interval.ms": "20", "key.converter": sink["key.converter"], "key.converter.schemas.enable": "false",
	}).Start()
	commit := func(id int) {
		_, err := source.Exec(fmt.Sprintf("SET LOCAL synchronous_commit = off; INSERT INTO orders VALUES (%d); INSERT INTO lines VALUES (%[1]d, %[1]d)", id))
		harness.Check(s.t, err)
	}
	landed := func() int { return int(s.number(replica, "SELECT coalesce(max(id), -1) FROM lines")) }
	commit(0)
	harness.Eventually(s.t, "the replica follows", func() bool { return landed() == 0 })

	var committed []time.Time
	var delays []time.Duration
	for start := time.Now(); len(delays) < warmUp+measured; time.Sleep(5 * time.Millisecond) {
		// A source that falls behind must not keep the reader from looking.
		for due := min(int(time.Since(start).Milliseconds()), len(committed)+50, warmUp+measured); len(committed) < due; {
			committed = append(committed, time.Now())
			commit(len(committed))
		}
		for n := landed(); len(delays) < n; {
			delays = append(delays, time.Since(committed[len(delays)]))
		}
		if time.Since(start) > 2*harness.Patience {
			s.t.Fatalf("only %d transactions landed", len(delays))
		}
	}
	delays = delays[warmUp:]
	rate := measured / committed[len(committed)-1].Sub(committed[warmUp]).Seconds()
	s.report("at %.0f transactions/s: median %v, p99 %v, most %v", rate, quantile(delays, 0.5), quantile(delays, 0.99), quantile(delays, 1))
}
