package regex

import (
	"fmt"
	"strconv"
	"strings"
)

// writeBacktracking spells a tree in regexp2's dialect. Groups are numbered
// explicitly, so that helper groups can follow the pattern's own.
func writeBacktracking(t *tree) string {
	w := backtrackingWriter{groups: t.groups, lastHelper: t.groups}
	w.node(t.root)
	return w.String()
}

type backtrackingWriter struct {
	strings.Builder
	groups, lastHelper int
}

// barrier always holds. At the end of a repeated body it keeps regexp2's optimiser
// from merging an inner loop into the outer one, which makes (?>a+)?ab miss "ab".
const barrier = `(?!\z.)`

func (w *backtrackingWriter) wrap(open string, n *node, end string) {
	w.WriteString(open)
	w.node(n)
	w.WriteString(end)
}

func (w *backtrackingWriter) node(n *node) {
	switch n.op {
	case opSet:
		w.WriteString(spellSet(n.set))
	case opSequence:
		for _, sub := range n.subs {
			w.node(sub)
		}
	case opChoice:
		w.node(n.subs[0])
		for _, sub := range n.subs[1:] {
			w.wrap("|", sub, "")
		}
	case opGroup:
		if n.index == 0 {
			w.wrap("(?:", n.subs[0], ")")
		} else {
			w.wrap(fmt.Sprintf("(?<%d>", n.index), n.subs[0], ")")
		}
	case opAtomic:
		w.wrap("(?>", n.subs[0], ")")
	case opLookahead:
		w.wrap("(?"+polarity(n), n.subs[0], ")")
	case opLookbehind:
		w.lookbehind(n)
	case opRepeat:
		w.repeat(n)
	case opBackref:
		switch {
		case n.index > w.groups:
			w.WriteString("(?!)")
		case n.fold:
			fmt.Fprintf(w, `(?i:\k<%d>)`, n.index)
		default:
			fmt.Fprintf(w, `\k<%d>`, n.index)
		}
	case opAnchor:
		w.WriteString(n.anchor.backtracking)
	case opLineBreak:
		w.WriteString(`(?:\r\n|` + spellSet(verticalSpace()) + `)`)
	case opGrapheme:
		w.WriteString(`(?>\r\n|[\s\S]\p{M}*)`)
	}
}

func polarity(n *node) string {
	if n.negate {
		return "!"
	}
	return "="
}

// lookbehind keeps Java's order of search where it shows. regexp2 matches the body
// backwards; Java steps back one character at a time and matches it forwards.
func (w *backtrackingWriter) lookbehind(n *node) {
	body := n.subs[0]
	orderShows := body.contains(func(sub *node) bool {
		return sub.op == opGroup && sub.index != 0 || sub.op == opAtomic || sub.op == opGrapheme || sub.possessive
	})
	if !orderShows {
		w.wrap("(?<"+polarity(n), body, ")")
		return
	}
	w.lastHelper++
	rest := w.lastHelper // what follows the current position marks where the body must end
	w.wrap(fmt.Sprintf(`(?=(?<%d>[\s\S]*))(?<%s(?=(?:`, rest, polarity(n)), body, fmt.Sprintf(`)\k<%d>\z)[\s\S]*?)`, rest))
}

func (w *backtrackingWriter) repeat(n *node) {
	body, counts := n.subs[0], spellCounts(n.min, n.max, n.lazy)
	switch {
	case body.op == opSet && n.possessive:
		w.wrap("(?>", body, counts+")")
	case body.op == opSet:
		w.wrap("", body, counts)
	case n.possessive: // each turn is atomic too
		w.wrap("(?>(?:(?>", body, ")"+barrier+")"+counts+")")
	case body.op == opLineBreak:
		w.wrap("(?:(?>", body, ")"+barrier+")"+counts)
	default:
		w.wrap("(?:", body, barrier+")"+counts)
	}
}

func spellCounts(least, most int, lazy bool) string {
	s := "{" + strconv.Itoa(least) + ","
	if most != unbounded {
		s += strconv.Itoa(most)
	}
	if lazy {
		return s + "}?"
	}
	return s + "}"
}

func spellSet(set runeSet) string {
	if len(set) == 0 {
		return `[^\s\S]`
	}
	if r := set[0].lo; len(set) == 1 && r == set[0].hi && r < 0x80 {
		return spellRune(r)
	}
	var b strings.Builder
	b.WriteByte('[')
	for _, r := range set {
		b.WriteString(spellRune(r.lo))
		if r.hi > r.lo {
			b.WriteString("-" + spellRune(r.hi))
		}
	}
	b.WriteByte(']')
	return b.String()
}

func spellRune(r rune) string {
	if isLetter(r) || isDigit(r) {
		return string(r)
	}
	return `\x{` + strconv.FormatInt(int64(r), 16) + `}`
}
