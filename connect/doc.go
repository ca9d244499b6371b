// Package connect is the API that sinks, converters and transforms are written
// against. It follows Kafka Connect's data model and needs only the standard
// library.
//
// A [Converter] turns a Kafka record's bytes into [Data], each [Transform]
// changes the [Record], and a sink's [Writer] gets the records in a [Batch].
// Each of them is described by a [Class], which declares its config [Keys] and
// is added to a [Registry].
//
// # Borrowed memory
//
// The strings, bytes and nested values of a record point into buffers that are
// reused for the next batch. They are valid until the call that was handed them
// returns. Keep a copy with [Value.Clone], [Record.Clone] or [strings.Clone],
// and take care with map keys.
//
// # Errors
//
// Every error has a [Scope]:
//
//   - This record. The worker sends it to the dead-letter topic, or stops
//     there if errors are not tolerated. This is what a plain error from a
//     converter or transform means; a sink says it with [Batch.Reject].
//   - These partitions. The worker holds them and tries them again with
//     back-off, while the rest flow. See [Task.Hold] and [PartitionError].
//   - The destination. The worker commits nothing, backs off and tries again
//     without end. This is what a plain error from a sink means. A converter or
//     transform says it with [Outage], which holds the record's partition.
//   - The config. The task fails and names the key. See [ConfigError].
package connect
