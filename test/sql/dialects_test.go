//go:build servers

package sql

import (
	"strings"
	"testing"
)

func TestTwoNamesThatAreCutToOneAreAnError(t *testing.T) {
	on(t, servers, func(_ *testing.T, d *database) {
		long := strings.Repeat("x", 70)
		first, second := message{long + "a", "", `{"n":1}`}, message{long + "b", "", `{"n":2}`}
		task := d.start()
		task.writeRejecting(map[int]string{1: "would both be"}, first, message{long + "a", "", `{"` + long + `c":1,"` + long + `d":1}`})
		task.wantConfigError("table.name.format", second)
		// A restart has only the table to go by.
		d.start().wantConfigError("table.name.format", second)
		d.start().write(first)
		d.want("SELECT n FROM "+d.pick("", long[:63], long[:64]), "1", "1")
	})
}

func TestPostgresTypes(t *testing.T) {
	on(t, []product{postgres}, func(_ *testing.T, d *database) {
		d.exec(`CREATE TYPE mood AS ENUM ('calm', 'in a hurry'); CREATE DOMAIN code AS varchar(3) CHECK (VALUE <> 'bad');
			CREATE TABLE t (id uuid PRIMARY KEY, doc jsonb, m mood, ms mood[], grid int[], words text[], raw bytea, c code,
				ip inet, span interval, big numeric, twice int GENERATED ALWAYS AS (2) STORED)`)
		const id = "0a1b2c3d-0000-4000-8000-00000000000"
		for _, mode := range []string{"insert", "upsert"} {
			d.exec("TRUNCATE t")
			d.start(byID, props{"insert.mode": mode}).writeRejecting(map[int]string{1: "enum", 2: "too long", 3: "code", 4: "UUID", 5: "", 6: ""},
				message{"t", id + "1", `{"doc":{"a":[1,null]},"m":"calm","ms":["in a hurry"],"grid":[[1,2],[3,null]],` +
					`"words":["a\t\"b\\","NULL",null],"raw":"AP8=","c":"abc","ip":"::1","span":"P1DT2H","big":9007199254740993,"twice":5}`},
				message{"t", id + "2", `{"m":"lost"}`}, message{"t", id + "3", `{"c":"abcd"}`}, message{"t", id + "4", `{"c":"bad"}`},
				message{"t", "5", `{}`}, message{"t", id + "6", `{"words":["\u0000"]}`}, message{"t", id + "7", `{"doc":{"a":"\u0000"}}`})
			d.want("SELECT "+d.text("id", "doc", "m", "ms", "grid", "words", "raw", "c", "ip", "span", "big", "twice")+" FROM t",
				id+`1|{"a": [1, null]}|calm|{"in a hurry"}|{{1,2},{3,NULL}}|{"a`+"\t"+`\"b\\","NULL",NULL}|\x00ff|abc|::1/128|1 day 02:00:00|9007199254740993|2`)
		}
	})
}

func TestAColumnWhoseTypeChangesUnderTheSink(t *testing.T) {
	on(t, servers, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (n bigint NOT NULL)")
		task := d.start()
		task.write(values(`{"n":1}`)...)
		d.exec("ALTER TABLE t " + d.pick("", "ALTER n TYPE double precision", "MODIFY n double NOT NULL"))
		task.write(values(`{"n":2}`)...)
		task.write(values(`{"n":2.5}`)...)
		d.want("SELECT n FROM t ORDER BY n", "1", "2", "2.5")
	})
}

func TestPostgresViewsPartitionsAndSchemas(t *testing.T) {
	on(t, []product{postgres}, func(_ *testing.T, d *database) {
		d.exec(`CREATE SCHEMA other; CREATE TABLE other.t (n int) PARTITION BY RANGE (n);
			CREATE TABLE other.low PARTITION OF other.t FOR VALUES FROM (0) TO (10); CREATE VIEW other.v AS SELECT * FROM other.t`)
		d.url += "&currentSchema=other"
		d.start().writeRejecting(map[int]string{1: "no partition"}, append(values(`{"n":1}`, `{"n":11}`), message{"v", "", `{"n":2}`})...)
		d.want("SELECT n FROM other.low ORDER BY n", "1", "2")
	})
}

func TestMySQLNeverCutsAValueToFit(t *testing.T) {
	on(t, mysqls, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (s varchar(3), e enum('a'), l text CHARACTER SET latin1, u bigint unsigned, big longtext)")
		d.start().writeRejecting(map[int]string{0: "too long", 1: "truncated", 2: "Incorrect string", 3: "range", 4: "bytes", 5: ""}, values(
			`{"s":"abcd"}`, `{"e":"b"}`, `{"l":"山"}`, `{"u":-1}`, `{"big":"`+strings.Repeat("x", 5<<20)+`"}`,
			`{"big":"`+strings.Repeat("'", 4<<20)+`"}`, `{"u":"18446744073709551615"}`, `{"big":"`+strings.Repeat("'", 3<<20)+`"}`)...)
		d.want("SELECT u, length(big) FROM t", "18446744073709551615|NULL", "NULL|3145728")
	})
}

func TestMySQLMakesTheDatabaseIfAsked(t *testing.T) {
	on(t, mysqls, func(_ *testing.T, d *database) {
		d.url = d.server.URL(d.name+"_new") + "&createDatabaseIfNotExist=true"
		d.start().write(values(`{"n":1}`)...)
		d.want("SELECT n FROM "+d.name+"_new.t", "1")
	})
}

func TestExactlyOnceRefusesATableWithoutTransactions(t *testing.T) {
	on(t, mysqls, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (n int) ENGINE = MyISAM")
		d.start(props{"delivery.guarantee": "exactly-once"}).wantConfigError("delivery.guarantee", message{"t", "", `{"n":1}`})
	})
}
