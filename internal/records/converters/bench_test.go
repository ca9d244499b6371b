package converters

import (
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

const (
	order = `{"id":4100231,"created":1700000000123,"quantity":3,"price":219.75,"paid":true,"customer":"customer-88213",` +
		`"email":"customer88213@example.com","item":"stainless steel kettle","note":"leave at the door"}`
	orderSchema = `{"type":"struct","fields":[{"type":"int64","optional":false,"field":"id"},` +
		`{"type":"int64","optional":false,"field":"created"},{"type":"int32","optional":false,"field":"quantity"},` +
		`{"type":"double","optional":false,"field":"price"},{"type":"boolean","optional":false,"field":"paid"},` +
		`{"type":"string","optional":false,"field":"customer"},{"type":"string","optional":false,"field":"email"},` +
		`{"type":"string","optional":false,"field":"item"},{"type":"string","optional":true,"field":"note"}],` +
		`"optional":false,"name":"shop.Order"}`
	avroOrder = `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"},{"name":"created","type":"long"},` +
		`{"name":"quantity","type":"int"},{"name":"price","type":"double"},{"name":"paid","type":"boolean"},` +
		`{"name":"customer","type":"string"},{"name":"email","type":"string"},{"name":"item","type":"string"},` +
		`{"name":"note","type":["null","string"]}]}`
	protoOrder = `syntax = "proto3"; message Order { int64 id = 1; int64 created = 2; int32 quantity = 3; double price = 4;
		bool paid = 5; string customer = 6; string email = 7; string item = 8; optional string note = 9; }`
)

var schemaless = map[string]string{"schemas.enable": "false"}

type workload struct {
	name      string
	converter connect.Converter
	record    string
}

func workloads(t testing.TB) []workload {
	return []workload{
		{"string", mustBuild(t, "String", nil), order},
		{"json", mustBuild(t, "Json", schemaless), order},
		{"envelope", mustBuild(t, "Json", nil), `{"schema":` + orderSchema + `,"payload":` + order + `}`},
		{"avro", withSchema(t, "Avro", avroOrder, nil), framed(ownID, avroEncode(t, avroOrder, order))},
		{"protobuf", withSchema(t, "Protobuf", protoOrder, nil), framed(ownID, "\x00"+protoEncode(t, protoOrder, order))},
		{"header", mustBuild(t, "SimpleHeader", nil), "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"},
	}
}

// batch returns a function that converts n records and frees them.
func (w workload) batch(t testing.TB) func(n int) {
	var arena connect.Arena
	ctx, in := t.Context(), &connect.Encoded{Topic: "orders", Bytes: []byte(w.record)}
	return func(n int) {
		for range n {
			if _, err := w.converter.Convert(ctx, &arena, in); err != nil {
				t.Fatal(err)
			}
		}
		arena.Reset()
	}
}

func TestConvertingDoesNotAllocate(t *testing.T) {
	for _, w := range workloads(t) {
		convert := w.batch(t)
		if n := testing.AllocsPerRun(100, func() { convert(10) }); n != 0 {
			t.Errorf("%s: %v allocations for 10 records", w.name, n)
		}
	}
}

func BenchmarkConvert(b *testing.B) {
	for _, w := range workloads(b) {
		b.Run(w.name, func(b *testing.B) {
			convert := w.batch(b)
			b.ReportAllocs()
			for left := b.N; left > 0; left -= 500 {
				convert(min(left, 500))
			}
		})
	}
}
