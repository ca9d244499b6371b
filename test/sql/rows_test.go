package sql

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestAnUpsertChangesOnlyTheRowOfItsKey(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, email varchar(9) UNIQUE, name text)", "INSERT INTO t VALUES (1, 'a@x', 'Ada')")
		task := d.start(byID)
		task.writeRejecting(map[int]string{1: "email"},
			message{"t", "3", `{"email":"c@x","name":"Cy"}`}, message{"t", "2", `{"email":"a@x","name":"Bob"}`},
			message{"t", "3", `{"email":"d@x","name":"Cyd"}`}, message{"t", "4", `{"email":"c@x","name":"Di"}`})
		task.writeRejecting(map[int]string{0: "email"}, message{"t", "4", `{"email":"a@x"}`})
		task.write(message{"t", "1", `{"email":"a@x","name":"Ada L"}`}, message{"t", "5", `{"email":"e@x","name":"Eve"}`})
		d.want("SELECT * FROM t ORDER BY id", "1|a@x|Ada L", "3|d@x|Cyd", "4|c@x|Di", "5|e@x|Eve")
	})
}

func TestAnUpsertNeedsAnIndexOnItsOwnKey(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE other (id int, n int UNIQUE)", "CREATE TABLE wider (id int, n int, PRIMARY KEY (id, n))")
		for _, table := range []string{"other", "wider"} {
			d.start(byID).wantConfigError("insert.mode", message{table, "1", `{"n":1}`})
		}
	})
}

func TestADeleteIsBadUntilTheConfigSaysWhatItDoes(t *testing.T) {
	on(t, []product{sqlite}, func(_ *testing.T, d *database) {
		row, tombstone := message{"t", "1", `{"n":1}`}, message{"t", "1", ""}
		event := message{"t", "1", `{"op":"d","before":{"n":1},"source":{}}`}
		d.start(props{"insert.mode": "upsert", "pk.mode": "record_key", "pk.fields": "id"}).
			writeRejecting(map[int]string{1: "delete.enabled=false"}, row, tombstone)
		replica := props{"connector.class": debezium, "insert.mode": "upsert", "primary.key.mode": "record_key", "primary.key.fields": "id"}
		d.start(replica).writeRejecting(map[int]string{0: "delete.enabled", 1: "delete.enabled"}, event, tombstone)
		truncate := message{"t", "", `{"op":"t","source":{}}`}
		d.start(replica).writeRejecting(map[int]string{0: "truncate.enabled"}, truncate)
		d.start(replica, props{"delete.enabled": "false", "truncate.enabled": "false"}).write(event, tombstone, truncate)
		d.start().write(tombstone) // a table of inserts has no row for it
		d.want("SELECT * FROM t", "1|1")
	})
}

const placeholder = `{"n":2,"body":"__debezium_unavailable_value"}`

func TestAPlaceholderWithNoOldRowIsBad(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, n int, body text)")
		for _, mode := range []string{"insert", "upsert", "update"} {
			d.start(byID, props{"insert.mode": mode}).writeRejecting(map[int]string{0: "REPLICA IDENTITY"}, message{"t", "1", placeholder})
		}
		d.want("SELECT * FROM t")
	})
}

func TestAChangeOfKeyKeepsUnchangedValues(t *testing.T) {
	on(t, products, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, n int, body text)")
		task := d.start(byID)
		for range 2 { // the second is a replay
			batch := task.batch([]message{
				{"t", "1", `{"n":1,"body":"long"}`}, {"t", "1", ""}, {"t", "7", `{"n":7}`}, {"t", "1", ""}, {"t", "2", placeholder},
			})
			oldKey := connect.MapValue([]connect.Value{connect.StringValue("id"), connect.Int32Value(1)})
			batch.Records[4].Headers = []connect.Header{{Key: "__debezium.oldkey", Data: connect.Data{Value: oldKey}}}
			if err := errors.Join(task.writer.Write(t.Context(), batch), task.flush(batch)); err != nil || len(task.held) > 0 {
				t.Fatal(err, task.held)
			}
			d.want("SELECT * FROM t ORDER BY id", "2|2|long", "7|7|NULL")
		}
	})
}

func (k *task) flush(batch *connect.Batch) error {
	_, err := k.writer.Flush(k.t.Context(), connect.Checkpoint{Written: batch.Next})
	return err
}

