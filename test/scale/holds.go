package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// holdTurn is one way to treat the tenth of the topics that may be held.
type holdTurn struct {
	name, pattern string
	blocked       []string // the topics that find a file where their folder should be

	rates, costs, peaks []float64 // of each round
	statusBytes         int       // the largest record of any round
	statusWrites        int       // the most of any round
}

// someHeld drains the same backlog in turns, so that a change in the machine's load meets each alike.
func (s *scene) someHeld() {
	const rounds = 3
	troubled, others := numberedTopics("wide.troubled", *width/10), numberedTopics("wide.other", *width-*width/10)
	for some := range slices.Chunk(slices.Concat(troubled, others), 500) {
		s.CreateTopics(1, some...)
	}
	values := randomValues(5000, recordBytes)
	s.fill(troubled, 1, *backlog/10, values)
	size := s.fill(others, 1, *backlog-*backlog/10, values)

	turns := []*holdTurn{
		{name: "none held", pattern: `wide\..*`},
		{name: fmt.Sprint(len(troubled), " not selected"), pattern: `wide\.other.*`},
		{name: fmt.Sprint(len(troubled), " held"), pattern: `wide\..*`, blocked: troubled},
	}
	for range rounds {
		for _, turn := range turns {
			harness.Within(s.t, func(t harness.T) { s.takeTurn(t, turn, others, size) })
		}
	}
	median := func(figures []float64) float64 { return slices.Sorted(slices.Values(figures))[rounds/2] }
	for _, turn := range turns {
		s.report("%s: the other %d at %.0f thousand records/s (%.0f%%), %.0f thousand per CPU-second; peak %.0f MB; %d status records of at most %d bytes",
			turn.name, len(others), median(turn.rates)/1e3, 100*median(turn.rates)/median(turns[0].rates), median(turn.costs)/1e3,
			slices.Max(turn.peaks), turn.statusWrites, turn.statusBytes)
	}
}

// takeTurn measures from the first of the other topics' records to their last, in a cluster of one.
func (s *scene) takeTurn(t harness.T, turn *holdTurn, others []string, size int64) {
	const interval = 50 * time.Millisecond // each look costs a call for each file
	dir, group := t.TempDir(), harness.Unique("scale")
	for _, topic := range turn.blocked {
		harness.Check(t, os.WriteFile(filepath.Join(dir, topic), nil, 0o644))
	}
	var paths []string
	for _, topic := range others {
		paths = append(paths, filepath.Join(dir, topic, "out"))
	}
	sink := harness.Merge(s.fileSink(turn.pattern), harness.Props{"file": filepath.Join(dir, "${topic}", "out")})
	w := harness.StartWorker(t, harness.Props{"bootstrap.servers": s.Bootstrap, "group.id": group, "config.storage.topic": group}, sink)

	s.awaitTotal(paths, 1, interval)
	from := sizeOf(paths...)
	elapsed := s.awaitTotal(paths, size, interval)
	turn.rates = append(turn.rates, float64(size-from)/(recordBytes+1)/elapsed.Seconds())
	turn.costs = append(turn.costs, float64(size)/(recordBytes+1)/w.CPU().Seconds())

	w.WaitFor("the holds in the status", func() error {
		var status struct {
			HeldCount int `json:"held_count"`
		}
		_, answer := w.REST(http.MethodGet, "/connectors/"+sink["name"]+"/status", nil)
		if err := json.Unmarshal([]byte(answer), &status); err != nil || status.HeldCount != len(turn.blocked) {
			return fmt.Errorf("want %d: %.500s", len(turn.blocked), answer)
		}
		return nil
	})
	time.Sleep(2 * time.Second) // for them to be published
	turn.peaks = append(turn.peaks, megabytes(w.PeakRSS()))
	w.Stop()
	if got := sizeOf(paths...); got != size {
		t.Fatalf("the other topics' files have %d bytes, want %d", got, size)
	}
	s.measureStatus(turn, group+"-status")
}

// measureStatus leaves out the records that name an active topic, of which each topic has one.
func (s *scene) measureStatus(turn *holdTurn, topic string) {
	ends, err := s.Admin.ListEndOffsets(s.Context(), topic)
	harness.Check(s.t, err)
	writes := 0
	for _, r := range s.Consume(topic, int(ends[topic][0].Offset)) {
		if !strings.HasPrefix(string(r.Key), "sinkworker/1/topic/") {
			writes++
			turn.statusBytes = max(turn.statusBytes, len(r.Value))
		}
	}
	turn.statusWrites = max(turn.statusWrites, writes)
}
