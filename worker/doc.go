// Package worker runs sink connectors. Each task polls Kafka, converts and
// transforms the records, writes them to its sink, and commits what the sink
// reports durable. What runs where is the caller's business: it starts a
// [Connector] and tells it which tasks to run.
//
// The task loop keeps these invariants:
//
//   - One goroutine owns a task's state. The Kafka client's rebalance callbacks
//     hand it an event and wait for the answer.
//   - For each partition, committed <= durable <= written <= read. Only the sink
//     moves durable, and only after the dead letters before it are acknowledged.
//   - Polled records are never held across an event. Whatever interrupts a
//     write closes the sink's Writer, and the next one starts at durable.
//   - Positions belong to a topic ID. They are never committed to, or resumed
//     on, a later topic of the same name.
//   - A revoked partition is flushed and committed. A lost one is neither.
package worker
