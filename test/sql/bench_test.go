package sql

import (
	"fmt"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

// BenchmarkWrite times the sink and its database, without Kafka or a converter.
func BenchmarkWrite(b *testing.B) {
	const records = 5000
	var messages []message
	for n := range records {
		value := fmt.Sprintf(`{"at":%d,"price":%d.25,"express":true,"customer":"customer %[2]d","city":"city %[2]d"}`, 1_790_000_000_000+n, n)
		messages = append(messages, message{"t", fmt.Sprint(n), value})
	}
	for _, p := range products {
		for _, mode := range []struct {
			name   string
			config props
		}{{"insert", nil}, {"exactly-once", props{"delivery.guarantee": "exactly-once"}}, {"upsert", byID}} {
			b.Run(p.name+"/"+mode.name, func(b *testing.B) {
				task := p.open(b).start(mode.config)
				if _, err := task.writer.Assign(b.Context(), []connect.Partition{{Topic: "t"}}); err != nil {
					b.Fatal(err)
				}
				task.write(messages...)
				batch := task.batch(messages)
				b.ReportAllocs()
				for b.Loop() {
					if err := task.writer.Write(b.Context(), batch); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.N*records)/b.Elapsed().Seconds(), "records/s")
			})
		}
	}
}
