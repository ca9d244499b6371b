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

// Task tells a sink whom it writes for, and carries its reports back.
type Task struct {
	Connector string
	ID        int
	ClusterID string
	Log       *slog.Logger

	// Hold says that the Writer can't go on with p for now, as when its table is
	// locked. The call in progress then succeeds for the other partitions, and
	// the worker offers p again with back-off. A cause that is a [ConfigError]
	// holds p only under errors.scope=partition, and otherwise fails the task.
	//
	// The Writer has kept p's records before next and none from there on, and
	// moves no cursor past next. In Write, the batch is cut there. With
	// [NoOffset], and always in Assign, the Writer lets go of p and of what is
	// not durable in it, and p is assigned again before its next records.
	//
	// It is valid only during Assign, Write and Flush. Only one goroutine at a
	// time may use Hold and the [Batch]'s Reject, Cut, IsCut and Next.
	Hold func(p Partition, next int64, cause error)

	// Warn adds to the connector's warnings in the status, the metrics and the
	// log. Any goroutine may call it.
	Warn func(Warning)
}

// Warning tells of data that was dropped, rounded or skipped.
type Warning struct {
	Kind    string // one of a few fixed words, such as "rounded"; it labels a metric
	Message string // the latest of its kind is shown; it holds none of a record's values
	Count   int

	// Dropped says that Count records of the Write in progress are not in the
	// destination, as the config asks. They count as dropped, not as delivered.
	Dropped bool
}

// Offsets holds, for each partition, the offset after the last record covered.
// Offsets have gaps, so never count records.
type Offsets map[Partition]int64

// Writer delivers one task's records. The worker calls it from one goroutine:
//
//  1. Assign, whenever partitions join, before any of their records.
//  2. Write and Flush, over and over. Only what Flush returns is committed.
//  3. Close. A final Flush comes first when the task stops or pauses. So it
//     does when a partition leaves, unless the Writer is a [Revoker], and the
//     worker then opens a new Writer for the rest.
//
// After any error the worker calls Close and nothing else (but see
// [Tuning.RollsBack]). It then opens a new Writer and reads again from the last
// durable offsets, so a Writer needs no retry loop, and need not find out
// whether a failed write took effect. Trouble with only some partitions is no
// error: see [Task.Hold].
//
// Every call must return soon after its context is cancelled, and must time out
// by itself when the destination hangs. Work on other goroutines goes through
// [Safely].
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

// Revoker is a [Writer] that can give up some partitions and keep the rest open.
type Revoker interface {
	// Revoke is a final Flush of the partitions in written alone, after which
	// the Writer forgets them. One with nothing to flush has [NoOffset].
	Revoke(ctx context.Context, written Offsets) (Offsets, error)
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

// Overwriter is a [Sink] that knows which records can replace what others wrote. A replay of
// dead letters asks it, and otherwise goes by [Tuning.Idempotent].
type Overwriter interface {
	MayOverwrite(r *Record) bool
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

	// RetryRecords, if it is more, takes its place where a held record is read
	// again: a sink may need other records to tell whether that one is at fault.
	RetryRecords int

	// FlushInterval is used if it is shorter than offset.flush.interval.ms. A
	// sink whose writes are durable at once gives [EveryWrite].
	FlushInterval time.Duration

	// Cuts and RollsBack each let the worker stop a partition exactly at a
	// rejected record, while the Writer stays open for the others.
	//
	// Cuts says that the Writer asks [Batch.IsCut] after a Reject. Reject then
	// cuts the batch at a record that may not be passed over, and returns nil.
	Cuts bool

	// RollsBack says that a Write which returns Reject's error has written
	// nothing, and that the Writer still works. The worker then writes the
	// batch again, cut at the rejected record.
	RollsBack bool

	// Truncates says that the sink deals with a Debezium truncate among unwrapped
	// rows (see package debezium). For any other sink it is a bad record.
	Truncates bool

	// Transactions says that the sink honours [Config.Transactions]. Its batches
	// are then in the source's order across partitions, and it must show none of
	// their records before a batch that is not [Batch.Unfinished]. Until then no
	// Flush comes, though Assign may. A Reject or a Hold closes the Writer.
	Transactions bool

	// Idempotent says that records which are delivered again, in order, leave the
	// destination as if they had come once. A rewind then needs no --force.
	Idempotent bool

	// Upserts says the same of all records but truncates.
	Upserts bool
}

// EveryWrite is the FlushInterval that asks for a Flush after each Write.
const EveryWrite = time.Nanosecond
