package simpledate

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

// What may follow the last field, because it changes nothing.
const utcSuffix = ` ?(Z|UTC|GMT|[+-]00(:?00)?)?\s*$`

var (
	onlyZeros    = regexp.MustCompile(`^[T ]?[0:.,]*` + utcSuffix)
	timeOfDay    = regexp.MustCompile(`^([T ]\d\d?:|T\d)[\d:.,]*( ?[AP]M)?` + utcSuffix)
	endOfTheTime = regexp.MustCompile(`^[\d:.,]*` + utcSuffix)
)

// Parse returns the time that text stands for.
func (f *Format) Parse(text string) (time.Time, error) { return f.parse(text, false) }

// ParseDate is Parse for a caller that keeps only the date, so the pattern need
// not cover the text's time of day.
func (f *Format) ParseDate(text string) (time.Time, error) { return f.parse(text, true) }

func (f *Format) parse(text string, dateOnly bool) (time.Time, error) {
	p := parser{text: text}
	for i, t := range f.tokens {
		start, abuts := p.pos, i+1 < len(f.tokens) && f.tokens[i+1].isNumeric()
		if !p.read(t, abuts) {
			return time.Time{}, fmt.Errorf("the text does not match the pattern %q at byte %d", f.pattern, start)
		}
	}
	switch {
	case p.pos == 0:
		return time.Time{}, fmt.Errorf("the text does not match the pattern %q", f.pattern)
	case !p.mayStop(dateOnly):
		return time.Time{}, fmt.Errorf("the text goes on after the pattern %q, at byte %d: "+
			"add what is missing, such as .SSS for a fraction or XXX for an offset", f.pattern, p.pos)
	case p.shortYear:
		return f.resolveShortYear(&p)
	}
	return p.fields.resolve()
}

func (p *parser) mayStop(dateOnly bool) bool {
	switch rest := p.text[p.pos:]; {
	case rest == "" || rest == "Z":
		return true
	case dateOnly && p.fields.order[hourOfDay] > 0:
		return endOfTheTime.MatchString(rest)
	default:
		return dateOnly && timeOfDay.MatchString(rest) || onlyZeros.MatchString(rest)
	}
}

// resolveShortYear picks the century that puts the time in the 100 years from
// 80 years ago.
func (f *Format) resolveShortYear(p *parser) (time.Time, error) {
	first := int64(f.centuryStart.Year())
	short := p.fields.value[year]
	p.fields.value[year] = first + floorMod(short-first, 100)
	at, err := p.fields.resolve()
	if p.fields.value[year] != first || err == nil && !at.Before(f.centuryStart) {
		return at, err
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
	case t.isFraction:
		return p.fraction(end)
	case t.isNumeric():
		start := p.pos
		n, ok := p.number(end)
		if t.letter == 'y' || t.letter == 'Y' {
			p.shortYear = t.count <= 2 && p.pos-start == 2 && p.text[start] != '-'
			ok = ok && (t.count < 4 || p.pos-start >= 4) // 31-12-30 is not in the year 31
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

func (p *parser) atDigit() bool {
	return p.pos < len(p.text) && p.text[p.pos] >= '0' && p.text[p.pos] <= '9'
}

func (p *parser) digit() (int64, bool) {
	if !p.atDigit() {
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

// fraction refuses one that is finer than a nanosecond.
func (p *parser) fraction(end int) bool {
	start := p.pos
	for unit := int64(1e8); p.pos < end; unit /= 10 {
		digit, isDigit := p.digit()
		if !isDigit {
			break
		}
		if unit == 0 && digit != 0 {
			return false
		}
		p.fields.nanos += digit * unit
	}
	return p.pos > start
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
