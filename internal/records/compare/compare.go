// Package compare matches what records should have left in a destination with
// what it holds. Both lists are dealt by hash into piles on disk, with digests in
// place of their content, and one pair of piles at a time is matched in memory.
package compare

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"math"

	"github.com/sinkworker/sinkworker/connect"
)

// piles keeps a hundred million items within about 30 MB at a time.
const piles = 1024

// Origin names a record. The caller numbers the partitions.
type Origin struct {
	Partition int
	Offset    int64
	Kin       Kin
}

// Kin is the same for the records of one topic and Kafka key. It is short enough
// to keep one of each in memory: where two meet by chance, less is repaired.
type Kin uint32

const kinBits = 21

// KinOf returns an even number only for a record with no key.
func (c *Comparison) KinOf(topic string, key []byte) Kin {
	kin := Kin((maphash.String(c.seed, topic)*31+maphash.Bytes(c.seed, key))>>(64-kinBits)) &^ 1
	if key != nil {
		kin++
	}
	return kin
}

// Standing says whether a record must have been delivered. One that need not
// can explain what the destination holds, and never makes a difference.
type Standing uint8

// The standings.
const (
	Delivered Standing = iota
	Lettered           // it has a dead letter, which may have been replayed
	Pending            // it is past the committed offset
)

// Kind is the way in which an item differs.
type Kind string

// The kinds of difference.
const (
	Missing   Kind = "missing"
	Different Kind = "different"
	Extra     Kind = "extra"
	Unknown   Kind = "unknown" // extra, unless it came from a record that can't be read any more
)

// Difference is one item that is not as its records say, or copies of one.
type Difference struct {
	Kind               Kind
	Count              int64
	Target, Key, Where string
	Origin             *Origin  // of its last record, if it has one
	Parts              []string // those that differ

	// To put it right, remove the key's items, or write these records again. Only a key
	// whose last record is a delete is removed. There is neither where that would not be safe.
	Remove bool
	Redo   []Origin
}

// Comparison takes each partition's expected items in order, and the found ones.
type Comparison struct {
	spill *spill
	seed  maphash.Seed

	targets []*target
	byName  map[string]*target
	last    *target
	entry   entry
	doubts  map[Kin]Origin

	expected, found [piles]pile
	adds            pile // they are dealt once it is known which parts count
}

// New returns an empty Comparison. Close it when done.
func New() (*Comparison, error) {
	spill, err := newSpill()
	return &Comparison{spill: spill, seed: maphash.MakeSeed(), byName: make(map[string]*target), doubts: make(map[Kin]Origin)}, err
}

// Close frees the disk.
func (c *Comparison) Close() { _ = c.spill.file.Close() } // nothing in it is kept

// Err returns what has gone wrong so far.
func (c *Comparison) Err() error { return c.spill.err }

// Targets returns those that the expected items have named.
func (c *Comparison) Targets() (names []string) {
	for _, t := range c.targets {
		names = append(names, t.name)
	}
	return names
}

// Expect adds what a record does.
func (c *Comparison) Expect(item *connect.Item, origin Origin, standing Standing) {
	t := c.target(item.Target)
	t.feeders[origin.Partition] = true
	if standing == Pending && (item.Action == connect.Refuse || item.Action == connect.Clear) {
		t.isInFlux = true
	}
	switch {
	case item.Action == connect.Refuse:
		t.hasRefused = t.hasRefused || standing == Delivered
	case item.Action == connect.Clear && standing == Delivered:
		t.clearedAt[origin.Partition] = origin.Offset
	case item.Action == connect.Clear:
		t.mayBeCleared = true
	default:
		e := c.digest(t, item)
		e.action, e.origin, e.standing = item.Action, origin, standing
		if e.action == connect.Add {
			t.hasAdds = true
			c.spill.add(&c.adds, e)
		} else {
			c.spill.add(&c.expected[c.pileOf(e)], e)
		}
	}
}

