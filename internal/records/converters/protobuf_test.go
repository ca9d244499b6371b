package converters

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"pgregory.net/rapid"

	"github.com/sinkworker/sinkworker/connect"
)

func firstMessage(t testing.TB, schema string) protoreflect.MessageDescriptor {
	t.Helper()
	source := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{"a": schema})}
	files, err := (&protocompile.Compiler{Resolver: protocompile.WithStandardImports(source)}).Compile(t.Context(), "a")
	if err != nil {
		t.Fatal(err)
	}
	return files[0].Messages().Get(0)
}

func protoEncode(t testing.TB, schema, protoJSON string) string {
	t.Helper()
	m := dynamicpb.NewMessage(firstMessage(t, schema))
	if err := protojson.Unmarshal([]byte(protoJSON), m); err != nil {
		t.Fatal(err)
	}
	b, err := proto.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	return string(b)
}

func delimited(number protowire.Number, content string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), content))
}

// Fields come in any order, repeated, split, packed or not, and unknown. The
// library puts them in order, and both forms must read the same.
func TestProtobufMergesAsTheLibraryDoes(t *testing.T) {
	const schema = `syntax = "proto3"; message M { sint32 n = 1; repeated int32 list = 2; M inner = 3;
		oneof o { int32 number = 4; M choice = 5; } map<int32, M> table = 6; }`
	c, descriptor := withSchema(t, "Protobuf", schema, nil), firstMessage(t, schema)
	var draw func(r *rapid.T, depth int) string
	draw = func(r *rapid.T, depth int) (b string) {
		for range rapid.IntRange(0, 6-2*depth).Draw(r, "fields") {
			small := string(rune(rapid.IntRange(0, 2).Draw(r, "small")))
			switch number := protowire.Number(rapid.IntRange(1, 8).Draw(r, "field")); number {
			case 3, 5:
				b += delimited(number, draw(r, depth+1))
			case 6:
				b += delimited(6, "\x08"+small+rapid.SampledFrom([]string{"", delimited(2, "\x08\x01")}).Draw(r, "value"))
			case 7:
				b += delimited(2, small+small)
			default:
				b += string(rune(number<<3)) + small
			}
		}
		return b
	}
	rapid.Check(t, func(r *rapid.T) {
		scrambled, m := draw(r, 0), dynamicpb.NewMessage(descriptor)
		if err := proto.Unmarshal([]byte(scrambled), m); err != nil {
			r.Fatal(err)
		}
		ordered, _ := proto.Marshal(m)
		var got [2]string
		for i, payload := range []string{scrambled, string(ordered)} {
			d, err := convert(t, c, own("\x00"+payload))
			if err != nil {
				r.Fatal(err)
			}
			got[i] = render(t, connect.Data{Value: asRecorded(d.Schema, d.Value)}, connect.JSONOptions{})
		}
		if diff := diffJSON(t, got[1], got[0]); diff != "" {
			r.Fatal(diff)
		}
	})
}

func TestProtobufTypesMapAsConfluents(t *testing.T) {
	const schema = `syntax = "proto3"; package p; import "google/protobuf/wrappers.proto";
		message M { uint32 n = 1; oneof o { string s = 2; } google.protobuf.BoolValue w = 3; }`
	checkEnvelope(t, withSchema(t, "Protobuf", schema, nil), own("\x00"+protoEncode(t, schema, `{"s":"x","w":true}`)),
		strings.ReplaceAll(`{"schema":{"type":"struct","optional":false,"name":"M","fields":[
		{"field":"o_0","type":"struct","optional":true,"name":"~Union.o","fields":[
			{"field":"s","type":"string","optional":true,"parameters":{"~Tag":"2"}}]},
		{"field":"n","type":"int64","optional":true,"parameters":{"~Tag":"1","~Type":"uint32"}},
		{"field":"w","type":"struct","optional":true,"name":"BoolValue","parameters":{"~Tag":"3"},"fields":[
			{"field":"value","type":"boolean","optional":true,"parameters":{"~Tag":"1"}}]}]},
		"payload":{"o_0":{"s":"x"},"n":0,"w":{"value":true}}}`, "~", "io.confluent.connect.protobuf."))
}

