package sql

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestInsertsKeepTheirOrder(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (seq " + d.pick("INTEGER", "serial", "int AUTO_INCREMENT") + " PRIMARY KEY, a int, b text, c int DEFAULT 7)")
		d.start().write(values(`{"a":1}`, `{"b":"x","c":null}`, `{"b":"y","a":3}`, `{"c":4}`, `{"A":5}`)...)
		d.want("SELECT a, b, c FROM t ORDER BY seq", "1|NULL|7", "NULL|x|NULL", "3|y|7", "NULL|NULL|4", "5|NULL|7")
	})
}

func TestUpdateChangesOnlyRowsThatExist(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, a int, b int)", "INSERT INTO t VALUES (1, 0, 0), (2, 0, 0)")
		d.start(byID, props{"insert.mode": "UPDATE"}).writeRejecting(map[int]string{1: "insert.mode", 4: "no row"},
			message{"t", "1", `{"a":1}`}, message{"t", "3", `{"a":3}`}, message{"t", "1", `{"b":2}`},
			message{"t", "2", ""}, message{"t", "2", `{"a":9}`}, message{"t", "1", `{}`})
		d.want("SELECT * FROM t", "1|1|2")
	})
}

func TestKeyModes(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		upsert := props{"insert.mode": "upsert", "key.converter": jsonConverter, "key.converter.schemas.enable": "false"}
		write := func(table string, config props) {
			for range 2 { // the second time, each row is there
				d.start(upsert, config).write(
					message{table, `{"a":1,"b":"x"}`, `{"b":"x","v":1}`}, message{table, `{"a":1,"b":"y"}`, `{"b":"y","v":2}`})
			}
		}
		write("whole", props{"pk.mode": "record_key"})
		d.want("SELECT * FROM whole ORDER BY v", "1|x|1", "1|y|2")
		write("part", props{"pk.mode": "record_key", "pk.fields": "a"})
		d.want("SELECT * FROM part", "1|y|2")
		write("by_value", props{"pk.mode": "record_value", "pk.fields": "v"})
		d.want("SELECT * FROM by_value ORDER BY v", "1|x", "2|y")
		write("all_key", props{"pk.mode": "record_value"})
		d.want("SELECT * FROM all_key ORDER BY v", "x|1", "y|2")
		write("coordinates", props{"pk.mode": "kafka"})
		d.want("SELECT __connect_topic, __connect_partition, __connect_offset, v FROM coordinates ORDER BY v", "coordinates|0|0|1", "coordinates|0|1|2")
		write("by_header", props{"connector.class": debezium, "primary.key.mode": "record_header", "schema.evolution": "basic"})
		d.want("SELECT * FROM by_header", "north|y|2")
	})
}

func TestStringKeysThatLookAlikeStayApart(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		var messages []message
		for i, key := range []string{"a", "A", "a ", "á", "🛒", "🛍", strings.Repeat("k", 700)} {
			messages = append(messages, message{"t", key, fmt.Sprintf(`{"n":%d}`, i)})
		}
		d.start(byID).write(append(messages, message{"t", "A", ""})...)
		d.want("SELECT n FROM t ORDER BY n", "0", "2", "3", "4", "5", "6")
	})
}

func TestTombstonesThatDoNotDelete(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		messages := []message{{"t", "1", `{"n":1}`}, {"t", "1", ""}}
		config := merge(byID, props{"delete.enabled": "false", "auto.create": "true"})
		d.start(config).write(messages...)
		d.start(config, props{"connector.class": confluent}).writeRejecting(map[int]string{1: "delete.enabled"}, messages...)
		d.start(byID).write(message{"never_made", "1", ""})
		d.want("SELECT * FROM t", "1|1")
	})
}

