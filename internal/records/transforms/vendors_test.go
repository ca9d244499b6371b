package transforms

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// checkRecords is check for what show makes of the record, which has a key and two headers.
func checkRecords(t *testing.T, show func(*connect.Record) any, examples []example) {
	t.Helper()
	for _, tt := range examples {
		r := record(t, tt.value)
		r.Key = record(t, `{"schema":{"type":"struct","fields":[{"field":"id","type":"int8"},{"field":"p",`+moneySchema+`}]},"payload":{"id":7,"p":10.50}}`).Value
		for _, text := range []string{"first", "last"} {
			r.Headers = append(r.Headers, connect.Header{Key: "h", Data: connect.Data{Value: connect.StringValue(text)}})
		}
		got := "dropped"
		if keep, err := mustBuild(t, tt.spec).Apply(new(connect.Arena), &r); err != nil {
			got = "error: " + err.Error()
		} else if keep {
			got = fmt.Sprint(show(&r))
		}
		if part, isError := strings.CutPrefix(tt.want, "error: "); got != tt.want && (!isError || !strings.Contains(got, part)) {
			t.Errorf("%s on %s:\ngot  %s\nwant %s", tt.spec, tt.value, got, tt.want)
		}
	}
}

func plainValue(r *connect.Record) any {
	text, err := r.Value.AppendJSON(nil, connect.JSONOptions{NumericDecimals: true})
	if err != nil {
		return err
	}
	return string(text)
}

func TestRoutersThatReadTheRecord(t *testing.T) {
	const (
		confluent, aiven = confluentPackage + "ExtractTopic", aivenPackage + "ExtractTopic"
		byTime           = "MessageTimestampRouter message.timestamp.keys=at,ts"
	)
	checkRecords(t, func(r *connect.Record) any { return r.Topic }, []example{
		{confluent + "$Value", `"a"`, "a"},
		{confluent + "$Key field=id", `null`, "7"},
		{confluent + "$Header field=h", `null`, "last"},
		{confluent + `$Value field=$["a"]["b"] field.format=JSON_PATH`, `{"a":{"b":"c"}}`, "c"},
		{confluent + "$Value field=a", `{"a":{}}`, "error: got MAP"},
		{aiven + "$Value field.name=a", `{"a":""}`, "error: missing or null"},
		{aiven + "$Value field.name=a skip.missing.or.null=true", `{}`, "orders"},
		{byTime, `{"at":null,"ts":86400000}`, "orders-1970.01.02"},
		{byTime, `{"at":"2024-01-01T23:30:00-02:00"}`, "orders-2024.01.02"},
		{byTime + " message.timestamp.format=dd/MM/yyyy topic.timestamp.format=yyyyMM", `{"at":"03/02/2024"}`, "orders-202402"},
		{byTime, `{}`, "error: no time in at or ts"},
		{"ChangeTopicCase from=LOWER_HYPHEN to=UPPER_CAMEL", `null`, "Orders"},
	})
}

func TestExtractTimestampTakesTheUnitFromTheSchema(t *testing.T) {
	const aiven = aivenPackage + "ExtractTimestamp$Value field.name=a"
	checkRecords(t, func(r *connect.Record) any { return r.Timestamp }, []example{
		{commonPackage + "ExtractTimestamp$Value field.name=a", `{"a":5}`, "5"},
		{aiven + " timestamp.resolution=seconds", `{"a":5}`, "5000"},
		{aiven, oneField(`"type":"int64","name":"io.debezium.time.MicroTimestamp"`, "5000"), "5"},
		{aiven, `{"a":-1}`, "error: before 1970"},
		{aiven, `{}`, "error: missing or null"},
	})
}

