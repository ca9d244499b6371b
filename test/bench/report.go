package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"text/tabwriter"
)

type figures struct {
	perSecond, perCPUSecond, peakBytes, firstSeconds float64
}

func (f figures) String() string {
	return fmt.Sprintf("%.0f thousand records/s, %.0f thousand per CPU-second, %.0f MB, first after %.2f s",
		f.perSecond/1e3, f.perCPUSecond/1e3, f.peakBytes/1e6, f.firstSeconds)
}

type result struct {
	workload workload
	engine   string
	figures
}

func medians(runs []figures) figures {
	median := func(of func(figures) float64) float64 {
		var values []float64
		for _, run := range runs {
			values = append(values, of(run))
		}
		slices.Sort(values)
		return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return figures{
		perSecond:    median(func(f figures) float64 { return f.perSecond }),
		perCPUSecond: median(func(f figures) float64 { return f.perCPUSecond }),
		peakBytes:    median(func(f figures) float64 { return f.peakBytes }),
		firstSeconds: median(func(f figures) float64 { return f.firstSeconds }),
	}
}

// baseline returns what a row is compared with: Connect, or for a variant sinkworker's plain run.
func baseline(results []result, r result) (result, bool) {
	name, engine := r.workload.name, javaConnect
	if r.workload.variantOf != "" {
		name, engine = r.workload.variantOf, sinkworker
	}
	i := slices.IndexFunc(results, func(other result) bool { return other.workload.name == name && other.engine == engine })
	if i < 0 || r.engine == javaConnect {
		return result{}, false
	}
	return results[i], true
}

// printTable writes two Markdown tables: the figures, then the ratios.
func printTable(out io.Writer, results []result) {
	table := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	defer table.Flush()
	fmt.Fprintf(table, "\n%d cores, %s/%s. Rates cover the last %.0f%% of the records; each record arrived once.\n\n",
		runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, 100*(1-warmUp))
	const rule = "| ---\t| ---\t| ---\t| ---\t| ---\t| ---\t| ---\t|"
	fmt.Fprintln(table, "| workload\t| engine\t| records\t| thousand records/s\t| thousand per CPU-second\t| peak MB\t| first record, s\t|\n"+rule)
	for _, r := range results {
		fmt.Fprintf(table, "| %s\t| %s\t| %d\t| %.0f\t| %.0f\t| %.0f\t| %.2f\t|\n",
			r.workload.name, r.engine, r.workload.records, r.perSecond/1e3, r.perCPUSecond/1e3, r.peakBytes/1e6, r.firstSeconds)
	}

	header := "\n| workload\t| engine\t| against\t| rate\t| per CPU-second\t| memory\t| time to first record\t|\n" + rule + "\n"
	for _, r := range results {
		if base, ok := baseline(results, r); ok {
			fmt.Fprintf(table, "%s| %s\t| %s\t| %s, %s\t| %.2fx\t| %.2fx\t| %s\t| %s\t|\n", header, r.workload.name, r.engine, base.workload.name, base.engine,
				r.perSecond/base.perSecond, r.perCPUSecond/base.perCPUSecond, share(r.peakBytes, base.peakBytes), share(r.firstSeconds, base.firstSeconds))
			header = ""
		}
	}
}

func share(part, whole float64) string {
	if part <= whole/2 {
		return fmt.Sprintf("1/%.1f", whole/part)
	}
	return fmt.Sprintf("%.2fx", part/whole)
}
