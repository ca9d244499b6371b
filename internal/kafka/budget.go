package kafka

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// recordOverhead is what a fetched record costs beside its own bytes.
	recordOverhead = 176

	firstFetchBytes = 64 << 10
	leastFetchBytes = 4 << 10
)

// errOverBudget puts a batch off until the next fetch. It is retriable, so the
// client drops the batch quietly and stays at its offset.
var errOverBudget = &kerr.Error{Message: "OVER_BUDGET", Retriable: true, Description: "The fetch outgrew the task's memory."}

// fetchBudget keeps a consumer's fetched records within a number of bytes.
//
// Kafka's fetch sizes count compressed bytes, which say little about memory. So
// the size of each fetch follows from how far the last ones expanded, and a
// reply that expands much further than expected is cut short.
type fetchBudget struct {
	memory                     func() int64
	fetchLimit, partitionLimit int64
	decompressor               decompressor

	share    atomic.Int64 // of the memory, for one reply
	inflated atomic.Int64 // since the last reply arrived

	mu            sync.Mutex
	client        *kgo.Client
	brokers       map[int32]struct{}
	wire, decoded int64 // recent batches, older ones counting less
	fetchBytes    int64
}

func newFetchBudget(memory func() int64, fetchLimit, partitionLimit int64) *fetchBudget {
	b := &fetchBudget{
		memory: memory, fetchLimit: max(fetchLimit, 1), partitionLimit: max(partitionLimit, 1),
		brokers: make(map[int32]struct{}),
	}
	b.fetchBytes = min(firstFetchBytes, b.fetchLimit)
	b.share.Store(memory() / 2)
	return b
}

func (b *fetchBudget) options() []kgo.Opt {
	return []kgo.Opt{
		kgo.FetchMaxBytes(int32(b.fetchBytes)),
		kgo.BrokerMaxReadBytes(2 * maxFetchBytes),
		kgo.WithHooks(b),
		kgo.WithDecompressor(b),
		kgo.WithPools(fetchPools{}),
	}
}

// OnNewClient implements [kgo.HookNewClient].
func (b *fetchBudget) OnNewClient(client *kgo.Client) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.client = client
	b.resize(b.fetchBytes) // as an option, the partitions' limit would be cut to the first fetch's size
}

// resize changes only the size of a whole fetch. A broker's fetch session keeps
// a partition's limit until its offset moves, so after a small one, each of many
// partitions would need a fetch of its own for its first batch.
func (b *fetchBudget) resize(fetchBytes int64) {
	b.fetchBytes = fetchBytes
	b.client.UpdateFetchMaxBytes(int32(fetchBytes), int32(min(b.partitionLimit, b.fetchLimit)))
}

// OnBrokerRead implements [kgo.HookBrokerRead].
func (b *fetchBudget) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.Fetch.Int16() {
		b.inflated.Store(0)
	}
}

// OnFetchBatchRead implements [kgo.HookFetchBatchRead].
func (b *fetchBudget) OnFetchBatchRead(broker kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	if batch.NumRecords == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()

	// Each broker has one reply waiting, and the task works on the one before.
	b.brokers[broker.NodeID] = struct{}{}
	share := b.memory() / int64(2*len(b.brokers))
	b.share.Store(share)

	b.wire += int64(batch.CompressedBytes)
	b.decoded += int64(batch.UncompressedBytes + batch.NumRecords*recordOverhead)
	if b.decoded > share {
		b.wire, b.decoded = b.wire/2, b.decoded/2
	}
	want := int64(float64(share) * float64(b.wire) / float64(b.decoded))
	b.resize(min(max(want, leastFetchBytes), b.fetchLimit))
}

// Decompress implements [kgo.Decompressor]. A reply's first batch always fits,
// so that the consumer makes progress.
func (b *fetchBudget) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if b.inflated.Load() > b.share.Load()*3/2 {
		return nil, errOverBudget
	}
	out, err := b.decompressor.decompress(src, codec)
	b.inflated.Add(int64(len(out)))
	return out, err
}
