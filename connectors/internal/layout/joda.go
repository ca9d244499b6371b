package layout

import (
	"fmt"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/internal/java/simpledate"
)

const maxPatternLength = 1024

// Pattern is a Joda-Time format. Unlike in Java's own formats, Y is the
// calendar year and x the week year. Names of months and days are English.
type Pattern []token

// token is a run of one pattern letter, or else literal text.
type token struct {
	letter byte
	count  int
	text   string
}

// ParsePattern parses a Joda-Time format.
func ParsePattern(text string) (Pattern, error) {
	if len(text) > maxPatternLength {
		return nil, fmt.Errorf("the pattern is longer than %d bytes", maxPatternLength)
	}
	if err := simpledate.CheckJoda(text); err != nil {
		return nil, err
	}
	var p Pattern
	for quoted := false; text != ""; {
		c, n := text[0], 1
		switch isLetter := 'a' <= c|0x20 && c|0x20 <= 'z'; {
		case strings.HasPrefix(text, "''"):
			p, n = p.withText("'"), 2
		case c == '\'':
			quoted = !quoted
		case quoted || !isLetter:
			p = p.withText(text[:1])
		case strings.IndexByte("GCYxweEyDMdaKhHkmsSzZ", c) < 0:
			return nil, fmt.Errorf("%q is not a pattern letter: put text in single quotes, as in 'year'=YYYY", c)
		default:
			n = len(text) - len(strings.TrimLeft(text, text[:1]))
			p = append(p, token{letter: c, count: n})
		}
		text = text[n:]
	}
	return p, nil
}

func (p Pattern) withText(text string) Pattern {
	if last := len(p) - 1; last >= 0 && p[last].letter == 0 {
		p[last].text += text
		return p
	}
	return append(p, token{text: text})
}

// HasWords reports whether the output would depend on a language.
func (p Pattern) HasWords() bool {
	for _, t := range p {
		if strings.IndexByte("GEaz", t.letter) >= 0 || t.letter == 'M' && t.count >= 3 {
			return true
		}
	}
	return false
}

// Append appends t in the pattern's format.
func (p Pattern) Append(dst []byte, t time.Time) []byte {
	for _, tok := range p {
		if tok.letter == 0 {
			dst = append(dst, tok.text...)
		} else if layout := tok.goLayout(); layout != "" {
			dst = t.AppendFormat(dst, layout)
		} else {
			dst = tok.appendField(dst, t)
		}
	}
	return dst
}

// goLayout returns the layout of a field that is not a plain number, if Go has one.
func (tok token) goLayout() string {
	switch c, n := tok.letter, tok.count; {
	case c == 'M' && n == 3:
		return "Jan"
	case c == 'M' && n > 3:
		return "January"
	case c == 'E' && n <= 3:
		return "Mon"
	case c == 'E':
		return "Monday"
	case c == 'a':
		return "PM"
	case c == 'z':
		return "MST"
	case c == 'Z' && n == 1:
		return "-0700"
	case c == 'Z' && n == 2:
		return "-07:00"
	default:
		return ""
	}
}

func (tok token) appendField(dst []byte, t time.Time) []byte {
	switch tok.letter {
	case 'G':
		return append(dst, "AD"...)
	case 'Z':
		return append(dst, t.Location().String()...)
	case 'S':
		end := len(dst) + tok.count
		dst = appendPadded(dst, int64(t.Nanosecond()/1e6), 3)
		for len(dst) < end {
			dst = append(dst, '0')
		}
		return dst[:end]
	}
	n := tok.number(t)
	if tok.count == 2 && strings.IndexByte("Yyx", tok.letter) >= 0 {
		n %= 100
	}
	return appendPadded(dst, int64(n), tok.count)
}

func (tok token) number(t time.Time) int {
	switch tok.letter {
	case 'C':
		return t.Year() / 100
	case 'Y', 'y':
		return t.Year()
	case 'x':
		year, _ := t.ISOWeek()
		return year
	case 'w':
		_, week := t.ISOWeek()
		return week
	case 'e':
		return (int(t.Weekday())+6)%7 + 1
	case 'D':
		return t.YearDay()
	case 'M':
		return int(t.Month())
	case 'd':
		return t.Day()
	case 'K':
		return t.Hour() % 12
	case 'h':
		return (t.Hour()+11)%12 + 1
	case 'H':
		return t.Hour()
	case 'k':
		return (t.Hour()+23)%24 + 1
	case 'm':
		return t.Minute()
	default:
		return t.Second()
	}
}
