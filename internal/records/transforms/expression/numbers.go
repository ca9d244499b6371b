package expression

import (
	"cmp"
	"math"
	"reflect"
	"time"

	"github.com/shopspring/decimal"
)

const (
	maxDigits     = 1000    // of a decimal, on either side of its point
	quotientScale = 18      // the least that a division of decimals has
	maxExactInt   = 1 << 53 // beyond which a double skips integers
)

var (
	errOverflow = fault("the result does not fit in 64 bits: put decimal(…) around an operand")
	errByZero   = fault("it divides by zero")
	errTooLong  = faultf("a decimal has more than %d digits", maxDigits)
)

// exact is a decimal. It hides the library's methods, whose work has no limit.
type exact struct {
	_ [0]func() // as a map's key, it would be compared by address
	n decimal.Decimal
}

func (e exact) scale() int32 { return max(0, -e.n.Exponent()) }

func (e exact) isTooLong() bool {
	return max(int(e.n.Exponent()), -int(e.n.Exponent())) > maxDigits || e.n.NumDigits() > 2*maxDigits
}

func (e exact) String() string {
	if e.isTooLong() {
		panic(errTooLong) // the machine returns it as an error
	}
	return e.n.StringFixed(e.scale())
}

func (e exact) MarshalJSON() ([]byte, error) { return []byte(e.String()), nil }

// number returns v as an int, a float64 or an exact, or else nil. Beside a
// number, a time is its Unix milliseconds.
func number(v any) any {
	switch n := v.(type) {
	case int, float64, exact:
		return v
	case time.Time:
		return int(n.UnixMilli())
	case nil, string, bool, time.Duration:
		return nil
	}
	if n := reflect.ValueOf(v); n.CanInt() { // from a time's methods
		return int(n.Int())
	}
	return nil
}

// numbers returns two operands as numbers, unless one is none or both are times.
func numbers(a, b any) (x, y any, ok bool) {
	_, aIsTime := a.(time.Time)
	_, bIsTime := b.(time.Time)
	x, y = number(a), number(b)
	return x, y, x != nil && y != nil && (!aIsTime || !bIsTime)
}

// asFloat fails for a number that a double may not hold.
func asFloat(v any) (float64, bool) {
	if n, isInt := v.(int); isInt {
		return float64(n), n >= -maxExactInt && n <= maxExactInt
	}
	f, ok := v.(float64)
	return f, ok
}

func asExact(v any) (e exact, err error) {
	switch n := v.(type) {
	case int:
		e.n = decimal.NewFromInt(int64(n))
	case float64:
		if math.IsNaN(n) || math.IsInf(n, 0) {
			return e, fault("a decimal can't be infinite or NaN")
		}
		e.n = decimal.NewFromFloat(n)
	case exact:
		e = n
	case string:
		if len(n) > 2*maxDigits {
			return e, errTooLong
		}
		e.n, err = decimal.NewFromString(n)
	default:
		return e, faultf("it needs a number, and got %s", typeName(v))
	}
	if e.isTooLong() {
		return e, errTooLong
	}
	return e, err
}

func compareNumbers(a, b any) (int, error) {
	if x, ok := a.(int); ok {
		if y, ok := b.(int); ok {
			return cmp.Compare(x, y), nil
		}
	}
	if x, ok := asFloat(a); ok {
		if y, ok := asFloat(b); ok {
			return cmp.Compare(x, y), nil
		}
	}
	x, errA := asExact(a)
	y, errB := asExact(b)
	if err := cmp.Or(errA, errB); err != nil {
		return 0, err
	}
	return x.n.Cmp(y.n), nil
}

// calculate applies one of + - * / % ^ in the cheapest type that loses nothing.
func (p *Program) calculate(op byte, a, b any) (any, error) {
	if x, ok := a.(int); ok && op != '/' && op != '^' {
		if y, ok := b.(int); ok {
			return calculateInts(op, x, y)
		}
	}
	if x, ok := asFloat(a); ok {
		if y, ok := asFloat(b); ok {
			return calculateFloats(op, x, y)
		}
	}
	x, errA := asExact(a)
	y, errB := asExact(b)
	if err := cmp.Or(errA, errB); err != nil {
		return nil, err
	}
	if err := p.charge(x.n.NumDigits()); err != nil {
		return nil, err
	}
	return calculateDecimals(op, x, y)
}

func calculateInts(op byte, x, y int) (int, error) {
	var n int
	var overflows bool
	switch op {
	case '+':
		n = x + y
		overflows = (n > x) != (y > 0)
	case '-':
		n = x - y
		overflows = (n < x) != (y > 0)
	case '*':
		n = x * y
		overflows = x != 0 && (n/x != y || x == -1 && y == math.MinInt)
	default:
		if y == 0 {
			return 0, errByZero
		}
		n = x % y
	}
	if overflows {
		return 0, errOverflow
	}
	return n, nil
}

func calculateFloats(op byte, x, y float64) (float64, error) {
	switch {
	case op == '+':
		return x + y, nil
	case op == '-':
		return x - y, nil
	case op == '*':
		return x * y, nil
	case op == '^':
		return math.Pow(x, y), nil
	case y == 0:
		return 0, errByZero
	case op == '/':
		return x / y, nil
	}
	return math.Mod(x, y), nil
}

func calculateDecimals(op byte, x, y exact) (any, error) {
	switch {
	case op == '+':
		return exact{n: x.n.Add(y.n)}, nil
	case op == '-':
		return exact{n: x.n.Sub(y.n)}, nil
	case op == '*':
		return exact{n: x.n.Mul(y.n)}, nil
	case op == '^':
		if !y.n.IsInteger() || y.n.IsNegative() || y.n.GreaterThan(decimal.NewFromInt(int64(maxDigits/x.n.NumDigits()))) {
			return nil, fault("a decimal takes only a small whole power: put float(…) around it")
		}
		n, err := x.n.PowInt32(int32(y.n.IntPart()))
		return exact{n: n}, err
	case y.n.IsZero():
		return nil, errByZero
	case op == '/':
		return exact{n: x.n.DivRound(y.n, max(quotientScale, x.scale()))}, nil
	}
	return exact{n: x.n.Mod(y.n)}, nil
}
