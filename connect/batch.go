package connect

import "context"

// Batch is the records of one write. It may span any number of partitions; each
// partition's records are in order.
type Batch struct {
	// Records is empty when all were filtered out and only Next has moved.
	Records []Record

	// Next covers each partition that this batch advances, filtered and
	// dead-lettered records included. A sink that keeps cursors stores it as it
	// stands after the last Reject, Hold or Cut.
	Next Offsets

	// Lineage is stored beside Next: see [Cursor].
	Lineage map[Partition]int32

	// Unfinished says that the batch ends inside a source transaction: see [Tuning.Transactions].
	Unfinished bool

	// Reject reports records that the destination will never take. It returns
	// nil once they are safe in the dead-letter topic or dropped on purpose, and
	// the Writer then carries on without them (see also [Tuning.Cuts]).
	// Otherwise Write must return its error and move no cursor past them. It is
	// valid only during Write, for one goroutine at a time.
	Reject func(ctx context.Context, rejections ...Rejection) error

	// Hurry is closed when a stop, a pause or a rebalance waits for this Write.
	// A slow sink should finish what is in flight, Cut the rest and return nil
	// within a second. Soon after that, the context is cancelled.
	Hurry <-chan struct{}

	cuts Offsets
}

// Rejection is one record that a sink refuses.
type Rejection struct {
	Index int // in Batch.Records
	Err   error
}

// Cut leaves p's records from offset next on for a later batch. It lowers Next
// to there, or takes p out of Next if next is [NoOffset].
func (b *Batch) Cut(p Partition, next int64) {
	if end, covered := b.Next[p]; !covered || next >= end {
		return
	}
	if b.cuts == nil {
		b.cuts = make(Offsets)
	}
	b.cuts[p], b.Next[p] = next, next
	if next == NoOffset {
		delete(b.Next, p)
	}
}

// IsCut reports whether r is left for a later batch, and must not be written.
func (b *Batch) IsCut(r *Record) bool {
	if b.cuts == nil {
		return false
	}
	next, cut := b.cuts[r.Origin]
	return cut && r.Offset >= next
}

// Cuts returns where partitions were cut. It is nil if none was.
func (b *Batch) Cuts() Offsets { return b.cuts }
