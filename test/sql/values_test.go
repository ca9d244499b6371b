package sql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

// valueCase is a value for a column of the user's, which has a type in each of
// SQLite, PostgreSQL and MySQL unless that is "".
type valueCase struct {
	types  [3]string
	schema string // of the field v; "" for none
	json   string
	cell   string // after a "~", what lands only under lossy.values=round
}

func everywhere(name string) [3]string { return [3]string{name, name, name} }

func onServers(name string) [3]string { return [3]string{"", name, name} }

func onPostgres(name string) [3]string { return [3]string{"", name, ""} }

func decimalField(name string, scale int) string {
	return field(name, "bytes", connect.DecimalName) + fmt.Sprintf(`,"parameters":{"scale":"%d"}`, scale)
}

var (
	real32        = [3]string{"", "real", "float"}
	real64        = [3]string{"REAL", "float8", "double"}
	seconds       = [3]string{"", "timestamp(0)", "datetime"}
	micros        = [3]string{"", "timestamp", "datetime(6)"}
	microDuration = field("v", "int64", "io.debezium.time.MicroDuration")
	jsonColumn    = [3]string{"JSON TEXT", "jsonb", "json"}
)

var valueCases = []valueCase{
	{onServers("numeric(10,2)"), "", `1.239`, "~1.24"},
	{onServers("numeric(10,2)"), decimalField("v", 3), `-1.235`, "~-1.24"},
	{onServers("numeric(10,2)"), decimalField("v", 3), `1.230`, "1.23"},
	{onServers("numeric(10,2)"), "", `0.30000000000000004`, "0.30"},
	{onServers("numeric(10,2)"), "", `0.10000000000000001`, "0.10"},
	{onServers("numeric(10,2)"), "", `"1.2300"`, "1.23"},
	{onServers("numeric(10,2)"), "", `"01.23"`, "~1.23"},
	{onServers("numeric(20,2)"), "", `1234567890123456.78`, "1234567890123456.78"},
	{onServers("numeric(20,1)"), "", `1234567890123456.78`, "~1234567890123456.8"},
	{[3]string{"", "numeric(5,-2)", ""}, "", `1250`, "~1300"},
	{[3]string{"", "numeric(5,-2)", ""}, "", `1200`, "1200"},
	{[3]string{"", "", "double(10,2)"}, "", `1.239`, "~1.24"},
	{[3]string{"NUMERIC(10,2)"}, "", `1.239`, "1.239"},
	{[3]string{"NUMERIC"}, "", `"00501"`, "~501"},
	{[3]string{"STRING"}, "", `"Nan"`, "Nan"},
	{[3]string{"DECIMAL(30,20)"}, decimalField("v", 20), `1.00000000000000000001`, "~1"},
	{everywhere("int"), field("v", "double"), `2.5`, "~3"},
	{everywhere("int"), field("v", "double"), `3.0000000000000004`, "3"},
	{everywhere("int"), "", `"501.00"`, "501"},
	{everywhere("int"), "", `"00501"`, "~501"},
	{everywhere("int"), field("v", "string"), `"1e3"`, "~1000"},
	{everywhere("bigint"), "", `"+4712345678"`, "~4712345678"},
	{real32, "", `16777217`, "~1.6777216e+07"},
	{real32, "", `0.50000000001`, "0.5"},
	{real32, "", `1e-60`, "~0"},
	{real64, "", `9007199254740993`, "~9.007199254740992e+15"},
	{real64, "", `1e-400`, "~0"},
	{real64, "", `0.10000000000000001`, "0.1"},
	{everywhere("text"), "", `1234567890123456.78`, "1234567890123456.78"},
	{real64, decimalField("v", 2), `19.99`, "19.99"},
	{onServers("varchar(3)"), "", `"東京都"`, "東京都"},
	{onServers("varchar(3)"), "", `"東京都民"`, "~東京都"},
	{onServers("varchar(3)"), "", `"abc "`, "~abc"},
	{onServers("varchar(3)"), "", `12345`, "~123"},
	{[3]string{"", "", "tinytext"}, "", `"a` + strings.Repeat("東", 85) + `"`, "~a" + strings.Repeat("東", 84)},
	{[3]string{"", "numeric(4,1)[]", ""}, "", `[[1.25,null]]`, "~{{1.3,NULL}}"},
	{onPostgres("numeric(4,1)[]"), "", `"[0:2]={1.25, NULL,1e1}"`, "~[0:2]={1.3,NULL,10.0}"},
	{onPostgres("varchar(3)[]"), "", `"{ a b ,NULL,\"\\\",}\"}"`, `{"a b",NULL,"\",}"}`},
	{onPostgres("varchar(3)[]"), field("v", "string"), `"{\"a\\\"cd\"}"`, `~{"a\"c"}`},
	{onPostgres("float8[]"), "", `"{1e-05}"`, "{1e-05}"},
	{onPostgres("information_schema.yes_or_no[]"), "", `["YES "]`, "~{YES}"}, // a domain
	{onPostgres(`"char"`), "", `"a"`, "a"},
	{onPostgres(`"char"`), "", `"ab"`, "~a"},
	{onPostgres("name"), "", `"` + strings.Repeat("é", 32) + `"`, "~" + strings.Repeat("é", 31)},
	{onPostgres("interval day"), microDuration, `172800000000`, "2 days"},
	{onPostgres("interval day"), microDuration, `172800000001`, "~2 days"},
	{onPostgres("interval day"), "", `"1 day 00:30"`, "~1 day"},
	{onPostgres("interval day"), "", `"P0Y1M2DT0H0M0S"`, "1 mon 2 days"},
	{onPostgres("interval year to month"), microDuration, `34187400000000`, "1 year 1 mon"},
	{onPostgres("interval year"), "", `"13 months"`, "~1 year"},
	{onPostgres("interval hour to minute"), "", `"PT1H2M3S"`, "~01:02:00"},
	{onPostgres("interval hour"), "", `"120 minutes"`, "02:00:00"},
	{onPostgres("interval day to second"), "", `"1 day 00:00:01"`, "1 day 00:00:01"},
	{[3]string{"INTERVAL"}, "", `"007"`, "~7"},
	{[3]string{"INTERVAL"}, "", `"7"`, "7"},
	{[3]string{"TIME"}, "", `"09.30"`, "~9.3"},
	{[3]string{"JSON"}, "", `12345678901234567.5`, "~12345678901234568"},
	{[3]string{"JSON"}, "", `[12345678901234567.5]`, "[12345678901234567.5]"},
	{everywhere("date"), "", `"2024-02-29T00:00:00Z"`, "2024-02-29"},
	{everywhere("date"), "", `"2024-02-29 23:59:59"`, "~2024-02-29"},
	{everywhere("date"), field("v", "int64", connect.TimestampName), `-1`, "~1969-12-31"},
	{[3]string{"", "date", ""}, "", `"Feb 29 2024 10:00"`, "~2024-02-29"},
	{[3]string{"", "timestamp", ""}, "", `"Feb 29 2024 10:00 PST"`, "~2024-02-29 10:00:00"},
	{[3]string{"", "timestamp", ""}, "", `"Thu Feb 29 10:00:00 2024 PST"`, "~2024-02-29 10:00:00"},
	{[3]string{"", "timestamp", ""}, "", `"Thu, 29 Feb 2024 10:00:00 GMT"`, "2024-02-29 10:00:00"},
	{seconds, "", `"20240229T100000+0200"`, "2024-02-29 08:00:00"},
	{everywhere("date"), "", `"20240229T100000"`, "~2024-02-29"},
	{seconds, "", `"2024-02-29 10:00:00 +0200"`, "2024-02-29 08:00:00"},
	{seconds, "", `"2024-12-31T23:59:59.9Z"`, "2024-12-31 23:59:59"},
	{micros, field("v", "int64", "sinkworker.time.EpochMicros"), `1700000000123456`, "2023-11-14 22:13:20.123456"},
	{seconds, field("v", "int64", connect.TimestampName), `-1`, "1969-12-31 23:59:59"},
	{micros, field("v", "int64", "io.debezium.time.NanoTimestamp"), `5999999999`, "1970-01-01 00:00:05.999999"},
	{onServers("time(0)"), field("v", "int64", "io.debezium.time.MicroTime"), `86399999999`, "23:59:59"},
	{onServers("time(1)"), "", `"23:59:59.99"`, "23:59:59.9"},
	{everywhere("time"), field("v", "int64", "io.debezium.time.MicroTime"), `5000000`, "00:00:05"},
	{everywhere("time"), "", `"10:00:00+05:00"`, "05:00:00"},
	{everywhere("time"), "", `"10:00+05"`, "05:00:00"},
	{[3]string{"", "time", ""}, "", `"10:00:00 PST"`, "~10:00:00"},
	{[3]string{"", "time", ""}, "", `"10:00 PM"`, "22:00:00"},
	{[3]string{"", "time", ""}, "", `"2024/02/29 10:00"`, "~10:00:00"},
	{[3]string{"", "money[]", ""}, "", `[12.5]`, "{$12.50}"},
	{[3]string{"", "", "enum('10','20')"}, "", `"20"`, "20"},
	{[3]string{"", "", "enum('10','20')"}, "", `"2"`, "~20"},
	{[3]string{"", "", "set('a','b')"}, "", `"3"`, "~a,b"},
	{everywhere("time"), "", `"2024-02-29T10:00:00Z"`, "~10:00:00"},
	{jsonColumn, "", `"123"`, `"123"`},
	{jsonColumn, field("v", "string"), `"true"`, `"true"`},
	{jsonColumn, field("v", "string"), `"[1]"`, `[1]`},
	{jsonColumn, field("v", "string", "io.debezium.data.Json"), `"123"`, `123`},
	{[3]string{"", "", "year"}, field("v", "int32", "io.debezium.time.Year"), `0`, "0000"},
}

