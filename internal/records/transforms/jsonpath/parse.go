package jsonpath

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/java/regex"
)

const maxPathLength = 64 << 10

// Compile reads a JSONPath.
func Compile(text string) (*Path, error) {
	if len(text) > maxPathLength {
		return nil, fmt.Errorf("a JSONPath may be %d bytes long", maxPathLength)
	}
	p := parser{text: text, rest: text}
	var steps []step
	if !p.take("$") && !p.take("@") && !strings.HasPrefix(p.rest, "[") {
		steps = append(steps, p.name())
	}
	steps = append(steps, p.steps()...)
	if strings.TrimSpace(p.rest) != "" {
		p.fail("the end")
	}
	return &Path{steps}, p.err
}

// parser keeps its first error, and has nothing left to read after it.
type parser struct {
	text, rest string
	err        error
	fansOut    bool // the path being read may find several values
}

func (p *parser) fail(want string) {
	if p.err == nil {
		p.err = fmt.Errorf("the JSONPath needs %s at character %d, before %.20q", want, len(p.text)-len(p.rest)+1, p.rest)
	}
	p.rest = ""
}

func (p *parser) take(token string) bool {
	p.rest = strings.TrimSpace(p.rest)
	if len(p.rest) < len(token) || !strings.EqualFold(p.rest[:len(token)], token) {
		return false
	}
	p.rest = p.rest[len(token):]
	return true
}

func (p *parser) expect(token string) {
	if !p.take(token) {
		p.fail(token)
	}
}

// word reads up to a space or one of ends.
func (p *parser) word(ends string) (word string) {
	end := strings.IndexFunc(p.rest, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(ends, r) })
	if end < 0 {
		end = len(p.rest)
	}
	word, p.rest = p.rest[:end], p.rest[end:]
	return word
}

func (p *parser) steps() (steps []step) {
	for {
		switch {
		case p.take("["):
			steps = append(steps, p.bracket())
			p.expect("]")
		case p.take("."):
			if p.take(".") {
				steps, p.fansOut = append(steps, descendants), true
			}
			if !strings.HasPrefix(p.rest, "[") {
				steps = append(steps, p.name())
			}
		default:
			return steps
		}
	}
}

func (p *parser) name() step {
	switch name := p.word(".[]()=!<>&|,"); {
	case name == "*":
		p.fansOut = true
		return children
	case name == "":
		p.fail("a field's name")
		return nil
	case (name == "length" || name == "size") && p.take("()"):
		return length
	default:
		return member(name)
	}
}

func (p *parser) bracket() step {
	if p.take("*") {
		p.fansOut = true
		return children
	}
	if p.take("?") {
		holds := p.or()
		p.fansOut = true
		return filter(holds)
	}
	if name, ok := p.quoted(); ok {
		return member(name)
	}
	index, err := strconv.Atoi(p.word("],:"))
	if err != nil {
		p.fail("a quoted name, an index, * or ?")
	}
	return element(index)
}

func (p *parser) quoted() (string, bool) {
	for _, quote := range []string{"'", `"`} {
		if p.take(quote) {
			return strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\"`, `"`, `\n`, "\n", `\t`, "\t").Replace(p.until(quote[0])), true
		}
	}
	return "", false
}

// until reads up to and past the next end that no backslash escapes.
func (p *parser) until(end byte) (text string) {
	for i := 0; i < len(p.rest); i++ {
		switch p.rest[i] {
		case '\\':
			i++
		case end:
			text, p.rest = p.rest[:i], p.rest[i+1:]
			return text
		}
	}
	p.fail("a closing " + string(end))
	return ""
}

func (p *parser) or() condition {
	left := p.and()
	if !p.take("||") {
		return left
	}
	right := p.or()
	return func(s *search, d connect.Data) Answer { return max(left(s, d), right(s, d)) }
}

func (p *parser) and() condition {
	left := p.term()
	if !p.take("&&") {
		return left
	}
	right := p.and()
	return func(s *search, d connect.Data) Answer { return min(left(s, d), right(s, d)) }
}

func (p *parser) term() condition {
	if p.take("!") {
		inner := p.term()
		return func(s *search, d connect.Data) Answer { return -inner(s, d) }
	}
	if p.take("(") {
		defer p.expect(")")
		return p.or()
	}
	left, isList := p.operand()
	if p.take("=~") {
		p.refuseList(isList)
		return p.match(left)
	}
	for _, op := range operators {
		if p.take(op.name) {
			p.refuseList(isList && (op.takesOne() || op.name == "in" || op.name == "nin"))
			return p.comparison(left, op)
		}
	}
	return func(s *search, d connect.Data) Answer {
		found := left(s, d).Value
		return answerOf(!found.IsNull() && (!isList || len(found.Items()) > 0))
	}
}

func (p *parser) refuseList(isList bool) {
	if isList {
		p.fail("one value, where * .. and ? give a list: use contains, anyof, empty or an inner [?(…)],")
	}
}

func (p *parser) comparison(left operand, op operator) condition {
	if p.take("null") {
		return func(s *search, d connect.Data) Answer { return answerOf(op.holds(s, left(s, d), connect.Data{})) }
	}
	right, isList := p.operand()
	p.refuseList(isList && op.takesOne())
	return func(s *search, d connect.Data) Answer {
		a, b := left(s, d), right(s, d)
		if a.Value.IsNull() || b.Value.IsNull() {
			return Unknown
		}
		return answerOf(op.holds(s, a, b))
	}
}

func (p *parser) match(left operand) condition {
	p.expect("/")
	pattern := p.until('/')
	if flags := p.word(")&|]"); flags != "" {
		pattern = "(?" + flags + ")" + pattern
	}
	re, err := regex.Compile(pattern)
	p.err = cmp.Or(p.err, err)
	return func(s *search, d connect.Data) Answer {
		if d = left(s, d); d.Value.IsNull() {
			return Unknown
		}
		text, err := d.AppendPlain(nil)
		matches, matchErr := re.Matches(string(text))
		s.err = cmp.Or(s.err, err, matchErr)
		return answerOf(matches)
	}
}

// operand returns null for a path that finds nothing.
type operand func(s *search, d connect.Data) connect.Data

// operand gives an array for a path that may find several values, as Jayway does.
func (p *parser) operand() (_ operand, isList bool) {
	if fromRoot := p.take("$"); fromRoot || p.take("@") {
		p.fansOut = false
		steps := p.steps()
		isList = p.fansOut
		return func(s *search, d connect.Data) connect.Data {
			if fromRoot {
				d = s.root
			}
			if isList {
				return s.all(steps, d)
			}
			first, _ := s.first(steps, d)
			return first
		}, isList
	}
	literal := connect.Data{Value: p.literal()}
	return func(*search, connect.Data) connect.Data { return literal }, false
}

func (p *parser) literal() connect.Value {
	if text, ok := p.quoted(); ok {
		return connect.StringValue(text)
	}
	if p.take("[") {
		var items []connect.Value
		for p.err == nil && !p.take("]") {
			items = append(items, p.literal())
			p.take(",")
		}
		return connect.ArrayValue(items)
	}
	start := p.rest
	word := p.word("])=!<>&|,")
	if word == "true" || word == "false" {
		return connect.BoolValue(word == "true")
	}
	if n, err := strconv.ParseInt(word, 10, 64); err == nil {
		return connect.Int64Value(n)
	}
	if f, err := strconv.ParseFloat(word, 64); err == nil && strings.Trim(word, "-.0123456789eE") == "" {
		return connect.Float64Value(f).WithDigits(word)
	}
	p.rest = start
	p.fail("a path, a number or a quoted text")
	return connect.Value{}
}
