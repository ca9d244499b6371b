//go:build servers

package sql

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func (d *database) newReplica() *pipe {
	p := d.newPipe(props{"table.name.format": "${source.table}", "key.converter": jsonConverter, "key.converter.schemas.enable": "false"})
	p.connector["transactions.topic"] = p.newTopic("transaction", 1)
	return p
}

// transaction returns Debezium's records for inserts, each given as "table id quantity". The END is the last.
func (p *pipe) transaction(n int, inserts ...string) (records []*kgo.Record) {
	counts := map[string]int{}
	for i, insert := range inserts {
		f := strings.Fields(insert)
		counts[f[0]]++
		records = append(records, &kgo.Record{Topic: p.prefix + "public." + f[0], Key: []byte(`{"id":` + f[1] + `}`), Value: fmt.Appendf(nil,
			`{"op":"c","after":{"id":%s,"quantity":%s},"source":{"schema":"public","table":%q},"transaction":{"id":"%d:%[4]d0","total_order":%d,"data_collection_order":%d}}`,
			f[1], f[2], f[0], n, i+1, counts[f[0]])})
	}
	var tables []string
	for table, count := range counts {
		tables = append(tables, fmt.Sprintf(`{"data_collection":"public.%s","event_count":%d}`, table, count))
	}
	return append(records, &kgo.Record{Topic: p.prefix + "transaction", Value: fmt.Appendf(nil,
		`{"status":"END","id":"%d:%[1]d9","event_count":%d,"data_collections":[%s]}`, n, len(inserts), strings.Join(tables, ","))})
}

func TestATransactionWaitsWholeUntilItIsRepairedOrSkipped(t *testing.T) {
	on(t, []product{postgres, mariadb, sqlite}, func(t *testing.T, d *database) {
		const all = "SELECT id FROM stock UNION ALL SELECT id FROM sales ORDER BY id"
		d.exec("CREATE TABLE stock (id int PRIMARY KEY, quantity int CHECK (quantity >= 0))", "CREATE TABLE sales (id int PRIMARY KEY, quantity int)")
		p := d.newReplica()
		stock, name := p.newTopic("public.stock", 1), p.connector["name"]
		p.newTopic("public.sales", 1)
		p.kafka.Produce(p.transaction(1, "stock 1 5", "sales 2 5")...)
		p.kafka.Produce(p.transaction(2, "sales 3 5", "stock 4 -1", "stock 5 1")...)
		p.kafka.Produce(p.transaction(3, "sales 6 5")...)
		worker, status := p.startWorker(), "/connectors/"+name+"/status"
		skip := func(topic, offset string) {
			harness.StartProcess(t, "skip", harness.Binary(t), "skip", name, "--url", worker.URL, "--topic", topic, "--partition", "0", "--offset", offset).Output()
		}

		worker.WaitAnswer(status, `"healthy":false`, "bad record at topic "+stock+", partition 0, offset 1", "whole transaction")
		d.await(all, "1", "2")
		skip(stock, "1")
		d.await(all, "1", "2", "3", "5", "6")

		late, lost := p.transaction(4, "returns 7 1", "sales 8 1"), p.transaction(5, "sales 9 1", "stock 10 1")
		p.kafka.Produce(late[1:]...)
		p.kafka.Produce(lost[1:]...)
		worker.WaitAnswer(status, `"healthy":false`, "transaction 4 waits for event 1 of its 1 in "+p.prefix+"public.returns")
		d.want(all, "1", "2", "3", "5", "6")
		p.newTopic("public.returns", 1)
		p.kafka.Produce(late[0])
		d.await(all, "1", "2", "3", "5", "6", "8")
		worker.WaitAnswer(status, "transaction 5 waits for event 1 of its 1 in "+p.prefix+"public.sales")
		skip(p.prefix+"transaction", "4")
		d.await(all, "1", "2", "3", "5", "6", "8", "10")
		worker.WaitAnswer(status, `"healthy":true`)
		worker.Stop()

		p.kafka.Produce(p.transaction(6, "sales 11 1", "stock 12 1")...)
		worker.Args = append(worker.Args, "--until", "end")
		worker.Start()
		worker.Output()
		d.want(all, "1", "2", "3", "5", "6", "8", "10", "11", "12")
	})
}

func TestARefusedWideningInALargeTransactionMakesABadRecord(t *testing.T) {
	on(t, []product{mariadb}, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE stock (id int PRIMARY KEY, quantity bigint CHECK (quantity > 0))")
		p := d.newReplica()
		p.connector["batch.size"], p.connector["lossy.values"] = "2", "round"
		stock := p.newTopic("public.stock", 1)
		tiny := "0." + strings.Repeat("0", 70) + "1" // MySQL has no decimal for it
		p.kafka.Produce(p.transaction(1, "stock 1 5", "stock 2 5", "stock 3 5", "stock 4 "+tiny)...)
		worker := p.startWorker()
		worker.WaitAnswer("/connectors/"+p.connector["name"]+"/status", "bad record at topic "+stock+", partition 0, offset 3", "whole transaction")
		d.want("SELECT count(*) FROM stock", "0")
		d.exec("ALTER TABLE stock MODIFY quantity bigint")
		d.await("SELECT quantity FROM stock ORDER BY id", "5", "5", "5", "0")
	})
}

func TestSettingsThatBreakTransactionsAreRefusedByName(t *testing.T) {
	t.Parallel()
	p := sqlite.open(t).newReplica()
	worker := p.kafka.StartWorker(nil)
	transform := func(class string, more props) props {
		return merge(props{"transforms": "t", "transforms.t.type": class}, more)
	}
	const builtIn = "org.apache.kafka.connect.transforms."
	for _, c := range []struct {
		key    string
		config props
	}{
		{"tasks.max", props{"tasks.max": "2"}},
		{"delivery.guarantee", props{"delivery.guarantee": "at-least-once"}},
		{"errors.tolerance", props{"errors.tolerance": "all"}},
		{"insert.mode", props{"insert.mode": "insert"}},
		{"pk.mode", props{"pk.mode": "kafka"}},
		{"transactions.topic", props{"connector.class": "file", "file": t.TempDir() + "/out"}},
		{"transforms.t.type", transform("io.debezium.transforms.ExtractNewRecordState", nil)},
		{"transforms.t.type", transform(builtIn+"ReplaceField$Value", props{"transforms.t.exclude": "transaction"})},
		{"transforms.t.type", transform(builtIn+"ExtractField$Value", props{"transforms.t.field": "after"})},
		{"transforms.t.type", transform(builtIn+"Flatten$Value", nil)},
	} {
		code, answer := worker.REST(http.MethodPut, "/connectors/"+p.connector["name"]+"/config", merge(p.connector, c.config))
		if code != http.StatusBadRequest || !strings.Contains(answer, c.key+":") {
			t.Errorf("%v: got %d %s, want a refusal of %s", c.config, code, answer, c.key)
		}
	}

	harmless := transform(builtIn+"ReplaceField$Value", props{"transforms.t.exclude": "ts_ms"})
	p.connector["transactions.topic"] = p.newTopic("wide", 2)
	worker.REST(http.MethodPut, "/connectors/"+p.connector["name"]+"/config", merge(p.connector, harmless))
	worker.WaitAnswer("/connectors/"+p.connector["name"]+"/status", "FAILED", "has 2 partitions")
}
