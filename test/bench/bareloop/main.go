// Bareloop copies the values of matching topics to a file with nothing but franz-go: pooled buffers, a buffered
// write and no fsync. It is the ceiling for anything built on that client.
//
//	bareloop BOOTSTRAP GROUP PATTERN FILE
package main

import (
	"bufio"
	"context"
	"log"
	"os"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: bareloop BOOTSTRAP GROUP PATTERN FILE")
	}
	client, err := kgo.NewClient(
		kgo.SeedBrokers(os.Args[1]), kgo.ConsumerGroup(os.Args[2]), kgo.ConsumeTopics(os.Args[3]), kgo.ConsumeRegex(),
		kgo.FetchMaxBytes(2<<20), kgo.WithPools(&pools{}),
	)
	check(err)
	file, err := os.Create(os.Args[4])
	check(err)
	out := bufio.NewWriterSize(file, 256<<10)
	for {
		fetches := client.PollFetches(context.Background())
		check(fetches.Err())
		for record := range fetches.RecordsAll() {
			_, _ = out.Write(record.Value) // Flush reports the error
			_ = out.WriteByte('\n')
			record.Recycle()
		}
		check(out.Flush())
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

type pools struct {
	bytes   pool[byte]
	records pool[kgo.Record]
}

var (
	_ kgo.PoolDecompressBytes = (*pools)(nil)
	_ kgo.PoolRecords         = (*pools)(nil)
)

func (p *pools) GetDecompressBytes(compressed []byte, _ kgo.CompressionCodecType) []byte {
	return p.bytes.get(2 * len(compressed))
}
func (p *pools) PutDecompressBytes(b []byte)   { p.bytes.Put(&b) }
func (p *pools) GetRecords(n int) []kgo.Record { return p.records.get(n) }
func (p *pools) PutRecords(r []kgo.Record)     { p.records.Put(&r) }

type pool[E any] struct{ sync.Pool }

func (p *pool[E]) get(size int) []E {
	if reused, _ := p.Get().(*[]E); reused != nil && cap(*reused) >= size {
		return (*reused)[:0]
	}
	return make([]E, 0, size+size/4)
}
