package plugin

import (
	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin/internal/wire"
)

// sharedBatch is one side's copy of the batch being written. Either side may
// cut it, and tells the other in its next message.
type sharedBatch struct {
	*connect.Batch
	told    connect.Offsets // the cuts that both sides know
	refusal error           // of the first Reject that failed
}

func share(batch *connect.Batch) *sharedBatch {
	return &sharedBatch{Batch: batch, told: make(connect.Offsets)}
}

// newCuts returns the cuts that the other side has yet to hear of.
func (b *sharedBatch) newCuts() []*wire.Offset {
	var cuts []*wire.Offset
	for p, next := range b.Cuts() {
		if told, ok := b.told[p]; !ok || told != next {
			b.told[p] = next
			cuts = append(cuts, &wire.Offset{Partition: wire.NewPartition(p), Next: next})
		}
	}
	return cuts
}

// cutAsTold makes the other side's cuts.
func (b *sharedBatch) cutAsTold(cuts []*wire.Offset) {
	for p, next := range wire.NativeOffsets(cuts) {
		b.told[p] = next
		b.Cut(p, next)
	}
}
