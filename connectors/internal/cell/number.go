package cell

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

// The limits of a decimal are a little above PostgreSQL's, which are the widest.
const (
	maxScale        = 1 << 17
	maxDecimalBytes = 64 << 10
)

// specials are what Debezium sends under decimal.handling.mode=string.
var specials = map[string]string{"NAN": "NaN", "POSITIVE_INFINITY": "Infinity", "NEGATIVE_INFINITY": "-Infinity"}

// appendNumber appends v as a number in decimal digits.
func (b *Binding) appendNumber(dst []byte, v connect.Value) ([]byte, error) {
	switch t := v.Type(); {
	case t == connect.String && specials[v.Text()] != "":
		return append(dst, specials[v.Text()]...), nil
	case b.from.kind == Decimal && t != connect.String:
		return b.appendDecimal(dst, v)
	case t.IsInteger():
		return strconv.AppendInt(dst, v.Int(), 10), nil
	case v.Digits() != "":
		return append(dst, v.Digits()...), nil
	case t.IsFloat():
		return appendFloat(dst, v.Float(), 'f', plainType(t).Size), nil
	case t == connect.Bool && v.Bool():
		return append(dst, '1'), nil
	case t == connect.Bool:
		return append(dst, '0'), nil
	case t == connect.String && isNumber(strings.TrimSpace(v.Text())):
		return append(dst, strings.TrimSpace(v.Text())...), nil
	}
	return nil, b.mismatch(v)
}

func isNumber(s string) bool {
	_, err := strconv.ParseFloat(s, 64)
	return (err == nil || errors.Is(err, strconv.ErrRange)) && !strings.ContainsAny(s, "xX_")
}

// withoutExponent writes out a number such as 1.5e3.
func withoutExponent(number []byte) ([]byte, error) {
	e := bytes.IndexAny(number, "eE")
	if e < 0 {
		return number, nil
	}
	const limit = 2000 // above any float's exponent, and any column's declared digits; it bounds the work
	exponent, err := strconv.Atoi(string(number[e+1:]))
	if err != nil || exponent > limit || exponent < -limit || e > limit {
		return nil, errRange
	}
	exact, _ := new(big.Rat).SetString(string(number))
	return []byte(exact.FloatString(e + max(-exponent, 0))), nil
}

func appendFloat(dst []byte, f float64, format byte, bits int) []byte {
	switch {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	}
	return strconv.AppendFloat(dst, f, format, -1, bits)
}

func (b *Binding) appendDecimal(dst []byte, v connect.Value) ([]byte, error) {
	if b.from.unsigned {
		return strconv.AppendUint(dst, uint64(v.Int()), 10), nil
	}
	scale, fixed := b.Schema.Scale()
	if !fixed {
		fields := v.Items()
		scale, v = int(fields[b.Schema.FieldIndex("scale")].Int()), fields[b.Schema.FieldIndex("value")]
	}
	unscaled := v.Bytes()
	if len(unscaled) > maxDecimalBytes || scale > maxScale || scale < -maxScale {
		return nil, errors.New("the decimal has more digits than any database holds")
	}
	start := len(dst)
	if len(unscaled) > 0 && len(unscaled) <= 8 {
		n := int64(int8(unscaled[0]))
		for _, c := range unscaled[1:] {
			n = n<<8 | int64(c)
		}
		dst = strconv.AppendInt(dst, n, 10)
	} else {
		dst = append(dst, connect.Unscaled(v).String()...)
	}
	if dst[start] == '-' {
		start++
	}
	if scale <= 0 {
		if dst[start] == '0' {
			return dst, nil
		}
		return append(dst, strings.Repeat("0", -scale)...), nil
	}
	if missing := scale + 1 - (len(dst) - start); missing > 0 {
		dst = slices.Insert(dst, start, []byte(strings.Repeat("0", missing))...)
	}
	return slices.Insert(dst, len(dst)-scale, '.'), nil
}

// HasFraction reports whether v is a float that is not whole.
func HasFraction(v connect.Value) bool {
	return v.Type().IsFloat() && v.Float() != math.Trunc(v.Float())
}