func TestValuesLandWholeOrFollowLossyValues(t *testing.T) {
	on(t, products, func(t *testing.T, d *database) {
		d.verifies = true
		var columns []string
		for i, c := range valueCases {
			if typ := d.pick(c.types[0], c.types[1], c.types[2]); typ != "" {
				columns = append(columns, fmt.Sprintf("c%d %s", i, typ))
			}
		}
		d.exec("CREATE TABLE t (" + strings.Join(columns, ", ") + ")")
		tasks := func(layer props) map[bool]*task {
			return map[bool]*task{false: d.start(layer), true: d.start(withSchemas, layer)}
		}
		rejecting, rounding := tasks(nil), tasks(props{"lossy.values": "round"})
		for i, c := range valueCases {
			typ, column := d.pick(c.types[0], c.types[1], c.types[2]), fmt.Sprint("c", i)
			if typ == "" {
				continue
			}
			record, hasSchema := fmt.Sprintf(`{%q:%s}`, column, c.json), c.schema != ""
			if hasSchema {
				record = typed(record, strings.Replace(c.schema, `"v"`, `"`+column+`"`, 1))
			}
			want, isLossy := strings.CutPrefix(c.cell, "~")
			rejected, err := rejecting[hasSchema].try(values(record)...)
			if err != nil || isLossy != (len(rejected) > 0) || isLossy && !strings.Contains(rejected[0].Error(), "lossy.values=round") {
				t.Errorf("%s into %s: got %v and the rejections %v", c.json, typ, err, rejected)
				continue
			}
			if isLossy {
				task := rounding[hasSchema]
				clear(task.counted)
				if task.write(values(record)...); task.counted["rounded"] != 1 {
					t.Errorf("%s into %s: the warnings count %v", c.json, typ, task.counted)
				}
			}
			selected := d.text(column)
			if c.types == real32 || c.types == real64 { // as Go prints it
				selected = "CAST(" + column + " AS " + d.pick("REAL", "float8", "double") + ")"
			}
			got := d.rows("SELECT " + selected + " FROM t WHERE " + column + " IS NOT NULL")
			if len(got) != 1 || got[0] != want {
				t.Errorf("%s into %s: got %q, want %s", c.json, typ, got, want)
			}
		}
	})
}

