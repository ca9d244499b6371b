package connect

import (
	"context"
	"log/slog"
	"time"
)

// Sink is a configured destination. One Sink serves all of a connector's tasks
// in a process, so it may hold what they share. Making one connects to nothing.
// It may also be a [Tuner], a [CursorStore] and an [io.Closer].
type Sink interface {
	// Open returns a Writer for one task, with no partitions yet. The context
	// covers only the call. After an outage the worker calls Open again.
	Open(ctx context.Context, task Task) (Writer, error)
}

// Task tells a sink whom it writes for.
type Task struct {
	Connector string
	ID        int
	ClusterID string
	Log       *slog.Logger
}

// Offsets holds, for each partition, the offset after the last record covered.
// Offsets have gaps, so never count records.
type Offsets map[Partition]int64

// Writer delivers one task's records. The worker calls it from one goroutine:
//
//  1. Assign, whenever partitions join, before any of their records.
//  2. Write and Flush, over and over. Only what Flush returns is committed.
//  3. Close. A final Flush comes first when a partition leaves or the task
//     stops or pauses, and the worker then opens a new Writer for the rest.
//
// After any error the worker calls Close and nothing else (but see
// [Tuning.RollsBack]). It then opens a new Writer and reads again from the last
// durable offsets, so a Writer needs no retry loop, and need not find out
// whether a failed write took effect.
//
// Every call must return soon after its context is cancelled, and must time out
// by itself when the destination hangs.
type Writer interface {
	// Assign adds partitions. A sink that keeps cursors takes them over from
	// any earlier owner here, and returns the offsets to resume from (see
	// [Task.Resume]). The others start at the consumer group's offsets.
	Assign(ctx context.Context, partitions []Partition) (Offsets, error)

	// Write takes a batch, whose memory is reused once it returns. The records
	// need not be durable before Flush.
	Write(ctx context.Context, batch *Batch) error

	// Flush returns the offsets before which every record is durable. A sink
	// that has made everything durable returns c.Written. A partition that is
	// left out stays where it was.
	Flush(ctx context.Context, c Checkpoint) (Offsets, error)

	// Close frees the Writer, promptly. It may drop what is not durable.
	Close() error
}

// Batch is the records of one write. It may span any number of partitions; each
// partition's records are in order.
type Batch struct {
	// Records is empty when all were filtered out and only Next has moved.
	Records []Record

	// Next covers each partition that this batch advances, filtered and
	// dead-lettered records included. A sink that keeps cursors stores it.
	Next Offsets

	// Reject reports records that the destination will never take. It returns
	// nil once they are safe in the dead-letter topic or dropped on purpose, and
	// the Writer then carries on without them. Otherwise Write must return its
	// error and move no cursor past them. It is valid only during Write, for
	// one goroutine at a time.
	Reject func(ctx context.Context, rejections ...Rejection) error
}

// Rejection is one record that a sink refuses.
type Rejection struct {
	Index int // in Batch.Records
	Err   error
}

// Checkpoint asks a Writer what is durable. The worker asks on a timer, for as
// long as anything written is not.
type Checkpoint struct {
	// Written covers each partition with writes not yet reported durable.
	Written Offsets

	// Final says that Close follows, so a sink that fills large objects should
	// finish them now.
	Final bool
}

// Tuner is a [Sink] with preferences about how it is called.
type Tuner interface {
	Tuning() Tuning
}

// Tuning holds a sink's preferences. A zero field means the worker's default.
type Tuning struct {
	// BatchRecords is the most records in one Write; the default is 1,000. The
	// worker never waits to fill a batch, and also bounds it in bytes.
	BatchRecords int

	// FlushInterval is used if it is shorter than offset.flush.interval.ms.
	FlushInterval time.Duration

	// RollsBack says that a Write which returns Reject's error has written
	// nothing, and that the Writer still works. Before a rejected record fails
	// the task, the worker then writes the records ahead of it, so that an
	// operator who skips its offset skips no other record.
	RollsBack bool
}
