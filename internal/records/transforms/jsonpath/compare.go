package jsonpath

import (
	"cmp"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connect/debezium"
)

type operator struct {
	name  string
	holds func(s *search, a, b connect.Data) bool
}

// takesOne reports whether an operator has no meaning for a path that may find several values.
func (op operator) takesOne() bool { return strings.ContainsAny(op.name, "=<>") }

// operators has each name before those that it starts with.
var operators = []operator{
	{"==", func(_ *search, a, b connect.Data) bool { return equal(a, b) }},
	{"!=", func(_ *search, a, b connect.Data) bool { return !equal(a, b) }},
	{"<=", ordered(-1, 0)},
	{">=", ordered(0, 1)},
	{"<", ordered(-1, -1)},
	{">", ordered(1, 1)},
	{"in", isIn},
	{"nin", func(s *search, a, b connect.Data) bool { return !isIn(s, a, b) }},
	{"anyof", func(s *search, a, b connect.Data) bool { return hasAny(s, a, b, true) }},
	{"noneof", func(s *search, a, b connect.Data) bool { return !hasAny(s, a, b, true) }},
	{"subsetof", func(s *search, a, b connect.Data) bool {
		return a.Value.Type() == connect.Array && !hasAny(s, a, b, false)
	}},
	{"size", func(_ *search, a, b connect.Data) bool { return int64(sizeOf(a.Value)) == b.Value.Int() }},
	{"empty", func(_ *search, a, b connect.Data) bool { return (sizeOf(a.Value) == 0) == b.Value.Bool() }},
	{"contains", func(s *search, a, b connect.Data) bool {
		return isIn(s, b, a) || b.Value.Type() == connect.String && strings.Contains(a.Value.Text(), b.Value.Text())
	}},
}

func isIn(s *search, a, list connect.Data) bool {
	return children(s, list, func(item connect.Data) Answer { return answerOf(equal(a, item)) }) == Yes
}

// hasAny reports whether a has an element that is in the list, or one that is not.
func hasAny(s *search, a, list connect.Data, inside bool) bool {
	return children(s, a, func(item connect.Data) Answer { return answerOf(isIn(s, item, list) == inside) }) == Yes
}

func sizeOf(v connect.Value) int {
	if v.Type() == connect.Map {
		return len(v.Items()) / 2
	}
	return len(v.Items()) + utf8.RuneCountInString(v.Text())
}

func equal(a, b connect.Data) bool {
	order, ok := compare(a, b)
	return ok && order == 0 || a.Value.Equal(b.Value)
}

func ordered(lowest, highest int) func(*search, connect.Data, connect.Data) bool {
	return func(_ *search, a, b connect.Data) bool {
		order, ok := compare(a, b)
		return ok && order >= lowest && order <= highest
	}
}

// compare orders two texts, or two numbers of which one may be a text.
func compare(a, b connect.Data) (order int, ok bool) {
	a, b = debezium.AsDecimal(a), debezium.AsDecimal(b)
	switch s, t := a.Value.Type(), b.Value.Type(); {
	case s == connect.String && t == connect.String:
		return strings.Compare(a.Value.Text(), b.Value.Text()), true
	case s.IsInteger() && t.IsInteger():
		return cmp.Compare(a.Value.Int(), b.Value.Int()), true
	case s.IsNested() || t.IsNested():
		return 0, false
	}
	x, y := number(a), number(b)
	if x == nil || y == nil {
		return 0, false
	}
	return x.Cmp(y), true
}

// number returns d as it is written, or nil if that is no number.
func number(d connect.Data) *big.Float {
	const maxLength, precision = 1000, 512
	text, _ := d.AppendPlain(nil) // only a nested value can fail
	if _, err := strconv.ParseFloat(string(text), 64); err != nil || len(text) > maxLength {
		return nil
	}
	n, _, _ := big.ParseFloat(string(text), 10, precision, big.ToNearestEven) // nil for NaN
	return n
}
