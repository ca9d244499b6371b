//go:build servers

package soak

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// warmUp is how long a worker's usage may grow.
const warmUp = 5 * time.Minute

// gauges may rise by their slack, since the topics and a worker's share of the tasks vary.
var gauges = [...]struct {
	name, metric string
	unit, slack  float64
}{
	{"MB resident", "process_resident_memory_bytes", 1e6, 25},
	{"MB of heap", "go_memstats_heap_alloc_bytes", 1e6, 8},
	{"goroutines", "go_goroutines", 1, 20},
	{"descriptors", "process_open_fds", 1, 10},
}

type usage struct {
	at     time.Duration
	values [len(gauges)]float64
}

func (u usage) String() string {
	var parts []string
	for i, gauge := range gauges {
		parts = append(parts, fmt.Sprintf("%.0f %s", u.values[i], gauge.name))
	}
	return strings.Join(parts, ", ")
}

// sample measures the eldest worker, just after a garbage collection.
func (w *world) sample() usage {
	w.workers[0].REST(http.MethodGet, "/debug/pprof/heap?gc=1", nil)
	_, metrics := w.workers[0].REST(http.MethodGet, "/metrics", nil)
	u := usage{at: time.Since(w.start)}
	for i, gauge := range gauges {
		_, value, _ := strings.Cut(metrics, "\n"+gauge.metric+" ")
		_, err := fmt.Sscan(value, &u.values[i])
		harness.Check(w.t, err)
		u.values[i] /= gauge.unit
	}
	return u
}

// wantFlat compares the first and the last third of the samples after the warm-up.
func (w *world) wantFlat(samples []usage) {
	samples = slices.DeleteFunc(samples, func(u usage) bool { return u.at < warmUp })
	third := len(samples) / 3
	if third < 3 {
		w.logf("the run is too short to tell whether a worker's usage is flat")
		return
	}
	early, late := floor(samples[:third]), floor(samples[len(samples)-third:])
	w.logf("the eldest worker's least usage went from %v to %v", early, late)
	for i, gauge := range gauges {
		if late.values[i] > early.values[i]+gauge.slack {
			w.t.Errorf("the eldest worker grew from %.0f to %.0f %s", early.values[i], late.values[i], gauge.name)
		}
	}
}

// floor is what a leak raises. The rest swings with the backlog, and with where the replica's one task runs.
func floor(samples []usage) usage {
	least := samples[0]
	for _, u := range samples {
		for i, value := range u.values {
			least.values[i] = min(least.values[i], value)
		}
	}
	return least
}