func TestOneKeyInTwoSpellings(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		const id = "0a1b2c3d-0000-4000-8000-00000000000f"
		cases := [][3]string{
			{d.pick("TIMESTAMP", "timestamptz", "datetime"), "2030-05-01T02:00:00+02:00", "2030-05-01T00:00:00Z"},
			{"int", "7", "7.0"}, {"decimal(9,2)", "1.50", "1.5"},
		}
		if d.product == "postgres" {
			d.exec("CREATE COLLATION plain (provider = icu, locale = 'und-u-ks-level1', deterministic = false)")
			cases = append(cases, [3]string{"uuid", id, "{" + strings.ToUpper(id) + "}"}, [3]string{"inet", "::1", "0:0::1/128"},
				[3]string{"interval", "PT60M", "PT1H"}, [3]string{"text COLLATE plain", "zoe", "zoë"})
		}
		for i, c := range cases {
			table := fmt.Sprint("t", i)
			d.exec("CREATE TABLE " + table + " (id " + c[0] + " PRIMARY KEY, n int)")
			set := func(key string, n int) message { return message{table, key, fmt.Sprintf(`{"n":%d}`, n)} }
			d.start(byID).write(set(c[1], 1), message{table, c[2], ""})
			d.want("SELECT n FROM " + table)
			for _, mode := range []string{"upsert", "update"} {
				d.start(byID, props{"insert.mode": mode}).write(set(c[1], 1), set(c[2], 2), set(c[1], 3), set(c[2], len(mode)+i))
				d.want("SELECT n FROM "+table, fmt.Sprint(len(mode)+i))
			}
		}
	})
}

func TestARefusalThatEndsTheTransactionBlamesItsRow(t *testing.T) {
	on(t, []product{sqlite}, func(_ *testing.T, d *database) {
		d.exec(`CREATE TABLE t (n int UNIQUE ON CONFLICT ROLLBACK);
			CREATE TRIGGER positive BEFORE INSERT ON t WHEN NEW.n < 0 BEGIN SELECT RAISE(ROLLBACK, 'negative'); END`)
		task := d.start(exactlyOnce)
		task.assign("t")
		task.writeRejecting(map[int]string{1: "negative", 3: "UNIQUE", 5: "negative"},
			values(`{"n":1}`, `{"n":-2}`, `{"n":3}`, `{"n":1}`, `{"n":5}`, `{"n":-6}`)...)
		task.wantCursors(map[string]int64{"t": 6})
		d.want("SELECT n FROM t ORDER BY n", "1", "3", "5")
	})
}

// failNegativeRows makes the table t, whose trigger raises an error that no list of codes has.
func (d *database) failNegativeRows() {
	d.exec("CREATE TABLE t (n int)", d.pick(
		"CREATE TRIGGER odd BEFORE INSERT ON t WHEN NEW.n < 0 BEGIN SELECT json_extract('{}', 'row ' || NEW.n); END",
		`CREATE FUNCTION odd() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN ASSERT NEW.n >= 0, 'row ' || NEW.n; RETURN NEW; END$$;
		CREATE TRIGGER odd BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION odd()`,
		`CREATE TRIGGER odd BEFORE INSERT ON t FOR EACH ROW IF NEW.n < 0 THEN
			SET @text = CONCAT('row ', NEW.n); SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 31001, MESSAGE_TEXT = @text; END IF`))
}

func TestAnUnknownErrorIsARowsFaultOnlyIfOthersPass(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.failNegativeRows()
		task := d.start()
		task.writeRejecting(map[int]string{0: "row -1", 1: "row -2", 3: "row -4"}, values(`{"n":-1}`, `{"n":-2}`, `{"n":3}`, `{"n":-4}`)...)
		task.writeHolding(map[string]int64{"t": 5}, values(`{"n":5}`, `{"n":-6}`, `{"n":-7}`)...)
		task.offset = 5
		task.writeHolding(map[string]int64{"t": connect.NoOffset}, values(`{"n":-6}`)...)
		task.offset = 5
		task.writeRejecting(map[int]string{0: "", 1: ""}, values(`{"n":-6}`, `{"n":-7}`, `{"n":8}`)...)
		d.want("SELECT n FROM t ORDER BY n", "3", "5", "8")
	})
}

func TestTheServersWordsOnARowAreMarked(t *testing.T) {
	on(t, products, func(t *testing.T, d *database) {
		d.failNegativeRows()
		d.exec("CREATE TABLE u (email varchar(9) UNIQUE, ip " + d.pick("text CHECK (ip = '')", "inet", "text CHARACTER SET ascii") + ")")
		ada := message{"u", "", `{"email":"ada@x"}`}
		rejected, err := d.start().try(ada, ada, message{"u", "", `{"ip":"sécret"}`}, message{"t", "", `{"n":-77}`}, message{"t", "", `{"n":1}`})
		if err != nil || len(rejected) != 3 {
			t.Fatal(err, rejected)
		}
		for i, want := range map[int]string{1: "email", 2: "ip", 3: d.pick("SQLITE_ERROR", "P0004", "31001")} {
			before, rest, _ := strings.Cut(rejected[i].Error(), connect.QuoteStart)
			_, after, _ := strings.Cut(rest, connect.QuoteEnd)
			if shown := before + after; !strings.Contains(shown, want) || strings.Contains(shown, "ada@") ||
				strings.Contains(shown, "cret") || strings.Contains(shown, "-77") {
				t.Errorf("the log would show %q, want %q and no value", shown, want)
			}
		}
	})
}

func TestAViewThatCanNeverTakeTheStatementIsAConfigError(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (n int)", "CREATE VIEW sums AS SELECT sum(n) AS n FROM t", "CREATE VIEW plain AS SELECT n FROM t")
		d.start().wantConfigError("table.name.format", message{"sums", "", `{"n":1}`})
		d.start().wantConfigError("auto.evolve", message{"plain", "", `{"n":1,"m":1}`})
	})
}

