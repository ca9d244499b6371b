package converters

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/sinkworker/sinkworker/connect"
)

// example is a record and its payload as JSON, or "error: " and part of the error.
type example struct{ record, want string }

func checkExamples(t *testing.T, c connect.Converter, examples ...example) {
	t.Helper()
	for _, ex := range examples {
		d, err := convert(t, c, ex.record)
		if part, wantsError := strings.CutPrefix(ex.want, "error: "); wantsError {
			if err == nil || isOutage(err) || !strings.Contains(err.Error(), part) || len(err.Error()) > 1000 {
				t.Errorf("%.200q: got %.1200v, want the record's error with %q", ex.record, err, part)
			}
		} else if err != nil {
			t.Errorf("%.200q: %v", ex.record, err)
		} else if got := render(t, d, connect.JSONOptions{NumericDecimals: true}); got != ex.want {
			t.Errorf("%.200q:\n got %.400s\nwant %.400s", ex.record, got, ex.want)
		}
	}
}

func TestSchemalessJSON(t *testing.T) {
	var wide strings.Builder
	for i := range 200_000 {
		fmt.Fprintf(&wide, `"k%d":%d,`, i, i)
	}
	nested := strings.Repeat("[", 1000) + strings.Repeat("]", 1000)
	checkExamples(t, mustBuild(t, "Json", schemaless),
		example{" ", "null"},
		example{"true story", "error: byte 5"},
		example{`{"a":1}{"a":2}`, "error: after its one value"},
		example{"[1]\x00", "error: after its one value"},
		example{"[1]\r\n", "[1]"},
		example{"[1234567890123456.78,-001e-400,0.30000000000000004,1.50000000000000000,0e5]", "[1234567890123456.78,-1e-400,0.30000000000000004,1.5,0.0]"},
		example{`"\ud800"`, "error: not valid text"},
		example{"truer", "error: byte 4"},
		example{`"\ud83d\ude00 \u00e9\n"`, "\"😀 é\\n\""},
		example{`"\x"`, "error: a valid escape"},
		example{"\xff\xfe[\x001\x00]\x00", "[1]"},
		example{"\xfe\xff\x00[\x001\x00]", "[1]"},
		example{"[\x001\x00]\x00", "error: invalid JSON"},
		example{"1\x002\x00", "error: invalid JSON"},
		example{"\x00\x00\x00\x00\x01{}", "error: Schema Registry"},
		example{`{"":1,"a":2,"":3}`, `{"":3,"a":2}`},
		example{"{" + wide.String() + wide.String() + `"end":0}`, "{" + wide.String() + `"end":0}`},
		example{nested, nested},
		example{strings.Repeat(`{"a":`, 1_000_000), "error: 1000 levels"},
		example{"0." + strings.Repeat("1", 1000), "error: 1000 characters"},
		example{"9223372036854775808", "error: 64 bits"},
		example{"1e400", "error: does not fit"},
	)
}

func TestJSONWithASchema(t *testing.T) {
	envelope := func(schema, payload string) string { return `{"schema":` + schema + `,"payload":` + payload + `}` }
	decimal := func(scale string) string {
		return `{"type":"bytes","name":"` + connect.DecimalName + `","parameters":{"scale":"` + scale + `"}}`
	}
	const abc = `{"type":"struct","fields":[{"field":"a","type":"int8","default":7},{"field":"b\"","type":"int8","optional":true},` +
		`{"field":"c","type":"struct","optional":true,"fields":[{"field":"d","type":"string"}]}]}`
	var fields []string
	for i := range 5000 {
		fields = append(fields, fmt.Sprintf(`{"field":"f%d","type":"int8","optional":true}`, i))
	}
	wide := `{"type":"array","items":{"type":"struct","fields":[` + strings.Join(fields, ",") + `]}}`

	checkExamples(t, mustBuild(t, "Json", map[string]string{"schemas.cache.size": "2"}),
		example{envelope(abc, `{"c":{"d":"e"},"b\u0022":1,"b\"":2}`), `{"a":7,"b\"":2,"c":{"d":"e"}}`},
		example{envelope(abc, `{"a":1,"a":2}`), `{"a":2,"b\"":null,"c":null}`},
		example{envelope(abc, `{"c":{"d":5}}`), `error: field "c.d": the schema's type is STRING`},
		example{envelope(abc, `{"c":{"d":"e","x":1}}`), `error: field "c.x": its schema has no such field`},
		example{envelope(abc, `{}`) + "{}", "error: after its one value"},
		example{envelope(`{"type":"double"}`, "1e-400"), "error: does not fit"},
		example{envelope(abc, `{"a":300}`), "error: INT8"},
		example{envelope(abc, `{"a":1.5}`), "error: INT8"},
		example{envelope(abc, `{"a":1.0e1}`), `{"a":10,"b\"":null,"c":null}`},
		example{`{"schema":{"type":"int8"},"payload":1,"schema":{"type":"double"}}`, "1.0"},
		example{envelope(`{"type":"double"}`, `"-Infinity"`), `"-Infinity"`},
		example{envelope(decimal("2"), "-1.5"), "-1.50"},
		example{envelope(decimal("2"), "1.234"), "error: more decimals"},
		example{envelope(decimal("2"), "1e999999999"), "error: scale"},
		example{envelope(decimal("2000000000"), `"AQ=="`), "error: scale"},
		example{envelope(decimal("0"), `"`+strings.Repeat("QUFB", 30_000)+`"`), "error: limit"},
		example{envelope(`{"type":"map","keys":{"type":"int8"},"values":{"type":"int8"}}`, "[[1,2],[3,4],[1,5]]"), "[[1,5],[3,4]]"},
		example{envelope(`{"type":"map","keys":{"type":"int8"},"values":{"type":"int8"}}`, "[[1,2,3]]"), "error: [key, value]"},
		example{envelope(wide, "["+strings.Repeat("{},", 100_000)+"{}]"), "error: more values"},
	)
}

