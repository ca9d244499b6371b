package transforms

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

func TestComputeOnPlainJSON(t *testing.T) {
	const set = "Compute set.a="
	checkRecords(t, plainValue, []example{
		{"Compute where=value.a>1 set.a=value.a*2 set.b=value.a set.c.d=upper(topic)", `{"a":2}`, `{"a":4,"b":2,"c":{"d":"ORDERS"}}`},
		{"Compute where=value.a>1", `{"a":1}`, "dropped"},
		{"Compute where=0<value.a<2", `{"a":1}`, `{"a":1}`},
		{"Compute where=value.a>1 set.b=1", `null`, "null"},
		{"Compute where=value!=nil", `null`, "dropped"},
		{"Compute where=value.a>1", `{}`, `error: where: an operand is missing or null`},
		{"Compute where=value.a==1", `{}`, "dropped"},
		{"Compute where=value.a==1", `{"A":1}`, "error: in another case"},
		{"Compute where=value.a", `{"a":1}`, "error: true or false"},
		{"Compute where=value.a==9007199254740992.0", `{"a":9007199254740993}`, "dropped"},
		{set + "[key.id,headers.h,len(headers),partition,offset,date(timestamp).Year()]", `{}`, `{"a":[7,"last",1,0,0,2023]}`},
		{set + "value.a+1", `{"a":9007199254740992}`, `{"a":9007199254740993}`},
		{set + "value.a+1", `{"a":9223372036854775807}`, "error: does not fit in 64 bits"},
		{set + "-value.a", `{"a":-9223372036854775808}`, "error: does not fit in 64 bits"},
		{set + "value.a/1", `{"a":9007199254740993}`, `{"a":9007199254740993}`},
		{set + "value.a/2", `{"a":3}`, `{"a":1.5}`},
		{set + "value.a/0", `{"a":3}`, `error: divides by zero (1:8), at "/0"`},
		{set + "value.a+0.000000000000000000001", `{"a":1234567890.12345678901}`, `{"a":1234567890.123456789010000000001}`},
		{set + "value.a==12345678901234567.89", `{"a":12345678901234567.89}`, `{"a":true}`},
		{set + "decimal(value.a)*3", `{"a":0.1}`, `{"a":0.3}`},
		{set + "[key.p*3,string(key.p),max(key.p,1),abs(-key.p),int(key.p),(key.p)in[10.5],round(2.675,2)]", `{}`, `{"a":[31.5,"10.50",10.5,10.5,10,true,2.68]}`},
		{set + "sum(value.a,.n*2)", `{"a":[{"n":1},{"n":2}]}`, `{"a":6}`},
		{set + `value.b?.c??{"x":split(value.a,"@")[1]}`, `{"a":"u@h"}`, `{"a":{"x":"h"}}`},
		{set + "string(value.b)", `{}`, `{"a":null}`},
		{set + "fromJSON(value.a).n+0", `{"a":"{\"n\":9007199254740993}"}`, `{"a":9007199254740993}`},
		{set + "int(value.a)", `{"a":"secret"}`, "error: " + connect.QuoteStart + "strconv"},
		{set + "count(1..9000,count(1..90,true)>0)", `{}`, `{"a":9000}`},
		{set + "count(value.a,count(value.a,true)>0)", `{"a":[` + strings.Repeat("1,", 5000) + `1]}`, "error: limit"},
		{set + `reduce(1..99,#acc+#acc,"x")`, `{}`, "error: limit"},
		{set + `toJSON(reduce(1..99,[#acc,#acc],0))`, `{}`, "error: limit"},
		{set + "uniq(1..900000)", `{}`, "error: limit"},
		{set + "reduce(1..99,#acc*#acc,key.p)", `{}`, "error: digits"},
	})
	checkRecords(t, func(r *connect.Record) any { return r.Topic }, []example{
		{`Compute topic=topic+"-"+value.a set.a="new"`, `{"a":"old"}`, "orders-old"},
		{"Compute topic=value.a", `{}`, "error: a topic needs"},
		{"Compute topic=value.a", `null`, "error: tombstone"},
	})
}