func TestADottedTopicsErrorSaysHowToRenameIt(t *testing.T) {
	on(t, []product{sqlite}, func(t *testing.T, d *database) {
		for class, want := range map[string]string{confluent: "RegexRouter", aiven: "RegexRouter, or set table.name.normalize=true"} {
			for _, topic := range []string{"erp.eu.sales.items", "erp.sales.items"} {
				task := d.start(props{"connector.class": class})
				task.wantConfigError("table.name.format", message{topic, "", `{"n":1}`})
				if cause := task.held[topic].cause; !strings.HasSuffix(cause.Error(), want) {
					t.Errorf("got %q, want %q at its end", cause, want)
				}
			}
		}
	})
}

// It runs alone, so that the heap is its own.
func TestMemoryDoesNotFollowTheNumberOfShapes(t *testing.T) {
	const columns, records, batchSize = 300, 10_000, 5000
	for name, config := range map[string]props{"insert": nil, "upsert": byID} {
		d, random := sqlite.open(t), rand.New(rand.NewPCG(3, 3))
		definition := "CREATE TABLE t (id int UNIQUE"
		for c := range columns {
			definition += fmt.Sprintf(", c%d int", c)
		}
		d.exec(definition + ")")
		task := d.start(config)
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		for start := 0; start < records; start += batchSize {
			messages := make([]message, batchSize)
			for i := range messages {
				value := `{"c0":1`
				for _, c := range random.Perm(columns - 1)[:5] {
					value += fmt.Sprintf(`,"c%d":%[1]d`, c+1)
				}
				messages[i] = message{"t", fmt.Sprint(start + i), value + "}"}
			}
			task.write(messages...)
			runtime.GC()
			runtime.ReadMemStats(&after)
			if grown := (int64(after.HeapAlloc) - int64(before.HeapAlloc)) >> 20; grown > 60 {
				t.Errorf("%s: the heap has grown by %d MB", name, grown)
			}
		}
		d.want("SELECT sum(c0), min(c7), max(c7), min(c299), max(c299) FROM t", fmt.Sprint(records, "|7|7|299|299"))
	}
}

func (d *database) startNamed(name string, layers ...props) *task {
	d.t.Helper()
	k := d.start(append(layers, exactlyOnce)...)
	k.identity.Connector = name
	_ = k.writer.Close() // it has written nothing
	var err error
	if k.writer, err = k.sink.(connect.Sink).Open(d.t.Context(), k.identity); err != nil {
		d.t.Fatal(err)
	}
	k.offset = k.assign("t")[connect.Partition{Topic: "t"}]
	return k
}

// wantTwin expects the refusal of a connector whose records another has delivered.
func (k *task) wantTwin(other string) {
	k.t.Helper()
	k.writeHolding(map[string]int64{"t": connect.NoOffset}, k.numbered("t")...)
	k.wantCursors(nil)
	cause := k.held["t"].cause
	if connect.ScopeOf(cause) != connect.ConfigScope || !strings.Contains(cause.Error(), `"`+other+`"`) {
		k.t.Fatalf("got %v, want a config error that names %s", cause, other)
	}
}

func TestAConnectorUnderANewNameDeliversNothingTwice(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE beside (n int)", "INSERT INTO beside VALUES (9)")
		old := d.startNamed("old")
		old.write(old.numbered("t", "t")...)
		fanOut := d.startNamed("fan-out", props{"table.name.format": "beside"})
		fanOut.write(fanOut.numbered("t")...)

		d.startNamed("new").wantTwin("old")
		d.exec("DELETE FROM sinkworker_cursors WHERE connector = 'new'", "UPDATE sinkworker_cursors SET connector = 'new' WHERE connector = 'old'")
		adopter := d.startNamed("new")
		adopter.write(adopter.numbered("t")...)
		d.want("SELECT n FROM t ORDER BY n", "0", "1", "2")

		refused := d.startNamed("third")
		refused.wantTwin("new")
		start := connect.Cursor{Partition: connect.Partition{Topic: "t"}, ClusterID: refused.identity.ClusterID}
		harness.Check(d.t, refused.sink.SetCursors(d.t.Context(), refused.identity, []connect.Cursor{start}))
		third := d.startNamed("third")
		third.write(third.numbered("t")...)
		d.want("SELECT n FROM t ORDER BY n", "0", "0", "1", "2")
	})
}

func TestCursorsThatNameNoTableCoverOneThatHasRows(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		old := d.startNamed("old")
		old.write(old.numbered("t", "t")...)
		d.exec("DELETE FROM sinkworker_cursors WHERE partition_index < 0")
		d.startNamed("new").wantTwin("old")
		fanOut := d.startNamed("fan-out", props{"table.name.format": "beside"})
		fanOut.write(fanOut.numbered("t")...)
		d.want("SELECT n FROM beside", "0")
	})
}
