package transforms

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connect/debezium"
	"github.com/sinkworker/sinkworker/internal/base/toast"
	"github.com/sinkworker/sinkworker/internal/java/tostring"
	"github.com/sinkworker/sinkworker/internal/records/converters"
)

// Agreement with Connect is tested in package preview, from recorded results.
// The tests here hold what differs from Connect on purpose, and the limits.

func testRegistry() *connect.Registry {
	var registry connect.Registry
	converters.Register(&registry)
	Register(&registry)
	return &registry
}

// build makes a transform from its class and then key=value words.
func build(t testing.TB, spec string) (connect.Transform, connect.Problems) {
	t.Helper()
	words, props := strings.Fields(spec), make(map[string]string)
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		props[key] = value
	}
	class, err := testRegistry().Transforms.Find(words[0])
	if err != nil {
		t.Fatal(err)
	}
	return class.Build(props)
}

func mustBuild(t testing.TB, spec string) connect.Transform {
	t.Helper()
	transform, problems := build(t, spec)
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	return transform
}

// record decodes JSON, which has a schema if it starts with one.
func record(t testing.TB, value string) connect.Record {
	t.Helper()
	class, err := testRegistry().Converters.Find("JsonConverter")
	if err != nil {
		t.Fatal(err)
	}
	converter, _ := class.Build(map[string]string{
		"schemas.enable": fmt.Sprint(strings.HasPrefix(value, `{"schema"`)), "replace.null.with.default": "false",
	})
	data, err := converter.Convert(t.Context(), new(connect.Arena), &connect.Encoded{Bytes: []byte(value)})
	if err != nil {
		t.Fatal(err)
	}
	return connect.Record{Topic: "orders", Timestamp: 1700000000000, Value: data}
}

// outcome returns the value's JSON, "dropped", or the error.
func outcome(t testing.TB, spec, value string) string {
	t.Helper()
	r := record(t, value)
	keep, err := mustBuild(t, spec).Apply(new(connect.Arena), &r)
	if err != nil {
		return "error: " + err.Error()
	}
	if !keep {
		return "dropped"
	}
	text, err := r.Value.AppendJSON(nil, connect.JSONOptions{NumericDecimals: true})
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func oneField(schema, value string) string {
	return `{"schema":{"type":"struct","fields":[{"field":"a",` + schema + `}]},"payload":{"a":` + value + `}}`
}

const (
	moneySchema = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`
	dateSchema  = `"type":"int32","name":"org.apache.kafka.connect.data.Date"`
)

func TestValuesThatJavaCorrupts(t *testing.T) {
	for _, tt := range []struct{ spec, value, want string }{
		{"Cast$Value spec=a:int8", `{"a":-128}`, `{"a":-128}`},
		{"Cast$Value spec=a:int8", `{"a":128}`, `error: field "a": the number does not fit in INT8`},
		{"Cast$Value spec=int64", `9223372036854775808.0`, `error: the number does not fit in INT64`},
		{"Cast$Value spec=float32", `1e300`, `error: the number does not fit in FLOAT32`},
		{"Cast$Value spec=boolean", `0.5`, `true`},
		{"Cast$Value spec=a:int8", oneField(moneySchema, "300.25"), `error: field "a": the number does not fit in INT8`},
		{"Cast$Value spec=a:string", oneField(dateSchema, "-1"), `{"a":"1969-12-31"}`},
		{"MaskField$Value fields=a", oneField(moneySchema, "300.25"), `{"a":0.00}`},
		{"MaskField$Value fields=a replacement=1e1", oneField(moneySchema, "300.25"), `{"a":10.00}`},
		{"MaskField$Value fields=a replacement=.125", oneField(moneySchema, "1"), `error: field "a": the replacement ".125" is not a decimal of scale 2`},
		{"MaskField$Value fields=a replacement=300", oneField(`"type":"int8"`, "1"), `error: field "a": INT8 can't be masked with the replacement "300"`},
		{"ReplaceField$Value renames=a:b", `{"a":1,"b":2}`, `error: two fields would be named "b"`},
		{"ReplaceField$Value renames=a:b,b:a", `{"a":1,"b":2}`, `{"b":1,"a":2}`},
		{"ReplaceField$Value renames=x:a", oneField(`"type":"int8"`, "1"), `{"a":1}`},
		{"ReplaceField$Value blacklist=a", `{"a":1,"b":2}`, `{"b":2}`},
		{"ReplaceField$Value whitelist=a", `{"a":1,"b":2}`, `{"a":1}`},
		{"ReplaceField$Value whitelist=a include=b", `{"a":1,"b":2}`, `{"b":2}`},
		{"Flatten$Value", `{"a.b":1,"a":{"b":2}}`, `error: two fields would be named "a.b"`},
		{"SetSchemaMetadata$Value schema.name=n", `{"schema":{"type":"string"},"payload":"x"}`, `"x"`},
		{"TimestampConverter$Value target.type=Date unix.precision=seconds", `9223372036854775807`, "error: " + errTimeRange.Error()},
	} {
		if got := outcome(t, tt.spec, tt.value); got != tt.want {
			t.Errorf("%s on %s:\ngot  %s\nwant %s", tt.spec, tt.value, got, tt.want)
		}
	}
}

