// Package subscription turns a connector's topics or topics.pattern into a live set of topics.
//
// A [Selector] judges names. A [Catalog] keeps the one listing of the cluster's topics
// that all connectors share, and a [Watch] follows the part of it that a Selector selects.
package subscription

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/java/regex"
)

const (
	topicsKey  = "topics"
	patternKey = "topics.pattern"
	typeKey    = "topics.pattern.type"
	excludeKey = "topics.exclude.pattern"

	maxNameLength = 249 // Kafka's
)

// Keys returns the connector keys that select topics.
func Keys() connect.Keys {
	return connect.Keys{
		{Name: topicsKey, Type: connect.ListKey,
			Help: "The topics to read. Set either this or topics.pattern."},
		{Name: patternKey, Aliases: []string{"topics.regex"}, Type: connect.StringKey,
			Help: "A regular expression. Every topic whose whole name matches it is read, those created later too. Set either this or topics."},
		{Name: typeKey, Type: connect.StringKey, Default: "java", Choices: []string{"java", "re2"},
			Help: "The syntax of topics.pattern and topics.exclude.pattern."},
		{Name: excludeKey, Type: connect.StringKey, Protects: true,
			Help: "A regular expression for whole names to leave out of the matches of topics.pattern."},
	}
}

// Selector says which topic names a connector reads. It is safe for concurrent use.
type Selector struct {
	names            []string // sorted; empty for a pattern
	include, exclude matcher
	added            string
}

type matcher interface {
	Matches(name string) (bool, error)
	String() string
}

// NewSelector reads [Keys] from cfg. It records errors and warnings on cfg, and
// returns its own errors, which other keys' problems don't affect.
func NewSelector(cfg *connect.Config) (*Selector, error) {
	var s Selector
	var errs connect.Problems
	fail := func(key, format string, args ...any) {
		errs = append(errs, connect.Problem{Key: key, Message: fmt.Sprintf(format, args...)})
	}
	compile := func(key string) matcher {
		if !cfg.IsSet(key) {
			return nil
		}
		m, err := compilePattern(cfg.String(key), cfg.String(typeKey))
		if err != nil {
			fail(key, "%v", err)
		} else if doubt := doubtAbout(cfg.String(key)); doubt != "" {
			cfg.Warnf(key, "%s", doubt)
		}
		return m
	}
	s.names = slices.Compact(slices.Sorted(slices.Values(cfg.List(topicsKey))))
	s.include, s.exclude = compile(patternKey), compile(excludeKey)

	switch listed := len(s.names) > 0; {
	case listed && cfg.IsSet(patternKey):
		fail(topicsKey, "topics and topics.pattern (or topics.regex) are mutually exclusive, but both are set: keep one")
	case !listed && !cfg.IsSet(patternKey):
		fail(topicsKey, "one of topics and topics.pattern (or topics.regex) must be set")
	case listed && cfg.IsSet(excludeKey):
		fail(excludeKey, "it applies only to topics.pattern: remove it, and leave the names out of topics")
	}
	if i := slices.IndexFunc(s.names, func(name string) bool { return !isTopicName(name) }); i >= 0 {
		fail(topicsKey, "%.80q is not a topic name, which has up to %d letters, digits, '.', '_' and '-'; commas separate names, and a pattern belongs in topics.pattern",
			s.names[i], maxNameLength)
	}
	if cfg.Report(errs...); errs != nil {
		return nil, errs
	}
	return &s, nil
}

// NewPattern returns a selector for one Java pattern.
func NewPattern(pattern string) (*Selector, error) {
	m, err := compilePattern(pattern, "java")
	if err != nil {
		return nil, err
	}
	return &Selector{include: m}, nil
}

// Add selects one more topic, whatever the keys say. It must come before any other use.
func (s *Selector) Add(topic string) { s.added = topic }

