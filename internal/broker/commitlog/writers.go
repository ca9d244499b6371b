package commitlog

import (
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	maxProducers = 1000 // remembered for one partition: those that wrote last
	maxInFlight  = 5    // batches that an idempotent producer may send again
)

// writers is what a log's batches say about producers and their transactions.
type writers struct {
	producers map[int64]*producer
	open      map[int64]Transaction
	aborted   []aborted // in the order of their markers
}

type producer struct {
	epoch   int16
	next    int32  // the sequence number that is due
	recent  []sent // oldest first
	heardAt int64  // an offset
}

type sent struct {
	first, next int32 // sequence numbers
	offset      int64
}

// A Transaction is a producer's transaction in one partition.
type Transaction struct {
	Producer int64
	Epoch    int16
	First    int64 // the offset of its first record
}

type aborted struct {
	Transaction
	marker int64
}

func sentIn(b Batch) sent {
	first := b.int32(sequenceAt)
	return sent{first, (first + b.int32(lastOffsetDeltaAt) + 1) & math.MaxInt32, b.first()}
}

// admit checks a batch's sequence number, and finds the offset of one that the log already has.
func (w *writers) admit(b Batch, end int64) (offset int64, repeated bool, err error) {
	id, epoch := b.Producer()
	if id < 0 {
		return 0, false, nil
	}
	if _, open := w.open[id]; open && !b.Transactional() {
		return 0, false, kerr.InvalidTxnState
	}
	batch, p := sentIn(b), w.producers[id]
	switch {
	case p == nil:
		// Its earlier batches may be gone. If this one's write fails, the next must not overtake it.
		w.remember(id, &producer{epoch: epoch, next: batch.first, heardAt: end})
		return 0, false, nil
	case epoch > p.epoch && batch.first != 0:
		return 0, false, kerr.OutOfOrderSequenceNumber
	case epoch < p.epoch:
		return 0, false, kerr.InvalidProducerEpoch
	case epoch > p.epoch:
		return 0, false, nil
	}
	for _, earlier := range p.recent {
		if earlier.first == batch.first && earlier.next == batch.next {
			return earlier.offset, true, nil
		}
	}
	if batch.first != p.next {
		return 0, false, kerr.OutOfOrderSequenceNumber
	}
	return 0, false, nil
}

// note learns from a batch that is in the log.
func (w *writers) note(b Batch) {
	id, epoch := b.Producer()
	if id < 0 {
		return
	}
	t, open := w.open[id]
	if b.has(controlFlag) {
		if open && !b.commits() {
			w.aborted = append(w.aborted, aborted{t, b.first()})
		}
		delete(w.open, id)
		// Nothing of an ended transaction is sent again, and the same ID and epoch
		// start from 0 when a transactional ID has expired.
		delete(w.producers, id)
		return
	}
	if b.Transactional() && !open {
		if w.open == nil {
			w.open = map[int64]Transaction{}
		}
		w.open[id] = Transaction{id, epoch, b.first()}
	}

	p := w.producers[id]
	if p == nil || p.epoch != epoch {
		p = &producer{epoch: epoch, heardAt: b.first()}
		w.remember(id, p)
	}
	if len(p.recent) == maxInFlight {
		p.recent = slices.Delete(p.recent, 0, 1)
	}
	batch := sentIn(b)
	p.recent, p.next, p.heardAt = append(p.recent, batch), batch.next, b.first()
}

func (w *writers) remember(id int64, p *producer) {
	if w.producers == nil {
		w.producers = map[int64]*producer{}
	}
	if w.producers[id] = p; len(w.producers) <= maxProducers {
		return
	}
	quietest, heardAt := id, p.heardAt
	for other, p := range w.producers {
		if p.heardAt < heardAt {
			quietest, heardAt = other, p.heardAt
		}
	}
	delete(w.producers, quietest)
}

// abortedWithin returns the aborted transactions that reach into a range of offsets.
func (w *writers) abortedWithin(from, to int64) []Transaction {
	var all []Transaction
	for _, a := range w.aborted[sort.Search(len(w.aborted), func(i int) bool { return w.aborted[i].marker >= from }):] {
		if a.First < to {
			all = append(all, a.Transaction)
		}
	}
	return all
}

// OpenTransactions returns the transactions that no marker has ended.
func (l *Log) OpenTransactions() []Transaction {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.writers.open))
}

// ProducerState is what the log remembers of an idempotent producer.
type ProducerState struct {
	ID               int64
	Epoch            int16
	LastSequence     int32
	TransactionStart int64 // an offset, or -1
}

// Producers returns the producers that the log remembers.
func (l *Log) Producers() []ProducerState {
	l.mu.Lock()
	defer l.mu.Unlock()
	var all []ProducerState
	for id, p := range l.writers.producers {
		state := ProducerState{id, p.epoch, p.next - 1, -1}
		if t, open := l.writers.open[id]; open {
			state.TransactionStart = t.First
		}
		all = append(all, state)
	}
	return all
}
