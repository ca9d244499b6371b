package connect

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"
)

// AppendJSONString appends s in quotes, escaping only what JSON requires. A
// byte that is not valid UTF-8 becomes U+FFFD.
func AppendJSONString(dst []byte, s string) []byte {
	src, start, n := StringValue(s).Bytes(), len(dst), len(s)
	dst = slices.Grow(dst, n+2)[:start+n+2]
	out := dst[start+1:]

	// Check and copy a word at a time. The last word overlaps the one before.
	var special uint64
	le := binary.LittleEndian
	switch {
	case n >= 8:
		for i := 0; i < n-8 && special == 0; i += 8 {
			word := le.Uint64(src[i:])
			le.PutUint64(out[i:], word)
			special = specialBytes(word)
		}
		word := le.Uint64(src[n-8:])
		le.PutUint64(out[n-8:], word)
		special |= specialBytes(word)
	case n >= 4:
		first, last := le.Uint32(src), le.Uint32(src[n-4:])
		le.PutUint32(out, first)
		le.PutUint32(out[n-4:], last)
		special = specialBytes(uint64(first)<<32 | uint64(last))
	case n > 0:
		a, b, c := src[0], src[n/2], src[n-1]
		out[0], out[n/2], out[n-1] = a, b, c
		special = specialBytes(0x2020202020<<24 | uint64(a)<<16 | uint64(b)<<8 | uint64(c))
	}
	if special != 0 {
		return appendEscaped(dst[:start], src)
	}
	dst[start], out[n] = '"', '"'
	return dst
}

const eachByte = 0x0101010101010101

// specialBytes is not zero if word holds a quote, a backslash, a control
// character or a byte beyond ASCII.
func specialBytes(word uint64) uint64 {
	return (word | (word - eachByte*' ') | ((word ^ eachByte*'"') - eachByte) | ((word ^ eachByte*'\\') - eachByte)) &
		(eachByte * 0x80)
}

func appendEscaped(dst, src []byte) []byte {
	dst = append(dst, '"')
	done := 0
	for i := 0; i < len(src); {
		switch c := src[i]; {
		case c >= utf8.RuneSelf:
			_, size := utf8.DecodeRune(src[i:])
			if size == 1 {
				dst = append(append(dst, src[done:i]...), "\uFFFD"...)
				done = i + 1
			}
			i += size
		case c < ' ' || c == '"' || c == '\\':
			dst = appendEscape(append(dst, src[done:i]...), c)
			i++
			done = i
		case i+8 <= len(src) && specialBytes(binary.LittleEndian.Uint64(src[i:])) == 0:
			i += 8
		default:
			i++
		}
	}
	return append(append(dst, src[done:]...), '"')
}

func appendEscape(dst []byte, c byte) []byte {
	const hex = "0123456789ABCDEF"
	switch c {
	case '"', '\\':
		return append(dst, '\\', c)
	case '\b', '\t', '\n', '\f', '\r':
		return append(dst, '\\', "btn-fr"[c-'\b'])
	default:
		return append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
	}
}
