package regex

import (
	"strings"
	"unicode"
	"unicode/utf16"

	"golang.org/x/text/unicode/runenames"
)

// escape reads what follows a backslash outside a class.
func (p *parser) escape(start int) *node {
	if set, ok := p.setEscape(start); ok {
		return p.setNode(set)
	}
	switch r := p.nextRaw(); r {
	case '1', '2', '3', '4', '5', '6', '7', '8', '9':
		index := int(r - '0')
		for isDigit(p.peek()) && index*10+int(p.peek()-'0') <= p.groups {
			index = index*10 + int(p.next()-'0')
		}
		return &node{op: opBackref, index: index, fold: p.has(ignoreCase)}
	case 'k':
		if !p.accept('<') {
			p.failAt(start, `\k must be followed by <name>`)
		}
		name := p.groupName()
		if p.names[name] == 0 {
			p.failAt(start, "no earlier group is named %q", name)
		}
		return &node{op: opBackref, index: p.names[name], fold: p.has(ignoreCase)}
	case 'A':
		return p.anchorNode(`\A`, `\A`)
	case 'G':
		return p.anchorNode(`\G`, `\A`)
	case 'z':
		return p.anchorNode(`\z`, `\z`)
	case 'Z':
		return p.lineEnd(false)
	case 'b':
		if p.peek() == '{' && p.raw(1) == 'g' {
			if p.pos += 2; !p.accept('}') {
				p.failAt(start, `\b{g} is not closed`)
			}
			return p.anchorNode(`(?:\A|(?!\p{M})`+outsideCRLF+`)`, `(?:)`)
		}
		return p.anchorNode(`(?:`+p.wordBoundary()+`)`, `\b`)
	case 'B':
		return p.anchorNode(`(?!`+p.wordBoundary()+`)`, `\B`)
	case 'R':
		return &node{op: opLineBreak}
	case 'X':
		return &node{op: opGrapheme}
	default:
		if r != eof {
			p.pos--
		}
		return p.setNode(p.literal(p.charEscape(start)))
	}
}

func (p *parser) anchorNode(backtracking, linear string) *node {
	p.spend(len(backtracking) / 2) // some are spelled with many classes
	return &node{op: opAnchor, anchor: anchor{backtracking, linear}}
}

const outsideCRLF = `(?!(?<=\r)\n)`

func (p *parser) lineStart() *node {
	if !p.has(multiline) {
		return p.anchorNode(`\A`, `\A`)
	}
	ends := spellSet(p.lineEnds())
	if !p.has(unixLines) {
		return p.anchorNode(`(?:\A|(?<=`+ends+`)`+outsideCRLF+`)(?!\z)`, `\A`)
	}
	return p.anchorNode(`(?:\A|(?<=`+ends+`))(?!\z)`, `\A`)
}

func (p *parser) lineEnd(anyLine bool) *node {
	terminator := `\n`
	if !p.has(unixLines) {
		terminator = outsideCRLF + `(?:\r\n|` + spellSet(p.lineEnds()) + `)`
	}
	if anyLine {
		return p.anchorNode(`(?=\z|`+terminator+`)`, `\z`)
	}
	return p.anchorNode(`(?=\z|`+terminator+`\z)`, `\z`)
}

// wordBoundary follows JDK 17, where \b knows the letters of all scripts even when \w does not.
func (p *parser) wordBoundary() string {
	word := `[\p{L}\p{Nd}_]`
	if p.has(unicodeClasses) {
		word = `[\p{L}\p{Nl}\p{M}\p{Nd}\p{Pc}\u200C\u200D]`
	}
	word = `(?:` + word + `|\p{Mn}(?<=[\p{L}\p{Nd}]\p{Mn}+))`
	return `(?<=` + word + `)(?!` + word + `)|(?<!` + word + `)(?=` + word + `)`
}

