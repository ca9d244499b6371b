//go:build servers

// Package soak writes numbered records through every sink while faults strike the
// workers, the brokers, the destinations and the topics, and then audits each record.
//
//	go test -tags servers -v -timeout 1h ./test/soak -duration 20m -seed 7
package soak

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

var (
	duration = flag.Duration("duration", 2*time.Minute, "how long faults go on, and in any case until each kind has struck")
	seed     = flag.Uint64("seed", 1, "decides the order and the victims of the faults")
	rate     = flag.Int("rate", 300, "records a second")
)

func TestMain(m *testing.M) { harness.Main(m) }

// Some records are no JSON, which fails in the converter. Others have text where
// a number belongs, which only the sinks with typed destinations refuse.
func isGarbled(n int64) bool  { return n%97 == 0 }
func isMistyped(n int64) bool { return n%101 == 0 }

func encode(record harness.Numbered) []byte {
	value := record.JSON()
	switch open := value[:len(value)-1]; {
	case isGarbled(record.N):
		return open
	case isMistyped(record.N):
		return append(open, `,"amount":"many"}`...)
	default:
		return append(open, `,"amount":1}`...)
	}
}

func TestSoak(t *testing.T) {
	w := newWorld(t, rand.New(rand.NewPCG(*seed, 0)))
	families := []*deck{{faults: w.workerFaults()}, {faults: w.kafkaFaults()}, {faults: w.destinationFaults()}}
	topics := &deck{faults: w.topicFaults()}
	struck := map[string]int{}
	kinds := len(slices.Concat(families[0].faults, families[1].faults, families[2].faults, topics.faults))

	for start := time.Now(); time.Since(start) < *duration || len(struck) < kinds; {
		// The faults of one round overlap.
		var mends []func()
		for _, family := range append([]*deck{topics}, families...) {
			f := family.draw(w.random)
			t.Logf("%6.1fs %s", time.Since(start).Seconds(), f.name)
			mends = append(mends, f.strike())
			struck[f.name]++
		}
		time.Sleep(time.Duration(w.random.Int64N(int64(3 * time.Second))))
		for _, mend := range slices.Backward(mends) {
			mend()
		}
		mended := time.Now()
		w.awaitDelivery()
		t.Logf("%6.1fs every sink has caught up, %.1fs after the mending", time.Since(start).Seconds(), time.Since(mended).Seconds())
	}

	total := w.stream.Stop()
	w.awaitDelivery()
	for _, worker := range w.workers {
		if code := worker.Stop(); code != 0 {
			t.Errorf("a worker exited with %d", code)
		}
	}
	t.Logf("%d records; faults: %v", total, struck)
	for _, s := range w.sinks {
		if err := w.audit(s, total); err != nil {
			t.Errorf("%s: %v", s.name, err)
		}
	}
}

// deck deals faults in a random order, each once before any comes again.
type deck struct{ faults, left []fault }

func (d *deck) draw(random *rand.Rand) fault {
	if len(d.left) == 0 {
		d.left = slices.Clone(d.faults)
		random.Shuffle(len(d.left), func(i, j int) { d.left[i], d.left[j] = d.left[j], d.left[i] })
	}
	f := d.left[0]
	d.left = d.left[1:]
	return f
}

// audit requires each good record in the sink, and each bad one in the dead-letter topic alone.
func (w *world) audit(s *sink, total int64) error {
	landed := s.read()
	ends, err := w.kafka.Admin.ListEndOffsets(w.kafka.Context(), s.deadLetters())
	harness.Check(w.t, err)
	dead := map[int64]bool{}
	for _, letter := range w.kafka.Consume(s.deadLetters(), int(ends[s.deadLetters()][0].Offset)) {
		n, err := strconv.ParseInt(string(letter.Key), 10, 64)
		harness.Check(w.t, err)
		dead[n] = true
	}
	for n := range total {
		if isBad := isGarbled(n) || isMistyped(n) && s.isTyped; isBad != dead[n] {
			return fmt.Errorf("record %d: bad is %v, but dead-lettered is %v", n, isBad, dead[n])
		} else if isBad {
			landed = append(landed, harness.Numbered{N: n})
		}
	}
	report := harness.Audit(landed, 0, total)
	w.t.Logf("%-14s %d in the sink, %d dead letters, %d repeats", s.name, len(landed)-len(dead), len(dead), len(report.Repeated))
	if s.neverRepeats {
		return report.ExactlyOnce()
	}
	return report.AtLeastOnce()
}
