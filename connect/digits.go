package connect

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"unsafe"
)

// WithDigits notes the JSON number that a Float64 was read from, if the double
// would be written as another number. JSON and text then have those digits.
func (v Value) WithDigits(number string) Value {
	var buf [32]byte
	written := significantDigits(append(buf[:0], number...))
	const alwaysExact, leastNormal = 15, 0x1p-1022
	switch f := v.Float(); {
	case v.typ != Float64, len(written) <= alwaysExact && math.Abs(f) >= leastNormal, printsAs(f, -1, written):
		return v
	}
	// JSON has no leading zeros.
	unsigned := strings.TrimPrefix(number, "-")
	sign := number[:len(number)-len(unsigned)]
	for unsigned[0] == '0' && len(unsigned) > 1 && unsigned[1]-'0' <= 9 {
		unsigned = unsigned[1:]
	}
	v.ptr = unsafe.Pointer(new(strings.Clone(sign + unsigned)))
	return v
}

// Digits returns what [Value.WithDigits] noted, or "". A sink that stores such a
// number must use them, or refuse it if it [Value.IsRounded].
func (v Value) Digits() string {
	if v.ptr == nil || v.typ != Float64 {
		return ""
	}
	return *(*string)(v.ptr)
}

// IsRounded reports whether Float is another number than the one that was read.
// A double that was only written at length, as 0.10000000000000001, is not.
func (v Value) IsRounded() bool {
	if v.Digits() == "" {
		return false
	}
	written := significantDigits([]byte(v.Digits()))
	return !printsAs(v.Float(), len(written)-1, written)
}

func printsAs(f float64, precision int, digits []byte) bool {
	var buf [32]byte
	return bytes.Equal(significantDigits(strconv.AppendFloat(buf[:0], f, 'e', precision, 64)), digits)
}

// significantDigits overwrites the text of a number.
func significantDigits(text []byte) []byte {
	digits := text[:0]
	for _, c := range text {
		if c == 'e' || c == 'E' {
			break
		}
		if c-'0' <= 9 {
			digits = append(digits, c)
		}
	}
	return bytes.Trim(digits, "0")
}
