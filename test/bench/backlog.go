package main

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

const (
	topicCount, partitionCount = 4, 3

	// firstID gives every order's ID the same length, so that output grows in step with the records.
	firstID = 1_000_000_000
)

// order is about 200 bytes as JSON.
type order struct {
	id, createdAt              int64
	quantity                   int32
	price                      float64
	express                    bool
	customer, email, sku, city string
}

// fields describe an order, in the order of the struct.
var fields = []struct{ name, connect, avro, sql string }{
	{"order_id", "int64", "long", "bigint"},
	{"created_at", "int64", "long", "bigint"},
	{"quantity", "int32", "int", "integer"},
	{"price", "double", "double", "double precision"},
	{"express", "boolean", "boolean", "boolean"},
	{"customer", "string", "string", "text"},
	{"email", "string", "string", "text"},
	{"sku", "string", "string", "text"},
	{"city", "string", "string", "text"},
}

func newOrder(random *rand.Rand, n int64) order {
	word := func(syllables int) string {
		var w []byte
		for range syllables {
			w = append(w, "bcdfghklmnprstvz"[random.IntN(16)], "aeiou"[random.IntN(5)])
		}
		return string(w)
	}
	first, last := word(2+random.IntN(2)), word(2+random.IntN(3))
	return order{
		id: firstID + n, createdAt: 1_790_000_000_000 + 7*n + random.Int64N(5000),
		quantity: 1 + random.Int32N(40), price: float64(99+random.IntN(99_900)) / 100, express: random.IntN(4) == 0,
		customer: first + " " + last, email: first + "." + last + "@example.com",
		sku: "SKU-" + strconv.Itoa(100_000+random.IntN(900_000)), city: word(3 + random.IntN(3)),
	}
}

type encoding string

const (
	plainJSON      encoding = "json"
	jsonWithSchema encoding = "schema"
	changeEvents   encoding = "cdc"
	mixedJSON      encoding = "mixed"
	avro           encoding = "avro"
)

func (e encoding) encoder() func(order) (key, value []byte) {
	switch e {
	case jsonWithSchema:
		head := `{"schema":` + orderSchema("Order", false) + `},"payload":`
		return func(o order) (_, _ []byte) {
			return nil, append(o.appendJSON(append(make([]byte, 0, len(head)+256), head...)), '}')
		}
	case changeEvents:
		return changeEncoder()
	case mixedJSON:
		return mixedEncoder()
	case avro:
		return func(o order) (_, _ []byte) { return nil, o.avro() }
	default:
		return func(o order) (_, _ []byte) { return nil, o.appendJSON(make([]byte, 0, 256)) }
	}
}

func (o order) appendJSON(b []byte) []byte {
	return fmt.Appendf(b, `{"order_id":%d,"created_at":%d,"quantity":%d,"price":%.2f,"express":%t,"customer":"%s","email":"%s","sku":"%s","city":"%s"}`,
		o.id, o.createdAt, o.quantity, o.price, o.express, o.customer, o.email, o.sku, o.city)
}

func (o order) avro() []byte {
	b := append(make([]byte, 0, 128), 0, 0, 0, 0, 1) // the wire format's magic byte, and schema 1
	for _, n := range []int64{o.id, o.createdAt, int64(o.quantity)} {
		b = binary.AppendVarint(b, n)
	}
	b = append(binary.LittleEndian.AppendUint64(b, math.Float64bits(o.price)), 0)
	if o.express {
		b[len(b)-1] = 1
	}
	for _, s := range []string{o.customer, o.email, o.sku, o.city} {
		b = append(binary.AppendVarint(b, int64(len(s))), s...)
	}
	return b
}

// startRegistry serves the one Avro schema, as a Schema Registry would, and returns its URL.
func startRegistry(t harness.T) string {
	var list []string
	for _, f := range fields {
		list = append(list, fmt.Sprintf(`{"name":%q,"type":%q}`, f.name, f.avro))
	}
	schema := `{"type":"record","name":"Order","fields":[` + strings.Join(list, ",") + `]}`
	mux := http.NewServeMux()
	mux.HandleFunc("GET /schemas/ids/1", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{"schema": schema})
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

// backlog writes the orders unless an earlier workload has, and returns the pattern of their topics.
func (b *bench) backlog(e encoding, records int64) string {
	prefix := fmt.Sprintf("orders-%s-%d-", e, records)
	pattern := prefix + ".*"
	if b.backlogs[prefix] {
		return pattern
	}
	b.backlogs[prefix] = true
	b.t.Logf("writing %d records to %s", records, pattern)

	var topics []string
	for i := range topicCount {
		topics = append(topics, fmt.Sprint(prefix, i))
	}
	b.kafka.CreateTopics(partitionCount, topics...)
	client := b.kafka.NewClient(kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.ProducerBatchMaxBytes(int32(b.batchBytes)))
	defer client.Close()

	// One partition at a time fills each batch, however fast this machine is.
	const round = 20_000
	random, encode := rand.New(rand.NewPCG(1, 2)), e.encoder()
	size := min(round, max(1, records/(topicCount*partitionCount)))
	for start, turn := int64(0), 0; start < records; start, turn = start+size, turn+1 {
		var batch []*kgo.Record
		for n := start; n < min(start+size, records); n++ {
			key, value := encode(newOrder(random, n))
			batch = append(batch, &kgo.Record{
				Topic: topics[turn%topicCount], Partition: int32(turn / topicCount % partitionCount), Key: key, Value: value,
			})
		}
		ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
		err := client.ProduceSync(ctx, batch...).FirstErr()
		cancel()
		harness.Check(b.t, err)
	}
	return pattern
}
