package jsonconv

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
)

// The scanning methods take the position of a token and return the position
// after it, or failed with the reason in Decoder.err. This keeps the position
// in a register, and an error out of the hot path.
const failed = -1

func (d *Decoder) fail(err error) (connect.Value, int) {
	d.err = err
	return connect.Value{}, failed
}

func (d *Decoder) expected(i int, what string) (connect.Value, int) {
	if i >= len(d.data) {
		return d.fail(fmt.Errorf("invalid JSON: it ends after %d bytes, where %s should be", len(d.data), what))
	}
	return d.fail(fmt.Errorf("invalid JSON: byte %d is %s, where %s should be", i, connect.Quote("%+q", d.data[i:i+1]), what))
}

// token skips white space, and returns the next byte, or 0 at the end.
func token(data []byte, i int) (byte, int) {
	for ; uint(i) < uint(len(data)); i++ {
		if c := data[i]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c, i
		}
	}
	return 0, i
}

// first enters the object or array at i. It returns the position of its first
// item, or else the position after it.
func (d *Decoder) first(i int, closer byte, depth int) (next int, more bool) {
	if depth >= decode.MaxDepth {
		d.err = decode.ErrTooDeep
		return failed, false
	}
	c, i := token(d.data, i+1)
	if c == closer {
		return i + 1, false
	}
	return i, true
}

// next is like first, for the position after an item.
func (d *Decoder) next(i int, closer byte) (next int, more bool) {
	if i == failed {
		return failed, false
	}
	switch c, i := token(d.data, i); c {
	case ',':
		_, i = token(d.data, i+1)
		return i, true
	case closer:
		return i + 1, false
	default:
		d.expected(i, "',' or '"+string(closer)+"'")
		return failed, false
	}
}

// name reads a member's name and its colon.
func (d *Decoder) name(i int) (connect.Value, int) {
	if i >= len(d.data) || d.data[i] != '"' {
		return d.expected(i, "a name in double quotes")
	}
	name, i := d.text(i)
	if i == failed {
		return name, i
	}
	c, i := token(d.data, i)
	if c != ':' {
		return d.expected(i, "':'")
	}
	return name, i + 1
}

func (d *Decoder) literal(i int, word string, v connect.Value) (connect.Value, int) {
	if !hasPrefixAt(d.data, i, word) {
		return d.expected(i, "a value")
	}
	return v, i + len(word)
}

func hasPrefixAt(data []byte, i int, prefix string) bool {
	return len(data)-i >= len(prefix) && string(data[i:i+len(prefix)]) == prefix
}

// specialBytes has its lowest set bit in the first byte of word that is a
// quote, a backslash, a control character or beyond ASCII.
func specialBytes(word uint64) uint64 {
	const each = 0x0101010101010101
	// Flipping bit 1 moves the quote to just above the control characters.
	return (word | ((word ^ each*2) - each*0x21) | ((word ^ each*'\\') - each)) & (each * 0x80)
}

// text reads a string. One with no escapes is borrowed.
func (d *Decoder) text(i int) (connect.Value, int) {
	data, start := d.data, i+1
	for i = start; i+8 <= len(data); i += 8 {
		if special := specialBytes(binary.LittleEndian.Uint64(data[i:])); special != 0 {
			if i += bits.TrailingZeros64(special) / 8; data[i] == '"' {
				return connect.BorrowedString(data[start:i]), i + 1
			}
			break
		}
	}
	return d.restOfText(start, i)
}

