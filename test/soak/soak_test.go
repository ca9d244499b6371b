//go:build servers

// Package soak writes numbered records through a few sinks while faults strike the workers, the brokers, the
// destinations and the topics, and an operator repairs things. Then it audits each record.
//
//	go test -tags servers -v -timeout 1h ./test/soak -duration 20m -seed 1
package soak

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

var (
	duration  = flag.Duration("duration", 2*time.Minute, "how long faults go on, and in any case for four rounds")
	seed      = flag.Uint64("seed", 1, "decides the sinks, and the order and the victims of the faults")
	rate      = flag.Int("rate", 10_000, "records a second into each sink, from 100")
	sinkNames = flag.String("sinks", "", "a list to use in place of the seed's, from "+strings.Join(sinksBySeed, ","))
)

// sinksBySeed are as many as two cores can feed at once.
var sinksBySeed = []string{"elasticsearch,iceberg", "file,postgres,http", "s3,plugin,replica"}

// leastRounds lets each kind of fault strike, and crashes four destinations.
const leastRounds = 4

func TestMain(m *testing.M) { harness.Main(m) }

func TestSoak(t *testing.T) {
	names := cmp.Or(*sinkNames, sinksBySeed[*seed%uint64(len(sinksBySeed))])
	w := newWorld(t, rand.New(rand.NewPCG(*seed, 0)), strings.Split(names, ","))
	w.upgrade()

	families := []func() fault{
		deal(w, w.topicFaults()), deal(w, w.destinationFaults()), deal(w, w.kafkaFaults()), deal(w, w.workerFaults()), w.operatorFaults(),
	}
	var samples []usage
	for len(samples) < leastRounds || time.Since(w.start) < *duration {
		w.round(families)
		samples = append(samples, w.sample())
		w.logf("every sink has caught up; the eldest worker has %v", samples[len(samples)-1])
	}
	w.finish()
	w.wantFlat(samples)
	w.audit()
}

// fault has three steps, of which any may be nil.
type fault struct {
	name    string
	prepare func() // while all is well
	strike  func() // waits until its effect shows
	mend    func()
}

// round overlaps a fault of each family. They strike in any order, and are mended in the families'.
func (w *world) round(families []func() fault) {
	do := func(step func()) {
		if step != nil {
			step()
		}
	}
	var faults []fault
	for _, draw := range families {
		f := draw()
		do(f.prepare)
		faults = append(faults, f)
	}
	for _, i := range w.random.Perm(len(faults)) {
		w.logf("%s", faults[i].name)
		do(faults[i].strike)
	}
	time.Sleep(time.Duration(w.random.Int64N(int64(3 * time.Second))))
	w.logf("mend")
	for _, f := range faults {
		do(f.mend)
	}
	w.awaitDelivery()
}

// deal draws cards in a random order, each once before any comes again.
func deal[Card any](w *world, cards []Card) func() Card {
	var left []Card
	return func() (card Card) {
		if len(left) == 0 {
			left = slices.Clone(cards)
			w.random.Shuffle(len(left), func(i, j int) { left[i], left[j] = left[j], left[i] })
		}
		if len(left) > 0 {
			card, left = left[0], left[1:]
		}
		return card
	}
}
