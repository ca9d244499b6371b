// Package jaas parses the value of Kafka's sasl.jaas.config:
//
//	org.apache.kafka.common.security.plain.PlainLoginModule required username="alice" password="secret";
//
// Any word of a mistyped line may be part of a password, so errors give a position and never quote the text.
package jaas

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxLength leaves room for a broker's line with thousands of users.
const maxLength = 1 << 20

// Entry is one login module with its options.
type Entry struct {
	Module  string // the class name as written
	Flag    string // required, requisite, sufficient or optional
	Options map[string]string
}

// ShortModule returns the module's class name without its package, such as "PlainLoginModule".
func (e Entry) ShortModule() string {
	return e.Module[strings.LastIndexByte(e.Module, '.')+1:]
}

// Parse reads a line that holds exactly one login module, as Kafka requires of sasl.jaas.config.
func Parse(line string) (Entry, error) {
	if len(line) > maxLength {
		return Entry{}, fmt.Errorf("is longer than %d bytes", maxLength)
	}
	s := &scanner{text: line}
	if s.atEnd() {
		return Entry{}, errors.New(`is empty: expected LOGIN_MODULE required name="value" ...;`)
	}
	entry, err := s.entry()
	if err != nil {
		return Entry{}, err
	}
	if !s.atEnd() {
		return Entry{}, s.errorHere("text follows the closing semicolon; give one login module, and quote values that hold a semicolon")
	}
	return entry, nil
}

type scanner struct {
	text string
	pos  int
}

func (s *scanner) entry() (Entry, error) {
	e := Entry{Module: s.word(), Options: map[string]string{}}
	if e.Module == "" {
		return e, s.errorHere("expected the login module's class name, without quotes")
	}

	s.skipBlank()
	flagPos := s.pos
	e.Flag = strings.ToLower(s.word())
	if !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, e.Flag) {
		s.pos = flagPos
		return e, s.errorHere("expected required, requisite, sufficient or optional after the login module")
	}

	for !s.take(';') {
		if s.atEnd() {
			return e, s.errorHere("expected a closing semicolon")
		}
		name, err := s.wordOrQuoted("an option's name")
		if err != nil {
			return e, err
		}
		if !s.take('=') {
			return e, s.errorHere("expected = after an option's name; quote values that hold spaces")
		}
		if e.Options[name], err = s.wordOrQuoted("an option's value"); err != nil {
			return e, err
		}
	}
	return e, nil
}

func (s *scanner) wordOrQuoted(what string) (string, error) {
	if !s.atEnd() && (s.text[s.pos] == '"' || s.text[s.pos] == '\'') {
		return s.quoted()
	}
	if word := s.word(); word != "" {
		return word, nil
	}
	return "", s.errorHere("expected " + what)
}

func (s *scanner) word() string {
	s.skipBlank()
	rest := s.text[s.pos:]
	end := strings.IndexFunc(rest, func(r rune) bool { return isBlank(r) || strings.ContainsRune(`=;"'`, r) })
	if end < 0 {
		end = len(rest)
	}
	s.pos += end
	return rest[:end]
}

// quoted reads a string with the escapes of java.io.StreamTokenizer, which Kafka uses.
func (s *scanner) quoted() (string, error) {
	start, quote := s.pos, s.text[s.pos]
	var value strings.Builder
	for s.pos++; s.pos < len(s.text); {
		c := s.text[s.pos]
		s.pos++
		switch {
		case c == quote:
			return value.String(), nil
		case c == '\\' && s.pos < len(s.text):
			value.WriteString(s.escape())
		default:
			value.WriteByte(c)
		}
	}
	s.pos = start
	return "", s.errorHere("this quote is never closed")
}

func (s *scanner) escape() string {
	c := s.text[s.pos]
	if i := strings.IndexByte("abfnrtv", c); i >= 0 {
		s.pos++
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	if !isOctal(c) {
		s.pos++
		return s.text[s.pos-1 : s.pos]
	}
	var code rune
	for digits := 0; digits < 3 && s.pos < len(s.text) && isOctal(s.text[s.pos]) && code < 0o40; digits++ {
		code = code*8 + rune(s.text[s.pos]-'0')
		s.pos++
	}
	return string(code)
}

func (s *scanner) take(c byte) bool {
	if s.atEnd() || s.text[s.pos] != c {
		return false
	}
	s.pos++
	return true
}

func (s *scanner) atEnd() bool {
	s.skipBlank()
	return s.pos == len(s.text)
}

// skipBlank passes spaces and comments, and a backslash before a space: YAML keeps the continuation marks of a
// line that was pasted from a properties file.
func (s *scanner) skipBlank() {
	for {
		rest := strings.TrimLeftFunc(s.text[s.pos:], isBlank)
		switch {
		case strings.HasPrefix(rest, "//"):
			_, rest, _ = strings.Cut(rest, "\n")
		case strings.HasPrefix(rest, "/*"):
			_, rest, _ = strings.Cut(rest[2:], "*/")
		case len(rest) > 1 && rest[0] == '\\' && rest[1] <= ' ':
			rest = rest[1:]
		default:
			s.pos = len(s.text) - len(rest)
			return
		}
		s.pos = len(s.text) - len(rest)
	}
}

func (s *scanner) errorHere(cause string) error {
	return fmt.Errorf("at character %d: %s", utf8.RuneCountInString(s.text[:s.pos])+1, cause)
}

func isBlank(r rune) bool { return r <= ' ' || r == '\ufeff' || unicode.IsSpace(r) }
func isOctal(c byte) bool { return '0' <= c && c <= '7' }
