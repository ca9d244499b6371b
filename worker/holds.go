package worker

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// A retry that has not failed for this long has succeeded. It gets longer
	// while a record that is known to wait has not reached the sink.
	quietTime     = 3 * time.Second
	longQuietTime = time.Minute
)

// hold is one partition's trouble. The partition is delivered up to offset, and
// further only in a retry. The hold ends once something past offset is durable.
type hold struct {
	offset   int64
	cause    string
	since    time.Time
	attempts int
	waiting  bool // a record is known to be at offset

	// A hold is retried at retryAt, or along with another from notBefore on, so
	// that many holds come to share one round.
	notBefore, retryAt time.Time

	trying  bool
	quietAt time.Time

	// probe is a copy of the record at offset. A retry writes it alone, so a
	// partition that stays in trouble costs no seek and no fetch.
	probe *kgo.Record
}

// isLasting reports that no retry can help: the operator must move the offset.
func (h *hold) isLasting() bool { return h.retryAt.IsZero() }

// isHeld reports whether p may not pass its hold's offset now.
func (p *partition) isHeld() bool { return p.hold != nil && !p.hold.trying }

// hold stops p at offset. The caller says when it is retried.
func (l *ledger) hold(p *partition, offset int64, cause string, now time.Time) *hold {
	if p.hold == nil {
		p.hold = &hold{since: now}
		l.held.include(p, true)
	}
	h := p.hold
	if offset != h.offset {
		l.dropProbe(p)
		h.waiting = false
	}
	h.offset, h.cause, h.trying = offset, cause, false
	h.waiting = h.waiting || p.read > offset
	h.attempts++
	l.changed = true
	return h
}

// park stops the fetching of a held partition until its retry.
func (l *ledger) park(p *partition) {
	l.enter(p, parked)
	l.wakeAt(p.hold.retryAt)
}

// keepProbe copies the next record of a held partition, if all probes then fit the budget.
func (l *ledger) keepProbe(p *partition, next *kgo.Record, budget int) {
	if p.hold.probe == nil && l.probeBytes+sizeOf(next) <= budget {
		p.hold.probe = cloneRecord(next)
		l.probeBytes += sizeOf(next)
	}
}

func (l *ledger) dropProbe(p *partition) {
	if p.hold != nil && p.hold.probe != nil {
		l.probeBytes -= sizeOf(p.hold.probe)
		p.hold.probe = nil
	}
}

// checkHoldPassed stops waiting for a hold's record once the sink has it.
func (l *ledger) checkHoldPassed(p *partition) {
	h := p.hold
	if h == nil || p.written <= h.offset {
		return
	}
	l.dropProbe(p)
	if h.waiting {
		h.waiting, h.quietAt = false, h.quietAt.Add(quietTime-longQuietTime)
		l.wakeAt(h.quietAt)
	}
}

func (l *ledger) endHold(p *partition) {
	if p.hold != nil {
		l.dropProbe(p)
		p.hold = nil
		delete(l.held, p)
		l.changed = true
	}
}

func (l *ledger) wakeAt(at time.Time) { l.retryAt = earliest(l.retryAt, at) }

// hasten makes p's hold due now.
func (l *ledger) hasten(p *partition, now time.Time) {
	if h := p.hold; h != nil && !h.isLasting() {
		h.notBefore, h.retryAt = now, now
		l.wakeAt(now)
	}
}

// retry lets the holds that are due go on, and returns the probes to write.
func (l *ledger) retry(now time.Time) (probes []run) {
	l.retryAt = time.Time{}
	for _, p := range l.held.sorted() {
		switch h := p.hold; {
		case h.trying && isDue(h.quietAt, now) && (p.state == flowing || p.state == done):
			l.endHold(p)
		case h.trying:
			l.wakeAt(h.quietAt)
		case p.state != parked || h.isLasting():
		case now.Before(h.notBefore):
			l.wakeAt(h.retryAt)
		default:
			if l.try(p, now); p.state == probing {
				probes = append(probes, run{partition: p, records: []*kgo.Record{h.probe}})
			}
		}
	}
	return probes
}

func (l *ledger) try(p *partition, now time.Time) {
	h := p.hold
	h.trying, h.quietAt = true, now.Add(quietTime)
	if h.waiting {
		h.quietAt = now.Add(longQuietTime)
	}
	l.wakeAt(h.quietAt)
	switch {
	case !p.inWriter:
		l.enter(p, joining)
	case h.probe != nil:
		l.enter(p, probing)
	default:
		l.enter(p, seeking)
	}
}

func (l *ledger) holds() []Hold {
	holds := make([]Hold, 0, len(l.held))
	for p := range l.held {
		holds = append(holds, Hold{
			Topic: p.Topic, Partition: p.Index, Offset: p.hold.offset,
			Cause: p.hold.cause, Since: p.hold.since, NextRetry: p.hold.retryAt,
		})
	}
	if l.blocking != nil {
		holds = append(holds, *l.blocking)
	}
	return holds
}
