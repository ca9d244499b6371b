// Package worker runs sink connectors. What runs where is the caller's
// business: it starts a [Connector] and tells it which tasks to run.
//
// A task is a loop between three parts, and a fetch goes one way through them:
//
//   - The source holds the Kafka client. It polls, seeks, pauses and commits.
//   - The ledger says where each partition stands. It does no I/O.
//   - The delivery converts records, and holds the sink's Writer.
//
// The loop keeps these invariants:
//
//   - One goroutine owns a task's state. The Kafka client's rebalance callbacks
//     hand it an event and wait for the answer.
//   - For each partition, durable <= written. Only the sink moves durable, and
//     only after the dead letters before it are acknowledged. Only durable
//     offsets are committed.
//   - Queued records are delivered only while their partition flows. Whatever
//     interrupts it drops them, and the client is moved back to written.
//   - Positions belong to a topic ID. They are never committed to, or resumed
//     on, a later topic of the same name.
//   - A revoked partition is flushed and committed. A lost one is neither.
package worker
