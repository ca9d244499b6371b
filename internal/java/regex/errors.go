package regex

import (
	"fmt"
	"strings"
)

// SyntaxError describes an invalid pattern.
type SyntaxError struct {
	Pattern string
	Index   int // of the character at fault, counted from 0
	Reason  string
}

func (e *SyntaxError) Error() string {
	place := "at the end"
	if runes := []rune(e.Pattern); e.Index < len(runes) {
		place = fmt.Sprintf("at character %d", e.Index+1)
		if e.Index > 0 {
			place += fmt.Sprintf(", where `%s` starts", excerpt(string(runes[e.Index:]), 20))
		}
	}
	msg := fmt.Sprintf("invalid pattern `%s`: %s %s", excerpt(e.Pattern, 200), e.Reason, place)
	if regex, ok := FromGlob(e.Pattern); ok {
		msg += fmt.Sprintf("; it looks like a glob, and the regular expression for it is `%s`", regex)
	}
	return msg
}

// excerpt shortens s and keeps it on one line.
func excerpt(s string, limit int) string {
	if runes := []rune(s); len(runes) > limit {
		s = string(runes[:limit]) + "…"
	}
	return strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(s)
}

// FromGlob returns the regular expression for a shell glob over topic names, such as
// `orders-*` or `logs-{app,web}`. It reports false if s has no wildcard, or has
// characters that only a regular expression would have.
func FromGlob(s string) (regex string, ok bool) {
	if len(s) > 500 || !strings.ContainsAny(s, "*?{") {
		return "", false
	}
	var out strings.Builder
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '*':
			if i == 0 || s[i-1] != '*' {
				out.WriteString(".*")
			}
		case c == '?':
			out.WriteByte('.')
		case c == '{':
			list, _, closed := strings.Cut(s[i+1:], "}")
			isCount := strings.Trim(list, "0123456789,") == ""
			if !closed || isCount || !strings.Contains(list, ",") || strings.ContainsFunc(list, func(r rune) bool { return r != ',' && !isNameChar(r) }) {
				return "", false
			}
			out.WriteString("(" + strings.NewReplacer(",", "|", ".", `\.`).Replace(list) + ")")
			i += len(list) + 1
		case c == '.':
			out.WriteString(`\.`)
		case isNameChar(rune(c)):
			out.WriteByte(c)
		default:
			return "", false
		}
	}
	return out.String(), true
}

func isNameChar(r rune) bool { return isLetter(r) || isDigit(r) || r == '.' || r == '_' || r == '-' }
func isLetter(r rune) bool   { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
func isDigit(r rune) bool    { return '0' <= r && r <= '9' }
