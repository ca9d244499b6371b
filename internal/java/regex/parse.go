package regex

type parser struct {
	scanner
	tree
	depth  int
	ranges int // spent of maxRanges
}

func parse(pattern string) (*tree, error) {
	p := &parser{scanner: newScanner(pattern), tree: tree{names: map[string]int{}}}
	root := p.choice()
	if p.peek() == ')' {
		p.failAt(p.pos, "')' closes no group")
	}
	if p.err != nil {
		return nil, p.err
	}
	return &tree{root: root, groups: p.groups, names: p.names}, nil
}

func empty() *node { return &node{op: opSequence} }

func (p *parser) enter() {
	if p.depth++; p.depth > maxDepth {
		p.failAt(p.pos, "groups or classes nest more than %d deep", maxDepth)
	}
}

func (p *parser) leave() { p.depth-- }

// spend bounds the work of compiling, since a few characters can stand for a large set.
func (p *parser) spend(ranges int) {
	if p.ranges += ranges; p.ranges > maxRanges {
		p.failAt(p.pos, "character classes pass the limit of %d ranges", maxRanges)
	}
}

func (p *parser) setNode(set runeSet) *node {
	p.spend(len(set))
	return &node{op: opSet, set: set}
}

func (p *parser) choice() *node {
	options := []*node{p.sequence()}
	for p.accept('|') {
		options = append(options, p.sequence())
	}
	if len(options) == 1 {
		return options[0]
	}
	return &node{op: opChoice, subs: options}
}

func (p *parser) sequence() *node {
	seq := empty()
	for r := p.peek(); r != eof && r != '|' && r != ')'; r = p.peek() {
		if atom := p.atom(); atom != nil {
			seq.subs = append(seq.subs, p.repeat(atom))
		}
	}
	return seq
}

// atom returns nil for a bare flag group, which cannot be repeated.
func (p *parser) atom() *node {
	start := p.pos
	switch r := p.nextRaw(); r {
	case '(':
		return p.group(start)
	case '[':
		return p.setNode(p.class(start))
	case '\\':
		return p.escape(start)
	case '^':
		return p.lineStart()
	case '$':
		return p.lineEnd(p.has(multiline))
	case '.':
		if p.has(dotAll) {
			return p.setNode(anyRune())
		}
		return p.setNode(p.lineEnds().not())
	case '{':
		p.pos = start // Java lets a count repeat nothing
		return empty()
	case '*', '+', '?':
		p.failAt(start, "'%c' has nothing to repeat", r)
		return nil
	default:
		return p.setNode(p.literal(r))
	}
}

func (p *parser) repeat(body *node) *node {
	n := &node{op: opRepeat, subs: []*node{body}}
	switch {
	case p.accept('?'):
		n.max = 1
	case p.accept('*'):
		n.max = unbounded
	case p.accept('+'):
		n.min, n.max = 1, unbounded
	case p.accept('{'):
		n.min, n.max = p.counts(p.pos - 1)
	default:
		return body
	}
	n.lazy = p.accept('?')
	n.possessive = !n.lazy && p.accept('+')

	// Java takes no optional turn of a group that is always empty, so it captures nothing.
	if body.op == opGroup && n.max > 1 && !n.possessive && extentOf(body) == (extent{}) {
		n.min = min(n.min, 1)
		n.max = n.min
	}
	return n
}

func (p *parser) counts(start int) (least, most int) {
	if !isDigit(p.raw(0)) {
		p.failAt(start, `'{' starts no count such as {2} or {1,3} (a literal brace is \{)`)
		return 0, 0
	}
	least = p.count(start)
	most = least
	if p.accept(',') {
		if most = unbounded; p.peek() != '}' {
			most = p.count(start)
		}
	}
	if !p.accept('}') {
		p.failAt(start, "count is not closed")
	} else if most < least {
		p.failAt(start, "count runs backwards")
	}
	return least, most
}

func (p *parser) count(start int) (n int) {
	for isDigit(p.peek()) {
		digit := int(p.next() - '0')
		if n > (unbounded-digit)/10 {
			p.failAt(start, "count is too large")
			return 0
		}
		n = n*10 + digit
	}
	return n
}

func (p *parser) group(start int) *node {
	p.enter()
	defer p.leave()
	outer := p.flags
	n := &node{op: opGroup}
	if !p.accept('?') {
		p.groups++
		n.index = p.groups
	} else if hasBody := p.groupKind(n, start); !hasBody {
		return nil // its flags hold to the end of the enclosing group
	}
	n.subs = []*node{p.choice()}
	if !p.accept(')') {
		p.failAt(start, "group is not closed")
	}
	p.flags = outer
	if n.op == opLookbehind && extentOf(n.subs[0]).unknown {
		p.failAt(start, "lookbehind has no obvious maximum length")
	}
	return n
}

// groupKind reads what follows "(?".
func (p *parser) groupKind(n *node, start int) (hasBody bool) {
	switch r := p.raw(0); r {
	case '=', '!':
		p.pos++
		n.op, n.negate = opLookahead, r == '!'
	case '>':
		p.pos++
		n.op = opAtomic
	case '<':
		p.pos++
		if n.negate = p.accept('!'); n.negate || p.accept('=') {
			n.op = opLookbehind
			break
		}
		name := p.groupName()
		if p.names[name] != 0 {
			p.failAt(start, "group name %q is used twice", name)
		}
		p.groups++
		n.index, p.names[name] = p.groups, p.groups
	default:
		p.inlineFlags()
		switch {
		case p.accept(')'):
			return false
		case r == 'P':
			p.failAt(start, "Java has no (?P...); a named group is (?<name>...)")
		case !p.accept(':'):
			p.failAt(p.pos, "unknown flag or kind of group")
		}
	}
	return true
}

func (p *parser) groupName() string {
	if !isLetter(p.peek()) {
		p.failAt(p.pos, "a group name must start with a Latin letter")
	}
	var name []rune
	for isLetter(p.peek()) || isDigit(p.peek()) {
		name = append(name, p.next())
	}
	if !p.accept('>') {
		p.failAt(p.pos, "a group name has only letters and digits, and ends with '>'")
	}
	return string(name)
}

func (p *parser) inlineFlags() {
	for on := true; ; p.pos++ {
		var f flags
		switch p.peek() {
		case 'i':
			f = ignoreCase
		case 'm':
			f = multiline
		case 's':
			f = dotAll
		case 'd':
			f = unixLines
		case 'u':
			f = unicodeCase
		case 'x':
			f = comments
		case 'U':
			f = unicodeClasses | unicodeCase
		case 'c': // canonical equivalence, which changes nothing for composed text
		case '-':
			if !on {
				return
			}
			on = false
		default:
			return
		}
		if p.flags &^= f; on {
			p.flags |= f
		}
	}
}
