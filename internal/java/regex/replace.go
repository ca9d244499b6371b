package regex

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// ReplaceFirst replaces the first match in s, as Matcher.replaceFirst does. The search is
// not anchored. In repl, $1 and ${name} stand for groups and a backslash quotes the next
// character. As in Java, an invalid repl is an error only if there is a match.
func (re *Regexp) ReplaceFirst(s, repl string) (string, error) { return re.replace(s, repl, false) }

// ReplaceAll is ReplaceFirst for every match, as Matcher.replaceAll.
func (re *Regexp) ReplaceAll(s, repl string) (string, error) { return re.replace(s, repl, true) }

// CheckReplacement returns the error that repl would cause on the first match.
func (re *Regexp) CheckReplacement(repl string) error {
	_, err := re.parseReplacement(repl)
	return err
}

func (re *Regexp) replace(s, repl string, all bool) (string, error) {
	pieces, invalid := re.parseReplacement(repl)
	var out strings.Builder
	copied, matched := 0, false
	err := re.find(s, all, func(bounds []int) {
		out.WriteString(s[copied:bounds[0]])
		for _, p := range pieces {
			out.WriteString(p.text)
			if p.group >= 0 && bounds[2*p.group] >= 0 {
				out.WriteString(s[bounds[2*p.group]:bounds[2*p.group+1]])
			}
		}
		copied, matched = bounds[1], true
	})
	switch {
	case err != nil:
		return "", err
	case !matched:
		return s, nil
	case invalid != nil:
		return "", invalid
	}
	out.WriteString(s[copied:])
	return out.String(), nil
}

// find calls visit with each match's byte offsets: a pair for each group, -1 if it is unset.
func (re *Regexp) find(s string, all bool, visit func(bounds []int)) error {
	form, engine := &re.linear, re.linearSearch()
	switch {
	case engine == nil || !form.covers(s):
	case !form.exactFor(s) || !form.samePath || all && !form.repeatable:
		if !engine.MatchString(s) {
			return nil
		}
	case all:
		for _, bounds := range engine.FindAllStringSubmatchIndex(s, -1) {
			visit(bounds)
		}
		return nil
	default:
		if bounds := engine.FindStringSubmatchIndex(s); bounds != nil {
			visit(bounds)
		}
		return nil
	}
	return re.findByBacktracking(s, all, visit)
}

func (re *Regexp) findByBacktracking(s string, all bool, visit func(bounds []int)) error {
	engine, err := re.search()
	if err != nil {
		return err
	}
	// The engine times each match alone; many slow ones must not add up without end.
	deadline := time.Now().Add(matchTimeout + time.Duration(len(s))*10*time.Microsecond)
	bounds := make([]int, 2*(re.tree.groups+1))
	m, err := engine.FindStringMatch(s)
	for ; m != nil && err == nil; m, err = engine.FindNextMatch(m) {
		for i := range re.tree.groups + 1 {
			bounds[2*i], bounds[2*i+1] = -1, -1
			if g := m.GroupByNumber(i); len(g.Captures) > 0 {
				start, length := g.ByteRange()
				bounds[2*i], bounds[2*i+1] = start, start+length
			}
		}
		if visit(bounds); !all {
			return nil
		}
		if time.Now().After(deadline) {
			return re.abandoned(regexp2.ErrMatchTimeout)
		}
	}
	if err != nil {
		return re.abandoned(err)
	}
	return nil
}

// piece is literal text followed by a group, unless that is -1.
type piece struct {
	text  string
	group int
}

func (re *Regexp) parseReplacement(repl string) ([]piece, error) {
	var pieces []piece
	for rest := repl; rest != ""; {
		at := strings.IndexAny(rest, `\$`)
		if at < 0 {
			return append(pieces, piece{rest, -1}), nil
		}
		p, after := piece{rest[:at], -1}, rest[at+1:]
		var err error
		switch {
		case rest[at] == '$':
			p.group, rest, err = re.groupReference(after)
		case after == "":
			err = errors.New("the last backslash escapes nothing")
		default:
			p.text, rest = p.text+after[:1], after[1:]
		}
		if err != nil {
			return nil, fmt.Errorf("invalid replacement `%s`: %w", excerpt(repl, 200), err)
		}
		pieces = append(pieces, p)
	}
	return pieces, nil
}

// groupReference reads what follows a dollar sign.
func (re *Regexp) groupReference(s string) (group int, rest string, err error) {
	if braced, ok := strings.CutPrefix(s, "{"); ok {
		name, rest, closed := strings.Cut(braced, "}")
		if !closed {
			return 0, "", errors.New("${ is not closed")
		}
		if group = re.tree.names[name]; group == 0 {
			return 0, "", fmt.Errorf("the pattern has no group named %q (a numbered group is $1, the whole match $0)", excerpt(name, 60))
		}
		return group, rest, nil
	}
	if s == "" || !isDigit(rune(s[0])) {
		return 0, "", errors.New(`$ must be followed by a group's number or {name} (a literal dollar sign is \$)`)
	}
	if group = int(s[0] - '0'); group > re.tree.groups {
		return 0, "", fmt.Errorf("the pattern has no group %d", group)
	}
	// Further digits count only while such a group exists: with two groups, $10 is $1 and then 0.
	for s = s[1:]; s != "" && isDigit(rune(s[0])) && group*10+int(s[0]-'0') <= re.tree.groups; s = s[1:] {
		group = group*10 + int(s[0]-'0')
	}
	return group, s, nil
}
