package main

import (
	"fmt"
	"slices"
)

// chart draws a row of bars for each engine of the workloads that have a Java side, with a column for each figure.
// Each workload has its own scale.
func chart(results []result) []byte {
	const left, column, longestBar, row, gap, top = 210, 230, 165, 22, 14, 58
	columns := []struct {
		title, hint string
		value       func(figures) float64
	}{
		{"Thousand records/s", "more is better", rate},
		{"Thousand per CPU-second", "more is better", ratePerCPU},
		{"Peak memory, MB", "less is better", peakMB},
	}
	styles := map[string]struct{ label, colour string }{
		javaConnect: {"Kafka Connect", "#8c959f"}, bareLoop: {"bare franz-go", "#d0d7de"}, sinkworker: {"sinkworker", "#0969da"},
	}

	var body []byte
	text := func(x, y int, attributes, content string) {
		body = fmt.Appendf(body, `<text x="%d" y="%d" %s>%s</text>`+"\n", x, y, attributes, content)
	}
	for i, c := range columns {
		text(left+i*column, 24, `font-weight="bold"`, c.title)
		text(left+i*column, 41, `fill="#57606a" font-size="11"`, c.hint)
	}
	y := top
	for _, w := range workloads() {
		group := slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.workload.name != w.name || r.engine == otherProgram })
		if len(group) == 0 || !slices.Contains(w.engines, javaConnect) {
			continue
		}
		text(14, y+13, `font-weight="bold"`, w.name)
		for _, r := range group {
			text(left-10, y+13, `text-anchor="end"`, styles[r.engine].label)
			for i, c := range columns {
				var most float64
				for _, other := range group {
					most = max(most, other.spread(c.value).median)
				}
				value := r.spread(c.value).median
				x, length := left+i*column, max(1, int(longestBar*value/most))
				body = fmt.Appendf(body, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", x, y, length, row-5, styles[r.engine].colour)
				text(x+length+6, y+13, "", fmt.Sprintf("%.0f", value))
			}
			y += row
		}
		y += gap
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>Throughput, CPU cost and memory by workload and engine</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%[3]s</svg>
`, left+len(columns)*column, y, body)
}
