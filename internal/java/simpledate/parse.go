package simpledate

import (
	"fmt"
	"math"
	"strings"
)

// Parse returns the milliseconds since the epoch that text stands for. As in
// Java, fields out of range roll over, and text after the last field is ignored.
func (f *Format) Parse(text string) (int64, error) {
	p := parser{text: text}
	for i, t := range f.tokens {
		start, abuts := p.pos, i+1 < len(f.tokens) && f.tokens[i+1].isNumeric()
		if !p.read(t, abuts) {
			return 0, fmt.Errorf("the text does not match the pattern %q at byte %d", f.pattern, start)
		}
	}
	if p.pos == 0 {
		return 0, fmt.Errorf("the text does not match the pattern %q", f.pattern)
	}
	if p.shortYear {
		return f.resolveShortYear(&p)
	}
	return p.fields.resolve()
}

// resolveShortYear picks the century that puts the time in the 100 years from
// 80 years ago.
func (f *Format) resolveShortYear(p *parser) (int64, error) {
	first := int64(f.centuryStart.Year())
	short := p.fields.value[year]
	p.fields.value[year] = first + floorMod(short-first, 100)
	millis, err := p.fields.resolve()
	if err != nil || p.fields.value[year] != first || millis >= f.centuryStart.UnixMilli() {
		return millis, err
	}
	p.fields.value[year] += 100
	return p.fields.resolve()
}

type parser struct {
	text      string
	pos       int
	fields    fields
	shortYear bool
}

// read reads one token. One that abuts a number takes only as many characters
// as it has letters.
func (p *parser) read(t token, abuts bool) bool {
	if t.letter == 0 {
		return p.skip(t.text)
	}
	end := len(p.text)
	if abuts {
		end = p.pos + t.count
	}
	for p.skip(" ") || p.skip("\t") {
	}
	switch {
	case t.isNumeric():
		start := p.pos
		n, ok := p.number(end)
		if t.letter == 'y' || t.letter == 'Y' {
			p.shortYear = t.count <= 2 && p.pos-start == 2 && p.text[start] != '-'
		}
		p.fields.setNumber(t.letter, n)
		return ok
	case t.letter == 'G':
		return p.name(era, eraNames[:], 0)
	case t.letter == 'a':
		return p.name(halfDay, halfDayNames[:], 0)
	case t.letter == 'E':
		return p.name(dayOfWeek, dayNames[:], 0)
	case t.letter == 'X':
		return p.skip("Z") && p.setOffset(0) || p.offset(t.count)
	case t.letter == 'z' || t.letter == 'Z':
		return p.zone()
	default:
		return p.name(month, monthNames[:], 1)
	}
}

func (p *parser) skip(prefix string) bool {
	ok := strings.HasPrefix(p.text[p.pos:], prefix)
	if ok {
		p.pos += len(prefix)
	}
	return ok
}

func (p *parser) skipAnyCase(prefix string) bool {
	rest := p.text[p.pos:]
	ok := prefix != "" && len(rest) >= len(prefix) && strings.EqualFold(rest[:len(prefix)], prefix)
	if ok {
		p.pos += len(prefix)
	}
	return ok
}

func (p *parser) digit() (int64, bool) {
	if p.pos == len(p.text) || p.text[p.pos] < '0' || p.text[p.pos] > '9' {
		return 0, false
	}
	p.pos++
	return int64(p.text[p.pos-1] - '0'), true
}

// number refuses one beyond 32 bits, which Java would wrap.
func (p *parser) number(end int) (n int64, ok bool) {
	if end > len(p.text) {
		return 0, false
	}
	negative := p.skip("-")
	for p.pos < end {
		digit, isDigit := p.digit()
		if !isDigit {
			break
		}
		if n, ok = n*10+digit, true; n > math.MaxInt32 {
			return 0, false
		}
	}
	if negative {
		n = -n
	}
	return n, ok
}

// name reads one of names, or its first three letters.
func (p *parser) name(f field, names []string, first int64) bool {
	for i, name := range names {
		if p.skipAnyCase(name) || p.skipAnyCase(name[:min(3, len(name))]) {
			p.fields.set(f, first+int64(i))
			return true
		}
	}
	return false
}
