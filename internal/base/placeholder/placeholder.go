// Package placeholder reads text with ${name} in it. What a name means, and
// whether an unknown one is an error, is the caller's business.
package placeholder

import "strings"

// Part is literal text and the placeholder that follows it.
type Part struct {
	Text string
	Name string // empty in the last part, and only there
}

// Template is a parsed text. It has at least one part.
type Template []Part

// Parse never fails: an unclosed "${" and an empty "${}" stay literal text.
func Parse(text string) Template {
	var t Template
	for from := 0; ; {
		before, rest, _ := strings.Cut(text[from:], "${")
		name, after, closed := strings.Cut(rest, "}")
		switch {
		case !closed:
			return append(t, Part{Text: text})
		case name == "":
			from = len(text) - len(after)
		default:
			t = append(t, Part{Text: text[:from+len(before)], Name: name})
			text, from = after, 0
		}
	}
}

// Malformed reports whether a "${" was left in the literal text.
func (t Template) Malformed() bool {
	for _, part := range t {
		if strings.Contains(part.Text, "${") {
			return true
		}
	}
	return false
}

// Expand puts value(name) in the place of each placeholder.
func (t Template) Expand(value func(name string) string) string {
	var out strings.Builder
	for _, part := range t {
		if out.WriteString(part.Text); part.Name != "" {
			out.WriteString(value(part.Name))
		}
	}
	return out.String()
}

// Literal returns the placeholder as it was written, for a name that stays text.
func Literal(name string) string { return "${" + name + "}" }
