package auth

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/sinkworker/sinkworker/internal/java/regex"
)

// maxRulesLength bounds the text of a list of rules, in bytes.
const maxRulesLength = 64 << 10

// MappingRules turn a certificate's distinguished name into a principal's name,
// as Kafka's ssl.principal.mapping.rules do. They are safe for concurrent use.
type MappingRules struct {
	rules []rule
}

type rule struct {
	pattern     *regex.Regexp // nil for DEFAULT
	replacement string
	letterCase  string // "L", "U" or ""
}

// ParseMappingRules reads a comma-separated list of rules. Each is DEFAULT,
// which keeps the name, or RULE:pattern/replacement/ in Java's syntax, with an
// optional L or U after it for lower or upper case. A slash within is written \/.
func ParseMappingRules(text string) (*MappingRules, error) {
	if len(text) > maxRulesLength {
		return nil, fmt.Errorf("the rules are %d bytes long; the limit is %d", len(text), maxRulesLength)
	}
	const part = `((?:\\.|[^\\/])*)`
	syntax := regexp.MustCompile(`^(?:DEFAULT|(RULE):` + part + `/` + part + `/([LU]?))\s*(?:,|$)`)

	var rules []rule
	for {
		if text = strings.TrimLeft(text, ", \t\r\n"); text == "" {
			return &MappingRules{rules}, nil
		}
		m := syntax.FindStringSubmatch(text)
		if m == nil {
			return nil, fmt.Errorf("rule %d, at `%.80s`: a rule is DEFAULT or RULE:pattern/replacement/ with an optional L or U", len(rules)+1, text)
		}
		var r rule
		if m[1] != "" {
			var err error
			if r, err = newRule(m[2], m[3], m[4]); err != nil {
				return nil, fmt.Errorf("rule %d: %w", len(rules)+1, err)
			}
		}
		rules, text = append(rules, r), text[len(m[0]):]
	}
}

func newRule(pattern, replacement, letterCase string) (rule, error) {
	re, err := regex.Compile(pattern)
	if err != nil {
		return rule{}, err
	}
	replacement = quoteMissingGroups(replacement, re.GroupCount())
	return rule{re, replacement, letterCase}, re.CheckReplacement(replacement)
}

// quoteMissingGroups makes $n literal text where the pattern has groups but not
// that many, as Kafka does.
func quoteMissingGroups(replacement string, groups int) string {
	if groups == 0 {
		return replacement
	}
	return regexp.MustCompile(`\\.|\$\d`).ReplaceAllStringFunc(replacement, func(ref string) string {
		if n, _ := strconv.Atoi(ref[1:]); ref[0] == '$' && n > groups {
			return `\` + ref
		}
		return ref
	})
}

// Apply returns what the first rule that matches all of dn makes of it. It is
// an error if none matches.
func (m *MappingRules) Apply(dn string) (string, error) {
	for _, r := range m.rules {
		if r.pattern == nil {
			return dn, nil
		}
		switch matched, err := r.pattern.Matches(dn); {
		case err != nil:
			return "", err
		case matched:
			return r.rewrite(dn)
		}
	}
	return "", fmt.Errorf("no principal mapping rule matches %.200q", dn)
}

func (r rule) rewrite(dn string) (string, error) {
	name, err := r.pattern.ReplaceAll(dn, r.replacement)
	switch r.letterCase {
	case "L":
		name = cases.Lower(language.Und).String(name)
	case "U":
		name = cases.Upper(language.Und).String(name) // unlike strings.ToUpper, ß becomes SS, as in Java
	}
	return name, err
}
