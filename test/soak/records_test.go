//go:build servers

package soak

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// Only the lasting topics can be rewound and verified, since the passing ones get deleted.
var (
	lastingTopics = []string{heldTopic, "soak_b"}
	passingTopics = []string{"soak_x", "soak_y"}
	allTopics     = slices.Concat(lastingTopics, passingTopics)
)

const heldTopic, lastingPattern = "soak_a", "soak_[ab]"

// flawPeriod is how often each flaw comes. It is prime, so that every partition gets them.
const flawPeriod = 2003

type flaw uint8

const (
	sound    flaw = iota
	garbled       // no JSON
	mistyped      // text where a number belongs, which only typed destinations refuse
	flagged       // fails in [failFlagged], and so can be replayed without that
)

var failFlagged = harness.Props{
	"predicates": "flagged", "predicates.flagged.type": "org.apache.kafka.connect.transforms.predicates.HasHeaderKey", "predicates.flagged.name": "flag",
	"transforms": "fail", "transforms.fail.type": "org.apache.kafka.connect.transforms.Cast$Value", "transforms.fail.spec": "lane:int8", "transforms.fail.predicate": "flagged",
}

// fact is what the audit must know of one record.
type fact struct {
	flaw      flaw
	isLasting bool
}

// source makes the records, and remembers them by number.
type source struct {
	start time.Time

	mu      sync.Mutex
	facts   []fact
	isClean bool // it makes no flaws
	next    flaw // but for this one
}

// timeOf is the timestamp of a record, so that a rewind's first number is known.
func (s *source) timeOf(n int64) time.Time {
	return s.start.Truncate(time.Second).Add(time.Duration(n) * time.Second / time.Duration(*rate))
}

func (s *source) records(n int64, r *kgo.Record) []*kgo.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.next
	if phase := n % flawPeriod; !s.isClean && phase <= int64(flagged) {
		f = flaw(phase)
	}
	s.facts, s.next = append(s.facts, fact{f, slices.Contains(lastingTopics, r.Topic)}), sound

	r.Timestamp, r.Value = s.timeOf(n), r.Value[:len(r.Value)-1]
	switch f {
	case mistyped:
		r.Value = append(r.Value, `,"amount":"many"}`...)
	case flagged:
		r.Headers = []kgo.RecordHeader{{Key: "flag", Value: []byte("up")}}
		fallthrough
	case sound:
		r.Value = fmt.Appendf(r.Value, `,"amount":%d}`, n%1000)
	}
	return []*kgo.Record{r}
}

func (s *source) set(isClean bool, next flaw) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isClean, s.next = isClean, next
}

// count includes the records that are still on their way to Kafka.
func (s *source) count() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return int64(len(s.facts))
}
