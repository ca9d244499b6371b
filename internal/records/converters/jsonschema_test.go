package converters

import (
	"testing"

	"github.com/sinkworker/sinkworker/internal/records/converters/registry"
)

func TestJSONSchemaTypesMapAsConfluents(t *testing.T) {
	c := withSchema(t, "JsonSchema", `{"title":"Row","type":"object","required":["n"],"properties":{
		"price":{"connect.index":1,"oneOf":[{"type":"null"},{"type":"number","connect.type":"bytes","connect.version":1,
			"title":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"2"}}]},
		"n":{"connect.index":0,"type":"integer","connect.type":"int16","maximum":18446744073709551615},
		"tier":{"connect.index":2,"type":"string","default":"basic"}}}`, nil)
	checkEnvelope(t, c, own(`{"n":1,"price":10.5}`), `{"schema":{"type":"struct","optional":false,"name":"Row","fields":[
		{"field":"n","type":"int16","optional":false},
		{"field":"price","type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","version":1,"parameters":{"scale":"2"}},
		{"field":"tier","type":"string","optional":true,"default":"basic"}]},"payload":{"n":1,"price":"BBo=","tier":"basic"}}`)
	checkExamples(t, c, example{own(`{}`), `error: field "n"`}, example{own(`{"n":1,"tier":null}`), `{"n":1,"price":null,"tier":null}`})
}

func TestJSONSchemaShapes(t *testing.T) {
	const one = `"connect_union_field_`
	for schema, examples := range map[string][]example{
		`{"oneOf":[{"type":"integer"},{"type":"number"},{"properties":{"a":{"type":"string"}}},{"properties":{"b":{"const":1}}}]}`: {
			{`1.5`, `{` + one + `0":null,` + one + `1":1.5,` + one + `2":null,` + one + `3":null}`},
			{`{"b":1}`, `{` + one + `0":null,` + one + `1":null,` + one + `2":null,` + one + `3":{"b":1}}`},
			{`"x"`, "error: union"},
		},
		`{"allOf":[{"$ref":"#/$defs/a~1b"},{"properties":{"b":{"enum":["x",null]}}}],"$defs":{"a/b":{"properties":{"a":{"type":"boolean"}}}}}`: {
			{`{"b":"x","a":true}`, `{"a":true,"b":"x"}`},
		},
		`{"type":"object","properties":{"next":{"allOf":[{"$ref":"#"},{"description":"again"}]}}}`: {
			{`{"next":{"next":{}}}`, `{"next":{"next":{"next":null}}}`},
		},
		`{"type":"object","properties":{"kids":{"type":"array","items":{"$ref":"#"},"default":[]}}}`: {
			{`{"kids":[{"kids":[{}]},{}]}`, `{"kids":[{"kids":[{"kids":[]}]},{"kids":[]}]}`},
		},
		`{"properties":{"any":{},"free":{"type":"object"},"counts":{"additionalProperties":{"type":"integer"}}}}`: {
			{`{"any":[1, 2],"free":{"a":1},"counts":{"k":2}}`, `{"any":"[1, 2]","free":"{\"a\":1}","counts":{"k":2}}`},
		},
		`{"type":"array","connect.type":"map","items":{"properties":{"key":{"type":"integer"},"value":{"type":"string"}}}}`: {
			{`[{"value":"a","key":1}]`, `[[1,"a"]]`},
		},
		`{"properties":{"id":{"type":"integer"},"rows":{"items":{"properties":{"a":{"type":"number"}}}}}}`: {
			{`{"x":"y","id":1,"o":{"l":[1,2.5,null]},"mixed":[1,"a"]}`, `{"id":1,"rows":null,"x":"y","o":{"l":[1.0,2.5,null]},"mixed":["1","\"a\""]}`},
			{`{"rows":[{"a":9007199254740993},{"b":true}]}`, `{"id":null,"rows":[{"a":9007199254740993,"b":null},{"a":null,"b":true}]}`},
			{`{"id":2}`, `{"id":2,"rows":null}`},
			{`{"id":2} x`, "error: after its one value"},
		},
		`{"properties":{"id":{"type":"integer"}},"additionalProperties":false}`: {{`{"id":1,"x":2}`, `error: field "x"`}},
		`{"$ref":"#"}`:              {{`[1]`, `"[1]"`}},
		`{"$ref":"elsewhere.json"}`: {{`1`, "error: neither the schema nor its references"}},
	} {
		c := withSchema(t, "JsonSchema", schema, map[string]string{registry.SumTypesKey: "true"})
		for _, ex := range examples {
			checkExamples(t, c, example{own(ex.record), ex.want})
		}
	}
}
