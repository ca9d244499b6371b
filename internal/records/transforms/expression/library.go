package expression

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/vm/runtime"
	"github.com/shopspring/decimal"

	"github.com/sinkworker/sinkworker/connect"
)

// signatures lets the type checker see calls of the functions that are replaced.
var signatures = map[string][]any{
	"abs": {new(func(any) any)}, "ceil": {new(func(any) any)}, "floor": {new(func(any) any)},
	"round": {new(func(any) any), new(func(any, any) any)},
	"int":   {new(func(any) int)}, "float": {new(func(any) float64)}, "decimal": {new(func(any) any)},
	"min": {new(func(any, ...any) any)}, "max": {new(func(any, ...any) any)},
	"date": {new(func(any, ...any) time.Time)}, "string": {new(func(any) string)}, "fromJSON": {new(func(string) any)},
}

// library replaces the operators and functions that would wrap, round or not know a decimal.
func (p *Program) library() map[string]function {
	return map[string]function{
		readCall: p.read, weighCall: p.weigh, sumCall: p.sum,

		"+": p.arithmetic('+', runtime.Add), "-": p.arithmetic('-', runtime.Subtract), "*": p.arithmetic('*', runtime.Multiply),
		"/": p.arithmetic('/', nil), "%": p.arithmetic('%', nil), "**": p.arithmetic('^', nil), "^": p.arithmetic('^', nil),

		"<": ordering(-1, -1), "<=": ordering(-1, 0), ">": ordering(1, 1), ">=": ordering(0, 1),
		"==": func(args ...any) (any, error) { return p.equal(args[0], args[1]), p.charge(0) },
		"!=": func(args ...any) (any, error) { return !p.equal(args[0], args[1]), p.charge(0) },
		"in": p.in,

		"abs": p.abs, "min": p.extreme(-1), "max": p.extreme(1),
		"round": rounding(math.Round, decimal.Decimal.Round),
		"floor": rounding(math.Floor, func(n decimal.Decimal, _ int32) decimal.Decimal { return n.Floor() }),
		"ceil":  rounding(math.Ceil, func(n decimal.Decimal, _ int32) decimal.Decimal { return n.Ceil() }),
		"int":   toInt, "float": toFloat, "date": toDate, "string": p.toString, "fromJSON": p.fromJSON,
		"decimal": func(args ...any) (any, error) { return asExact(args[0]) },
	}
}

func typeName(v any) string {
	if _, isDecimal := v.(exact); isDecimal {
		return "decimal"
	}
	return fmt.Sprint(builtin.Type(v))
}

func mismatch(a, b any) error {
	if a == nil || b == nil {
		return fault("an operand is missing or null: give it a default with ??, or test it with != nil")
	}
	return faultf("the operator does not take %s and %s", typeName(a), typeName(b))
}

// arithmetic leaves texts, times and durations to the language's own operator.
func (p *Program) arithmetic(op byte, own func(a, b any) any) function {
	return func(args ...any) (any, error) {
		a, b := args[0], args[1]
		if x, y, ok := numbers(a, b); ok {
			return p.calculate(op, x, y)
		}
		_, aIsText := a.(string)
		_, bIsText := b.(string)
		if own == nil || a == nil || b == nil || aIsText != bIsText {
			return nil, mismatch(a, b)
		}
		return own(a, b), p.charge(p.sizeOf(a) + p.sizeOf(b))
	}
}

func compare(a, b any) (int, error) {
	if x, y, ok := numbers(a, b); ok {
		return compareNumbers(x, y)
	}
	switch {
	case a == nil || reflect.TypeOf(a) != reflect.TypeOf(b):
		return 0, mismatch(a, b)
	case runtime.Less(a, b):
		return -1, nil
	case runtime.More(a, b):
		return 1, nil
	}
	return 0, nil
}

func ordering(lowest, highest int) function {
	return func(args ...any) (any, error) {
		if isNaN(args[0]) || isNaN(args[1]) {
			return false, nil
		}
		order, err := compare(args[0], args[1])
		return order >= lowest && order <= highest, err
	}
}

func isNaN(v any) bool {
	f, _ := v.(float64)
	return math.IsNaN(f)
}

// bytesAsText lets a key or header that no converter has read equal a text.
func bytesAsText(v any) any {
	if raw, ok := v.([]byte); ok {
		return string(raw)
	}
	return v
}

func (p *Program) equal(a, b any) bool {
	a, b = bytesAsText(a), bytesAsText(b)
	if x, y, ok := numbers(a, b); ok {
		order, err := compareNumbers(x, y)
		return err == nil && order == 0
	}
	return p.charge(min(p.sizeOf(a), p.sizeOf(b))) == nil && runtime.Equal(a, b)
}

func (p *Program) in(args ...any) (any, error) {
	list, isList := elements(args[1])
	if !isList {
		return runtime.In(args[0], args[1]), nil
	}
	for _, item := range list {
		if p.equal(args[0], item) {
			return true, nil
		}
	}
	return false, p.charge(len(list))
}