func TestSchemaOutlivesItsRecord(t *testing.T) {
	const record = `{"schema":{"type":"struct","fields":[{"field":"n\u00e9","type":"string","default":"x"}]},"payload":{}}`
	c, buf := mustBuild(t, "Json", nil), []byte(record)
	var arena connect.Arena
	if _, err := c.Convert(t.Context(), &arena, &connect.Encoded{Bytes: buf}); err != nil {
		t.Fatal(err)
	}
	clear(buf)
	arena.Reset()
	checkExamples(t, c, example{record, `{"né":"x"}`})
}

func TestNumbersAreReadExactly(t *testing.T) {
	c := mustBuild(t, "Json", schemaless)
	rapid.Check(t, func(r *rapid.T) {
		text := rapid.StringMatching(`-?[0-9]{1,12}\.[0-9]{1,12}(e-?[0-9]{1,2})?`).Draw(r, "number")
		want, _ := strconv.ParseFloat(text, 64)
		d, err := convert(t, c, text)
		if err != nil || d.Value.Float() != want {
			r.Fatalf("got %v, %v", d.Value.Float(), err)
		}
		written := render(t, d, connect.JSONOptions{})
		in, _ := new(big.Rat).SetString(text)
		if out, _ := new(big.Rat).SetString(written); in.Cmp(out) != 0 || !json.Valid([]byte(written)) {
			r.Fatalf("it is written as %s", written)
		}
	})
}

func TestANullTakesItsDefaultOnlyIfAsked(t *testing.T) {
	const schema = `{"type":"struct","fields":[{"field":"tier","type":"string","optional":true,"default":"basic"},{"field":"n","type":"int8","default":1}]}`
	for setting, examples := range map[string][]example{
		"":      {{`{"tier":null}`, `{"tier":null,"n":1}`}, {`{}`, `{"tier":"basic","n":1}`}, {`{"n":null}`, "error: replace.null.with.default=true"}},
		"true":  {{`{"tier":null,"n":null}`, `{"tier":"basic","n":1}`}},
		"false": {{`{"n":2}`, `{"tier":null,"n":2}`}},
	} {
		checkExamples(t, mustBuild(t, "Json", map[string]string{"schema.content": schema, "replace.null.with.default": setting}), examples...)
	}
}

func TestALargeRecordOfTinyValuesIsRefused(t *testing.T) {
	checkExamples(t, mustBuild(t, "Json", schemaless), example{"[" + strings.Repeat("[[0]],", 25<<20/6) + "0]", "error: more values"})
}

// FuzzJSON holds the schemaless decoder to the standard library's, and has the
// enveloped one read back what it read.
func FuzzJSON(f *testing.F) {
	for _, tc := range readLines[recordCase](f, "testdata/records.jsonl") {
		f.Add(string(tc.Input.encoded(false).Bytes))
	}
	plain, enveloped := mustBuild(f, "Json", schemaless), mustBuild(f, "Json", nil)
	f.Fuzz(func(t *testing.T, record string) {
		d, err := convert(t, plain, record)
		var want, got any
		if utf8.ValidString(record) && json.Unmarshal([]byte(record), &want) == nil && len(record) < 1000 {
			if err != nil && !strings.Contains(err.Error(), "does not fit") && !strings.Contains(err.Error(), "surrogate") {
				t.Fatal(err)
			}
			if err == nil && (json.Unmarshal([]byte(render(t, d, connect.JSONOptions{})), &got) != nil ||
				fmt.Sprint(want) != fmt.Sprint(got) && !strings.Contains(record, "-0")) { // the integer -0 is 0
				t.Fatalf("got %v, want %v", got, want)
			}
		}
		if d, err = convert(t, enveloped, record); err == nil && d.Schema != nil {
			again, err := convert(t, enveloped, render(t, d, connect.JSONOptions{Envelope: true}))
			if err != nil || again.Schema != d.Schema || !again.Value.Equal(d.Value) {
				t.Fatalf("it does not read back: %v", err)
			}
		}
	})
}
