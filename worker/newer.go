package worker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/subscription"
)

// These keep a letter back, unless the replay is forced.
var (
	errUnknowable = errors.New("retention or compaction has removed records from it on, so it may overwrite a newer value: replay with --force to deliver it all the same")
	errTied       = errors.New("another partition has a record of its key with the same timestamp, which may be newer: replay with --force to deliver it all the same")
	errTruncates  = errors.New("a truncate also takes the rows that a task writes meanwhile: pause the connector, and replay with --force")
	errPartly     = errors.New("later records have changed only some of its fields: replay with --force to deliver it, and then those again")
)

// newerValues follows a topic from its letters on, and settles those that later records supersede.
type newerValues struct {
	*replay
	topic    subscription.Topic
	unread   []kafka.Range // by index
	atRisk   map[change][]*replayed
	atPlace  map[recordOrder]*replayed
	restores bool // its letters are dealt with, and it looks for what they may have overwritten
}

// rivalry is how a letter stands against the later records of its key.
type rivalry struct {
	keyless bool  // nothing tells yet which item it writes
	isGone  bool  // from its topic, and so later records may be too
	doubt   error // any other reason not to deliver it

	parts       []string
	writers     map[string]*successor // the last of each part, or nil for the letter; no map until one comes
	isOvertaken bool                  // the writers have changed
}

// successor is a later record of a letter's key.
type successor struct {
	*kgo.Record
	isFinal bool // it or the letter is a truncate, so writing it again would not put things right
}

// watchForNewer takes letters of one topic.
func (r *replay) watchForNewer(ctx context.Context, letters []*replayed) (*newerValues, error) {
	n := &newerValues{replay: r, atRisk: map[change][]*replayed{}, atPlace: map[recordOrder]*replayed{}}
	if r.keys == nil {
		return n, nil
	}
	n.topic, _ = r.topic(letters[0].source.Topic)
	logs, err := r.rangesOf(ctx, time.UnixMilli(0), n.topic)
	if err != nil {
		return nil, err
	}
	oldest := slices.MinFunc(letters, func(a, b *replayed) int { return a.source.Timestamp.Compare(b.source.Timestamp) })
	if n.unread, err = r.rangesOf(ctx, time.UnixMilli(max(timestampOf(oldest.source), 0)), n.topic); err != nil {
		return nil, err
	}
	return n, r.keys.effects(ctx, sourcesOf(letters), func(i int, e effect) {
		letter, source := letters[i], letters[i].source
		for _, c := range e.yieldsTo {
			n.atRisk[c] = append(n.atRisk[c], letter)
		}
		letter.rivalry = rivalry{keyless: e.unnamed && source.Key == nil, isGone: len(e.yieldsTo) > 0, parts: e.parts}
		if e.clears {
			letter.doubt = errTruncates
		}
		if !letter.isGone || int(source.Partition) >= len(logs) {
			return
		}
		log, unread := logs[source.Partition], &n.unread[source.Partition]
		letter.isGone = log.To != source.Offset+1 // until it is met
		unread.From, n.atPlace[orderOf(source)] = max(min(unread.From, source.Offset), log.From), letter
	})
}

func sourcesOf(letters []*replayed) (sources []*kgo.Record) {
	for _, letter := range letters {
		sources = append(sources, letter.source)
	}
	return sources
}

// catchUp reads to the topic's end.
func (n *newerValues) catchUp(ctx context.Context) error {
	if len(n.atRisk) == 0 || len(n.unread) == 0 {
		return nil
	}
	ends, err := n.offsetsAt(ctx, []subscription.Topic{n.topic}, time.Time{})
	if err != nil {
		return err
	}
	for i := range n.unread {
		unread := &n.unread[i]
		unread.To = ends[unread.Partition]
		for records, err := range n.reader().Read(ctx, *unread) {
			if err == nil {
				err = n.meet(ctx, records)
			}
			if err != nil {
				return err
			}
		}
		unread.From = max(unread.From, unread.To)
	}
	return nil
}

// meet holds the records against the letters.
func (n *newerValues) meet(ctx context.Context, records []*kgo.Record) error {
	records = slices.DeleteFunc(records, func(record *kgo.Record) bool {
		id := letterIDOf(record)
		if letter := n.atPlace[orderOf(record)]; letter != nil {
			letter.isGone = letter.id != id // if the topic was re-created
		}
		return n.letters[id].waits() // then it has overwritten nothing
	})
	if len(records) == 0 || len(n.atRisk) == 0 {
		return nil
	}
	return n.keys.effects(ctx, records, func(i int, e effect) {
		for _, c := range e.does {
			if len(n.atRisk[c]) > 0 {
				n.supersede(c, &successor{cloneRecord(records[i]), c.kind == clearsTarget || c.kind == touchesTarget}, e.parts)
			}
		}
	})
}

func (n *newerValues) supersede(c change, record *successor, parts []string) {
	if c.kind != setsItem {
		parts = nil
	}
	n.atRisk[c] = slices.DeleteFunc(n.atRisk[c], func(letter *replayed) bool {
		switch source := letter.source; {
		case letter.outcome != nil && !n.restores:
			return true
		case isLater(record.Record, source):
			letter.isExposed = letter.isExposed || letter.isSent || letter.isResumed
			if letter.yieldTo(record, parts) && !letter.isSent && !n.restores {
				n.settle(letter, &n.Superseded)
				letter.writers = nil
			}
		case record.Partition != source.Partition && record.Timestamp.Equal(source.Timestamp):
			letter.doubt = errTied
		}
		return false
	})
}

// yieldTo takes a later record that writes the parts, or all if they are nil. It reports whether none is the letter's any more.
func (r *rivalry) yieldTo(record *successor, parts []string) bool {
	if r.writers == nil {
		r.writers = map[string]*successor{"": nil}
		for _, name := range r.parts {
			r.writers[name] = nil
		}
	}
	if parts == nil {
		parts = slices.Collect(maps.Keys(r.writers))
	}
	for _, name := range parts {
		if last := r.writers[name]; last == nil || isLater(record.Record, last.Record) {
			r.writers[name], r.isOvertaken = record, true
		}
	}
	return !slices.Contains(slices.Collect(maps.Values(r.writers)), nil)
}

// objection returns why a letter that is not superseded may yet overwrite a newer value.
func (r *rivalry) objection() error {
	switch {
	case r.isGone:
		return errUnknowable
	case r.doubt == nil && r.writers != nil:
		return errPartly
	}
	return r.doubt
}

// successors returns the writers in their order.
func (r *rivalry) successors() (list []*successor) {
	for _, record := range r.writers {
		if record != nil && !slices.Contains(list, record) {
			list = append(list, record)
		}
	}
	slices.SortFunc(list, func(a, b *successor) int {
		if isLater(a.Record, b.Record) {
			return 1
		}
		return -1
	})
	return list
}

// isLater goes by time across partitions: a key moves when its topic gets more of them.
func isLater(a, b *kgo.Record) bool {
	if a.Partition == b.Partition {
		return a.Offset > b.Offset
	}
	return a.Timestamp.After(b.Timestamp)
}