func TestADecimalKeyIsOneRowAtAnyScale(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.verifies = true
		d.exec("CREATE TABLE t (id " + d.pick("DECIMAL TEXT", "numeric", "decimal(9,2)") + " PRIMARY KEY, n int)")
		put := func(key string, n int) message { return message{"t", key, fmt.Sprintf(`{"n":%d}`, n)} }
		task := d.start(byID)
		task.write(put("1.50", 1), put("1.05", 2), put("10.00", 3), put("10", 4), put("100.00", 5), put("1", 6))
		task.write(message{"t", "1.5", ""}, message{"t", "1.0", ""}, put("1.050", 7))
		d.want("SELECT id, n FROM t ORDER BY n", "10.00|4", "100.00|5", "1.05|7")
	})
}

func TestAKeyThatWouldChangeOverwritesNoRow(t *testing.T) {
	on(t, products, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, name text)")
		rejected, err := d.start(byID).try(message{"t", "7", `{"name":"Ada"}`}, message{"t", "007", `{"name":"Bond"}`}, message{"t", "+7", ""})
		if err != nil || len(rejected) != 2 || !strings.Contains(rejected[1].Error(), `column "id": the value `+connect.Quote("007")) {
			t.Errorf("got %v and the rejections %v", err, rejected)
		}
		d.want("SELECT * FROM t", "7|Ada")
	})
}

func TestAColumnThatIsWidenedUnderTheSinkGetsWholeValues(t *testing.T) {
	on(t, products[1:], func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (n numeric(5,1), at time(0))")
		task := d.start(props{"lossy.values": "round"})
		task.write(values(`{"n":1.5,"at":"10:00:00.5"}`)...)
		d.exec("ALTER TABLE t " + d.pick("", "ALTER at TYPE time(1)", "MODIFY at time(1)"))
		task.write(values(`{"n":2.5,"at":"10:00:00.5"}`)...)
		d.exec("ALTER TABLE t " + d.pick("", "ALTER n TYPE numeric(5,2)", "MODIFY n numeric(5,2)"))
		task.write(values(`{"n":3.25}`)...)
		d.want("SELECT n, at = '10:00:00.5' FROM t ORDER BY n", "1.50|"+d.pick("", "false", "0"), "2.50|"+d.pick("", "true", "1"), "3.25|NULL")
	})
}

