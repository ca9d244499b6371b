// Bench drains the same backlog through Java Connect, a bare franz-go loop and sinkworker, checks that each record
// arrived once, and compares them. It starts its own Kafka and PostgreSQL, needs Linux, and wants a quiet machine.
//
//	go run ./test/bench [flags] [WORKLOAD...]
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

type options struct {
	workloads      []workload
	engines        []string
	records        int64
	repeats        int
	batchBytes     int
	before         string
	chart          string
	profileDir     string
	profileSeconds int
	worker         harness.Props
	connector      harness.Props
}

func main() {
	o, err := parseOptions()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	os.Exit(harness.Run(func(t harness.T) {
		results := newBench(t, o).runAll()
		printTable(os.Stdout, results)
		if o.chart != "" {
			harness.Check(t, os.WriteFile(o.chart, chart(results), 0o644))
		}
	}))
}

func parseOptions() (options, error) {
	o := options{worker: harness.Props{}, connector: harness.Props{}}
	engines := flag.String("engines", strings.Join(allEngines, ","), "the engines to run, where a workload has them")
	flag.Int64Var(&o.records, "records", 0, "records in each backlog (default 8 million for files, 2 million for PostgreSQL)")
	flag.IntVar(&o.repeats, "repeats", 3, "runs of each engine; the table gives the median of each figure")
	flag.IntVar(&o.batchBytes, "batch-bytes", 128<<10, "the most that a batch of the backlog holds before compression")
	flag.StringVar(&o.before, "before", "", "another sinkworker `program`, to run in turns with this one")
	flag.StringVar(&o.chart, "chart", "", "write an SVG chart to this `file`")
	flag.StringVar(&o.profileDir, "profile", "", "write sinkworker's CPU profiles to this `folder`, as WORKLOAD.pprof")
	flag.IntVar(&o.profileSeconds, "profile-seconds", 3, "how long a profile lasts, from the first record")
	flag.Func("worker", "a `key=value` for sinkworker's worker; may be repeated", setter(o.worker))
	flag.Func("connector", "a `key=value` for sinkworker's connector; may be repeated", setter(o.connector))
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: go run ./test/bench [flags] [WORKLOAD...]\n\nWorkloads (all by default):")
		for _, w := range workloads() {
			fmt.Fprintf(os.Stderr, "  %-22s %s\n", w.name, w.about)
		}
		fmt.Fprintln(os.Stderr, "\nFlags:")
		flag.PrintDefaults()
	}

	// Flags may also follow a workload's name.
	all := workloads()
	for flag.Parse(); flag.NArg() > 0; _ = flag.CommandLine.Parse(flag.Args()[1:]) {
		i := slices.IndexFunc(all, func(w workload) bool { return w.name == flag.Arg(0) })
		if i < 0 {
			return o, fmt.Errorf("unknown workload %q; -help lists them", flag.Arg(0))
		}
		o.workloads = append(o.workloads, all[i])
	}
	if o.workloads == nil {
		o.workloads = all
	}
	o.engines = strings.Split(*engines, ",")
	for _, engine := range o.engines {
		if !slices.Contains(allEngines, engine) {
			return o, fmt.Errorf("unknown engine %q; there are %s", engine, strings.Join(allEngines, ", "))
		}
	}
	if o.records < 0 || o.repeats < 1 {
		return o, errors.New("-records and -repeats must be positive")
	}
	return o, nil
}

func setter(props harness.Props) func(string) error {
	return func(setting string) error {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			return errors.New("want key=value")
		}
		props[key] = value
		return nil
	}
}