func TestNothingBecomesAnotherValueUnasked(t *testing.T) {
	const micros = `"type":"int64","name":"io.debezium.time.MicroTimestamp"`
	check(t, []example{
		{"Cast$Value spec=boolean", `"FALSE"`, `false`},
		{"Cast$Value spec=a:boolean,b:boolean", `{"a":7,"b":0}`, `{"a":true,"b":false}`},
		{"Cast$Value spec=boolean", `"yes"`, "error: " + connect.Quote(`"yes"`) + " is neither true nor false"},
		{"Cast$Value spec=int64", `9007199254740993.0`, `9007199254740993`},
		{"Cast$Value spec=float32", `1e-300`, "error: does not fit"},
		{"Cast$Value spec=a:string", oneField(`"type":"int64","name":"`+connect.TimestampName+`"`, "5"), `{"a":"1970-01-01T00:00:00.005Z"}`},
		{"ExtractField$Value field=row", `{"row":null}`, `null`},
		{"ExtractField$Value field=row", `{"Row":1}`, `error: has no field "row"`},
		{"Flatten$Value replace.null.with.default=true", oneField(`"type":"int8","optional":true,"default":7`, "null"), `{"a":7}`},
		{"MaskField$Value fields=b replace.null.with.default=true", oneField(`"type":"int8","optional":true,"default":7`, "null"), `{"a":7}`},
		{"TimestampConverter$Value field=a target.type=string format=ss.SSSSSS", oneField(micros, "5000123"), `{"a":"05.000123"}`},
		{"TimestampConverter$Value target.type=unix unix.precision=nanoseconds format=ss.SSS", `"05.000123"`, `5000123000`},
		{"TimestampConverter$Value target.type=unix unix.precision=microseconds", `-1`, `-1`},
	})
	r := record(t, oneField(micros, "5000123"))
	_, err := mustBuild(t, "TimestampConverter$Value field=a target.type=Timestamp").Apply(new(connect.Arena), &r)
	if a := r.Value.Value.Items()[0]; err != nil || a.Int() != 5000 || a.Nanos() != 123_000 {
		t.Errorf("got %d ms and %d ns, %v", a.Int(), a.Nanos(), err)
	}
}

func TestOnlyTheNamedFieldIsEdited(t *testing.T) {
	const toSeconds = "TimestampConverter$Value target.type=unix unix.precision=seconds format=yyyy-MM-dd'T'ss.S field="
	const inner = `"type":"struct","optional":true,"fields":[{"field":"b","type":"string"}]`
	check(t, []example{
		{"Cast$Value spec=a:int8", `{"b":1}`, `{"b":1}`},
		{"MaskField$Value fields=a,b", `{"b":1}`, `{"b":0}`},
		{toSeconds + "a", `{"b":1}`, `{"b":1}`},
		{toSeconds + "a", oneField(`"type":"int64","name":"`+connect.TimestampName+`"`, "-1500"), `{"a":-2}`},
		{toSeconds + "u.a", `{"u":{"a":"1970-01-01T07.0"}}`, `{"u":{"a":7}}`},
		{toSeconds + "u.a", `{"u":{"b":1}}`, `{"u":{"b":1}}`},
		{toSeconds + "u.a", `{"u":[]}`, "error: it needs an object"},
		{toSeconds + "u.a", `{"u.a":"1970-01-01T07.0","u":{"a":"x"}}`, `{"u.a":7,"u":{"a":"x"}}`},
		{toSeconds + "a.b", oneField(inner, `{"b":"1970-01-01T07.0"}`), `{"a":{"b":7}}`},
		{toSeconds + "a.b", oneField(inner, "null"), `{"a":null}`},
	})
}

