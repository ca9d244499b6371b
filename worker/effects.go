package worker

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
)

// change is a way in which a record touches the destination.
type change struct {
	kind        changeKind
	target, key string
}

type changeKind uint8

const (
	setsItem      changeKind = iota // a row or a document, as the sink names it
	clearsTarget                    // a truncate
	touchesTarget                   // any of its items
	hasKey                          // in Kafka
	hasOnlyKey                      // in Kafka, and the sink can't name its item
)

// effect is what a record does, and what a later one must not have done if it is to be replayed.
type effect struct {
	does, yieldsTo []change
	unnamed        bool // it has an item that the sink can't name
	clears         bool
	parts          []string // that it puts, after "" for the item itself; nil if it writes all of it
}

// keyFinder tells which records overwrite each other. It asks the sink where it
// can, since a row's key need not be the record's.
type keyFinder struct {
	*replay
	inspector connect.Inspector // or nil
	arena     connect.Arena
	parts     []string // the last item's, which the next mostly shares
}

func (r *replay) newKeyFinder(ctx context.Context) (*keyFinder, error) {
	_, keepsCursors := r.plan.sink.(connect.CursorStore)
	_, knows := r.plan.sink.(connect.Overwriter)
	if tuning := r.plan.tuning(); keepsCursors && !knows && !tuning.Idempotent && !tuning.Truncates {
		return nil, nil // it appends
	}
	verifier, canTell := r.plan.sink.(connect.Verifier)
	if !canTell {
		return &keyFinder{replay: r}, nil
	}
	inspector, err := verifier.Inspect(ctx, r.sinkTask(r.task.ID, r.log))
	if errors.Is(err, errors.ErrUnsupported) || connect.ScopeOf(err) == connect.ConfigScope {
		return &keyFinder{replay: r}, nil
	}
	return &keyFinder{replay: r, inspector: inspector}, err
}

func (k *keyFinder) close() {
	if k != nil && k.inspector != nil {
		_ = k.inspector.Close() // it has only read
	}
}

// effects takes records of one topic, and calls each for them in their order.
func (k *keyFinder) effects(ctx context.Context, sources []*kgo.Record, each func(i int, e effect)) error {
	var records []connect.Record
	var indexes []int // of the records, among the sources
	effects := make([]effect, len(sources))
	overwriter, knows := k.plan.sink.(connect.Overwriter)
	origin := k.originOf(sources[0])
	for i, source := range sources {
		origin.Index = source.Partition
		record, keep, err := k.convert(ctx, &k.arena, origin, source)
		if endsReplay(ctx, err) {
			return err
		}
		switch {
		case err != nil:
			effects[i].unnamed = true
		case !keep, knows && !overwriter.MayOverwrite(&record):
		case k.inspector == nil:
			effects[i].unnamed = true
		default:
			records, indexes = append(records, record), append(indexes, i)
		}
		if i < len(sources)-1 && k.arena.Size() < roundBytes && len(records) < defaultBatchRecords {
			continue
		}
		if len(records) > 0 {
			if err := k.inspector.Expect(ctx, records, func(item *connect.Item) { k.add(&effects[indexes[item.Record]], item) }); err != nil {
				return err
			}
		}
		records, indexes = records[:0], indexes[:0]
		k.arena.Reset()
	}
	for i, source := range sources {
		effects[i].addKey(source.Key)
		each(i, effects[i])
	}
	return nil
}

func (k *keyFinder) add(e *effect, item *connect.Item) {
	set := change{setsItem, item.Target, string(item.Key)}
	cleared, touched := change{kind: clearsTarget, target: item.Target}, change{kind: touchesTarget, target: item.Target}
	switch item.Action {
	case connect.Clear:
		e.does, e.yieldsTo, e.clears = append(e.does, cleared), append(e.yieldsTo, touched), true
	case connect.Add:
		e.does, e.yieldsTo = append(e.does, touched), append(e.yieldsTo, cleared)
	case connect.Put, connect.Delete:
		e.does, e.yieldsTo = append(e.does, set, touched), append(e.yieldsTo, set, cleared)
	default:
		e.unnamed = true
	}
	if item.Action != connect.Put {
		return
	}
	if k.parts == nil || !slices.EqualFunc(k.parts[1:], item.Parts, func(name string, p connect.Part) bool { return name == p.Name }) {
		k.parts = []string{""}
		for _, p := range item.Parts {
			k.parts = append(k.parts, strings.Clone(p.Name))
		}
	}
	e.parts = k.parts
}

// addKey lets the keys in Kafka decide between two records, unless the sink has named the items of both.
func (e *effect) addKey(key []byte) {
	some, only := change{kind: hasKey, key: string(key)}, change{kind: hasOnlyKey, key: string(key)}
	switch {
	case key == nil:
	case e.unnamed:
		e.does, e.yieldsTo = append(e.does, some, only), append(e.yieldsTo, some)
	case len(e.does) > 0: // else it is filtered, or overwrites nothing
		e.does, e.yieldsTo = append(e.does, some), append(e.yieldsTo, only)
	}
}
