// Package decode holds what the converters share: the limits on a record, a
// builder of nested values, and types that may be recursive.
package decode

import (
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

// MaxDepth is how deep values and schemas may nest. It is Jackson's limit.
const MaxDepth = 1000

// The errors of a record that is past a limit.
var (
	ErrTooDeep  = fmt.Errorf("it is nested more than %d levels deep", MaxDepth)
	ErrTooLarge = errors.New("it expands to more values than a record of its size may hold, which is never over 4 million")
)

// maxValues bounds a record of any size to about 100 MB of values.
const maxValues = 4 << 20

// keptScratch is the most scratch space, in items, that outlives a record.
const keptScratch = 16 << 10

// Builder makes one record's nested values in an arena. The items of an array
// or map wait on its Stack until their number is known.
type Builder struct {
	Arena *connect.Arena
	Stack []connect.Value

	budget int
	table  []int32
	seed   maphash.Seed
}

// Start readies the builder for a record of size bytes.
func (b *Builder) Start(arena *connect.Arena, size int) {
	if cap(b.Stack) > keptScratch {
		b.Stack, b.table = nil, nil
	}
	b.Arena, b.Stack = arena, b.Stack[:0]
	// A null or an absent field takes no bytes, so size alone bounds nothing.
	b.budget = min(64<<10+256*size, 2<<20+2*size, maxValues)
}

// Spend counts n values, or as much work, against the record's limit, and
// reports whether it is still within it.
func (b *Builder) Spend(n int) bool {
	b.budget -= n
	return b.budget >= 0
}

// Push adds an element to the stack. It doubles a full one, since append's
// smaller steps would leave several times its size as garbage.
func (b *Builder) Push(v connect.Value) {
	if len(b.Stack) == cap(b.Stack) {
		b.Stack = slices.Grow(b.Stack, len(b.Stack)+1)
	}
	b.Stack = append(b.Stack, v)
}

// Array takes the values from mark on off the stack.
func (b *Builder) Array(mark int) connect.Value {
	return connect.ArrayValue(b.pop(mark, b.Stack[mark:]))
}

// Map takes the keys and values from mark on off the stack. A key that repeats
// keeps its first place and its last value.
func (b *Builder) Map(mark int) connect.Value {
	pairs := b.Stack[mark:]
	if len(pairs) > 64 || mayRepeat(pairs) {
		pairs = b.distinct(pairs)
	}
	return connect.MapValue(b.pop(mark, pairs))
}

func (b *Builder) pop(mark int, items []connect.Value) []connect.Value {
	b.Stack = b.Stack[:mark]
	out := b.Arena.Values(len(items))
	copy(out, items)
	if len(items) > keptScratch && len(items) > mark {
		b.Stack = append([]connect.Value(nil), b.Stack...) // or an idle task would keep the large one
	}
	return out
}

// mayRepeat is the quick test for a small map. It compares a key with those
// before it only if one of them has the same bit in a filter.
func mayRepeat(pairs []connect.Value) bool {
	var seen uint64
	for i := 0; i < len(pairs); i += 2 {
		key := pairs[i].Text()
		if key == "" {
			return true
		}
		bit := uint64(1) << ((uint(len(key))*11 + uint(key[0])*5 + uint(key[len(key)-1])) & 63)
		if seen&bit != 0 {
			for j := 0; j < i; j += 2 {
				if pairs[j].Text() == key {
					return true
				}
			}
		}
		seen |= bit
	}
	return false
}

func (b *Builder) distinct(pairs []connect.Value) []connect.Value {
	if b.seed == (maphash.Seed{}) {
		b.seed = maphash.MakeSeed()
	}
	size := 1 << bits.Len(uint(len(pairs)))
	b.table = slices.Grow(b.table[:0], size)[:size] // each slot is 0 or the index of a kept value
	clear(b.table)

	kept := pairs[:0]
	for ; len(pairs) > 0; pairs = pairs[2:] {
		slot := int(b.hash(pairs[0]) & uint64(size-1))
		for b.table[slot] != 0 && !kept[b.table[slot]-1].Equal(pairs[0]) {
			slot = (slot + 1) & (size - 1)
		}
		if at := b.table[slot]; at != 0 {
			kept[at] = pairs[1]
		} else {
			kept = append(kept, pairs[0], pairs[1])
			b.table[slot] = int32(len(kept) - 1)
		}
	}
	return kept
}

func (b *Builder) hash(v connect.Value) uint64 {
	if text := v.Text(); text != "" {
		return maphash.String(b.seed, text)
	}
	word := uint64(v.Int()) ^ math.Float64bits(v.Float())
	if v.Bool() {
		word = 1
	}
	hash := maphash.Comparable(b.seed, [2]uint64{uint64(v.Type()), word})
	for _, item := range v.Items() {
		hash = maphash.Comparable(b.seed, [2]uint64{hash, b.hash(item)})
	}
	return hash
}

type fieldError struct {
	path string
	err  error
}

func (e *fieldError) Error() string { return fmt.Sprintf("field %q: %v", e.path, e.err) }
func (e *fieldError) Unwrap() error { return e.err }

// InField returns err as the error of the named field. The calls of enclosing
// structs add up to a dotted path, of which a long one keeps its end.
func InField(name string, err error) error {
	inner, ok := errors.AsType[*fieldError](err)
	switch {
	case !ok:
		return &fieldError{fmt.Sprintf("%.100s", name), err}
	case len(inner.path) > 200:
		return err
	}
	return &fieldError{fmt.Sprintf("%.100s.%s", name, inner.path), inner.err}
}