func TestVendorsTransformsOfValues(t *testing.T) {
	const (
		hash, hashed = "Hash$Value function=md5 ", `"900150983cd24fb0d6963f7d28e17f72"`
		snake        = "ChangeCase$Value from=LOWER_CAMEL to=LOWER_UNDERSCORE"
	)
	checkRecords(t, plainValue, []example{
		{hash, `"abc"`, hashed},
		{"Hash$Value function=sha1", `"abc"`, `"a9993e364706816aba3e25717850c26c9cd0d89d"`},
		{hash + "field.name=a", oneField(`"type":"string"`, `"abc"`), `{"a":` + hashed + `}`},
		{hash + "field.name=a.b", `{"a":[{"b":"abc"}]}`, `{"a":[{"b":` + hashed + `}]}`},
		{hash + "field.name=a", `{"before":{"a":"abc"},"after":{"a":"abc"},"source":{},"op":"u"}`, `{"before":{"a":` + hashed + `},"after":{"a":` + hashed + `},"source":{},"op":"u"}`},
		{hash + "field.name=a", `{"b":"abc"}`, "error: missing or null"},
		{hash + "field.name=a skip.missing.or.null=true", `{"b":"abc"}`, `{"b":"abc"}`},
		{hash + "field.name=a skip.missing.or.null=true", `{"A":"abc"}`, "error: differs only in case"},
		{hash + "field.name=a skip.missing.or.null=true", `{"a":5}`, "error: only STRING"},
		{"Drop$Value schema.behavior=force_optional", oneField(`"type":"int8"`, "1"), "null"},
		{"Drop$Value schema.behavior=validate", oneField(`"type":"int8"`, "1"), "error: not optional"},
		{"TombstoneHandler", `null`, "dropped"},
		{"TombstoneHandler behavior=fail", `null`, "error: tombstone"},
		{"TombstoneHandler behavior=fail", `1`, "1"},
		{"KeyToValue key.fields=id,p,* value.fields=,price", `{"id":1}`, `{"id":7,"price":10.5,"_key":{"id":7,"p":10.5}}`},
		{"KeyToValue key.fields=p", oneField(`"type":"int8"`, "1"), `{"a":1,"p":10.50}`},
		{"KeyToValue key.fields=id", `null`, "null"},
		{"KeyToValue key.fields=ID", `{}`, `error: no field "ID"`},
		{"HeaderToValue headers=h fields=m.h operation=copy", `{}`, `{"m":{"h":"last"}}`},
		{snake, `{"userId":[{"homeURL":"aB"}]}`, `{"user_id":[{"home_u_r_l":"aB"}]}`},
		{snake, `{"aB":1,"a_b":2}`, "error: two fields"},
		{"ChangeCase$Value from=LOWER_CAMEL to=UPPER_CAMEL", oneField(variableDecimal, `{"scale":1,"value":"Dw=="}`), `{"A":{"scale":1,"value":"Dw=="}}`},
		{"ChangeCase$Value from=UPPER_UNDERSCORE to=LOWER_CAMEL", `{"USER_ID":1}`, `{"userId":1}`},
		{"ChangeCase$Value from=LOWER_CAMEL to=UPPER_UNDERSCORE", oneField(`"type":"struct","fields":[{"field":"bC","type":"int8"}]`, `{"bC":1}`), `{"A":{"B_C":1}}`},
	})
}

func TestTimestampNowFieldSetsTheTime(t *testing.T) {
	start := time.Now().Truncate(time.Millisecond)
	checkRecords(t, func(r *connect.Record) any {
		field, _ := r.Value.Field("a")
		at, _ := field.Time()
		return !at.Before(start)
	}, []example{
		{"TimestampNowField$Value fields=a", `{}`, "true"},
		{"TimestampNowField$Value fields=a", oneField(`"type":"int8"`, "1"), "true"},
	})
}

func TestFilterTellsFalseFromMissing(t *testing.T) {
	const include = "Filter$Value filter.type=include filter.condition="
	check(t, []example{
		{include + "$[?(@.a==10.5)]", oneField(moneySchema, "10.50"), `{"a":10.50}`},
		{include + "$[?(@.a>1)]", `{"a":1}`, "dropped"},
		{include + "$[?(@.a>1)]", oneField(variableDecimal, `{"scale":1,"value":"Dw=="}`), `{"a":{"scale":1,"value":"Dw=="}}`},
		{include + "$[?(@.a>1)]", `{}`, "error: missing.or.null.behavior"},
		{include + "$[?(@.a>1)] missing.or.null.behavior=include", `null`, "null"},
		{"Filter$Value filter.type=exclude filter.condition=$[?(@.a>1)]", `{"a":1}`, `{"a":1}`},
		{"Filter$Value filter.type=exclude filter.condition=$[?(@.a>1)] missing.or.null.behavior=exclude", `{}`, "dropped"},
	})
}
