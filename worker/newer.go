package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/subscription"
)

var errUnknowable = errors.New("the records after it are gone from its topic, so it may overwrite a newer value: replay with --force to deliver it all the same")

// newerValues follows a topic from its letters on, and settles those that a later record supersedes.
type newerValues struct {
	*replay
	topic   subscription.Topic
	unread  []kafka.Range // by index
	atRisk  map[change][]*replayed
	atPlace map[recordOrder]*replayed
	written map[*replayed]bool
}

// watchForNewer also notes the letters whose later records are gone.
func (r *replay) watchForNewer(ctx context.Context, letters []*replayed) (*newerValues, error) {
	n := &newerValues{replay: r, atRisk: map[change][]*replayed{}, atPlace: map[recordOrder]*replayed{}, written: map[*replayed]bool{}}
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
		letter.doubted, letter.keyless = len(e.yieldsTo) > 0, e.unnamed && source.Key == nil
		if !letter.doubted || int(source.Partition) >= len(logs) {
			return
		}
		log, unread := logs[source.Partition], &n.unread[source.Partition]
		letter.doubted = log.From > source.Offset+1 || log.To <= source.Offset
		unread.From, n.atPlace[orderOf(source)] = max(min(unread.From, source.Offset), log.From), letter
	})
}

func sourcesOf(letters []*replayed) (sources []*kgo.Record) {
	for _, letter := range letters {
		sources = append(sources, letter.source)
	}
	return sources
}

// lookAgain starts over for the written letters if one's row could not be named
// before, because its write had yet to add or widen a column.
func (n *newerValues) lookAgain(ctx context.Context, letters []*replayed) (_ *newerValues, err error) {
	letters = slices.DeleteFunc(slices.Clone(letters), func(letter *replayed) bool { return letter.outcome != &n.Delivered })
	if n.keys.inspector == nil || !slices.ContainsFunc(letters, func(letter *replayed) bool { return letter.keyless }) {
		return n, nil
	}
	n.keys.close()
	if n.keys, err = n.newKeyFinder(ctx); err != nil {
		return nil, err
	}
	again, err := n.watchForNewer(ctx, letters)
	if err != nil {
		return nil, err
	}
	again.nowWriting(letters)
	return again, nil
}

func (n *newerValues) nowWriting(letters []*replayed) {
	for _, letter := range letters {
		n.written[letter] = true
	}
}

// catchUp reads to the topic's end. It returns the records that came too late to
// stop a letter's write.
func (n *newerValues) catchUp(ctx context.Context) (overtaken []*kgo.Record, _ error) {
	if len(n.atRisk) == 0 || len(n.unread) == 0 {
		return nil, nil
	}
	ends, err := n.offsetsAt(ctx, []subscription.Topic{n.topic}, time.Time{})
	if err != nil {
		return nil, err
	}
	for i := range n.unread {
		unread := &n.unread[i]
		unread.To = ends[unread.Partition]
		for records, err := range n.reader().Read(ctx, *unread) {
			if err != nil {
				return nil, err
			}
			late, err := n.meet(ctx, records)
			if err != nil {
				return nil, err
			}
			overtaken = append(overtaken, late...)
		}
		unread.From = max(unread.From, unread.To)
	}
	return overtaken, nil
}

// meet settles the letters that the records supersede.
func (n *newerValues) meet(ctx context.Context, records []*kgo.Record) (overtaken []*kgo.Record, _ error) {
	records = slices.DeleteFunc(records, func(record *kgo.Record) bool {
		id := letterIDOf(record)
		if letter := n.atPlace[orderOf(record)]; letter != nil && letter.id != id {
			letter.doubted = true // the topic was re-created
		}
		return n.letters[id].waits() // then it has overwritten nothing
	})
	if len(records) == 0 || len(n.atRisk) == 0 {
		return nil, nil
	}
	err := n.keys.effects(ctx, records, func(i int, e effect) {
		late := false
		for _, c := range e.does {
			late = n.supersede(c, records[i]) || late
		}
		if late {
			overtaken = append(overtaken, cloneRecord(records[i]))
		}
	})
	return overtaken, err
}

func (n *newerValues) supersede(c change, record *kgo.Record) (late bool) {
	if len(n.atRisk[c]) == 0 {
		return false
	}
	n.atRisk[c] = slices.DeleteFunc(n.atRisk[c], func(letter *replayed) bool {
		switch {
		case !isLater(record, letter.source):
			return false
		case n.written[letter]:
			late = true
			return false
		}
		n.settle(letter, &n.Superseded)
		return true
	})
	return late
}

// isLater goes by time across partitions: a key moves when its topic gets more of them.
func isLater(a, b *kgo.Record) bool {
	if a.Partition == b.Partition {
		return a.Offset > b.Offset
	}
	return a.Timestamp.After(b.Timestamp)
}
