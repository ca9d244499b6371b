// Package simpledate writes and reads times by java.text.SimpleDateFormat's
// patterns, in UTC and in the English locale: weeks start on Sunday, and the
// first week holds 1 January.
//
// Unlike Java, it takes S after the seconds for a fraction, reads no time that
// does not exist, and refuses the patterns that are slips of the pen. Dates
// before October 1582 are Gregorian, as they are in every sink.
package simpledate

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	patternLetters   = "GyMdkHmsSEDFwWahKzZYuXL"
	maxPatternLength = 1000
)

// Format is a compiled pattern. It is safe for concurrent use.
type Format struct {
	pattern string
	tokens  []token

	// A year of two digits is read as the first such year after this time.
	centuryStart time.Time
}

// token is a run of one pattern letter, or literal text if letter is 0.
type token struct {
	letter byte
	count  int
	text   string

	isFraction bool // an S that does not count milliseconds
}

func (t token) isNumeric() bool {
	if t.letter == 'M' || t.letter == 'L' {
		return t.count <= 2
	}
	return strings.IndexByte("ydkHmsSDFwWhKYu", t.letter) >= 0
}

// Compile parses a pattern.
func Compile(pattern string) (*Format, error) {
	f, err := compile(pattern)
	if err != nil {
		return nil, err
	}
	return f, findSlips(pattern, 'Y', "y")
}

func compile(pattern string) (*Format, error) {
	if len(pattern) > maxPatternLength {
		return nil, fmt.Errorf("the pattern is longer than %d bytes", maxPatternLength)
	}
	f := &Format{pattern: pattern, centuryStart: time.Now().UTC().AddDate(-80, 0, 0)}
	quoted := false
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case strings.HasPrefix(pattern[i:], "''"):
			f.addLiteral("'")
			i++
		case c == '\'':
			quoted = !quoted
		case quoted || c|0x20 < 'a' || c|0x20 > 'z':
			f.addLiteral(pattern[i : i+1])
		case strings.IndexByte(patternLetters, c) < 0:
			return nil, fmt.Errorf("%c is not a pattern letter: write '%[1]c' for the letter itself", c)
		default:
			count := len(pattern[i:]) - len(strings.TrimLeft(pattern[i:], pattern[i:i+1]))
			if c == 'X' && count > 3 {
				return nil, errors.New("an ISO 8601 zone is X, XX or XXX")
			}
			f.tokens = append(f.tokens, token{letter: c, count: count, isFraction: c == 'S' && f.startsFraction(count)})
			i += count - 1
		}
	}
	if quoted {
		return nil, errors.New("a quote is not closed")
	}
	return f, nil
}

// MustCompile is Compile for a pattern that is known to be valid.
func MustCompile(pattern string) *Format {
	f, err := Compile(pattern)
	if err != nil {
		panic(err)
	}
	return f
}

func (f *Format) addLiteral(text string) {
	if last := len(f.tokens) - 1; last >= 0 && f.tokens[last].letter == 0 {
		f.tokens[last].text += text
	} else {
		f.tokens = append(f.tokens, token{text: text})
	}
}

// startsFraction reports whether that many of S, coming next, are a fraction.
func (f *Format) startsFraction(count int) bool {
	before := f.tokens
	if n := len(before); n > 0 && (before[n-1].text == "." || before[n-1].text == ",") {
		before = before[:n-1]
	}
	return count > 3 || len(before) > 0 && before[len(before)-1].letter == 's'
}