func TestAnUnchangedValueStaysRecognisable(t *testing.T) {
	const text, hstore = `{"a":"` + toast.DefaultText + `"}`, `{"a":{"` + toast.DefaultText + `":"` + toast.DefaultText + `"}}`
	const bytea = `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`
	check(t, []example{
		{"Hash$Value function=md5 field.name=a", text, text},
		{"Cast$Value spec=a:string", oneField(`"type":"bytes"`, bytea), `{"a":` + bytea + `}`},
		{"Compute set.a=upper(value.a)", text, text},
		{"Compute set.a=value.a+'!'", text, text},
		{"Compute set.n=len(value.a)", text, "error: REPLICA IDENTITY FULL"},
		{"Compute set.a=value.a+string(offset)", text, "error: REPLICA IDENTITY FULL"},
		{"Compute set.a=value.a=='" + toast.DefaultText + "'?0:len(value.a)", text, `{"a":0}`},
		{"ChangeCase$Value from=LOWER_UNDERSCORE to=LOWER_CAMEL", hstore, hstore},
		{"ReplaceField$Value include=a.k", hstore, hstore},
		{"MaskField$Value fields=a", text, `{"a":""}`}, // as the real value would be
	})
}

func TestACastThatCutsIsCounted(t *testing.T) {
	for _, tt := range []struct {
		target, value string
		cuts          int
	}{
		{"int8", `{"a":2.9}`, 1}, {"int8", `{"a":2.0}`, 0},
		{"int32", oneField(moneySchema, "300.25"), 1}, {"int32", oneField(moneySchema, "300"), 0},
		{"float32", `{"a":16777217}`, 1}, {"float32", `{"a":0.1}`, 0}, {"float32", `{"a":0.123456789}`, 1},
		{"float64", `{"a":"9007199254740993"}`, 1}, {"float64", `{"a":"0.10"}`, 0}, {"float64", `{"a":"1e3"}`, 0},
		{"float64", `{"a":1234567890123456.78}`, 1}, {"int64", `{"a":9007199254740993.5}`, 1},
	} {
		transform, r, cuts := mustBuild(t, "Cast$Value spec=a:"+tt.target), record(t, tt.value), 0
		transform.(connect.Warner).WarnWith(func(w connect.Warning) { cuts += w.Count })
		if _, err := transform.Apply(new(connect.Arena), &r); err != nil || cuts != tt.cuts {
			t.Errorf("%+v: got %d, %v", tt, cuts, err)
		}
	}
}

func TestATruncatePassesTheTransformsOfRows(t *testing.T) {
	r := record(t, event("null", "null", "t"))
	for _, spec := range []string{
		"ExtractNewRecordState", "ValueToKey fields=id", "ExtractField$Value field=id", "MaskField$Key fields=id", "RegexRouter regex=.* replacement=t",
	} {
		if keep, err := mustBuild(t, spec).Apply(new(connect.Arena), &r); !keep || err != nil {
			t.Fatalf("%s: got %v, %v", spec, keep, err)
		}
	}
	if !debezium.IsUnwrappedTruncate(&r) || r.Topic != "t" {
		t.Errorf("got %s in %s", tostring.Append(nil, r.Value), r.Topic)
	}
	check(t, []example{{"ExtractNewRecordState", event("null", "null", "d"), "null"}})
}

func event(before, after, op string) string {
	const row = `"type":"struct","optional":true,"fields":[{"field":"id","type":"int32"},{"field":"to","type":"string","optional":true,"default":"x"}]`
	return `{"schema":{"type":"struct","name":"shop.Envelope","fields":[{"field":"before",` + row + `},{"field":"after",` + row + `},` +
		`{"field":"source","type":"struct","fields":[{"field":"table","type":"string"}]},{"field":"op","type":"string"}]},` +
		`"payload":{"before":` + before + `,"after":` + after + `,"source":{"table":"users"},"op":"` + op + `"}}`
}

