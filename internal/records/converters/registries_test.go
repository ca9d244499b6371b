package converters

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

func shown(t *testing.T, d connect.Data, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return render(t, d, connect.JSONOptions{NumericDecimals: true})
}

func avroRecord(fields string) string {
	return `{"type":"record","name":"R","fields":[` + fields + `]}`
}

func TestUseLatestVersion(t *testing.T) {
	field := func(typ string) string { return avroRecord(`{"name":"a","type":` + typ + `}`) }
	const millis, micros = `{"type":"long","logicalType":"timestamp-millis"}`, `{"type":"long","logicalType":"timestamp-micros"}`
	for _, tt := range []struct{ format, written, latest, payload, want string }{
		{"Avro", avroRecord(`{"name":"old","type":"int"},{"name":"gone","type":"int"}`),
			avroRecord(`{"name":"b","type":"string","default":"x"},{"name":"new","aliases":["old"],"type":["null","double"]}`), "\x02\x04", `{"b":"x","new":1.0}`},
		{"Avro", field(`["null","int","string"]`), field(`"long"`), "\x02\x06", `{"a":3}`},
		{"Avro", field(`"int"`), field(`["string","long"]`), "\x06", `{"a":{"string":null,"long":3}}`},
		{"Avro", field(`{"type":"map","values":{"type":"array","items":"int"}}`), field(`{"type":"map","values":{"type":"array","items":"float"}}`), "\x02\x02k\x02\x02\x00\x00", `{"a":{"k":[1.0]}}`},
		{"Avro", field(`["null","int"]`), field(`"int"`), "\x00", "a null can't be read as int"},
		{"Avro", field(millis), field(micros), "\x02", "can't be read as"},
		{"Avro", field(`"int"`), field(`"float"`), "\x82\x80\x80\x10", "would change"},
		{"Avro", field(`"int"`), avroRecord(`{"name":"b","type":"int"}`), "\x02", "no default"},
		{"Protobuf", `syntax="proto3"; message M {int32 a=1;}`, `syntax="proto3"; message First {} message M {int32 b=1; string c=2;}`, "\x00\x08\x05", `{"b":5,"c":""}`},
		{"JsonSchema", `{"type":"object","properties":{"a":{"type":"integer"}}}`, `{"type":"object","properties":{"a":{"type":"number"}}}`, `{"a":1}`, `{"a":1.0}`},
	} {
		registry, schemaType := newRegistry(t), strings.TrimSuffix(strings.ToUpper(tt.format), "SCHEMA")
		registry.set(fmt.Sprint("/schemas/ids/", ownID), map[string]any{"schema": tt.written, "schemaType": schemaType})
		registry.set("/subjects/orders-value/versions/latest", map[string]any{"schema": tt.latest, "schemaType": schemaType, "version": 9})
		c := mustBuild(t, tt.format, map[string]string{"schema.registry.url": serve(t, registry), "use.latest.version": "true"})
		d, err := convert(t, c, framed(ownID, tt.payload))
		if got := shown(t, d, err); !strings.Contains(got, tt.want) || err == nil && d.Schema.Version != 9 {
			t.Errorf("%s as %s: got %s, want %s", tt.written, tt.latest, got, tt.want)
		}
	}
}

func TestLatestIsNeverOlderThanARecord(t *testing.T) {
	const a, b, latest = `{"name":"a","type":"int"}`, `,{"name":"b","type":"int","default":0}`, "/subjects/orders-value/versions/latest"
	registry := newRegistry(t)
	c := mustBuild(t, "Avro", map[string]string{"schema.registry.url": serve(t, registry), "use.latest.version": "true"})
	register := func(version int, fields string) {
		answer := map[string]any{"schema": avroRecord(fields), "version": version}
		registry.set(fmt.Sprint("/schemas/ids/", ownID+version), answer)
		registry.set(latest, answer)
	}
	expect := func(version uint32, payload, want string) {
		if d, err := convert(t, c, framed(ownID+version, payload)); shown(t, d, err) != want {
			t.Errorf("got %s, want %s", shown(t, d, err), want)
		}
	}
	register(1, a)
	expect(1, "\x02", `{"a":1}`)
	register(2, a+b)
	expect(2, "\x02\x04", `{"a":1,"b":2}`)
	expect(1, "\x02", `{"a":1,"b":0}`)
	if got := registry.count(latest); got != 2 {
		t.Errorf("the latest version was fetched %d times", got)
	}
}

func apicurio(t *testing.T, answers map[string]string) string {
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ann" || password != "pw" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if answer, ok := answers[strings.TrimPrefix(r.URL.Path, "/apis/registry")]; ok {
			_, _ = w.Write([]byte(answer))
		} else {
			http.NotFound(w, r)
		}
	}))
}

func apicurioProps(url string) map[string]string {
	return map[string]string{"apicurio.registry.url": url, "apicurio.registry.auth.username": "ann", "apicurio.registry.auth.password": "pw"}
}

// The records were written by Apicurio 2.4, to which the schema had the global ID 7 and the content ID 3.
func TestReadsApicuriosRecords(t *testing.T) {
	type recorded struct {
		Class, Schema string
		Config        map[string]string
		Bytes         []byte
		Headers       []connect.RawHeader
	}
	for _, tc := range readLines[recorded](t, "testdata/registry/apicurio.jsonl") {
		props := apicurioProps(apicurio(t, map[string]string{"/v2/ids/globalIds/7": tc.Schema, "/v2/ids/contentIds/3": tc.Schema, "/v2/system/info": "{}"}) + "/apis/registry/v2")
		maps.Copy(props, tc.Config)
		d, err := mustBuild(t, tc.Class, props).Convert(t.Context(), new(connect.Arena), &connect.Encoded{Bytes: tc.Bytes, Headers: tc.Headers})
		if got := shown(t, d, err); got != `{"id":41,"item":"kettle","price":19.75}` {
			t.Errorf("%s %v: got %s", tc.Class, tc.Config, got)
		}
	}
}

func TestApicurio3(t *testing.T) {
	const class = "io.apicurio.registry.utils.converter.AvroConverter"
	url := apicurio(t, map[string]string{
		"/v3/system/info": "{}", "/v3/ids/contentIds/3": `"R"`,
		"/v3/ids/contentIds/3/references":                   `[{"groupId":null,"artifactId":"r","version":"1","name":"R"}]`,
		"/v3/groups/default/artifacts/r/versions/1/content": avroRecord(`{"name":"a","type":"int"}`),
	})
	c := mustBuild(t, class, apicurioProps(url))
	if d, err := convert(t, c, framed(3, "\x02")); shown(t, d, err) != `{"a":1}` {
		t.Errorf("got %s", shown(t, d, err))
	}
	if _, err := convert(t, c, framed(4, "\x02")); err == nil || isOutage(err) {
		t.Errorf("an unknown ID gave %v", err)
	}
	if _, err := convert(t, mustBuild(t, class, apicurioProps(url+"/wrong")), framed(3, "\x02")); !isOutage(err) {
		t.Errorf("a wrong path gave %v", err)
	}
}
