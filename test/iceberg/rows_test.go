//go:build servers

package iceberg

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestCreatesAndEvolves(t *testing.T) {
	t.Parallel()
	f := newLake(t).feed()
	f.commit(`{"id":1,"later":null,"tags":[],"at":{"x":1}}`, `{"id":2,"later":"é","tags":[1,2.5],"at":{"y":[{"z":true}]}}`)
	f.commit(`{"id":9.99,"never":1}`, `{"id":3,"at":{"y":[{"w":"deep"},null]}}`, `"no fields"`)
	f.wantRejected("would be rounded", "named fields")
	f.verify()
	for _, engine := range []string{"duckdb", "pyiceberg"} {
		f.want(engine, "t", "",
			`{"id":1,"later":null,"tags":null,"at":{"x":1,"y":null}}`,
			`{"id":2,"later":"é","tags":[1.0,2.5],"at":{"x":null,"y":[{"z":true,"w":null}]}}`,
			`{"id":3,"later":null,"tags":null,"at":{"x":null,"y":[{"z":null,"w":"deep"},null]}}`)
	}
}

func TestTypesOfASchema(t *testing.T) {
	t.Parallel()
	record := func(count, payload string) string {
		return `{"schema":{"type":"struct","fields":[{"field":"count","type":"` + count + `"},
			{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}},
			{"field":"at","type":"int64","name":"org.apache.kafka.connect.data.Timestamp"},
			{"field":"local","type":"int64","name":"io.debezium.time.MicroTimestamp"},
			{"field":"day","type":"int32","name":"org.apache.kafka.connect.data.Date"},
			{"field":"clock","type":"int32","name":"org.apache.kafka.connect.data.Time"},
			{"field":"uid","type":"string","name":"uuid"},
			{"field":"sizes","type":"map","keys":{"type":"string"},"values":{"type":"float"}},
			{"field":"unset","type":"boolean","optional":true}]},
			"payload":{"count":` + payload + `,"price":-9.99,"at":1700000000123,"local":1700000000123456,"day":-1,"clock":61001,
			"uid":"01234567-89ab-cdef-0123-456789abcdef","sizes":{"s":1.5}}}`
	}
	f := newLake(t).feed(harness.Props{"iceberg.tables.default-partition-by": "count, truncate(price,100), day, bucket(uid,1), local"})
	f.commit(record("int16", "7"), record("int64", "5000000000"))
	f.wantRejected()
	const rest = `"price":"-9.99","at":"2023-11-14 22:13:20.123000+00:00","local":"2023-11-14 22:13:20.123456","day":"1969-12-31",
		"clock":"00:01:01.001000","uid":"01234567-89ab-cdef-0123-456789abcdef","sizes":[["s",1.5]],"unset":null}`
	f.want("pyiceberg", "t", "price < 0.00", `{"count":7,`+rest, `{"count":5000000000,`+rest)
	f.want("duckdb", "t", "SELECT sum(count)::TEXT AS n, sum(price)::TEXT AS price FROM t WHERE day < '1970-01-01'", `{"n":"5000000007","price":"-19.98"}`)

	f.commit(`{"schema":{"type":"struct","fields":[{"field":"count","type":"int8"}]},"payload":{"count":1}}`)
	f.want("duckdb", "t", "SELECT count FROM t WHERE price IS NULL", `{"count":1}`)

	for range 10 { // enough for manifests to be merged, with their partitions
		f.commit(record("int64", "7"))
	}
	files := ask[json.RawMessage](f.lake, "plan", "t", "count == 7 and price == -9.99 and day == '1969-12-31' and local == '2023-11-14T22:13:20.123456'")
	if len(files) != 11 {
		t.Errorf("a query finds %s, want 11 files", files)
	}
	f.verify()
}

func TestNoValueBecomesAnother(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.create("t", "", "i int", "l long", "f float", "d double", "b boolean", "n decimal(4,2)", "day date", "at timestamptz", "clock time", "u uuid", "x fixed[2]")
	f := l.feed(harness.Props{"iceberg.tables.evolve-schema-enabled": "false"})
	bad := []string{
		`"i":2147483648`, `"l":9.99`, `"l":"x"`, `"l":true`, `"l":1e19`, `"l":{"a":1}`, `"f":16777217`, `"f":0.123456789012`,
		`"d":9007199254740993`, `"b":"yes"`, `"b":2`, `"n":1.234`, `"n":100`, `"day":"2024-01-01T10:00:00Z"`, `"at":"noon"`,
		`"at":"2024-01-01T10:00:00.123456789Z"`, `"at":1700000000123456789`, `"clock":"25:00:00"`, `"u":"12"`, `"x":"AA=="`, `"other":1`,
	}
	var causes []string
	for _, field := range bad {
		f.write("{" + field + "}")
		causes = append(causes, "field "+field[:strings.Index(field, ":")])
	}
	f.commit(`{"i":-2147483648,"l":"12","f":9.99,"d":10,"b":"true","n":99.9,"day":"2024-01-01","at":"2024-01-01 10:00:00+02:00","clock":"10:00:00.5","x":"AAE=","other":null}`)
	f.wantRejected(causes...)
	f.verify()
	f.want("duckdb", "t", "SELECT concat_ws(' ', *COLUMNS(*)) AS row FROM t",
		`{"row":"-2147483648 12 9.99 10.0 true 99.90 2024-01-01 2024-01-01 08:00:00+00 10:00:00.5 \\x00\\x01"}`)
}