// Doubt adds a record that is bad now, and may have landed under an earlier config.
func (c *Comparison) Doubt(origin Origin) {
	if earlier, found := c.doubts[origin.Kin]; found && earlier.Partition != origin.Partition {
		origin.Partition = -1 // in no order with any record
	}
	c.doubts[origin.Kin] = origin
}

// mayBeOutdated reports whether such a record may have come after this one. With no
// key it may have written any row of its topic, but none that is missing.
func (c *Comparison) mayBeOutdated(origin Origin, kind Kind) bool {
	doubt, found := c.doubts[origin.Kin]
	return found && origin.mayPrecede(doubt) && (origin.Kin%2 == 1 || kind != Missing)
}

// Found adds what a target holds.
func (c *Comparison) Found(name string, item *connect.Item) {
	t := c.target(name)
	e := c.digest(t, item)
	if e.action, e.where = connect.Put, item.Where; t.hasAdds {
		for _, p := range e.parts {
			t.isFound[p.name()] = true
		}
		e.action = connect.Add
		c.condense(e)
	}
	c.spill.add(&c.found[c.pileOf(e)], e)
}

// Match reports each difference, and returns how many expected items it checked.
// It asks of each partition whether records that fed the destination may be gone.
func (c *Comparison) Match(ctx context.Context, hasLost func(partition int) bool, report func(Difference)) (checked int64, err error) {
	for _, t := range c.targets {
		t.hasGaps = t.hasRefused
		for partition := range t.feeders {
			t.hasGaps = t.hasGaps || hasLost(partition)
		}
	}
	for e := range c.spill.read(&c.adds) {
		c.condense(e)
		c.spill.add(&c.expected[c.pileOf(e)], e)
	}
	reportSafely := func(d Difference) {
		if c.byName[d.Target].isInFlux && d.Key != "" {
			d.Remove, d.Redo = false, nil
		}
		report(d)
	}
	rows, copies := newRows(c, reportSafely), newCopies(c, reportSafely)
	for i := 0; i < piles && ctx.Err() == nil; i++ {
		for e := range c.spill.read(&c.found[i]) {
			if e.action == connect.Add {
				copies.find(e)
			} else {
				rows.find(e)
			}
		}
		for e := range c.spill.read(&c.expected[i]) {
			switch {
			case c.targets[e.target].voids(e):
			case e.action == connect.Add:
				copies.expect(e)
			default:
				rows.expect(e)
			}
		}
		checked += rows.finish(&c.expected[i]) + copies.finish()
	}
	return checked, cmp.Or(c.Err(), ctx.Err())
}

// part is the number of a name, and 48 bits of a digest, which are zero for a null.
type part uint64

const digestBits = 48

func (p part) name() uint16   { return uint16(p >> digestBits) }
func (p part) digest() uint64 { return uint64(p) & (1<<digestBits - 1) }

func (c *Comparison) digest(t *target, item *connect.Item) *entry {
	c.entry = entry{target: t.index, key: item.Key, parts: c.entry.parts[:0]}
	for i, p := range item.Parts {
		number := t.numberOf(p.Name, i)
		if number > math.MaxUint16 {
			c.spill.err = fmt.Errorf("%s has more than %d different fields", t.name, math.MaxUint16)
			break
		}
		packed := part(number) << digestBits
		if p.Content != nil {
			packed |= part(maphash.Bytes(c.seed, p.Content)>>(64-digestBits) | 1)
		}
		c.entry.parts = append(c.entry.parts, packed)
	}
	return &c.entry
}

// condense leaves an added item with one digest, of its key and all that is compared.
func (c *Comparison) condense(e *entry) {
	sum := maphash.Bytes(c.seed, e.key) + uint64(e.target)
	for _, p := range e.parts {
		if p.digest() != 0 && c.targets[e.target].isFound[p.name()] {
			sum += maphash.Comparable(c.seed, p)
		}
	}
	e.parts = append(e.parts[:0], part(sum))
}

func (c *Comparison) pileOf(e *entry) uint64 {
	if e.action == connect.Add && len(e.key) == 0 {
		return uint64(e.parts[0]) % piles
	}
	return (maphash.Bytes(c.seed, e.key) + uint64(e.target)) % piles
}
