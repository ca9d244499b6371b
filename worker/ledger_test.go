package worker

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/sinkworker/sinkworker/connect"
)

const testProbeBudget = 100

// ledgerMachine does to a ledger, in any order, all that a task does.
type ledgerMachine struct {
	l       *ledger
	now     time.Time
	added   int32
	durable map[*partition]int64 // the highest that the sink has confirmed
}

func (m *ledgerMachine) pick(t *rapid.T, match func(*partition) bool) *partition {
	matching := partitionSet{}
	for _, p := range m.l.matching(match) {
		matching.include(p, true)
	}
	if len(matching) == 0 {
		t.Skip("no such partition")
	}
	return rapid.SampledFrom(matching.sorted()).Draw(t, "partition")
}

func isDelivered(p *partition) bool { return p.state == flowing || p.state == probing }

func (m *ledgerMachine) Add(t *rapid.T) {
	m.added++
	p := m.l.add(connect.Partition{Topic: "in", Index: m.added}, groupCommit{offset: rapid.Int64Range(0, 9).Draw(t, "commit")})
	m.durable[p] = p.durable
}

func (m *ledgerMachine) Remove(t *rapid.T) {
	m.l.remove(m.pick(t, func(*partition) bool { return true }))
}

func (m *ledgerMachine) Assign(*rapid.T) {
	for _, p := range m.l.joining.sorted() {
		m.l.assigned(p)
	}
}

func (m *ledgerMachine) Follow(*rapid.T) { m.l.followed() }

func (m *ledgerMachine) Write(t *rapid.T) {
	p := m.pick(t, isDelivered)
	next := p.written + rapid.Int64Range(1, 5).Draw(t, "records")
	p.read = max(p.read, next)
	if p.isHeld() && next > p.hold.offset {
		m.l.wrote(p, p.hold.offset)
		m.l.keepProbe(p, &kgo.Record{Offset: p.written}, testProbeBudget)
		m.l.park(p)
	} else {
		m.l.wrote(p, next)
	}
}

func (m *ledgerMachine) Hold(t *rapid.T) {
	p := m.pick(t, isDelivered)
	p.read = max(p.read, p.written+1)
	if rapid.Bool().Draw(t, "let go") {
		m.l.letGo(p)
	}
	h := m.l.hold(p, p.written, "cause", m.now)
	h.notBefore, h.retryAt = m.now.Add(time.Second), m.now.Add(2*time.Second)
	if p.inWriter {
		m.l.keepProbe(p, &kgo.Record{Offset: p.written}, testProbeBudget)
	}
	m.l.park(p)
}

func (m *ledgerMachine) Confirm(t *rapid.T) {
	p := m.pick(t, func(p *partition) bool { return p.inWriter })
	next := p.written + rapid.Int64Range(-3, 3).Draw(t, "past written")
	if m.l.confirm(p, next); next <= p.written {
		m.durable[p] = max(m.durable[p], next)
	}
}

func (m *ledgerMachine) Commit(*rapid.T) {
	for _, p := range m.l.uncommitted.sorted() {
		m.l.commit(p)
	}
}

func (m *ledgerMachine) CloseWriter(*rapid.T) {
	for _, p := range m.l.matching(func(p *partition) bool { return p.inWriter }) {
		m.l.letGo(p)
	}
}

func (m *ledgerMachine) Wait(t *rapid.T) {
	m.now = m.now.Add(time.Duration(rapid.IntRange(0, 4).Draw(t, "seconds")) * time.Second)
	if isDue(m.l.retryAt, m.now) {
		for _, probe := range m.l.retry(m.now) {
			if p := probe.partition; m.now.Before(p.hold.notBefore) || !p.inWriter {
				t.Fatalf("%s is probed too early: %+v", p.Partition, p)
			}
		}
	}
}

func (m *ledgerMachine) Check(t *rapid.T) {
	l, probeBytes := m.l, 0
	for _, set := range []partitionSet{l.joining, l.undurable, l.uncommitted, l.held} {
		for p := range set {
			if l.find(p.Partition) != p {
				t.Fatalf("an index holds %s, which is gone", p.Partition)
			}
		}
	}
	for _, p := range l.partitions {
		in := func(set partitionSet) bool { _, found := set[p]; return found }
		h := p.hold
		if h != nil && h.probe != nil {
			probeBytes += sizeOf(h.probe)
		}
		for rule, kept := range map[string]bool{
			"committed <= durable <= written":           p.committed <= p.durable && p.durable <= p.written,
			"only the sink moves durable":               p.durable == m.durable[p],
			"only the Writer holds what is undurable":   p.inWriter || p.written == p.durable,
			"only the Writer's partitions get records":  p.inWriter || p.state == joining || p.state == parked,
			"the indexes are right":                     in(l.joining) == (p.state == joining) && in(l.held) == (h != nil),
			"what is owed a flush or a commit is known": in(l.undurable) == (p.written > p.durable) && in(l.uncommitted) == (p.durable > p.committed),
			"a seek is never forgotten":                 p.state != seeking || in(l.moved),
			"a hold ends when it is durably passed":     h == nil || p.durable <= h.offset,
			"a probe is the next record":                h == nil || h.probe == nil || h.probe.Offset == p.written,
			"a parked partition is retried in time":     p.state != parked || h != nil && isDue(l.retryAt, h.retryAt),
			"a retry is watched":                        h == nil || !h.trying || isDue(l.retryAt, h.quietAt),
		} {
			if !kept {
				t.Fatalf("%s breaks the rule that %s: %+v, hold %+v", p.Partition, rule, p, h)
			}
		}
	}
	if probeBytes != l.probeBytes || probeBytes > testProbeBudget {
		t.Fatalf("probes take %d bytes, and %d are counted", probeBytes, l.probeBytes)
	}
}

func TestLedgerKeepsItsInvariantsAndEveryHoldEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &ledgerMachine{l: newLedger(), now: time.Unix(1, 0), durable: map[*partition]int64{}}
		for range 3 {
			m.Add(t)
		}
		t.Repeat(rapid.StateMachineActions(m))

		// Once the trouble is over, time and the records that wait end every hold.
		for range 6 {
			m.Assign(t)
			m.Follow(t)
			for _, p := range m.l.matching(func(p *partition) bool { return isDelivered(p) && p.hold != nil && p.hold.waiting }) {
				if m.l.wrote(p, p.hold.offset); p.isHeld() {
					m.l.park(p)
				} else {
					m.l.wrote(p, p.hold.offset+1)
				}
			}
			m.Follow(t)
			if m.now = m.now.Add(quietTime); isDue(m.l.retryAt, m.now) {
				m.l.retry(m.now)
			}
			m.Check(t)
		}
		if held := m.l.holds(); len(held) > 0 {
			t.Fatalf("still held: %+v", held)
		}
	})
}

func FuzzReadStamp(f *testing.F) {
	f.Add(stampOf("cluster", connect.TopicID{1}, true))
	f.Add(stampOf("cluster", connect.TopicID{2}, false))
	f.Fuzz(func(t *testing.T, stamp string) {
		id := connect.TopicID{1}
		exact, unsure := stampOf("cluster", id, true), stampOf("cluster", connect.TopicID{}, true)
		if got := readStamp(&stamp, "cluster", id); (got == byCursors) != (stamp == exact || stamp == unsure) {
			t.Errorf("%q is read as %d", stamp, got)
		}
	})
}