func TestComputeGivesOneSchemaForOneSchema(t *testing.T) {
	const set = "Compute set.b="
	money, count := moneySchema+`,"optional":true`, `"type":"int32","optional":true`
	checkRecords(t, func(r *connect.Record) any {
		b, _ := r.Value.Field("b")
		text, _ := b.AppendPlain(nil)
		return fmt.Sprint(b.Schema.Type, b.Schema.Parameters["scale"], " ", string(text))
	}, []example{
		{set + "value.a", oneField(count, "null"), "INT32 null"},
		{set + "value.a*3", oneField(count, "2"), "INT64 6"},
		{set + "value.a>5?value.a/2:0", oneField(count, "2"), "FLOAT64 0.0"},
		{set + "value.a==nil?nil:value.a*2", oneField(count, "null"), "INT64 null"},
		{set + "value.a>5?upper(topic):nil", oneField(count, "2"), "STRING null"},
		{set + "value.a*1.19", oneField(money, "0.10"), "BYTES4 0.1190"},
		{set + "round(value.a/3,2)", oneField(money, "10.00"), "BYTES2 3.33"},
		{set + "value.a*2", oneField(variableDecimal, `{"scale":1,"value":"Dw=="}`), "BYTES1 3.0"},
		{set + "value.a??0", oneField(money, "null"), "BYTES2 0.00"},
		{set + "sum(value.a)", oneField(`"type":"array","items":{`+money+`}`, "[]"), "BYTES2 0.00"},
		{set + `value.a+duration("1h")`, oneField(dateSchema, "1"), "INT64 90000000"},
		{set + `{"n":value.a}`, oneField(count, "2"), `STRUCT {"n":2}`},
		{set + "value.z", oneField(count, "2"), `error: the schema has no field "z"`},
		{set + "value.z??1", oneField(count, "2"), "INT64 1"},
	})
}

const variableDecimal = `"type":"struct","name":"io.debezium.data.VariableScaleDecimal","fields":[{"field":"scale","type":"int32"},{"field":"value","type":"bytes"}]`

func TestAConditionDropsNoRecordForHowAValueWasRead(t *testing.T) {
	class := conditionClass()
	r := record(t, `{}`)
	r.Key = connect.Data{Value: connect.BytesValue([]byte("k"))}
	r.Headers = []connect.Header{
		{Key: "n", Data: connect.Data{Value: connect.Int32Value(2)}},
		{Key: "nan", Data: connect.Data{Value: connect.Float64Value(math.NaN())}},
		{Key: "day", Data: connect.Data{Schema: logical(connect.Int32, connect.DateName, false), Value: connect.Int32Value(1)}},
	}
	for _, source := range []string{
		`headers.n == "2"`, `headers.n in ["1", "2"]`, `headers.n == 2`, `"1970-01-02" == headers.day`,
		`key == "k"`, `string(key) == "k"`, `!(headers.nan < 1)`,
	} {
		predicate, _ := class.Build(map[string]string{"expression": source})
		if holds, err := predicate.Test(&r); !holds || err != nil {
			t.Errorf("%s: got %v, %v", source, holds, err)
		}
	}
}

func TestAnExpressionIsCheckedWithItsConfig(t *testing.T) {
	for spec, want := range map[string]string{
		"where=value.a>>1": `(1:9), at ">1"`, "where=valeu.a": "unknown name valeu (1:1)", "where=topic>5": "mismatched types", "where=offset+1": "must give a bool",
		"set.a=readFile(topic)": "unknown name readFile", "set.a=$env": "not available", "set.a=": "blank", "set.=1": "names no field", "": "nothing is computed",
	} {
		if _, problems := build(t, "Compute "+spec); problems.Err() == nil || !strings.Contains(problems.Err().Error(), want) {
			t.Errorf("%s: got %v, want %s", spec, problems.Err(), want)
		}
	}
}

func TestConditionDoesNotHoldForATombstonesField(t *testing.T) {
	class := conditionClass()
	predicate, _ := class.Build(map[string]string{"expression": `value.a > 1 and topic matches "^o"`})
	for value, want := range map[string]bool{`{"a":2}`: true, `{"a":1}`: false, `null`: false} {
		r := record(t, value)
		if got, err := predicate.Test(&r); got != want || err != nil {
			t.Errorf("%s: got %v, %v", value, got, err)
		}
	}
}

func TestIntegerArithmeticIsExactOrFails(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for op, exactly := range map[string]func(z, x, y *big.Int) *big.Int{"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul} {
		transform := mustBuild(t, "Compute set.a=value.a"+op+"value.b")
		for range 2000 {
			a, b := int64(random.Uint64())>>(random.IntN(8)*9), int64(random.Uint64())>>(random.IntN(8)*9)
			r := connect.Record{Value: connect.Data{Value: connect.MapValue(object{
				connect.StringValue("a"), connect.Int64Value(a), connect.StringValue("b"), connect.Int64Value(b),
			})}}
			_, err := transform.Apply(new(connect.Arena), &r)
			got, want := r.Value.Value.Items()[1].Int(), exactly(new(big.Int), big.NewInt(a), big.NewInt(b))
			if (err == nil) != want.IsInt64() || err == nil && got != want.Int64() {
				t.Fatalf("%d %s %d: got %d, %v", a, op, b, got, err)
			}
		}
	}
}

func BenchmarkCompute(b *testing.B) {
	benchmark(b, order, "Compute where=value.price>0 set.total=value.price*value.id")
}
