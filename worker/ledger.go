package worker

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// unknown is the position of a partition that starts wherever auto.offset.reset
// says, until its first record arrives. It is also an unknown leader epoch.
const unknown = -1

// never is an offset that no partition reaches.
const never int64 = math.MaxInt64

// state is what a partition waits for.
type state uint8

const (
	joining state = iota // to be assigned to the Writer
	seeking              // for the client to be moved to written
	flowing              // for nothing
	parked               // for its hold's next retry; the client fetches none of it
	probing              // for the record that it is held at to be written
	done                 // it has reached the end of a run that has one
	gone                 // it is no longer the task's
)

type partitionName struct {
	topic string
	index int32
}

// partition is where a task stands in one partition. Each position is the
// offset of the next record.
type partition struct {
	connect.Partition
	state    state
	inWriter bool
	hold     *hold

	reported, skipCounted reported

	read      int64 // the client has handed over everything before it
	written   int64 // the Writer has taken everything before it
	durable   int64
	committed int64
	end       int64 // of the log, as the last fetch saw it
	until     int64 // nothing from here on is delivered
	floor     int64 // nothing before it is owed, whatever the sink's cursor says
	epoch     int32 // the latest leader epoch that was read

	committer committer // who made the commit that the task found
	fromStart bool      // its topic was re-created, which overrules auto.offset.reset
	checked   bool      // its position has been compared with its log
	paused    bool      // in the client
}

type partitionSet map[*partition]struct{}

func (s partitionSet) include(p *partition, included bool) {
	if included {
		s[p] = struct{}{}
	} else {
		delete(s, p)
	}
}

// sorted has one order everywhere, so that two tasks locking cursors can't deadlock.
func (s partitionSet) sorted() []*partition {
	return slices.SortedFunc(maps.Keys(s), func(a, b *partition) int { return comparePartitions(a.Partition, b.Partition) })
}

func comparePartitions(a, b connect.Partition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
}

// ledger is the state of a task's partitions. Its sets are indexes, so that a
// step costs no more with a thousand idle partitions than with one.
type ledger struct {
	partitions  map[partitionName]*partition
	joining     partitionSet
	moved       partitionSet // whose state the client has yet to follow
	undurable   partitionSet
	uncommitted partitionSet
	held        partitionSet

	blocking *Hold // the record that every partition waits for, under transactions.topic

	probeBytes int
	retryAt    time.Time // no hold needs attention before it
	changed    bool      // the partitions or their holds, since the status was published
}

func newLedger() *ledger {
	return &ledger{
		partitions: map[partitionName]*partition{},
		joining:    partitionSet{}, moved: partitionSet{},
		undurable: partitionSet{}, uncommitted: partitionSet{}, held: partitionSet{},
	}
}

// add takes on a partition at the group's commit.
func (l *ledger) add(id connect.Partition, commit groupCommit) *partition {
	p := &partition{
		Partition: id, until: never, floor: unknown, epoch: commit.epoch, committer: commit.by,
		read: commit.offset, written: commit.offset, durable: commit.offset, committed: commit.offset,
	}
	l.partitions[partitionName{id.Topic, id.Index}] = p
	l.enter(p, joining)
	l.changed = true
	return p
}

func (l *ledger) remove(p *partition) {
	l.endHold(p)
	l.enter(p, gone)
	delete(l.partitions, partitionName{p.Topic, p.Index})
	delete(l.undurable, p)
	delete(l.uncommitted, p)
	l.changed = true
}

// find returns nil for a partition that the task does not own.
func (l *ledger) find(id connect.Partition) *partition {
	if p := l.partitions[partitionName{id.Topic, id.Index}]; p != nil && p.Partition == id {
		return p
	}
	return nil
}

func (l *ledger) matching(match func(*partition) bool) (found []*partition) {
	for _, p := range l.partitions {
		if match(p) {
			found = append(found, p)
		}
	}
	return found
}

func (l *ledger) enter(p *partition, s state) {
	if s == seeking && p.written >= p.until {
		s = done
	}
	p.state = s
	l.joining.include(p, s == joining)
	l.moved.include(p, s != flowing && s != probing)
}

func (l *ledger) tally(p *partition) {
	l.undurable.include(p, p.written > p.durable)
	l.uncommitted.include(p, p.durable != p.committed && p.durable != unknown)
}

// rebase declares that delivery continues at offset, with nothing owed before it.
func (l *ledger) rebase(p *partition, offset int64) {
	if offset > p.read {
		p.epoch = unknown // an epoch older than the offset would look like a truncation
	}
	if offset != p.written {
		l.dropProbe(p)
	}
	p.written, p.durable = offset, offset
	l.tally(p)
	l.checkHoldPassed(p)
}

// skipTo is a rebase that an older cursor can't undo.
func (l *ledger) skipTo(p *partition, offset int64) {
	p.floor = offset
	l.rebase(p, offset)
}

// assigned notes that the Writer has p.
func (l *ledger) assigned(p *partition) {
	p.inWriter = true
	switch h := p.hold; {
	case !p.isHeld(), h.isLasting() && p.written < h.offset:
		l.enter(p, seeking)
	case h.waiting && h.probe == nil && !h.isLasting():
		l.enter(p, seeking) // it parks at the record that waits, which becomes its probe
	default:
		l.park(p)
	}
}

// followed notes that the client has followed every partition that moved.
func (l *ledger) followed() {
	for p := range l.moved {
		if p.state == seeking {
			p.state, p.read = flowing, p.written
		}
	}
	clear(l.moved)
}

// wrote notes that the Writer has taken p's records before next.
func (l *ledger) wrote(p *partition, next int64) {
	p.written = max(p.written, next)
	l.tally(p)
	l.checkHoldPassed(p)
	if p.state == probing || p.written >= p.until {
		l.enter(p, seeking)
	}
}

// unwrite notes that the Writer no longer has p's records from next on.
func (l *ledger) unwrite(p *partition, next int64) {
	if next = max(next, p.durable); next < p.written {
		p.written = next
		l.dropProbe(p)
		l.tally(p)
	}
}

// letGo notes that the Writer has dropped p, and what was not durable in it.
func (l *ledger) letGo(p *partition) {
	l.unwrite(p, p.durable)
	p.inWriter = false
	if p.hold != nil {
		p.hold.trying = false
	}
	l.enter(p, joining)
}

// confirm enters the Writer's word that p is durable before next, and reports
// whether that is progress. A word past what was written counts for nothing.
func (l *ledger) confirm(p *partition, next int64) bool {
	if next <= p.durable || next > p.written {
		return false
	}
	p.durable = next
	p.reported.forgetBefore(next)
	p.skipCounted.forgetBefore(next)
	l.tally(p)
	if p.hold != nil && next > p.hold.offset {
		l.endHold(p)
	}
	return true
}

// commit notes that the group has p's durable offset.
func (l *ledger) commit(p *partition) {
	p.committed = p.durable
	l.tally(p)
}