// Selects judges a name alone: only a [Watch] knows which topics are internal.
// The one error is a [connect.Problem] for a pattern that ran too long.
func (s *Selector) Selects(name string) (bool, error) {
	if s.added != "" && name == s.added {
		return true, nil
	}
	if s.include == nil {
		_, listed := slices.BinarySearch(s.names, name)
		return listed, nil
	}
	selected, err := s.include.Matches(name)
	key := patternKey
	if selected && s.exclude != nil {
		var excluded bool
		excluded, err = s.exclude.Matches(name)
		selected, key = !excluded, excludeKey
	}
	if err != nil {
		return false, connect.ConfigError(key, "on topic %s: %v", name, err)
	}
	return selected, nil
}

// WhyNot returns why a name is not selected, or "" if it is.
func (s *Selector) WhyNot(name string) string {
	switch selected, err := s.Selects(name); {
	case err != nil:
		return err.Error()
	case selected:
		return ""
	case !s.IsPattern():
		return fmt.Sprintf("it is not selected by %s", s)
	}
	if included, _ := s.include.Matches(name); included { // Selects has met any error
		return "it matches the pattern, but " + excludeKey + " excludes it"
	}
	return fmt.Sprintf("it does not match %s; a pattern must match the whole name", s)
}

// IsPattern reports whether s selects by a pattern, and not by a list.
func (s *Selector) IsPattern() bool { return s.include != nil }

// String describes the selector for a log or a message.
func (s *Selector) String() string {
	switch {
	case s.include == nil:
		return topicsKey + "=" + brief(s.names)
	case s.exclude == nil:
		return patternKey + "=" + s.include.String()
	default:
		return patternKey + "=" + s.include.String() + " " + excludeKey + "=" + s.exclude.String()
	}
}

func compilePattern(pattern, syntax string) (matcher, error) {
	if syntax == "java" {
		re, err := regex.Compile(pattern)
		if err != nil {
			return nil, err
		}
		return re, nil
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		if regex, ok := regex.FromGlob(pattern); ok {
			return nil, fmt.Errorf("%w; it looks like a glob, and the regular expression for it is `%s`", err, regex)
		}
		return nil, err
	}
	re.Longest()
	return re2{re}, nil
}

// re2 looks for the longest match, since wrapping a pattern's text in anchors can change its meaning.
type re2 struct{ *regexp.Regexp }

func (re re2) Matches(name string) (bool, error) {
	at := re.FindStringIndex(name)
	return at != nil && at[0] == 0 && at[1] == len(name), nil
}

// doubtAbout explains why a valid pattern probably doesn't mean what its author meant.
func doubtAbout(pattern string) string {
	if regex, ok := regex.FromGlob(pattern); ok {
		for i := 1; i < len(pattern); i++ {
			if pattern[i] == '*' && pattern[i-1] != '.' {
				return fmt.Sprintf("`%s` looks like a glob, but its '*' only repeats the '%c' before it; the regular expression for the glob is `%s`",
					pattern, pattern[i-1], regex)
			}
		}
	}
	switch last := len(pattern) - 1; {
	case strings.Contains(pattern, `\\`):
		return `it holds \\, which matches a backslash, and no topic name has one; write a single backslash, except in .properties, JSON and double-quoted YAML`
	case strings.Contains(pattern, ",") && !strings.ContainsAny(pattern, "{[#"):
		return "it holds a comma, and no topic name has one; separate alternatives with |"
	case last > 0 && pattern[0] == pattern[last] && strings.ContainsRune(`"'/`, rune(pattern[0])):
		return fmt.Sprintf("the %c at each end is part of the pattern, and no topic name has one", pattern[0])
	}
	return ""
}

func isTopicName(name string) bool {
	const legal = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return len(name) <= maxNameLength && name != "." && name != ".." && strings.Trim(name, legal) == ""
}

// brief lists a few names and counts the rest, so that 10,000 topics make one short line.
func brief(names []string) string {
	const shown = 20
	if len(names) <= shown {
		return strings.Join(names, ",")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ","), len(names)-shown)
}