// setEscape reads a predefined class or a property, if one follows the backslash.
func (p *parser) setEscape(start int) (set runeSet, ok bool) {
	r := p.raw(0)
	if !isLetter(r) {
		return nil, false
	}
	posix := func(name string) runeSet {
		if p.has(unicodeClasses) {
			return unicodeProperty(strings.ToUpper(name), false)
		}
		return namedClass(name, false)
	}
	p.pos++
	switch unicode.ToLower(r) {
	case 'd':
		set = posix("Digit")
	case 's':
		set = posix("Space")
	case 'w':
		if set = spans("09AZ__az"); p.has(unicodeClasses) {
			set = posix("Word")
		}
	case 'h':
		set = union(chars(" \t\u00A0\u1680\u180E\u202F\u205F\u3000"), spans("\u2000\u200A"))
	case 'v':
		set = verticalSpace()
	case 'p':
		set = p.property(start)
	default:
		p.pos--
		return nil, false
	}
	if unicode.IsUpper(r) {
		set = set.not()
	}
	return set, true
}

func verticalSpace() runeSet { return chars("\n\v\f\r\u0085\u2028\u2029") }

// charEscape reads an escape that stands for one character.
func (p *parser) charEscape(start int) rune {
	r := p.nextRaw()
	if i := strings.IndexRune("aefnrtv", r); i >= 0 {
		return rune("\a\x1b\f\n\r\t\v"[i])
	}
	switch {
	case r == eof:
		p.failAt(start, "backslash escapes nothing")
	case r == '0':
		return p.octal(start)
	case r == 'x':
		return p.hex(start)
	case r == 'u':
		return p.utf16Escape(start)
	case r == 'N':
		return p.namedChar(start)
	case r == 'c' && p.peek() != eof:
		return p.next() ^ 64
	case isLetter(r) || isDigit(r):
		p.failAt(start, `\%c is not a valid escape here`, r)
	default:
		return r
	}
	return 0
}

func (p *parser) octal(start int) (r rune) {
	digits := 0
	for ; digits < 3 && r < 0o40 && '0' <= p.peek() && p.peek() <= '7'; digits++ {
		r = r*8 + p.next() - '0'
	}
	if digits == 0 {
		p.failAt(start, `\0 must be followed by octal digits`)
	}
	return r
}

func (p *parser) hex(start int) (r rune) {
	if !p.accept('{') {
		return p.hexDigits(start, 2)
	}
	for r = p.hexDigits(start, 1); p.err == nil && !p.accept('}'); {
		if r = r*16 + p.hexDigits(start, 1); r > unicode.MaxRune {
			p.failAt(start, "code point is too large")
			return 0
		}
	}
	return r
}

func (p *parser) hexDigits(start, count int) (r rune) {
	for range count {
		digit := strings.IndexRune("0123456789abcdef", unicode.ToLower(p.next()))
		if digit < 0 {
			p.failAt(start, "hexadecimal escape is incomplete")
			return 0
		}
		r = r*16 + rune(digit)
	}
	return r
}

// utf16Escape joins a surrogate pair that is written as two escapes.
func (p *parser) utf16Escape(start int) rune {
	r := p.hexDigits(start, 4)
	if after := p.pos; 0xD800 <= r && r < 0xDC00 {
		if p.accept('\\') && p.accept('u') {
			if pair := utf16.DecodeRune(r, p.hexDigits(after, 4)); pair != unicode.ReplacementChar || p.err != nil {
				return pair
			}
		}
		p.pos = after
	}
	return r
}

func (p *parser) namedChar(start int) rune {
	opened := p.accept('{')
	name, closed := p.until('}')
	if !opened || !closed {
		p.failAt(start, `\N must be followed by {character name}`)
		return 0
	}
	// Past plane 1, names are only derived from code points.
	if want := strings.ToUpper(strings.TrimSpace(name)); want != "" {
		for r := range rune(0x20000) {
			if runenames.Name(r) == want {
				p.spend(int(r) / 8)
				return r
			}
		}
	}
	p.failAt(start, "no character is named %q", excerpt(name, 60))
	return 0
}
