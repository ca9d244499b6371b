package connect

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"strconv"
)

// appendInt is strconv.AppendInt, eight digits at a time. It may overwrite spare capacity.
func appendInt(dst []byte, n int64) []byte {
	const limb = 1e8
	switch {
	case n < 0 || n >= limb*limb:
		return strconv.AppendInt(dst, n, 10)
	case n >= limb:
		return binary.LittleEndian.AppendUint64(appendInt(dst, n/limb), eightDigits(uint64(n%limb))+eachByte*'0')
	}
	digits := eightDigits(uint64(n))
	zeros := min(bits.TrailingZeros64(digits)/8, 7)
	dst = binary.LittleEndian.AppendUint64(dst, (digits+eachByte*'0')>>(8*zeros))
	return dst[:len(dst)-zeros]
}

// eightDigits returns a digit of n in each byte, the first in the lowest. Each
// step halves every group at once, dividing by a multiplication and a shift.
func eightDigits(n uint64) uint64 {
	fours := n/1e4 | n%1e4<<32
	high := fours * 10486 >> 20 & 0x7F_0000007F
	twos := high | (fours-100*high)<<16
	high = twos * 103 >> 10 & 0x000F_000F_000F_000F
	return high | (twos-10*high)<<8
}

// appendFineMillis appends milliseconds that have Nanos.
func appendFineMillis(dst []byte, v Value) []byte {
	millis, nanos := v.Int(), v.Nanos()
	if millis < 0 {
		dst, millis, nanos = append(dst, '-'), -(millis + 1), 1e6-nanos
	}
	return bytes.TrimRight(fmt.Appendf(dst, "%d.%06d", millis, nanos), "0")
}

// appendFloat appends a Float32 or Float64 as Java's toString does: the
// shortest digits that read back, and always a point.
func appendFloat(dst []byte, v Value) []byte {
	f, size := v.Float(), 64
	if v.typ == Float32 {
		size = 32
	}
	if math.IsNaN(f) {
		return append(dst, "NaN"...)
	}
	if math.Signbit(f) {
		dst, f = append(dst, '-'), -f
	}
	switch {
	case f == 0:
		return append(dst, "0.0"...)
	case math.IsInf(f, 0):
		return append(dst, "Infinity"...)
	case f < 1e-3 || f >= 1e7:
		return appendScientific(dst, f, size)
	}
	// Most numbers in records have few decimals. No two decimals of under 16
	// digits are the same double, so one that reads back is the shortest.
	if n := int64(f*1e4 + 0.5); float64(n)/1e4 == f && (size == 64 || n%1e4 == 0) {
		dst = appendInt(dst, n/1e4)
		n %= 1e4
		dst = append(dst, '.', byte('0'+n/1000), byte('0'+n/100%10), byte('0'+n/10%10), byte('0'+n%10))
		for dst[len(dst)-1] == '0' && dst[len(dst)-2] != '.' {
			dst = dst[:len(dst)-1]
		}
		return dst
	}
	return strconv.AppendFloat(dst, f, 'f', -1, size)
}

func appendScientific(dst []byte, f float64, size int) []byte {
	var buf [32]byte
	text := strconv.AppendFloat(buf[:0], f, 'e', -1, size)
	if text[1] != '.' {
		text = strconv.AppendFloat(buf[:0], f, 'e', 1, size)
	}
	e := bytes.IndexByte(text, 'e')
	dst = append(append(dst, text[:e]...), 'E')
	if text[e+1] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimPrefix(text[e+2:], []byte{'0'})...)
}

// appendDecimal appends a Decimal as BigDecimal.toString does. That turns to an
// exponent where it would need many zeros, so the scale can't make it long.
func appendDecimal(dst []byte, v Value, scale, padding int) []byte {
	var buf [80]byte
	digits := appendUnscaled(buf[:0], v)
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	digits, scale = digits[:max(1, len(digits)-padding)], scale-padding
	point := len(digits) - scale
	switch {
	case scale == 0:
		return append(dst, digits...)
	case scale > 0 && point > 0:
		return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
	case scale > 0 && point > -6:
		return append(append(dst, "0.00000"[:2-point]...), digits...)
	}
	dst = append(dst, digits[0])
	if len(digits) > 1 {
		dst = append(append(dst, '.'), digits[1:]...)
	}
	dst = append(dst, 'E')
	if point > 0 {
		dst = append(dst, '+')
	}
	return strconv.AppendInt(dst, int64(point-1), 10)
}

// appendUnscaled appends the digits of a Decimal, without allocating if it has
// at most 128 bits, which holds the 38 digits that most databases allow.
func appendUnscaled(dst []byte, v Value) []byte {
	b := v.Bytes()
	if len(b) > 16 {
		return Unscaled(v).Append(dst, 10)
	}
	var hi, lo uint64
	negative := len(b) > 0 && b[0] >= 0x80
	if negative {
		hi, lo = math.MaxUint64, math.MaxUint64
	}
	for _, c := range b {
		hi, lo = hi<<8|lo>>56, lo<<8|uint64(c)
	}
	if negative {
		var borrow uint64
		lo, borrow = bits.Sub64(0, lo, 0)
		hi, _ = bits.Sub64(0, hi, borrow)
		dst = append(dst, '-')
	}
	if hi == 0 {
		return strconv.AppendUint(dst, lo, 10)
	}
	upper, lower := bits.Div64(hi, lo, 1e19)
	dst = append(strconv.AppendUint(dst, upper, 10), "0000000000000000000"...)
	for i := len(dst) - 1; lower > 0; i, lower = i-1, lower/10 {
		dst[i] = byte('0' + lower%10)
	}
	return dst
}