func TestOldDebeziumKeys(t *testing.T) {
	const rewritten = `{"id":1,"to":"a","__deleted":"true"`
	for _, tt := range []struct{ keys, onDelete, onTombstone string }{
		{"drop.tombstones=false", "dropped", "null"},
		{"drop.tombstones=true", "dropped", "dropped"},
		{"delete.handling.mode=none", "null", "dropped"},
		{"delete.handling.mode=rewrite drop.tombstones=false", rewritten + "}", "null"},
		{"delete.handling.mode=rewrite add.source.fields=table", rewritten + `,"__table":"users"}`, "dropped"},
		{"drop.tombstones=false delete.tombstone.handling.mode=drop", "dropped", "dropped"},
	} {
		spec := "io.debezium.transforms.UnwrapFromEnvelope " + tt.keys
		onDelete, onTombstone := outcome(t, spec, event(`{"id":1,"to":"a"}`, "null", "d")), outcome(t, spec, "null")
		if onDelete != tt.onDelete || onTombstone != tt.onTombstone {
			t.Errorf("%s: got %s and %s, want %s and %s", tt.keys, onDelete, onTombstone, tt.onDelete, tt.onTombstone)
		}
		if _, problems := build(t, spec); len(problems) == 0 {
			t.Errorf("%s: got no warning", tt.keys)
		}
	}
}

func TestUnwrapKeepsANullColumnNull(t *testing.T) {
	r := record(t, event("null", `{"id":1,"to":null}`, "c"))
	_, err := mustBuild(t, "ExtractNewRecordState route.by.field=to add.fields=op operation.header=true").Apply(new(connect.Arena), &r)
	if err != nil || r.Topic != "orders" || !r.Value.Value.Items()[1].IsNull() {
		t.Errorf("got %s in %s, %v", tostring.Append(nil, r.Value), r.Topic, err)
	}
	if len(r.Headers) != 1 || r.Headers[0].Key != "__debezium-operation" || r.Headers[0].Value.Text() != "c" {
		t.Errorf("got the headers %v", r.Headers)
	}
}

func TestConfigWarnings(t *testing.T) {
	for spec, want := range map[string]string{
		"RegexRouter regex=(.*) replacement=${topic}": "will fail",
		"ReplaceField$Key blacklist=a":                "write exclude",
	} {
		if _, got := build(t, spec); len(got) != 1 || !got[0].Warning || !strings.Contains(got[0].Message, want) {
			t.Errorf("%s: got %#v, want a warning with %q", spec, got, want)
		}
	}
}

func TestFlattenRefusesToMultiplyARecord(t *testing.T) {
	var leaves []string
	for i := range 200 {
		leaves = append(leaves, fmt.Sprintf(`"%d":1`, i))
	}
	got := outcome(t, "Flatten$Value", `{"`+strings.Repeat("k", 100_000)+`":{`+strings.Join(leaves, ",")+`}}`)
	if !strings.Contains(got, "too large to flatten") {
		t.Errorf("long names: got %.100s", got)
	}

	doubling := primitive(connect.Int8, true)
	for range 64 {
		doubling = connect.Intern(connect.Schema{
			Type: connect.Struct, Optional: true,
			Fields: []connect.Field{{Name: "a", Schema: doubling}, {Name: "b", Schema: doubling}},
		})
	}
	r := connect.Record{Value: connect.Data{Schema: doubling, Value: connect.StructValue(make([]connect.Value, 2))}}
	if _, err := mustBuild(t, "Flatten$Value").Apply(new(connect.Arena), &r); err == nil {
		t.Error("a schema of 2^64 leaves was flattened")
	}
}

func TestTopicCacheIsBoundedAndBorrowsNothing(t *testing.T) {
	var cache topicCache[string]
	var buffer []byte
	for i := range 3 * maxCachedTopics {
		buffer = fmt.Appendf(buffer[:0], "t%06d", i/2)
		got, _ := cache.get(connect.BorrowedString(buffer).Text(), func(topic string) (string, error) { return topic, nil })
		want := string(buffer)
		if clear(buffer); got != want || len(cache.results) > maxCachedTopics {
			t.Fatalf("got %q with %d cached, want %q", got, len(cache.results), want)
		}
	}
}
