// Scale measures how the worker's time and memory grow with topics, connectors, backlog and record size. It starts
// its own Kafka for each case, needs Linux, and wants a quiet machine.
//
//	go run ./test/scale [CASE...]
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

var (
	backlog = flag.Int("records", 8_000_000, "the records in a backlog")
	width   = flag.Int("topics", 1000, "the topics of the spread and holds cases")
	outage  = flag.Duration("outage", 3*time.Minute, "how long the destination stays down")
	profile = flag.String("profile", "", "write the idle worker's CPU and heap profiles to this `folder`")
)

type scaleCase struct {
	name, about string
	measure     func(*scene)
}

func cases() []scaleCase {
	return []scaleCase{
		{"topics-1000", "a pattern over 1,000 topics", func(s *scene) { s.manyTopics(1000) }},
		{"topics-10000", "a pattern over 10,000 topics", func(s *scene) { s.manyTopics(10_000) }},
		{"spread", "a backlog over many topics against the same in one", (*scene).spreadBacklog},
		{"holds", "the other topics' rate while a tenth are held", (*scene).someHeld},
		{"connectors", "10 and 100 idle connectors in one process", (*scene).manyConnectors},
		{"backlog", "memory for a backlog, and for ten times as much", (*scene).longBacklog},
		{"records", "memory for 1 MB records, and for batches that compress a thousandfold", (*scene).awkwardRecords},
		{"limit", "memory for many busy connectors, without a limit and with one", (*scene).underLimit},
		{"outage", "memory while the destination is down", (*scene).destinationDown},
		{"tasks", "one task against two, and one worker against two", (*scene).moreTasks},
		{"latency", "from producer to file at 1,000 records a second", (*scene).latency},
		{"replica-rate", "small source transactions against plain upserts, into PostgreSQL", (*scene).smallTransactions},
		{"replica-delay", "from the source's commit to the replica at 1,000 transactions a second", (*scene).replicaLatency},
		{"replica-large", "memory for one transaction of 5 million rows", (*scene).largeTransaction},
		{"restart", "from a start after kill -9 to the next record", (*scene).restart},
	}
}

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: go run ./test/scale [flags] [CASE...]\n\nCases (all by default):")
		for _, c := range cases() {
			fmt.Fprintf(os.Stderr, "  %-14s %s\n", c.name, c.about)
		}
		fmt.Fprintln(os.Stderr, "\nFlags:")
		flag.PrintDefaults()
	}
	flag.Parse()
	chosen := slices.DeleteFunc(cases(), func(c scaleCase) bool { return flag.NArg() > 0 && !slices.Contains(flag.Args(), c.name) })
	if len(chosen) < flag.NArg() {
		flag.Usage()
		os.Exit(2)
	}
	os.Exit(harness.Run(func(t harness.T) {
		for _, c := range chosen {
			harness.Within(t, func(t harness.T) { c.measure(newScene(t, c.name)) })
		}
	}))
}
