//go:build servers

package soak

import (
	"database/sql"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

const (
	bankTables = `CREATE TABLE accounts (id bigint PRIMARY KEY, balance bigint, moves bigint) WITH (fillfactor = 10);
		CREATE TABLE transfers (n bigint PRIMARY KEY, payer bigint REFERENCES accounts)`

	accounts, recordsPerTransfer = 1009, 5
)

var bankTopics = []string{"bank.transaction", "bank.public.accounts", "bank.public.transfers"}

// replicaSink has a stream of its own: Debezium's events of a bank, with a transaction for each numbered transfer.
func (w *world) replicaSink() *sink {
	const json = "org.apache.kafka.connect.json.JsonConverter"
	w.kafka.CreateTopics(1, bankTopics[0])
	w.kafka.CreateTopics(2, bankTopics[1:]...)
	s, db := w.onPostgres(bankTables, "transfers", "transfers", &sink{isNew: true, props: harness.Props{
		"topics.pattern": `bank\.public\..*`, "transactions.topic": bankTopics[0], "table.name.format": "${source.table}",
		"key.converter": json, "key.converter.schemas.enable": "false",
	}})
	s.bank = w.kafka.StartLoad(harness.Load{PerSecond: *rate / recordsPerTransfer, CatchesUp: true, Records: new(bank).transfer}, bankTopics[0])
	var reader sync.WaitGroup
	reader.Go(func() { w.readBalances(db) })
	w.t.Cleanup(reader.Wait)
	return s
}

// readBalances wants each state that a reader sees to be one that the bank had, and none to come after a later one.
func (w *world) readBalances(db *sql.DB) {
	var states, before int64
	for ; w.t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
		var balance, moves, transfers int64
		if db.QueryRow("SELECT sum(balance), sum(moves), (SELECT coalesce(max(n) + 1, 0) FROM transfers) FROM accounts").Scan(&balance, &moves, &transfers) != nil {
			continue // it is down, or still empty
		}
		if balance != 0 || moves != 2*transfers || transfers < before {
			w.t.Errorf("the replica shows a balance of %d after %d moves of %d transfers, and had %d before", balance, moves, transfers, before)
			return
		}
		if transfers > before {
			states, before = states+1, transfers
		}
	}
	if w.t.Logf("a reader saw %d states of the replica", states); states == 0 {
		w.t.Fail()
	}
}

type bank [accounts]struct{ balance, moves int64 }

func (b *bank) transfer(n int64, _ *kgo.Record) (records []*kgo.Record) {
	xid, lsn, order := 700+n, 1+4*n, int64(0)
	mark := func(status string, at int64, rest string) {
		records = append(records, &kgo.Record{Topic: bankTopics[0], Value: fmt.Appendf(nil, `{"status":%q,"id":"%d:%d",%s}`, status, xid, at, rest)})
	}
	change := func(table, op, column string, key int64, orderInTable int, rest string) {
		order++
		records = append(records, &kgo.Record{Topic: "bank.public." + table, Partition: int32(key % 2), Key: fmt.Appendf(nil, `{%q:%d}`, column, key), Value: fmt.Appendf(nil,
			`{"before":null,"after":{%[1]q:%[2]d,%[3]s},"source":{"connector":"postgresql","name":"bank","snapshot":"false","db":"bank",`+
				`"sequence":"[\"%[4]d\",\"%[5]d\"]","schema":"public","table":%[6]q,"txId":%[7]d,"lsn":%[5]d},`+
				`"transaction":{"id":"%[7]d:%[5]d","total_order":%[8]d,"data_collection_order":%[9]d},"op":%[10]q}`,
			column, key, rest, lsn, lsn+order, table, xid, order, orderInTable, op)})
	}
	mark("BEGIN", lsn, `"event_count":null,"data_collections":null`)
	payer, amount := n%accounts, 1+n%97
	for i, id := range []int64{payer, (payer + 1 + n/accounts%(accounts-1)) % accounts} {
		account := &b[id]
		account.balance, account.moves, amount = account.balance-amount, account.moves+1, -amount
		change("accounts", "u", "id", id, i+1, fmt.Sprintf(`"balance":%d,"moves":%d`, account.balance, account.moves))
	}
	change("transfers", "c", "n", n, 1, fmt.Sprint(`"payer":`, payer))
	mark("END", lsn+4, `"event_count":3,"data_collections":[{"data_collection":"public.accounts","event_count":2},{"data_collection":"public.transfers","event_count":1}]`)
	return records
}
