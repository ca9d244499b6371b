package regex

import "unicode"

// class reads what follows "[". Union binds tighter than &&, and ^ negates the whole.
func (p *parser) class(start int) runeSet {
	p.enter()
	defer p.leave()
	negate := p.raw(0) == '^'
	if negate {
		p.pos++
	}
	var members runeSet
	result, inOperand, operands := anyRune(), false, 0
	endOperand := func() {
		if inOperand {
			p.spend(len(result))
			result = result.and(union(members))
			members, inOperand, operands = nil, false, operands+1
		}
	}
	for first := true; ; first = false {
		var member runeSet
		switch r := p.peek(); {
		case r == eof:
			p.failAt(start, "character class is not closed")
			return nil
		case r == ']' && !first:
			p.pos++
			if endOperand(); operands == 0 {
				p.failAt(start, "character class is empty")
			}
			if negate {
				return result.not()
			}
			return result
		case r == '[':
			p.pos++
			member = p.class(p.pos - 1)
		case p.acceptIntersection():
			endOperand()
			continue
		default:
			member = p.classMember()
		}
		p.spend(len(member))
		members, inOperand = append(members, member...), true
	}
}

func (p *parser) acceptIntersection() bool {
	start := p.pos
	if first := p.accept('&'); first && p.accept('&') {
		return true
	}
	p.pos = start
	return false
}

// classMember reads one character, range, predefined class or property.
func (p *parser) classMember() runeSet {
	start := p.pos
	lo := p.nextRaw()
	if lo == '\\' {
		if p.raw(0) != 'v' || p.raw(1) != '-' { // as a range's bound, \v is the vertical tab
			if set, ok := p.setEscape(start); ok {
				return set
			}
		}
		lo = p.charEscape(start)
	}
	if p.peek() != '-' || p.raw(1) == '[' || p.raw(1) == ']' || p.raw(1) == eof {
		return p.literal(lo)
	}
	p.pos++
	hi := p.next()
	if hi == '\\' {
		hi = p.charEscape(p.pos - 1)
	}
	if hi < lo {
		p.failAt(start, "character range runs backwards")
		return nil
	}
	return p.charRange(lo, hi)
}

// literal returns the characters that r stands for under the current flags.
func (p *parser) literal(r rune) runeSet {
	if !p.has(ignoreCase) || !p.has(unicodeCase) {
		return p.charRange(r, r)
	}
	// Java compares the lower case of the upper case. That joins the Turkish i's
	// to the Latin ones, which Unicode's folding keeps apart.
	fold := func(c rune) rune { return unicode.ToLower(unicode.ToUpper(c)) }
	set := runeSet{{r, r}}
	if fold(r) == unicode.ToUpper(r) {
		return set
	}
	candidates := []rune{'İ', 'ı', fold(r)}
	for c := unicode.SimpleFold(fold(r)); c != fold(r); c = unicode.SimpleFold(c) {
		candidates = append(candidates, c)
	}
	for _, c := range candidates {
		if fold(c) == fold(r) {
			set = append(set, runeRange{c, c})
		}
	}
	return union(set)
}

func (p *parser) charRange(lo, hi rune) runeSet {
	set := runeSet{{lo, hi}}
	if !p.has(ignoreCase) {
		return set
	}
	cased := unicode.CaseRanges[:2] // A-Z and a-z
	if p.has(unicodeCase) {
		cased = unicode.CaseRanges
		p.spend(len(cased))
	}
	for _, cr := range cased {
		for c := rune(cr.Lo); c <= rune(cr.Hi); c++ {
			upper := unicode.ToUpper(c)
			if lower := unicode.ToLower(upper); lo <= upper && upper <= hi || lo <= lower && lower <= hi {
				set = append(set, runeRange{c, c})
			}
		}
	}
	return union(set)
}