func TestOnlyWhatLandsCountsAsRounded(t *testing.T) {
	on(t, products, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (n int NOT NULL CHECK (n < 10))")
		task := d.start(props{"lossy.values": "round"})
		task.writeRejecting(map[int]string{1: ""}, values(`{"n":1.4}`, `{"n":9.5}`, `{"n":2}`, `{"n":2.5,"new":1}`)...)
		d.want("SELECT n FROM t ORDER BY n", "1", "2", "3")
		if task.counted["rounded"] != 2 {
			t.Errorf("the warnings count %v, want 2 rounded", task.counted)
		}
	})
}

func TestTheSinksOwnColumnsAreWidened(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		required := `"field":"n","type":"int16"`
		first := typed(`{"n":1,"price":1.25,"f":0.5,"at":1}`, required, decimalField("price", 2), field("f", "float"), field("at", "int32", connect.DateName))
		second := typed(`{"n":4000000000,"price":1.239,"f":0.123456789,"at":1000}`,
			field("n", "int64"), decimalField("price", 3), field("f", "double"), field("at", "int64", connect.TimestampName))
		d.start(withSchemas).write(values(first)...)
		d.start(withSchemas, props{"auto.widen": "false"}).writeRejecting(map[int]string{0: ""}, values(second)...)
		d.start(withSchemas, creating, props{"connector.class": confluent}).writeRejecting(map[int]string{0: ""}, values(second)...)
		d.start(withSchemas).write(values(second, typed(`{"n":null}`, field("n", "int64")))...)
		d.want("SELECT n, f, "+d.text("price", "at")+" FROM t WHERE n > 1", "4000000000|0.123456789|1.239|1970-01-01 00:00:01"+d.pick("", "", ".000000"))
		d.want("SELECT count(*), count(n) FROM t", "3|2")
	})
}

func TestSchemalessNumbersKeepTheirDigits(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		task, refused := d.start(creating, props{"connector.class": confluent}), map[int]string{}
		want := []string{"0.30000000000000004", "9007199254740993"}
		if d.product == "sqlite" { // it can't change a REAL column
			refused, want = map[int]string{1: "rounded"}, want[:1]
		}
		task.writeRejecting(refused, values(`{"n":0.30000000000000004}`, `{"n":9007199254740993}`)...)
		d.want("SELECT "+d.pick("n", "n", "TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM n))")+" FROM t ORDER BY t.n", want...)

		task.write(message{"u", "", `{"n":1234567890123456.78}`})
		d.want("SELECT n FROM u", "1234567890123456.78"+d.pick("", "", strings.Repeat("0", 28)))
	})
}

func TestAUsersColumnFollowsOnlyTheSource(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		d.exec("CREATE TABLE t (n smallint NOT NULL, s varchar(3) NOT NULL DEFAULT 'a,''', price numeric(4,1))")
		plain := typed(`{"n":null,"s":"abcd","price":1234.56}`, field("n", "int32"), field("s", "string"), decimalField("price", 2))
		fromDebezium := strings.Replace(plain, `"struct"`, `"struct","name":"shop.public.t.Value"`, 1)
		d.start(withSchemas).writeRejecting(map[int]string{0: ""}, values(plain)...)
		d.start(withSchemas, creating, props{"connector.class": debezium}).writeRejecting(map[int]string{0: ""}, values(fromDebezium)...)
		d.start(withSchemas).write(values(fromDebezium)...)
		d.start(withSchemas, props{"connector.class": aiven, "auto.widen": "true"}).write(values(typed(`{"n":70000}`, field("n", "int32")))...)
		d.want("SELECT n, s, price FROM t ORDER BY s = 'abcd'", "70000|a,'|NULL", "NULL|abcd|1234.56")
	})
}

func TestTheSourcesUnsignedTypeIsHeeded(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		unsigned := field("n", "int64") + `,"parameters":{"__debezium.source.column.type":"BIGINT UNSIGNED"}`
		record := typed(`{"n":-8446744073709551616}`, unsigned)
		d.exec("CREATE TABLE signed (n bigint)")
		d.start(withSchemas).writeRejecting(map[int]string{1: "range"}, message{"t", "", record}, message{"signed", "", record})
		d.want("SELECT n FROM t", "10000000000000000000")
	})
}
