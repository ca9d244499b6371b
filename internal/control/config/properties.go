package config

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

const propertySpace = " \t\f"

// readProperties follows java.util.Properties.load. The Go libraries for it
// differ from Java on continued lines and surrogates, and know no line numbers.
func readProperties(path, text string) ([]*File, error) {
	f := newFile(path)
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	var entry strings.Builder
	var start int
	for i, line := range lines {
		line = strings.TrimLeft(line, propertySpace)
		if entry.Len() == 0 {
			if line == "" || line[0] == '#' || line[0] == '!' {
				continue
			}
			start = i + 1
		}
		continued := (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
		if continued {
			line = line[:len(line)-1]
		}
		if entry.WriteString(line); continued && i < len(lines)-1 || entry.Len() == 0 {
			continue
		}
		if err := f.addProperty(entry.String(), start); err != nil {
			return nil, err
		}
		entry.Reset()
	}
	if len(f.Props) == 0 {
		return nil, nil
	}
	return []*File{f}, nil
}

func (f *File) addProperty(entry string, line int) error {
	rawKey, rawValue := splitProperty(entry)
	key, err := unescape(rawKey)
	if err != nil {
		return errorAt(f.Path, line, "%w", err)
	}
	value, err := unescape(rawValue)
	if err != nil {
		return errorAt(f.Path, line, "%.200s: %w", key, err)
	}
	f.set(key, value, line)
	if meant := withBackslashesKept(rawValue); isPatternKey(key) && meant != rawValue {
		f.refuse(key, "a .properties file drops single backslashes, so this reads as `%.200s`; write %s=%.400s", value, rawKey, meant)
	}
	if isQuoted(strings.TrimSpace(value)) && !isPatternKey(key) { // a pattern's own check says so
		f.warn(key, "in a .properties file, the quotes around it are part of the value")
	}
	return nil
}

var escapeOrClass = regexp.MustCompile(`\\.|\[`)

// withBackslashesKept doubles each backslash of a pattern whose loss would change what it matches.
func withBackslashesKept(raw string) string {
	const meaningful = `.^$*+?()[]{}|0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdeghijklmopqsvwxyz` // not Java's own t, n, r, f and u
	hasClass := false
	return escapeOrClass.ReplaceAllStringFunc(raw, func(match string) string {
		switch {
		case match == "[":
			hasClass = true
		case strings.Contains(meaningful, match[1:]), hasClass && match == `\-`:
			return `\` + match
		}
		return match
	})
}

func isQuoted(s string) bool {
	return len(s) > 2 && (s[0] == '"' || s[0] == '\'') && strings.IndexByte(s[1:], s[0]) == len(s)-2
}

// splitProperty ends the key at the first '=', ':' or space that is not escaped.
func splitProperty(entry string) (key, value string) {
	end := 0
	for end < len(entry) && !strings.ContainsRune("=:"+propertySpace, rune(entry[end])) {
		if entry[end] == '\\' {
			end++
		}
		end++
	}
	end = min(end, len(entry))
	value = strings.TrimLeft(entry[end:], propertySpace)
	if strings.HasPrefix(value, "=") || strings.HasPrefix(value, ":") {
		value = strings.TrimLeft(value[1:], propertySpace)
	}
	return entry[:end], value
}

func unescape(s string) (string, error) {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(s, `\`)
		if out.WriteString(before); !found || after == "" {
			return out.String(), nil
		}
		if i := strings.IndexByte("tnrf", after[0]); i >= 0 {
			out.WriteByte("\t\n\r\f"[i])
			s = after[1:]
		} else if after[0] != 'u' {
			out.WriteByte(after[0])
			s = after[1:]
		} else {
			var units []uint16 // a run of them, since two may form one character
			for s = s[len(before):]; strings.HasPrefix(s, `\u`); s = s[6:] {
				unit, err := strconv.ParseUint(s[2:min(6, len(s))], 16, 16)
				if err != nil || len(s) < 6 {
					return "", errors.New(`\u must be followed by four hexadecimal digits; write a backslash as \\`)
				}
				units = append(units, uint16(unit))
			}
			out.WriteString(string(utf16.Decode(units)))
		}
	}
}
