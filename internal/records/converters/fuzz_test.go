package converters

import (
	"fmt"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

func FuzzAvro(f *testing.F)       { fuzzFormat(f, "avro") }
func FuzzProtobuf(f *testing.F)   { fuzzFormat(f, "protobuf") }
func FuzzJSONSchema(f *testing.F) { fuzzFormat(f, "jsonschema") }

// fuzzFormat varies the records of the corpus, and the schemas that they name.
// Run it with -fuzzminimizetime 0: HTTP makes coverage uneven, so minimizing stalls.
func fuzzFormat(f *testing.F, format string) {
	server := newRegistry(f)
	const idPath = "/schemas/ids/%d"
	types := map[string]string{"avro": "AVRO", "protobuf": "PROTOBUF", "jsonschema": "JSON"}
	for _, tc := range readLines[registryCase](f, "testdata/registry/records.jsonl") {
		if b := tc.Input.ValueBase64; tc.Format == format && !tc.Error && len(tc.Input.Headers) == 0 && b != nil {
			answer := server.answers[fmt.Sprintf(idPath, int(b[2])<<16|int(b[3])<<8|int(b[4]))].(map[string]any)
			f.Add(answer["schema"].(string), string(b[5:]))
		}
	}
	c := mustBuild(f, format, map[string]string{"schema.registry.url": serve(f, server)})
	ids := map[string]uint32{}
	f.Fuzz(func(t *testing.T, schema, payload string) {
		if ids[schema] == 0 {
			ids[schema] = uint32(1_000_000 + len(ids))
			server.set(fmt.Sprintf(idPath, ids[schema]), map[string]string{"schema": schema + " ", "schemaType": types[format]})
		}
		d, err := convert(t, c, framed(ids[schema], payload))
		if isOutage(err) {
			t.Fatal(err)
		}
		if err == nil {
			render(t, d, connect.JSONOptions{Envelope: true, NumericDecimals: true})
		}
	})
}