func TestPartitionsAndStatistics(t *testing.T) {
	t.Parallel()
	f := newLake(t).feed(harness.Props{
		"iceberg.table.NS.${topic}.partition-by": "place.region, year(a), month(b), day(c), hours(d), bucket(id, 16), truncate(name, 2)",
	})
	row := func(at string, id int, name string) string {
		return fmt.Sprintf(`{"place":{"region":"eu"},"a":%[1]q,"b":%[1]q,"c":%[1]q,"d":%[1]q,"id":%d,"name":%q}`, at, id, name)
	}
	long := strings.Repeat("é", 5) + strings.Repeat("z", 30)
	f.commit(row("2017-11-16T22:31:08Z", 34, "éé"), row("2017-11-16T22:00:00Z", 34, long), row("1969-12-31T23:59:59Z", 34, "x"), `{"extra":5}`)
	f.wantRejected()
	f.verify()

	// That 34 falls in bucket 3 is the example of Iceberg's specification.
	recent := `{"rows":2,"partition":["eu",47,574,17486,419686,3,"éé"]}`
	f.want("plan", "t", "", recent, `{"rows":1,"partition":["eu",-1,-1,-1,-1,3,"x"]}`, `{"rows":1,"partition":[null,null,null,null,null,null,null]}`)
	f.want("plan", "t", "name == '"+long+"'", recent)
	f.want("plan", "t", "name == 'ééü'")
	f.want("plan", "t", "d > '2017-11-16T22:31:09+00:00'")
}

func TestRoutes(t *testing.T) {
	t.Parallel()
	f := newLake(t).feed(harness.Props{
		"iceberg.tables": "NS.ab,NS.b", "iceberg.tables.route-field": "to.name",
		"iceberg.table.NS.ab.route-regex": "a|b", "iceberg.table.NS.b.route-regex": "b",
	})
	f.commit(`{"n":1,"to":{"name":"a"}}`, `{"n":2,"to":{"name":"b"}}`, `{"n":3,"to":{"name":"bb"}}`, `{"n":4}`)
	f.wantRejected("route field")
	f.want("duckdb", "ab", "SELECT n FROM t", `{"n":1}`, `{"n":2}`)
	f.want("duckdb", "b", "SELECT n FROM t", `{"n":2}`)
}

// With no anchor, a task starts from the group's offset, which may be far behind.
func TestDynamicTablesSkipWhatTheyHave(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	props := harness.Props{"iceberg.tables": "", "iceberg.tables.dynamic-enabled": "true", "iceberg.tables.route-field": "to"}
	to := func(table string, n int) string { return fmt.Sprintf(`{"to":"%s.%s","n":%d}`, l.namespace, table, n) }
	first := l.feed(props)
	first.write(to("A", 1), to("b", 2), to("../c", 3))
	l.refuse("/tables/b")
	if first.flush() == nil {
		t.Fatal("a record of a broken table was called durable")
	}
	l.intercept(nil)
	first.wantRejected("not namespace.table")
	cursors, err := first.sink.(connect.CursorStore).Cursors(t.Context(), connect.Task{Connector: "c", Log: slog.Default()})
	if err != nil || len(cursors) != 1 || cursors[0].Next != connect.NoOffset {
		t.Errorf("one table's cursor speaks for the broken one too: %+v, %v", cursors, err)
	}
	l.feed(props).commit(to("A", 1), to("b", 2), to("../c", 3), to("a", 4))
	l.want("duckdb", "a", "SELECT n FROM t", `{"n":1}`, `{"n":4}`)
	l.want("duckdb", "b", "SELECT n FROM t", `{"n":2}`)
}

func TestUpserts(t *testing.T) {
	t.Parallel()
	for name, props := range map[string]harness.Props{
		"plain": {}, "partitioned": {"iceberg.tables.default-partition-by": "v"}, "format 3": {"iceberg.tables.auto-create-props.format-version": "3"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newLake(t).feed(props, harness.Props{"iceberg.tables.cdc-field": "op"})
			f.commit(`{"id":0} =>`, `{"id":1} => {"id":1,"v":"a"}`, `{"id":2,"v":"a"}`, `{"id":1,"v":"b"}`, `{"id":3,"v":"a"}`, `{"id":3} =>`, `{"id":4,"v":"a"}`, `{"id":5,"v":"a"}`)
			f.want("duckdb", "t", "", `{"id":1,"v":"b"}`, `{"id":2,"v":"a"}`, `{"id":4,"v":"a"}`, `{"id":5,"v":"a"}`)
			f.commit(`2 =>`, `{"op":"u","source":{},"after":{"id":1,"v":"c"}}`, `{"op":"d","source":{},"before":{"id":4,"v":null}}`, `{"op":"D","id":5}`,
				`{"id":3,"v":"back"}`, `{"op":"t","source":{}}`, `{"v":"no id"}`, `{"other":1} =>`, `"{\"id\":1}" =>`, `{"id":1,"v":"__debezium_unavailable_value"}`)
			f.commit(`"Struct{id=1}" =>`, `"\"1\"" =>`, `{"id":1,"v":"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="}`, `{"id":1,"v":["__debezium_unavailable_value"]}`)
			f.wantRejected("truncate", "id columns", "id columns", "key.converter", "REPLICA IDENTITY", "key.converter", "key.converter", "REPLICA IDENTITY", "REPLICA IDENTITY")
			for n := range 12 { // enough for manifests to be merged
				f.commit(fmt.Sprintf(`{"id":6,"v":"%d"}`, n))
			}
			f.want("duckdb", "t", "", `{"id":1,"v":"c"}`, `{"id":3,"v":"back"}`, `{"id":6,"v":"11"}`)
		})
	}
}
