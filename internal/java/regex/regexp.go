// Package regex gives patterns and replacements the meaning they have in
// java.util.regex (JDK 17).
//
// A pattern is parsed with Java's grammar into a tree in which flags, classes and
// properties are already resolved to explicit sets. The tree is then written out
// for two engines: regexp2, which backtracks and can run every pattern, and the
// standard library's, which runs in linear time and answers whenever it can.
package regex

import (
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const (
	maxLength = 100_000 // bytes in a pattern
	maxDepth  = 100     // groups and classes inside one another
	maxRanges = 500_000 // character ranges in all sets together; \p{L} has about 700

	matchTimeout      = time.Second
	backtrackingSlots = 4 << 20
)

// ErrTimeout is wrapped by the error of a match that was abandoned because it
// backtracked for too long or too deeply. It says nothing about whether the input matches.
var ErrTimeout = errors.New("pattern ran too long")

// Regexp is a compiled pattern. It is safe for concurrent use.
//
// Only backtracking needs a clock. regexp2 starts its goroutine on demand and ends
// it about two seconds after the last match, so an idle process has none.
type Regexp struct {
	pattern string
	tree    *tree
	linear  linearForm

	whole        *regexp2.Regexp
	search       func() (*regexp2.Regexp, error)
	linearWhole  func() *regexp.Regexp // nil result: too large for that engine
	linearSearch func() *regexp.Regexp
}

// Compile parses a Java pattern. A pattern that Java rejects gives a *SyntaxError.
func Compile(pattern string) (*Regexp, error) {
	if len(pattern) > maxLength {
		return nil, fmt.Errorf("pattern is %d bytes long; the limit is %d", len(pattern), maxLength)
	}
	t, err := parse(pattern)
	if err != nil {
		return nil, err
	}
	re := &Regexp{pattern: pattern, tree: t, linear: writeLinear(t)}
	expr := writeBacktracking(t)
	if re.whole, err = compileBacktracking(`\A(?:` + expr + `)\z`); err != nil {
		return nil, err
	}
	re.search = sync.OnceValues(func() (*regexp2.Regexp, error) { return compileBacktracking(expr) })
	re.linearWhole = compileLinear(`\A(?:` + re.linear.expr + `)\z`)
	re.linearSearch = compileLinear(re.linear.expr)
	return re, nil
}

func compileBacktracking(expr string) (*regexp2.Regexp, error) {
	engine, err := regexp2.Compile(expr, regexp2.OptionMaxBacktrackingStackSize(backtrackingSlots))
	if err != nil {
		return nil, fmt.Errorf("pattern cannot be translated: %w", err)
	}
	engine.MatchTimeout = matchTimeout
	return engine, nil
}

func compileLinear(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp {
		engine, _ := regexp.Compile(expr) // only its size can be refused, and regexp2 then answers alone
		return engine
	})
}

// String returns the pattern as it was written.
func (re *Regexp) String() string { return re.pattern }

// GroupCount returns the number of capturing groups, named ones included.
func (re *Regexp) GroupCount() int { return re.tree.groups }

// Matches reports whether the pattern matches the whole of s, as Matcher.matches does.
func (re *Regexp) Matches(s string) (bool, error) {
	if engine := re.linearWhole(); engine != nil && re.linear.covers(s) {
		if matched := engine.MatchString(s); !matched || re.linear.exactFor(s) {
			return matched, nil
		}
	}
	matched, err := re.whole.MatchString(s)
	if err != nil {
		return false, re.abandoned(err)
	}
	return matched, nil
}

// abandoned leaves the input out of the message, since it may be a record's content.
func (re *Regexp) abandoned(cause error) error {
	limit := "its backtracking stack was full"
	if errors.Is(cause, regexp2.ErrMatchTimeout) {
		limit = "it had backtracked for " + matchTimeout.String()
	}
	return fmt.Errorf("%w: `%s` was stopped when %s; avoid nested repeats such as (a+)+ beside lookaround, back-references or possessive repeats",
		ErrTimeout, excerpt(re.pattern, 200), limit)
}