func TestBadRowsAreIsolated(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL, s varchar(3) CHECK (length(s) <= 3))")
		d.start(props{"auto.evolve": "false"}).writeRejecting(
			map[int]string{1: `column "n"`, 3: `table "t"`, 4: "rounded", 5: "", 7: "auto.evolve", 8: "HoistField", 9: "", 10: ""},
			values(`{"id":1,"n":1}`, `{"id":2,"n":"two"}`, `{"id":3,"n":"3"}`, `{"id":1,"n":4}`, `{"id":5,"n":5.5}`,
				`{"id":6,"n":6,"s":"long"}`, `{"id":7,"n":7.0,"spare":null}`, `{"id":8,"n":8,"spare":1}`, `9`, `{"id":10,"n":null}`,
				`{"id":11}`, `{"id":12,"n":12}`)...)
		d.want("SELECT id, n FROM t ORDER BY id", "1|1", "3|3", "7|7", "12|12")
	})
}

func TestABatchOfMostlyBadRows(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (n int CHECK (n % 10 = 0))")
		var messages []message
		want := make(map[int]string)
		for n := range 1000 {
			if messages = append(messages, values(fmt.Sprintf(`{"n":%d}`, n))...); n%10 != 0 {
				want[n] = ""
			}
		}
		d.start().writeRejecting(want, messages...)
		d.want("SELECT count(*), count(DISTINCT n) FROM t", "100|100")
	})
}

// Whatever the sink merges and reorders, the outcome is that of one record at a time.
func TestRandomChangesEndAsIfAppliedInTurn(t *testing.T) {
	on(t, products, func(t *testing.T, d *database) {
		const unchanged = "__debezium_unavailable_value"
		d.exec("CREATE TABLE t (id int PRIMARY KEY, a varchar(4) DEFAULT 'none', n int NOT NULL)")
		task, random := d.start(byID), rand.New(rand.NewPCG(6, 6))
		model := make(map[int][2]string)
		for range 40 {
			var messages []message
			rejected, badOdds := make(map[int]string), []int{8, 1 << 30}[random.IntN(2)]
			for i := range 1 + random.IntN(40) {
				id, a, n := random.IntN(6), strconv.Itoa(random.IntN(1000)), strconv.Itoa(random.IntN(1000))
				row, exists := model[id]
				if !exists {
					row[0] = "none"
				}
				var value string
				switch kind := random.IntN(8); {
				case random.IntN(badOdds) == 0:
					value, rejected[i] = []string{`{"a":"x","n":null}`, `{"a":"x","n":"bad"}`}[kind%2], ""
				case kind == 0:
					delete(model, id)
				case kind == 1 && exists:
					value, model[id] = `{"a":"`+unchanged+`","n":`+n+`}`, [2]string{row[0], n}
				case kind == 2 && exists:
					value, model[id] = `{"a":"`+a+`"}`, [2]string{a, row[1]}
				case kind == 2 && badOdds == 8:
					value, rejected[i] = `{"a":"`+a+`"}`, `column "n"`
				default:
					value, model[id] = `{"a":"`+a+`","n":`+n+`}`, [2]string{a, n}
				}
				messages = append(messages, message{"t", strconv.Itoa(id), value})
			}
			task.writeRejecting(rejected, messages...)
			var want []string
			for _, id := range slices.Sorted(maps.Keys(model)) {
				want = append(want, fmt.Sprintf("%d|%s|%s", id, model[id][0], model[id][1]))
			}
			if d.want("SELECT * FROM t ORDER BY id", want...); t.Failed() {
				t.Fatalf("after %v", messages)
			}
		}
	})
}

func TestAUniqueValueMovesBetweenRows(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, email varchar(9) UNIQUE)")
		d.start(byID).write(message{"t", "1", `{"email":"x"}`}, message{"t", "1", `{"email":"y"}`}, message{"t", "2", `{"email":"x"}`})
		d.want("SELECT * FROM t ORDER BY id", "1|y", "2|x")
	})
}

