// Bench drains the same backlog through Java Connect, a bare franz-go loop and sinkworker, checks that each record
// arrived once, and compares them. It starts its own Kafka and PostgreSQL, needs Linux, and wants a quiet machine.
//
//	go run ./test/bench [flags] [WORKLOAD[=RECORDS]...]
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

type options struct {
	verifies       bool
	workloads      []workload
	engines        []string
	repeats        int
	connectRepeats int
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

func parseOptions() (o options, err error) {
	o = options{worker: harness.Props{}, connector: harness.Props{}}
	engines := flag.String("engines", strings.Join(allEngines, ","), "the engines to run, where a workload has them")
	records := flag.Int64("records", 0, "records in each backlog, in place of the workload's own number")
	flag.IntVar(&o.repeats, "repeats", 5, "runs of each engine; the table gives each figure's median and range")
	flag.IntVar(&o.connectRepeats, "connect-repeats", 0, "fewer runs for Kafka Connect, which takes most of the time")
	flag.IntVar(&o.batchBytes, "batch-bytes", 128<<10, "the most that a batch of the backlog holds before compression")
	flag.StringVar(&o.before, "before", "", "another sinkworker `program`, to run in turns with this one")
	flag.BoolVar(&o.verifies, "verify", false, "also time sinkworker verify on what each run has delivered")
	flag.StringVar(&o.chart, "chart", "", "write an SVG chart to this `file`")
	flag.StringVar(&o.profileDir, "profile", "", "write sinkworker's CPU profiles to this `folder`, as WORKLOAD.pprof")
	flag.IntVar(&o.profileSeconds, "profile-seconds", 3, "how long a profile lasts, from the first record")
	flag.Func("worker", "a `key=value` for sinkworker's worker; may be repeated", setter(o.worker))
	flag.Func("connector", "a `key=value` for sinkworker's connector; may be repeated", setter(o.connector))
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: go run ./test/bench [flags] [WORKLOAD[=RECORDS]...]\n\nWorkloads (all by default):")
		for _, w := range workloads() {
			fmt.Fprintf(os.Stderr, "  %-22s %s\n", w.name, w.about)
		}
		fmt.Fprintln(os.Stderr, "\nFlags:")
		flag.PrintDefaults()
	}

	// Flags may also follow a workload's name.
	var chosen []string
	for flag.Parse(); flag.NArg() > 0; _ = flag.CommandLine.Parse(flag.Args()[1:]) {
		chosen = append(chosen, flag.Arg(0))
	}
	if *records < 0 || o.repeats < 1 || o.connectRepeats < 0 {
		return o, errors.New("-records, -repeats and -connect-repeats must be positive")
	}
	if o.workloads, err = chooseWorkloads(chosen, *records); err != nil {
		return o, err
	}
	o.engines = strings.Split(*engines, ",")
	for _, engine := range o.engines {
		if !slices.Contains(allEngines, engine) {
			return o, fmt.Errorf("unknown engine %q; there are %s", engine, strings.Join(allEngines, ", "))
		}
	}
	return o, nil
}

// chooseWorkloads returns all of them if there are no arguments. Unless records is 0, it replaces their own numbers.
func chooseWorkloads(args []string, records int64) (chosen []workload, err error) {
	all := workloads()
	for i := range all {
		all[i].records = cmp.Or(records, all[i].records)
	}
	if len(args) == 0 {
		return all, nil
	}
	for _, arg := range args {
		name, count, hasCount := strings.Cut(arg, "=")
		i := slices.IndexFunc(all, func(w workload) bool { return w.name == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown workload %q; -help lists them", name)
		}
		w := all[i]
		if hasCount {
			if w.records, err = strconv.ParseInt(count, 10, 64); err != nil || w.records < 1 {
				return nil, fmt.Errorf("%s: want a positive number of records", arg)
			}
		}
		chosen = append(chosen, w)
	}
	return chosen, nil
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
