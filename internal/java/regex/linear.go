package regex

import (
	"math"
	"strings"
)

const (
	maxLinearCount = 1000    // the standard library's limit on a count, and on the product of nested ones
	maxLinearSize  = 200_000 // instructions, once counts are multiplied out
)

// linearForm is a pattern spelled for the standard library. What that engine cannot
// express is loosened, so its "no" always holds, and its "yes" holds where exactFor says so.
type linearForm struct {
	expr       string
	needsPlain bool // has anchors or \X, which the engines define alike only on plain input
	exactUpTo  int  // the longest input on which nothing loosened can show; -1 for none
	samePath   bool // picks the match and the groups that backtracking picks
	repeatable bool // and does so for later matches too
}

func (f *linearForm) exactFor(s string) bool { return len(s) <= f.exactUpTo }

// covers reports whether the form applies to s at all. Every topic name is plain.
func (f *linearForm) covers(s string) bool {
	return !f.needsPlain || s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' })
}

func writeLinear(t *tree) linearForm {
	w := linearWriter{
		linearForm:   linearForm{exactUpTo: math.MaxInt, samePath: true},
		loosenCounts: linearSize(t.root) > maxLinearSize,
	}
	w.expr, _ = w.node(t.root)
	// The engines disagree on an empty match that follows another match, and only regexp2 has \G.
	w.repeatable = !t.root.nullable() && !t.root.contains(func(n *node) bool { return n.anchor.backtracking == `\G` })
	return w.linearForm
}

func linearSize(n *node) int64 {
	size := int64(len(n.set)+3) / 4
	for _, sub := range n.subs {
		size += max(linearSize(sub), 1)
	}
	if n.op == opRepeat {
		copies := n.max
		if n.max > maxLinearCount {
			copies = n.min
		}
		size *= int64(max(copies, 1))
	}
	return min(size, maxLinearSize+1)
}

type linearWriter struct {
	linearForm
	loosenCounts bool
}

// node returns n's spelling and the largest product of nested counts in it.
func (w *linearWriter) node(n *node) (expr string, product int) {
	switch n.op {
	case opSet:
		return spellSet(n.set), 1
	case opSequence:
		return w.join(n.subs, "")
	case opChoice:
		return w.join(n.subs, "|")
	case opGroup, opAtomic:
		if n.op == opAtomic {
			w.exactUpTo = -1
		}
		expr, product = w.node(n.subs[0])
		if n.index == 0 {
			expr = "?:" + expr
		}
		return "(" + expr + ")", product
	case opRepeat:
		return w.repeat(n)
	case opAnchor:
		w.needsPlain = true
		return n.anchor.linear, 1
	case opLineBreak:
		w.needsPlain = true
		return spellSet(nil), 1
	case opGrapheme:
		w.needsPlain = true
		return ".", 1
	case opBackref:
		w.exactUpTo = -1
		return "(?s:.*)", 1
	default: // lookaround
		w.exactUpTo = -1
		return "", 1
	}
}

func (w *linearWriter) join(nodes []*node, separator string) (expr string, product int) {
	parts, product := make([]string, len(nodes)), 1
	for i, n := range nodes {
		var inner int
		parts[i], inner = w.node(n)
		product = max(product, inner)
	}
	return strings.Join(parts, separator), product
}

func (w *linearWriter) repeat(n *node) (expr string, product int) {
	body, product := w.node(n.subs[0])
	body = "(?:" + body + ")"
	if n.possessive {
		w.exactUpTo = -1
	}
	if n.max == 0 || n.subs[0].nullable() {
		w.samePath = false // the engines treat an empty turn differently
	}

	least, most := n.min, n.max
	if w.loosenCounts && least > 1 {
		least, most, w.exactUpTo = 1, unbounded, -1
	}
	if most != unbounded && (most > maxLinearCount || w.loosenCounts && most > 1) {
		most, w.exactUpTo = unbounded, min(w.exactUpTo, most)
	}
	copies := max(most, 1)
	if most == unbounded {
		copies = max(least, 1)
	}
	if copies <= maxLinearCount/product {
		return body + spellCounts(least, most, n.lazy), copies * product
	}

	w.samePath = false // written out, the groups in it are numbered anew
	if most == unbounded {
		return strings.Repeat(body, least) + body + "*", product
	}
	return strings.Repeat(body, least) + strings.Repeat(body+"?", most-least), product
}