func TestKeysThatTheDatabaseHoldsEqualStayInOrder(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.exec(d.pick("CREATE TABLE t (id text COLLATE NOCASE PRIMARY KEY, n int)",
			"CREATE EXTENSION citext; CREATE TABLE t (id citext PRIMARY KEY, n int)",
			"CREATE TABLE t (id varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY, n int)"))
		renamed := d.pick("Zoe", "Zoe", "Zoë")
		d.start(byID).write(message{"t", "zoe", `{"n":1}`}, message{"t", "zoe", `{}`}, message{"t", "zoe", ""}, message{"t", renamed, `{"n":2}`})
		d.want("SELECT * FROM t", renamed+"|2")
	})
}

func TestAnUnchangedColumnOfARowThatIsGone(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		const update = `{"n":1,"body":"__debezium_unavailable_value"}`
		d.exec("CREATE TABLE t (id int PRIMARY KEY, n int, body text NOT NULL)")
		// Row 1 is a replay. Row 2 would have to be made up.
		d.start(byID).writeRejecting(map[int]string{1: `column "body"`},
			message{"t", "1", update}, message{"t", "2", update}, message{"t", "1", ""})
		d.want("SELECT * FROM t")
	})
}

func TestADeferredConstraintBlamesItsRow(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		const deferred = " DEFERRABLE INITIALLY DEFERRED"
		d.exec("CREATE TABLE t (id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES t (id)" + d.pick(deferred, deferred, "") + ")")
		d.url += d.pick("?foreign_keys=true", "", "")
		d.start().writeRejecting(map[int]string{1: ""}, values(`{"id":1}`, `{"id":2,"parent":9}`, `{"id":3,"parent":1}`)...)
		d.want("SELECT id FROM t ORDER BY id", "1", "3")
	})
}

func TestAnUpsertNeedsAUniqueIndex(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int, n int)")
		d.start(byID).wantConfigError("insert.mode", message{"t", "1", `{"n":1}`})
	})
}

func TestDebeziumEventsWithoutSchemas(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		event := func(op, before, after string) message {
			return message{"db.all", "", fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":{"table":"Items"}}`, op, before, after)}
		}
		task := d.start(props{
			"connector.class": debezium, "table.name.format": "r_${source.table}", "schema.evolution": "basic", "insert.mode": "upsert",
			"primary.key.mode": "record_value", "primary.key.fields": "id", "delete.enabled": "true", "truncate.enabled": "true",
			"field.exclude.list": "db.all:secret, other:n",
		})
		task.write(event("c", "null", `{"id":1,"n":1,"secret":1}`), event("c", "null", `{"id":2,"n":2}`), event("t", "null", "null"),
			event("c", "null", `{"id":2,"n":3}`), event("c", "null", `{"id":4,"n":4}`), event("m", "null", "null"),
			event("d", `{"id":4}`, "null"), message{"db.all", "4", ""})
		d.want("SELECT * FROM r_Items", "2|3")
	})
}

func TestAnUnwrappedTruncateIsApplied(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		event := func(op, after string) string {
			const row = `"type":"struct","optional":true,"fields":[{"field":"id","type":"int32"}]`
			return `{"schema":{"type":"struct","name":"t.Envelope","fields":[{"field":"before",` + row + `},{"field":"after",` + row + `},` +
				`{"field":"source","type":"struct","fields":[]},{"field":"op","type":"string"}]},` +
				`"payload":{"source":{},"op":"` + op + `","after":` + after + `}}`
		}
		d.start(props{
			"connector.class": debezium, "schema.evolution": "basic", "truncate.enabled": "true", "value.converter": jsonConverter,
			"transforms": "unwrap", "transforms.unwrap.type": "ExtractNewRecordState",
		}).write(values(event("c", `{"id":1}`), event("t", "null"), event("c", `{"id":2}`))...)
		d.want("SELECT * FROM t", "2")
	})
}

func TestOneBatchSpansManyTables(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		var messages []message
		for n := range 3000 {
			messages = append(messages, message{fmt.Sprint("t", n%10), fmt.Sprint(n % 2000), fmt.Sprintf(`{"n":%d,"s":"%0300d"}`, n, n)})
		}
		d.start(byID).write(messages...)
		d.want("SELECT count(*), min(n), max(n) FROM t7", "200|1007|2997")
	})
}