func TestProtobufBuiltInTypes(t *testing.T) {
	var imports string
	for name := range strings.FieldsSeq("date timeofday datetime interval dayofweek month calendar_period money decimal " +
		"fraction latlng quaternion expr color phone_number postal_address") {
		imports += `import "google/type/` + name + `.proto";`
	}
	c := withSchema(t, "Protobuf", `syntax = "proto3"; import "confluent/meta.proto"; import "confluent/type/decimal.proto";`+imports+`
		message M {
			confluent.type.Decimal price = 1 [(confluent.field_meta) = { params: [{ key: "scale", value: "2" }] }];
			google.type.Date day = 2; google.type.TimeOfDay time = 3; google.type.Month month = 4; uint64 big = 5;
			repeated TagsEntry tags = 6;
			message TagsEntry { option map_entry = true; string key = 1; string value = 2; }
		}`, nil)
	checkExamples(t, c,
		example{
			own("\x00" + delimited(1, "\x0a\x01\x0f\x18\x01") + delimited(2, "\x08\xb2\x0f\x10\x01\x18\x03") +
				delimited(3, "\x08\x01") + "\x20\x0d" + delimited(6, "\x0a\x01k")),
			`{"price":1.50,"day":2,"time":3600000,"month":"UNKNOWN_ENUM_VALUE_Month_13","big":0,"tags":{"k":""}}`,
		},
		example{own("\x00" + delimited(2, "")), `error: field "day"`},
		example{own("\x00\x28" + strings.Repeat("\xff", 9) + "\x01"), "error: does not fit"},
		example{own("\x00" + delimited(6, "\x0a\x01\xff")), "error: UTF-8"},
	)
}

func TestProto2(t *testing.T) {
	const schema = `syntax = "proto2"; message M { required int32 id = 1; optional string tier = 2 [default = "basic"]; }`
	checkExamples(t, withSchema(t, "Protobuf", schema, nil),
		example{own("\x00\x08\x01"), `{"id":1,"tier":null}`}, example{own("\x00"), "error: required"})
	checkExamples(t, withSchema(t, "Protobuf", schema, map[string]string{"optional.for.proto2": "false"}),
		example{own("\x00\x08\x01"), `{"id":1,"tier":"basic"}`})
}

func TestProtobufRecursion(t *testing.T) {
	var deep string
	for range 200 {
		deep = delimited(1, deep)
	}
	checkExamples(t, withSchema(t, "Protobuf", `syntax = "proto3"; message M { M m = 1; }`, nil),
		example{own("\x00" + deep), "error: 100 deep"},
		example{own("\x00\x0a\xff\xff\xff\xff\x07"), "error: ends early"})

	const schema = `syntax = "proto3"; import "google/protobuf/struct.proto"; message M { google.protobuf.Struct s = 1; }`
	d, err := convert(t, withSchema(t, "Protobuf", schema, nil), own("\x00"+protoEncode(t, schema, `{"s":{"a":{"b":[{"c":"found"}]}}}`)))
	if err != nil {
		t.Fatal(err)
	}
	if got := render(t, d, connect.JSONOptions{Envelope: true}); !json.Valid([]byte(got)) || !strings.Contains(got, `"string_value":"found"`) {
		t.Error(got)
	}
}

func TestProtobufLosesNothingUnnoticed(t *testing.T) {
	c := withSchema(t, "Protobuf", `syntax = "proto3";
		import "google/protobuf/timestamp.proto"; import "google/type/timeofday.proto"; import "confluent/type/decimal.proto";
		message M { google.protobuf.Timestamp at = 1; google.type.TimeOfDay clock = 2; confluent.type.Decimal price = 3; }`, nil)
	var warnings []connect.Warning
	c.(connect.Warner).WarnWith(func(w connect.Warning) { warnings = append(warnings, w) })
	varint := func(n int64) string { return string(protowire.AppendVarint(nil, uint64(n))) }
	checkExamples(t, c,
		example{own("\x00" + delimited(1, "\x08\x05\x10"+varint(123456789))), `{"at":5123.456789,"clock":null,"price":null}`},
		example{own("\x00" + delimited(1, "\x08"+varint(-1)+"\x10"+varint(999_750_000))), `{"at":-0.25,"clock":null,"price":null}`},
		example{own("\x00" + delimited(2, "\x18\x01\x20\x01")), `{"at":null,"clock":1000.000001,"price":null}`},
		example{own("\x00" + delimited(2, "\x08\x0a\x10\x63")), "error: out of range"}, // 10:99
		example{own("\x00" + delimited(3, delimited(1, "\x7d"))), `{"at":null,"clock":null,"price":125}`},
		example{own("\x00" + delimited(3, delimited(1, "\x7d")+"\x18\x01")), `{"at":null,"clock":null,"price":12.5}`},
		example{own("\x00" + delimited(3, delimited(1, "\x04")+"\x18\x03")), `{"at":null,"clock":null,"price":0.004}`},
		example{own("\x00" + delimited(9, "new")), `{"at":null,"clock":null,"price":null}`},
	)
	if len(warnings) != 1 || !strings.Contains(warnings[0].Message, "field 9 of the Protobuf message M") {
		t.Errorf("warnings: %+v", warnings)
	}
}
