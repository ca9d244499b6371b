package transforms

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

// The conversions here are Java's, except that a number that does not fit its
// type is an error, where Java wraps or saturates.

func outOfRange(t connect.Type) error { return fmt.Errorf("the number does not fit in %s", t) }
func notNumber(t connect.Type) error  { return fmt.Errorf("the text is not a number of type %s", t) }

func fromInt(n int64, target connect.Type) (connect.Value, error) {
	switch target {
	case connect.Bool:
		return connect.BoolValue(n != 0), nil
	case connect.Float32:
		return connect.Float32Value(float32(n)), nil
	case connect.Float64:
		return connect.Float64Value(float64(n)), nil
	}
	if spare := 64 - 8<<(target-connect.Int8); n<<spare>>spare != n {
		return connect.Value{}, outOfRange(target)
	}
	return connect.IntValue(target, n), nil
}

func fromFloat(f float64, target connect.Type) (connect.Value, error) {
	switch {
	case target == connect.Bool && !math.IsNaN(f):
		return connect.BoolValue(f != 0), nil
	case target == connect.Float64:
		return connect.Float64Value(f), nil
	case target == connect.Float32 && math.IsInf(float64(float32(f)), 0) == math.IsInf(f, 0):
		return connect.Float32Value(float32(f)), nil
	case target.IsInteger() && f >= math.MinInt64 && f < math.MaxInt64:
		return fromInt(int64(f), target)
	default:
		return connect.Value{}, outOfRange(target)
	}
}

// fromText follows Java's parseLong and parseDouble.
func fromText(s string, target connect.Type) (connect.Value, error) {
	switch {
	case target == connect.Bool:
		if isTrue := strings.EqualFold(s, "true"); isTrue || strings.EqualFold(s, "false") {
			return connect.BoolValue(isTrue), nil
		}
		return connect.Value{}, fmt.Errorf("the text %s is neither true nor false: "+
			"if it is 0 or 1, put a Cast to int8 first", connect.Quote("%.80q", s))
	case target.IsInteger():
		n, err := strconv.ParseInt(s, 10, 64)
		if err != nil {
			return connect.Value{}, numberError(err, target)
		}
		return fromInt(n, target)
	}
	s = strings.TrimFunc(s, func(r rune) bool { return r <= ' ' })
	switch s {
	case "NaN", "+NaN", "-NaN":
		return fromFloat(math.NaN(), target)
	case "Infinity", "+Infinity", "-Infinity":
		return parseFloat(s, target)
	}
	if last := len(s) - 1; last > 0 && strings.ContainsRune("fFdD", rune(s[last])) {
		s = s[:last]
	}
	if strings.ContainsAny(s, "_nN") { // Go also takes 1_000, inf and nan
		return connect.Value{}, notNumber(target)
	}
	return parseFloat(s, target)
}

func parseFloat(s string, target connect.Type) (connect.Value, error) {
	size := 64
	if target == connect.Float32 {
		size = 32
	}
	f, err := strconv.ParseFloat(s, size)
	if err != nil {
		return connect.Value{}, numberError(err, target)
	}
	return fromFloat(f, target)
}

func numberError(err error, target connect.Type) error {
	if errors.Is(err, strconv.ErrRange) {
		return outOfRange(target)
	}
	return notNumber(target)
}

// fromDecimalText converts a BigDecimal's text. An integer drops the fraction.
func fromDecimalText(s string, target connect.Type) (connect.Value, error) {
	if !target.IsInteger() {
		return parseFloat(s, target)
	}
	if strings.ContainsAny(s, "eE") {
		// The float bounds the exponent, which the exact number can't afford to expand.
		if rough, err := parseFloat(s, connect.Int64); err != nil || rough.Int() == 0 {
			return connect.IntValue(target, 0), err
		}
		exact, ok := new(big.Rat).SetString(s)
		if !ok {
			return connect.Value{}, notNumber(target)
		}
		s = new(big.Int).Quo(exact.Num(), exact.Denom()).String()
	}
	whole, _, _ := strings.Cut(s, ".")
	if strings.TrimLeft(whole, "+-") == "" {
		whole = "0"
	}
	return fromText(whole, target)
}

// significantDigits reduces a number's text, in place, to its digits without
// the exponent and the zeros at either end.
func significantDigits(text []byte) []byte {
	if i := bytes.IndexAny(text, "eE"); i >= 0 {
		text = text[:i]
	}
	return bytes.Trim(slices.DeleteFunc(text, func(c byte) bool { return c < '0' || c > '9' }), "0")
}
