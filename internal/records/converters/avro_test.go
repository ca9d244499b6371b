package converters

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"pgregory.net/rapid"

	"github.com/sinkworker/sinkworker/connect"
)

func avroEncode(t testing.TB, schema, plainJSON string) string {
	t.Helper()
	var v any
	if err := json.Unmarshal([]byte(plainJSON), &v); err != nil {
		t.Fatal(err)
	}
	b, err := avro.MustParse(schema).Encode(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(b)
}

func own(payload string) string { return framed(ownID, payload) }

func TestAvroReadsWhatALibraryWrites(t *testing.T) {
	const schema = `{"type":"record","name":"Row","fields":[{"name":"N","type":"int"},{"name":"L","type":["null","long"]},
		{"name":"M","type":{"type":"map","values":{"type":"array","items":"string"}}},{"name":"Next","type":["null","Row"]}]}`
	type row struct {
		N    int32
		L    *int64
		M    map[string][]string
		Next *row
	}
	c, library := withSchema(t, "Avro", schema, nil), avro.MustParse(schema)
	rapid.Check(t, func(r *rapid.T) {
		var first *row
		for range rapid.IntRange(1, 6).Draw(r, "depth") {
			first = &row{
				rapid.Int32().Draw(r, "n"), rapid.Ptr(rapid.Int64(), true).Draw(r, "l"),
				rapid.MapOf(rapid.String(), rapid.SliceOf(rapid.String())).Draw(r, "m"), first,
			}
		}
		payload, err := library.Encode(first)
		if err != nil {
			r.Fatal(err)
		}
		d, err := convert(t, c, own(string(payload)))
		if err != nil {
			r.Fatal(err)
		}
		want, _ := json.Marshal(first)
		if diff := diffJSON(t, string(want), render(t, d, connect.JSONOptions{})); diff != "" {
			r.Fatal(diff)
		}
	})
}

func checkEnvelope(t *testing.T, c connect.Converter, record, want string) {
	t.Helper()
	d, err := convert(t, c, record)
	if err != nil {
		t.Fatal(err)
	}
	if diff := diffJSON(t, want, render(t, d, connect.JSONOptions{Envelope: true})); diff != "" {
		t.Error(diff)
	}
}

func TestAvroTypesMapAsConfluents(t *testing.T) {
	c := withSchema(t, "Avro", `{"type":"record","name":"Value","namespace":"db","connect.name":"db.orders.Value","fields":[
		{"name":"small","type":[{"type":"int","connect.type":"int16","connect.default":3},"null"],"default":3},
		{"name":"tier","type":["string","null"],"default":"basic"},
		{"name":"region","type":"string","default":"eu"},
		{"name":"invalid","type":"string","default":null},
		{"name":"at","type":{"type":"long","connect.name":"io.debezium.time.MicroTimestamp","connect.version":1}},
		{"name":"either","type":["null","int",{"type":"enum","name":"a.E","symbols":["X"]}]},
		{"name":"pairs","type":{"type":"array","items":{"type":"record","name":"io.confluent.connect.avro.MapEntry",
			"fields":[{"name":"key","type":"int"},{"name":"value","type":"int"}]}}}]}`, nil)
	checkEnvelope(t, c, own("\x02\x02\x00\x00\x02\x04\x00\x02\x02\x04\x00"), `{"schema":{
		"type":"struct","optional":false,"name":"db.orders.Value","fields":[
		{"field":"small","type":"int16","optional":true,"default":3},
		{"field":"tier","type":"string","optional":true},
		{"field":"region","type":"string","optional":false,"default":"eu","parameters":{"io.confluent.connect.avro.field.default":"true"}},
		{"field":"invalid","type":"string","optional":false},
		{"field":"at","type":"int64","optional":false,"name":"io.debezium.time.MicroTimestamp","version":1},
		{"field":"either","type":"struct","optional":true,"name":"io.confluent.connect.avro.Union","fields":[
			{"field":"int","type":"int32","optional":true},
			{"field":"E","type":"string","optional":true,"name":"a.E",
				"parameters":{"io.confluent.connect.avro.Enum":"a.E","io.confluent.connect.avro.Enum.X":"X"}}]},
		{"field":"pairs","type":"map","optional":false,"keys":{"type":"int32","optional":false},"values":{"type":"int32","optional":false}}]},
		"payload":{"small":null,"tier":null,"region":"","invalid":"","at":1,"either":{"int":null,"E":"X"},"pairs":[[1,2]]}}`)
}

func TestAvroLimits(t *testing.T) {
	long := func(n int64) string { return string(binary.AppendVarint(nil, n)) }
	checkExamples(t, withSchema(t, "Avro", `{"type":"array","items":"null"}`, nil),
		example{own(long(-2) + long(0) + long(1) + long(0)), "[null,null,null]"},
		example{own(long(1 << 40)), "error: more values"},
		example{own(long(-1<<63) + long(0)), "error: more values"},
		example{own(strings.Repeat(long(60_000), 1000)), "error: more values"},
	)
	checkExamples(t, withSchema(t, "Avro", `"string"`, nil),
		example{own(long(1 << 50)), "error: ends early"}, example{own(long(-1)), "error: ends early"})
	checkExamples(t, withSchema(t, "Avro", `{"type":"record","name":"N","fields":[{"name":"n","type":["null","N"]}]}`, nil),
		example{own(strings.Repeat("\x02", 900) + "\x00"), strings.Repeat(`{"n":`, 901) + "null" + strings.Repeat("}", 901)},
		example{own(strings.Repeat("\x02", 1_000_000)), "error: 1000 levels"},
		example{own("\x04"), "error: 2 branches"})

	doubling := `"null"`
	for i := range 60 {
		doubling = fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"a","type":%s},{"name":"b","type":"R%d"}]}`,
			i, doubling, max(0, i-1))
	}
	checkExamples(t, withSchema(t, "Avro", doubling, nil), example{own(""), "error: 1000 levels"})
	checkExamples(t, withSchema(t, "Avro", strings.Replace(doubling, `"b","type":"R0"`, `"b","type":"null"`, 1), nil),
		example{own(""), "error: 250000 types"})
}

func TestAvroTimesHaveTheirUnit(t *testing.T) {
	for logical, want := range map[string]string{
		"timestamp-micros": "00:00:05", "timestamp-nanos": "00:00:00.005", "time-micros": "00:00:05",
		"local-timestamp-millis": "01:23:20", "local-timestamp-micros": "00:00:05", "local-timestamp-nanos": "00:00:00.005",
	} {
		c := withSchema(t, "Avro", `["null",{"type":"long","logicalType":"`+logical+`"}]`, nil)
		d, err := convert(t, c, own(string(binary.AppendVarint([]byte{2}, 5_000_000))))
		if got, ok := d.Time(); err != nil || !ok || got.Format("15:04:05.999") != want {
			t.Errorf("%s: got %v, %v", logical, got, err)
		}
	}
}

func TestAvroDropsAndDamagesNothing(t *testing.T) {
	c := withSchema(t, "Avro", `{"type":"record","name":"R","fields":[{"name":"s","type":"string"},{"name":"b","type":"boolean"}]}`, nil)
	checkExamples(t, c,
		example{own("\x02a\x01"), `{"s":"a","b":true}`},
		example{own("\x02a\x01\x00\x00"), "error: 2 bytes follow"},
		example{own("\x02\xe9\x01"), `error: field "s": it is not valid text`},
		example{own("\x02a\x02"), "error: neither 0 nor 1"},
	)
}

func TestAvroFromSchemalessData(t *testing.T) {
	c := withSchema(t, "Avro", `{"type":"record","name":"Anything","namespace":"io.confluent.connect.avro","fields":[
		{"name":"long","type":["null","long"]},{"name":"string","type":["null","string"]},
		{"name":"array","type":["null",{"type":"array","items":"Anything"}]},
		{"name":"map","type":["null",{"type":"array","items":{"type":"record","name":"MapEntry",
			"fields":[{"name":"key","type":"Anything"},{"name":"value","type":"Anything"}]}}]}]}`, nil)
	const seven, a, null = "\x02\x0e\x00\x00\x00", "\x00\x02\x02a\x00\x00", "\x00\x00\x00\x00"
	const list = "\x00\x00\x02\x04" + seven + null + "\x00\x00"
	checkExamples(t, c,
		example{own(seven), "7"},
		example{own(null), "null"},
		example{own("\x00\x00\x00\x02\x02" + a + list + "\x00"), `{"a":[7,null]}`},
		example{own("\x02\x0e\x02\x02a\x00\x00"), "error: more than one value"},
	)
}
