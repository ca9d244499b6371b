package sql

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestSchemalessJSONMakesAndWidensATable(t *testing.T) {
	on(t, products, func(t *testing.T, d *database) {
		task := d.start()
		task.write(values(`{"id":9007199254740993,"price":10,"later":null}`, `{"id":-1,"ok":true,"tags":["a",{"b":1.5}]}`)...)
		task.write(values(`{"id":3,"price":10.25,"later":"x","ratio":0.5}`)...)
		want := d.pick(
			"id INTEGER, price INTEGER, ok BOOLEAN, tags JSON TEXT, later TEXT, ratio REAL",
			"id bigint, price numeric, ok boolean, tags jsonb, later text, ratio double precision",
			"id bigint, price decimal(65,30), ok tinyint(1), tags "+d.jsonType()+", later longtext, ratio double")
		if got := d.columns("t"); got != want {
			t.Errorf("the columns are %s, want %s", got, want)
		}
		d.want("SELECT id, later, ratio FROM t WHERE price IN (10, 10.25) ORDER BY id", "3|x|0.5", "9007199254740993|NULL|NULL")
		d.want("SELECT "+d.pick(`tags ->> '$[1].b'`, `tags -> 1 ->> 'b'`, `json_value(tags, '$[1].b')`)+" FROM t WHERE ok", "1.5")
	})
}

func TestVendorsMakeNothingUnlessAsked(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.start(props{"connector.class": confluent}).wantConfigError("auto.create", message{"t", "", `{"n":1}`})
		d.start(props{"connector.class": debezium}).wantConfigError("schema.evolution", message{"t", "", `{"n":1}`})
		d.exec("CREATE TABLE t (n int)")
		task := d.start(props{"connector.class": aiven, "insert.mode": "multi"})
		task.writeRejecting(map[int]string{0: `"m"`}, values(`{"n":1,"m":1}`)...)
		d.exec("ALTER TABLE t ADD m int")
		task.write(values(`{"n":2,"m":2}`)...)
		d.start(props{"connector.class": confluent, "fields.whitelist": "m"}).write(values(`{"n":3,"m":3,"o":3}`)...)
		d.want("SELECT * FROM t ORDER BY m", "2|2", "NULL|3")
	})
}

func TestNullsAndDefaults(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		const tier = `it's \ basic`
		record := typed(`{"tier":null}`, field("tier", "string")+`,"default":"it's \\ basic"`)
		for _, class := range []string{"sql", debezium, confluent, aiven} {
			d.start(withSchemas, props{"connector.class": class}).write(values(record)...)
		}
		d.start(withSchemas, props{"connector.class": confluent, "replace.null.with.default": "true"}).write(values(record)...)
		d.exec("INSERT INTO t " + d.pick("DEFAULT VALUES", "DEFAULT VALUES", "VALUES ()"))
		d.want("SELECT tier FROM t", null, null, null, null, tier, tier)
	})
}

func TestAnyNameIsSafe(t *testing.T) {
	on(t, products, func(t *testing.T, d *database) {
		names := []string{`a"b`, "c`d", "e'f", "g?h", `i\`, "j; DROP TABLE t; --", "order", "k.l", "$1", "%s", "Zoë 山田", "/*"}
		row := make(map[string]string)
		for _, name := range names {
			row[name] = name
		}
		value, _ := json.Marshal(row)
		for _, mode := range []string{"insert", "upsert", "update"} {
			task := d.start(byID, props{"insert.mode": mode, "pk.fields": `i"d?`, "table.name.format": "x\"'`?\\${topic}"})
			task.writeRejecting(map[int]string{1: "name"},
				message{"a.b-C", "k'\\", string(value)}, message{"a.b-C", "2", `{"":1}`}, message{"a.b-C", "3", ""})
		}
		for _, name := range names {
			d.want(`SELECT "`+strings.ReplaceAll(name, `"`, `""`)+"\" FROM \"x\"\"'`?\\a.b-C\"", name)
		}
	})
}

