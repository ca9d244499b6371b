package decode

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sinkworker/sinkworker/connect"
)

// The limits on a decimal, which hold any of PostgreSQL's.
const (
	maxDecimalBytes = 64 << 10
	maxScale        = 128 << 10
	maxRescale      = 1000 // digits that a number may gain or lose to reach its schema's scale
)

// MillisPerDay is the length of a day, and the highest Time.
const MillisPerDay = 24 * 60 * 60 * 1000

var errNotUTF8 = fmt.Errorf("%w in UTF-8", connect.ErrNotText)

// String borrows b as a String, if it is valid UTF-8.
func String(b []byte) (connect.Value, error) {
	if !utf8.Valid(b) {
		return connect.Value{}, errNotUTF8
	}
	return connect.BorrowedString(b), nil
}

// Int returns n as a value of the integer schema, if it is in range.
func Int(s *connect.Schema, n int64) (connect.Value, error) {
	unused := 64 - 8<<(s.Type-connect.Int8)
	if n<<unused>>unused != n {
		return connect.Value{}, fmt.Errorf("the number does not fit in an %s", s.Type)
	}
	if s.Name == connect.TimeName && (n < 0 || n > MillisPerDay) {
		return connect.Value{}, errors.New("a Time must be from 0 to 86400000 milliseconds")
	}
	return connect.IntValue(s.Type, n), nil
}

// Decimal returns the two's-complement integer b in its shortest form.
func Decimal(b []byte) (connect.Value, error) {
	for len(b) > 1 && b[0] == byte(int8(b[1])>>7) {
		b = b[1:]
	}
	switch {
	case len(b) == 0:
		return connect.Value{}, errors.New("a Decimal has no bytes")
	case len(b) > maxDecimalBytes:
		return connect.Value{}, fmt.Errorf("a Decimal has %d bytes, and the limit is %d", len(b), maxDecimalBytes)
	}
	return connect.BytesValue(b), nil
}

// Rescale returns a Decimal at another scale, if that loses no digit.
func Rescale(v connect.Value, from, to int) (connect.Value, error) {
	if from == to {
		return v, nil
	}
	return rescale(connect.Unscaled(v), from, to)
}

func rescale(n *big.Int, from, to int) (connect.Value, error) {
	if n.Sign() == 0 {
		return connect.DecimalValue(n), nil
	}
	distance := max(to-from, from-to)
	if distance > maxRescale {
		return connect.Value{}, fmt.Errorf("the number's scale is more than %d from the schema's, %d", maxRescale, to)
	}
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(distance)), nil)
	if to >= from {
		return connect.DecimalValue(n.Mul(n, power)), nil
	}
	if _, rest := n.QuoRem(n, power, new(big.Int)); rest.Sign() != 0 {
		return connect.Value{}, fmt.Errorf("the number has more decimals than the schema's scale, %d", to)
	}
	return connect.DecimalValue(n), nil
}

// MaxNumberLength is the most characters in a written number. It is Jackson's limit.
const MaxNumberLength = 1000

// Number is a written number: its digits without the point, and their scale.
type Number struct {
	Negative        bool
	Whole, Fraction string
	Scale           int
}

// ParseNumber reads what Java's BigDecimal does.
func ParseNumber(text string) (n Number, ok bool) {
	if text == "" || len(text) > MaxNumberLength {
		return n, false
	}
	if text[0] == '-' || text[0] == '+' {
		n.Negative, text = text[0] == '-', text[1:]
	}
	n.Whole, text = cutDigits(text)
	if rest, found := strings.CutPrefix(text, "."); found {
		n.Fraction, text = cutDigits(rest)
	}
	n.Scale = len(n.Fraction)
	if len(text) > 1 && text[0]|0x20 == 'e' {
		// Checked first, since strconv's errors allocate and many IDs start like a number.
		if _, rest := cutDigits(strings.TrimLeft(text[1:], "+-")); rest != "" {
			return n, false
		}
		exponent, err := strconv.ParseInt(text[1:], 10, 32)
		if err != nil {
			return n, false
		}
		n.Scale, text = n.Scale-int(exponent), ""
	}
	return n, text == "" && len(n.Whole)+len(n.Fraction) > 0
}

func cutDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}

// Int64 returns the number times 10 to the scale, if that is an int64.
func (n Number) Int64(scale int) (int64, bool) {
	const limit = 1 << 63
	var u uint64
	wanted := len(n.Whole) + len(n.Fraction) + scale - n.Scale // digits before the point
	for _, digits := range [...]string{n.Whole, n.Fraction} {
		for i := range len(digits) {
			switch {
			case wanted > 0 && u <= limit/10:
				u, wanted = u*10+uint64(digits[i]-'0'), wanted-1
			case wanted > 0 || digits[i] != '0':
				return 0, false
			}
		}
	}
	for ; wanted > 0 && u != 0; wanted-- {
		if u > limit/10 {
			return 0, false
		}
		u *= 10
	}
	if n.Negative {
		return -int64(u), u <= limit
	}
	return int64(u), u < limit
}

// Decimal returns the number as a Decimal of the scale, if that loses no digit.
func (n Number) Decimal(arena *connect.Arena, scale int) (connect.Value, error) {
	if small, ok := n.Int64(scale); ok {
		b := arena.Bytes(8)
		for i := range b {
			b[i] = byte(small >> (56 - 8*i))
		}
		return Decimal(b)
	}
	unscaled, _ := new(big.Int).SetString(n.Whole+n.Fraction, 10) // ParseNumber let only digits through
	if n.Negative {
		unscaled.Neg(unscaled)
	}
	return rescale(unscaled, n.Scale, scale)
}
