package kafka

import (
	"math/bits"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Every consumer shares the pools, so an idle one holds nothing.
var (
	bytePool   slicePool[byte]
	recordPool slicePool[kgo.Record]
)

// fetchPools lets a client reuse the memory of recycled records.
type fetchPools struct{}

func (fetchPools) GetRecords(n int) []kgo.Record   { return recordPool.get(n) }
func (fetchPools) PutRecords(records []kgo.Record) { recordPool.put(records) }
func (fetchPools) PutDecompressBytes(b []byte)     { bytePool.put(b) }

// GetDecompressBytes is never called: our decompressor draws on the pool itself.
func (fetchPools) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte { return nil }

// slicePool keeps slices by size class. There are four classes for each power
// of two, so that at most a fifth of a slice is wasted.
type slicePool[T any] struct {
	classes [4 * bits.UintSize]sync.Pool
}

// sizeClass returns the smallest class that holds n items, and its size.
func sizeClass(n int) (class, size int) {
	shift := max(bits.Len(uint(max(n, 1)-1))-3, 0)
	steps := (max(n, 1)-1)>>shift + 1
	return 4*shift + steps - 1, steps << shift
}

// get returns an empty slice with room for at least n items.
func (p *slicePool[T]) get(n int) []T {
	class, size := sizeClass(n)
	if pooled, ok := p.classes[class].Get().(*[]T); ok {
		return (*pooled)[:0]
	}
	return make([]T, 0, size)
}

func (p *slicePool[T]) put(s []T) {
	if class, size := sizeClass(cap(s)); size == cap(s) {
		p.classes[class].Put(&s)
	}
}
