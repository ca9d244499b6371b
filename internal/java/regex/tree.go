package regex

import (
	"math"
	"slices"
)

type tree struct {
	root   *node
	groups int
	names  map[string]int
}

type op uint8

const (
	opSet op = iota
	opSequence
	opChoice
	opGroup // captures if its index is not 0
	opAtomic
	opLookahead
	opLookbehind
	opRepeat
	opBackref
	opAnchor
	opLineBreak
	opGrapheme
)

const unbounded = math.MaxInt32

type node struct {
	op     op
	subs   []*node
	set    runeSet
	index  int  // opGroup, opBackref
	fold   bool // opBackref
	negate bool // opLookahead, opLookbehind
	anchor anchor

	min, max         int // opRepeat
	lazy, possessive bool
}

// anchor is a zero-width test, spelled for each engine. The linear spelling
// is right only on plain input: see linearForm.covers.
type anchor struct{ backtracking, linear string }

func (n *node) contains(test func(*node) bool) bool {
	return test(n) || slices.ContainsFunc(n.subs, func(sub *node) bool { return sub.contains(test) })
}

// nullable reports whether n might match without consuming anything.
func (n *node) nullable() bool {
	switch n.op {
	case opSet, opLineBreak, opGrapheme:
		return false
	case opSequence:
		return !slices.ContainsFunc(n.subs, func(sub *node) bool { return !sub.nullable() })
	case opChoice, opGroup, opAtomic:
		return slices.ContainsFunc(n.subs, (*node).nullable)
	case opRepeat:
		return n.min == 0 || n.subs[0].nullable()
	default:
		return true
	}
}

// extent is Java's estimate of the longest text that a node matches, which decides
// whether a lookbehind is valid. Java counts in 32 bits, notices overflow only in some
// kinds of repeat, and starts counting afresh after a choice. So do we.
type extent struct {
	earlier, length int32
	unknown         bool
	varies          bool
}

func extentOf(n *node) extent {
	var e extent
	e.add(n)
	e.length, e.earlier = e.length+e.earlier, 0
	return e
}

func (e *extent) add(n *node) {
	switch n.op {
	case opSet:
		e.length++
	case opLineBreak:
		e.length += 2
	case opGrapheme:
		e.varies = true
	case opBackref:
		e.unknown = true
	case opSequence, opGroup, opAtomic:
		for _, sub := range n.subs {
			e.add(sub)
		}
	case opChoice:
		e.addChoice(n.subs)
	case opRepeat:
		e.addRepeat(n)
	case opLookahead, opLookbehind, opAnchor:
	}
}

func (e *extent) addChoice(options []*node) {
	var longest int32
	for _, option := range options {
		o := extentOf(option)
		longest, e.unknown = max(longest, o.length), e.unknown || o.unknown
	}
	e.earlier, e.length, e.varies = e.earlier+e.length+longest, 0, true
}

func (e *extent) addRepeat(n *node) {
	body := n.subs[0]
	backtracksInto := body.op == opGroup && !n.possessive
	switch optional := n.min == 0 && n.max == 1; {
	case optional && backtracksInto:
		e.addChoice(n.subs)
	case optional:
		e.add(body)
	case body.op == opSet && n.max == unbounded && !n.lazy && !n.possessive:
		e.length += unbounded
	default:
		turn := extentOf(body)
		total := turn.length*int32(n.max) + e.length
		e.unknown = e.unknown || turn.unknown || total < e.length || backtracksInto && turn.varies
		e.length, e.varies = total, e.varies || turn.varies
	}
	e.varies = e.varies || n.min != n.max
}