func TestDotsInTopics(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		record := message{"shop.public.A-b", "", `{"N":1}`}
		create := props{"auto.create": "true", "schema.evolution": "basic"}
		d.start().write(record)
		d.want(`SELECT "N" FROM "shop.public.A-b"`, "1")
		d.start(create, props{"connector.class": debezium}).write(record)
		d.want(`SELECT n FROM "`+d.pick("shop_public_A-b", "shop_public_a-b", "shop_public_A-b")+`"`, "1")
		d.start(create, props{"connector.class": aiven, "table.name.normalize": "true"}).write(record)
		d.want(`SELECT "N" FROM "shop_public_A_b"`, "1")
		d.start(create, props{"connector.class": confluent}).wantConfigError("table.name.format", record)

		schema := d.pick("main", "public", d.name)
		d.start(props{"table.name.format": schema + ".${topic}"}).write(record)
		d.want(`SELECT count(*) FROM "shop.public.A-b"`, "2")
		d.start(create, props{"connector.class": confluent}).write(message{schema + ".split", "", `{"n":1}`})
		d.want("SELECT n FROM split", "1")

		mapped := d.start(create, props{"connector.class": aiven, "topics.to.tables.mapping": "shop.public.A-b:mapped"})
		mapped.write(record)
		d.want("SELECT * FROM mapped", "1")
		mapped.wantConfigError("topics.to.tables.mapping", message{"t", "", `{"n":1}`})
	})
}

func TestATableThatIsDroppedIsMadeAgain(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		task := d.start()
		task.write(values(`{"n":1}`)...)
		d.exec("DROP TABLE t")
		task.write(values(`{"n":2}`)...)
		d.want("SELECT n FROM t", "2")
	})
}

func TestLogicalTypes(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		const connect, time = "org.apache.kafka.connect.data.", "io.debezium.time."
		record := typed(`{"day":-1,"clock":3723004,"moment":1700000000123,"wall":1700000000123456,"micros":86399999999,
			"zoned":"2024-06-01T12:00:00.000001+02:00","nanos":-1000,"price":"/w==","listed":1700000000000001}`,
			field("day", "int32", connect+"Date"), field("clock", "int32", connect+"Time"), field("moment", "int64", connect+"Timestamp"),
			field("wall", "int64", time+"MicroTimestamp"), field("micros", "int64", time+"MicroTime"),
			field("zoned", "string", time+"ZonedTimestamp"), field("nanos", "int64", time+"NanoTimestamp"),
			field("price", "bytes", connect+"Decimal")+`,"parameters":{"scale":"3"}`, field("listed", "int64"))
		d.start(withSchemas, props{"db.timezone": "America/New_York", "timestamp.fields.list": "listed"}).write(values(record)...)

		padding := d.pick("", "", "000")
		d.want("SELECT "+d.text("day", "micros", "price")+" FROM t", "1969-12-31|23:59:59.999999|-0.001")
		// Debezium's timestamps are wall-clock times, and Connect's are moved to the zone.
		d.want("SELECT "+d.text("wall", "nanos")+" FROM t", "2023-11-14 22:13:20.123456|1969-12-31 23:59:59.999999")
		d.want("SELECT "+d.text("clock", "moment", "listed")+" FROM t",
			"20:02:03.004"+padding+"|2023-11-14 17:13:20.123"+padding+"|2023-11-14 17:13:20.000001")
		d.want("SELECT "+d.text("zoned")+" FROM t",
			d.pick("2024-06-01 06:00:00.000001", "2024-06-01 10:00:00.000001+00", "2024-06-01 06:00:00.000001"))
	})
}

func TestSchemalessValuesBindByTheColumnsType(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (at " + d.pick("TIMESTAMP", "timestamp", "datetime") + ", day date, raw " + d.pick("BLOB", "bytea", "blob") + ", doc json, s text)")
		d.start().writeRejecting(map[int]string{2: "", 3: "9999", 4: "base64"}, values(
			`{"at":"2024-02-29T23:00:00-02:00","day":"2024-02-29","raw":"/wA=","doc":"[1]","s":{"a":null}}`,
			`{"at":1700000000000,"day":19000,"doc":"plain","s":12}`,
			`{"day":"2023-02-29"}`, `{"at":1700000000000000}`, `{"raw":"?"}`)...)
		d.want("SELECT "+d.text("at", "day", "doc")+", raw, s FROM t ORDER BY day",
			`2023-11-14 22:13:20|2022-01-08|"plain"|NULL|12`, `2024-03-01 01:00:00|2024-02-29|[1]|ff00|{"a":null}`)
	})
}