func elements(v any) ([]any, bool) {
	if list, ok := v.([]any); ok {
		return list, true
	}
	slice := reflect.ValueOf(v)
	if slice.Kind() != reflect.Slice {
		return nil, false
	}
	list := make([]any, slice.Len())
	for i := range list {
		list[i] = slice.Index(i).Interface()
	}
	return list, true
}

// squared is the factor of a function that compares each element with each.
const squared = 0

func (p *Program) weigh(args ...any) (any, error) {
	size := p.sizeOf(args[0])
	return args[0], p.charge(size * cmp.Or(args[1].(int), size))
}

// sizeOf counts values, and text by the 16 bytes. It gives up past the limit,
// since an array that holds another twice can double in each step.
func (p *Program) sizeOf(v any) int { return grow(0, maxWork-p.work, v) }

func grow(size, limit int, v any) int {
	switch v := v.(type) {
	case string:
		size += len(v) / 16
	case []int:
		size += len(v)
	case []string:
		size += len(v)
	case []any:
		for i := 0; i < len(v) && size <= limit; i++ {
			size = grow(size, limit, v[i])
		}
	case map[string]any:
		for _, item := range v {
			if size <= limit {
				size = grow(size, limit, item)
			}
		}
	}
	return size + 1
}

func (p *Program) sum(args ...any) (total any, err error) {
	terms, isList := elements(args[0])
	if !isList {
		return nil, faultf("sum needs an array, and got %s", typeName(args[0]))
	}
	total = 0
	for i := 0; i < len(terms) && err == nil; i++ {
		total, err = p.functions["+"](total, terms[i])
	}
	return total, err
}

func (p *Program) extreme(sign int) function {
	return func(args ...any) (best any, _ error) {
		for _, arg := range args {
			list, isList := elements(arg)
			if !isList {
				list = []any{arg}
			}
			for _, v := range list {
				if best == nil {
					best = v
				}
				order, err := compare(v, best)
				if err = cmp.Or(err, p.charge(1)); err != nil {
					return nil, err
				}
				if order == sign {
					best = v
				}
			}
		}
		return best, nil
	}
}

func (p *Program) abs(args ...any) (any, error) {
	if order, err := compare(args[0], 0); err != nil || order >= 0 {
		return args[0], err
	}
	return p.calculate('-', 0, number(args[0]))
}

// rounding keeps a number's type. A second argument is the number of places.
func rounding(ofFloat func(float64) float64, ofDecimal func(decimal.Decimal, int32) decimal.Decimal) function {
	return func(args ...any) (any, error) {
		places, ok := 0, true
		if len(args) > 1 {
			places, ok = args[1].(int)
		}
		if !ok || places < 0 || places > maxDigits {
			return nil, faultf("the places must be a whole number from 0 to %d", maxDigits)
		}
		f, isFloat := args[0].(float64)
		if _, isInt := args[0].(int); isInt {
			return args[0], nil
		} else if isFloat && places == 0 {
			return ofFloat(f), nil
		}
		e, err := asExact(args[0])
		if err != nil {
			return nil, err
		}
		if e.n = ofDecimal(e.n, int32(places)); isFloat {
			return e.n.InexactFloat64(), nil
		}
		return e, nil
	}
}

func toInt(args ...any) (any, error) {
	if text, ok := args[0].(string); ok {
		return strconv.Atoi(strings.TrimSpace(text))
	}
	if n, ok := number(args[0]).(int); ok {
		return n, nil
	}
	e, err := asExact(args[0])
	if err != nil {
		return nil, err
	}
	if !e.n.BigInt().IsInt64() {
		return nil, fault("the number does not fit in 64 bits")
	}
	return int(e.n.IntPart()), nil
}

func toFloat(args ...any) (any, error) {
	if f, ok := asFloat(args[0]); ok {
		return f, nil
	}
	e, err := asExact(args[0])
	if err != nil {
		return nil, err
	}
	return e.n.InexactFloat64(), nil
}

// toString keeps a null, which the language would write as "<nil>".
func (p *Program) toString(args ...any) (any, error) {
	if err := p.charge(p.sizeOf(args[0])); err != nil || args[0] == nil {
		return nil, err
	}
	return builtin.String(bytesAsText(args[0])), nil
}

// fromJSON reads numbers as a record's are, where the language makes a double of each.
func (p *Program) fromJSON(args ...any) (any, error) {
	text, ok := bytesAsText(args[0]).(string)
	if !ok {
		return nil, faultf("fromJSON needs a text, and got %s", typeName(args[0]))
	}
	if err := p.charge(p.sizeOf(text)); err != nil {
		return nil, err
	}
	d, err := p.json.Convert(context.Background(), new(connect.Arena), &connect.Encoded{Bytes: []byte(text)})
	if err != nil {
		return nil, err
	}
	return p.fromData(d), p.charge(0)
}

// toDate also takes Unix milliseconds, such as the record's timestamp.
func toDate(args ...any) (any, error) {
	switch v := args[0].(type) {
	case time.Time:
		return v, nil
	case int:
		return time.UnixMilli(int64(v)).UTC(), nil
	}
	return builtin.Builtins[builtin.Index["date"]].Func(args...)
}
