// Package sinktest is the suite that every sink must pass. It calls a
// [connect.Sink] as the worker does, without Kafka, and audits what lands.
//
// The records come from the topics in [Topics]. Each has a struct value, with
// the required fields "id" (INT64) and "text" (STRING), a STRING key that holds
// the id in decimal, a timestamp and one header. The memory that a batch
// borrows is overwritten as soon as Write returns.
//
// A case that needs something which the [Destination] does not give is skipped
// with the reason, which go test -v shows.
package sinktest

import (
	"maps"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

// Topics returns the names of the topics that the suite writes.
func Topics() []string { return []string{"orders", "users", "events"} }

// Row is the value of one record, as read back from the destination.
type Row struct {
	ID   int64  `json:"id"`
	Text string `json:"text"`
}

// Order says how a destination shows the order of a partition's records.
type Order int

const (
	// Appended destinations return each partition's rows in the order written.
	Appended Order = iota
	// LastPerKey destinations keep one row for each id: the last one written.
	LastPerKey
	// Unordered destinations keep every row, in no order that can be seen.
	Unordered
)

// Destination is an empty place to write to, and the means to look into it.
// The hooks are called from the test's goroutine, and may fail the test.
type Destination struct {
	// Class and Props make a sink that writes there. The suite makes several, to
	// stand for restarts and for other workers.
	Class *connect.Class[connect.Sink]
	Props map[string]string

	// Read returns every row that a reader would see now, repeats included. It
	// leaves out whatever a tombstone became. It is not called during an outage.
	Read  func() []Row
	Order Order

	// Break makes every write fail, also for a Writer that is already open,
	// until Mend. Without them the outage case is skipped.
	Break, Mend func()

	// BreakTopic does the same to one topic's table, file, index or path, until
	// MendTopic. Read is not called in between. Without them the broken-topic
	// cases are skipped.
	BreakTopic, MendTopic func(topic string)

	// Spoil turns a record into one that the sink must reject. Without it the
	// bad-record cases are skipped.
	Spoil func(*connect.Record)

	// Drop turns a record into one that the sink must drop and count, once
	// DropProps are added to Props. Without it that case is skipped.
	Drop      func(*connect.Record)
	DropProps map[string]string

	// Hurries says that the sink cuts a batch that is hurried from its start.
	Hurries bool

	// LandsAhead says that the destination names a bad record only once it has
	// taken those after it, and that writing them again changes nothing.
	LandsAhead bool

	// FullCursors says that the sink's cursors keep their Lineage, survive a
	// takeover with a stale topic ID, and can be read and set while the guarantee
	// is off. Without it those cases are skipped.
	FullCursors bool
}

// Run checks that a sink delivers at least once. It runs each case as a subtest
// and calls create for each, which may call t.Parallel.
func Run(t *testing.T, create func(t *testing.T) Destination) {
	t.Helper()
	runCases(t, create, false)
}

// RunExactlyOnce is like [Run] with delivery.guarantee=exactly-once added to
// the properties. It allows no repeats, and checks the sink's cursors too.
func RunExactlyOnce(t *testing.T, create func(t *testing.T) Destination) {
	t.Helper()
	runCases(t, create, true)
}

func runCases(t *testing.T, create func(t *testing.T) Destination, exactlyOnce bool) {
	for _, c := range cases(exactlyOnce) {
		t.Run(c.name, func(t *testing.T) { c.run(newWorld(t, create(t), exactlyOnce)) })
	}
}

type testCase struct {
	name string
	run  func(*world)
}

func cases(exactlyOnce bool) []testCase {
	all := []testCase{
		{"delivery", delivery},
		{"order", order},
		{"rebalance", rebalance},
		{"outage", outage},
		{"bad record tolerated", badRecordTolerated},
		{"bad record not tolerated", badRecordNotTolerated},
		{"restart", restart},
		{"many partitions", manyPartitions},
		{"tombstones", tombstones},
		{"filtered batches", filteredBatches},
		{"routed topic", routedTopic},
		{"topic breaks", topicBreaks},
		{"topic broken from the start", topicBrokenFromTheStart},
		{"stop at a bad record", stopAtBadRecord},
		{"revoke", revoke},
		{"hurry", hurry},
		{"drops", drops},
		{"verify", verify},
	}
	if !exactlyOnce {
		return all
	}
	return append(all,
		testCase{"resume", resume},
		testCase{"fencing", fencing},
		testCase{"re-created topic", recreatedTopic},
		testCase{"foreign cluster", foreignCluster},
		testCase{"set cursors", setCursors},
		testCase{"two connectors", twoConnectors},
		testCase{"lineage", lineage},
		testCase{"stale topic ID", staleTopicID},
		testCase{"guarantee off", guaranteeOff},
	)
}

func (d *Destination) props(exactlyOnce bool) map[string]string {
	props := map[string]string{"name": connectorName}
	maps.Copy(props, d.Props)
	if exactlyOnce {
		props[connect.DeliveryGuaranteeKey] = "exactly-once"
	}
	return props
}
