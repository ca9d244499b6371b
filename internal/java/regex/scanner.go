package regex

import "fmt"

type flags uint8

const (
	ignoreCase flags = 1 << iota
	multiline
	dotAll
	unixLines
	unicodeCase
	comments
	unicodeClasses
)

const eof rune = -1

// scanner reads a pattern whose \Q...\E sections have been spelled out. The first
// failure sticks and moves it to the end, which ends every loop in the parser.
type scanner struct {
	pattern string
	text    []rune
	origin  []int // for each rune of text, its index in pattern; one more for the end
	pos     int
	flags   flags
	err     *SyntaxError
}

// newScanner expands quotes before anything is parsed, as Java does: a{\Q\E2} is a{2}.
func newScanner(pattern string) scanner {
	s := scanner{pattern: pattern}
	runes := []rune(pattern)
	quoteStart := -1
	for i := 0; i < len(runes); i++ {
		put := func(rs ...rune) {
			for _, r := range rs {
				s.text, s.origin = append(s.text, r), append(s.origin, i)
			}
		}
		r, escaped := runes[i], eof
		if r == '\\' && i+1 < len(runes) {
			escaped = runes[i+1]
		}
		switch quoting := quoteStart >= 0; {
		case !quoting && escaped == 'Q':
			i++
			quoteStart = i + 1
		case quoting && escaped == 'E':
			i++
			quoteStart = -1
		case !quoting && escaped != eof:
			put(r, escaped)
			i++
		case i == quoteStart && isDigit(r):
			put('\\', 'x', '3', r) // must not extend a number before the quote
		case quoting && r < 0x80 && !isLetter(r) && !isDigit(r):
			put('\\', r)
		default:
			put(r)
		}
	}
	s.origin = append(s.origin, len(runes))
	return s
}

func (s *scanner) has(f flags) bool { return s.flags&f != 0 }

func (s *scanner) failAt(pos int, format string, args ...any) {
	if s.err == nil {
		s.err = &SyntaxError{Pattern: s.pattern, Index: s.origin[min(pos, len(s.text))], Reason: fmt.Sprintf(format, args...)}
	}
	s.pos = len(s.text)
}

// raw returns the rune that lies ahead by offset, even if it is space under (?x).
func (s *scanner) raw(offset int) rune {
	if s.pos+offset >= len(s.text) {
		return eof
	}
	return s.text[s.pos+offset]
}

func (s *scanner) nextRaw() rune {
	r := s.raw(0)
	if r != eof {
		s.pos++
	}
	return r
}

// peek returns the next rune that counts, having skipped space and comments under (?x).
func (s *scanner) peek() rune {
	for s.has(comments) {
		switch r := s.raw(0); {
		case r == ' ' || '\t' <= r && r <= '\r':
			s.pos++
		case r == '#':
			for ends := s.lineEnds(); s.raw(0) != eof && !ends.has(s.raw(0)); {
				s.pos++
			}
		default:
			return r
		}
	}
	return s.raw(0)
}

func (s *scanner) next() rune {
	s.peek()
	return s.nextRaw()
}

func (s *scanner) accept(r rune) bool {
	if s.peek() != r {
		return false
	}
	s.pos++
	return true
}

// until consumes the text up to and including end, and returns it without end.
func (s *scanner) until(end rune) (text string, found bool) {
	for start := s.pos; s.raw(0) != eof; {
		if s.next() == end {
			return string(s.text[start : s.pos-1]), true
		}
	}
	return "", false
}

func (s *scanner) lineEnds() runeSet {
	if s.has(unixLines) {
		return chars("\n")
	}
	return chars("\n\r\u0085\u2028\u2029")
}
