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
		rate(f), ratePerCPU(f), peakMB(f), firstRecord(f))
}

// The figures, in the units of the table and the chart.
func rate(f figures) float64        { return f.perSecond / 1e3 }
func ratePerCPU(f figures) float64  { return f.perCPUSecond / 1e3 }
func peakMB(f figures) float64      { return f.peakBytes / 1e6 }
func firstRecord(f figures) float64 { return f.firstSeconds }

type result struct {
	workload workload
	engine   string
	runs     []figures
}

// spread is one figure over a result's runs.
type spread struct{ median, least, most float64 }

func (r result) spread(of func(figures) float64) spread {
	var values []float64
	for _, run := range r.runs {
		values = append(values, of(run))
	}
	slices.Sort(values)
	n := len(values)
	return spread{(values[(n-1)/2] + values[n/2]) / 2, values[0], values[n-1]}
}

// over returns the ratio of the medians, and the range of the ratios that any two runs give.
func (s spread) over(base spread) spread {
	return spread{s.median / base.median, s.least / base.most, s.most / base.least}
}

func (s spread) format(number string) string {
	if s.least == s.most {
		return fmt.Sprintf(number, s.median)
	}
	return fmt.Sprintf(number+" ("+number+" to "+number+")", s.median, s.least, s.most)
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
	fmt.Fprintf(table, "\n%d cores, %s/%s. Rates cover the last %.0f%% of the records; each record arrived once.\n"+
		"Figures are medians with their range. A ratio's range pairs the worst run with the best.\n\n",
		runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, 100*(1-warmUp))
	const rule = "| ---\t| ---\t| ---\t| ---\t| ---\t| ---\t| ---\t|"
	fmt.Fprintln(table, "| workload\t| engine\t| records × runs\t| thousand records/s\t| thousand per CPU-second\t| peak MB\t| first record, s\t|\n"+rule)
	for _, r := range results {
		fmt.Fprintf(table, "| %s\t| %s\t| %d × %d\t| %s\t| %s\t| %s\t| %s\t|\n", r.workload.name, r.engine, r.workload.records, len(r.runs),
			r.spread(rate).format("%.0f"), r.spread(ratePerCPU).format("%.0f"), r.spread(peakMB).format("%.0f"), r.spread(firstRecord).format("%.2f"))
	}

	header := "\n| workload\t| engine\t| against\t| rate\t| per CPU-second\t| memory\t| time to first record\t|\n" + rule + "\n"
	for _, r := range results {
		if base, ok := baseline(results, r); ok {
			ratio := func(of func(figures) float64) spread { return r.spread(of).over(base.spread(of)) }
			fmt.Fprintf(table, "%s| %s\t| %s\t| %s, %s\t| %s\t| %s\t| %s\t| %s\t|\n", header, r.workload.name, r.engine, base.workload.name, base.engine,
				ratio(rate).format("%.2fx"), ratio(ratePerCPU).format("%.2fx"), share(ratio(peakMB)), share(ratio(firstRecord)))
			header = ""
		}
	}
}

func share(ratio spread) string {
	if ratio.median <= 0.5 {
		return spread{1, 1, 1}.over(ratio).format("1/%.1f")
	}
	return ratio.format("%.2fx")
}