func (d *Decoder) restOfText(start, i int) (connect.Value, int) {
	data, escaped := d.data, false
	for i < len(data) {
		switch c := data[i]; {
		case c == '"' && escaped:
			return d.unescape(start, i)
		case c == '"':
			return connect.BorrowedString(data[start:i]), i + 1
		case c == '\\':
			escaped, i = true, i+2
		case c < ' ':
			return d.expected(i, "a string's text, with control characters escaped,")
		case c >= utf8.RuneSelf:
			_, size := utf8.DecodeRune(data[i:])
			if size == 1 {
				return d.expected(i, "valid UTF-8")
			}
			i += size
		case i+8 <= len(data):
			i += bits.TrailingZeros64(specialBytes(binary.LittleEndian.Uint64(data[i:]))) / 8
		default:
			i++
		}
	}
	return d.expected(i, "a closing quote")
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

func (d *Decoder) unescape(start, end int) (connect.Value, int) {
	data, out := d.data[:end], d.Arena.Bytes(end - start)[:0]
	for i := start; i < end; {
		if data[i] != '\\' {
			out, i = append(out, data[i]), i+1
			continue
		}
		if c := unescaped[data[i+1]]; c != 0 {
			out, i = append(out, c), i+2
			continue
		}
		r := codeUnit(data[i:])
		if r < 0 {
			return d.expected(i+1, "a valid escape")
		}
		i += 6
		if utf16.IsSurrogate(r) {
			if r = utf16.DecodeRune(r, codeUnit(data[i:])); r == utf8.RuneError {
				return d.fail(fmt.Errorf("%w: byte %d starts half of a surrogate pair", connect.ErrNotText, i-6))
			}
			i += 6
		}
		out = utf8.AppendRune(out, r)
	}
	return connect.BorrowedString(out), end + 1
}

// codeUnit returns the value of a leading \uXXXX, or -1.
func codeUnit(b []byte) (r rune) {
	if len(b) < 6 || b[0] != '\\' || b[1] != 'u' {
		return -1
	}
	for _, c := range b[2:6] {
		switch {
		case c-'0' <= 9:
			r = r<<4 | rune(c-'0')
		case (c|0x20)-'a' <= 5:
			r = r<<4 | rune((c|0x20)-'a'+10)
		default:
			return -1
		}
	}
	return r
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// number reads an Int64 or a Float64 if that is quick and exact. Else it returns
// the number's text as a String. Leading zeros are allowed, as in Connect.
func (d *Decoder) number(start int) (connect.Value, int) {
	data, first, sign := d.data, start, int64(1)
	if first < len(data) && data[first] == '-' {
		first, sign = first+1, -1
	}
	n, i := digits(data, first, 0)
	if i == first {
		return d.expected(i, "a value")
	}
	point := i
	if i < len(data) && data[i] == '.' {
		if n, i = digits(data, i+1, n); i == point+1 {
			return d.expected(i, "a digit")
		}
	}
	switch {
	case i < len(data) && data[i]|0x20 == 'e':
		if i++; i < len(data) && (data[i] == '+' || data[i] == '-') {
			i++
		}
		exponent := i
		if _, i = digits(data, i, 0); i == exponent {
			return d.expected(i, "a digit")
		}
	case i == point && i-first <= 19 && n < 1<<63:
		return connect.Int64Value(sign * int64(n)), i
	case i > point && i-first <= 16: // both operands are exact, so the quotient is rounded once
		return connect.Float64Value(float64(sign) * float64(int64(n)) / powersOfTen[i-point-1]), i
	}
	if i-start > decode.MaxNumberLength {
		return d.fail(fmt.Errorf("the number at byte %d has more than %d characters", start, decode.MaxNumberLength))
	}
	return connect.BorrowedString(data[start:i]), i
}

func digits(data []byte, i int, n uint64) (uint64, int) {
	for ; uint(i) < uint(len(data)) && data[i]-'0' <= 9; i++ {
		n = n*10 + uint64(data[i]-'0')
	}
	return n, i
}

func parseFloat(text string, t connect.Type) (connect.Value, error) {
	size := 64
	if t == connect.Float32 {
		size = 32
	}
	f, err := strconv.ParseFloat(text, size)
	switch {
	case err != nil, f == 0 && !isZero(text):
		return connect.Value{}, errors.New("the number does not fit in a " + t.String())
	case t == connect.Float32:
		return connect.Float32Value(float32(f)), nil
	default:
		return connect.Float64Value(f), nil
	}
}

func isZero(number string) bool {
	rest := strings.TrimLeft(number, "-0.")
	return rest == "" || rest[0]|0x20 == 'e'
}

// skip checks a value without building it.
func (d *Decoder) skip(i, depth int) int {
	var more bool
	switch c, i := token(d.data, i); c {
	case '{':
		for i, more = d.first(i, '}', depth); more; i, more = d.next(i, '}') {
			if _, i = d.name(i); i != failed {
				i = d.skip(i, depth+1)
			}
		}
		return i
	case '[':
		for i, more = d.first(i, ']', depth); more; i, more = d.next(i, ']') {
			i = d.skip(i, depth+1)
		}
		return i
	case '"', 't', 'f', 'n':
		_, i = d.value(i, depth)
		return i
	default:
		_, i = d.number(i)
		return i
	}
}
