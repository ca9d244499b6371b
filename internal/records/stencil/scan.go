package stencil

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/sinkworker/sinkworker/connect"
)

// padding is the zero bytes after a record's copy. No literal or slot holds one,
// so they end every scan, and two words can be read from anywhere in the record.
const padding = 16

// In place of the end of a slot.
const (
	mismatch = -1 // no slot of that type starts there
	unusual  = -2 // it may be one, but is not plainly as it would be written
)

// scan returns the shape of data, or nil, and fills in s.text and s.bounds.
func (s *Set) scan(arena *connect.Arena, data []byte) *shape {
	s.text = append(append(s.text[:0], data...), make([]byte, padding)...)
	text, bounds, at := s.text, s.bounds[:0], 0
	for edges := s.root.next; len(edges) > 0; {
		e, ahead := &edges[0], text[at:at+padding]
		edges = edges[1:]
		if binary.LittleEndian.Uint64(ahead)&e.masks[0] != e.words[0] || binary.LittleEndian.Uint64(ahead[8:])&e.masks[1] != e.words[1] {
			continue
		}
		start, end := at+len(e.literal), mismatch
		if len(e.literal) > padding && (start > len(text) || string(text[at:start]) != e.literal) {
			continue
		}
		switch e.slot {
		case connect.String:
			end = stringEnd(text, start)
		case connect.Int64, connect.Float64:
			end = numberEnd(text, start, e.slot)
		case connect.Bool:
			end = boolEnd(text, start)
		case connect.Array:
			if text[start] == '[' {
				end = unusual
			}
		default:
			if start == len(text)-padding {
				s.bounds = bounds
				return e.shape
			}
		}
		if end == unusual {
			end = s.rewrite(arena, start, e.slot)
			text = s.text
		}
		if end != mismatch {
			bounds, at, edges = append(bounds, start, end), end, e.next
		}
	}
	return nil
}

// rewrite has the general path read and write one slot, in s.text.
func (s *Set) rewrite(arena *connect.Arena, start int, slot connect.Type) (end int) {
	v, end, ok := s.decoder.DecodeAt(arena, s.text[:len(s.text)-padding], start, maxObjects)
	if !ok || v.Type() != slot {
		return mismatch
	}
	s.scratch = appendJSON(s.scratch[:0], v)
	s.text = slices.Replace(s.text, start, end, s.scratch...)
	return start + len(s.scratch)
}

func appendJSON(dst []byte, v connect.Value) []byte {
	dst, _ = connect.Data{Value: v}.AppendJSON(dst, connect.JSONOptions{}) // only a struct can fail
	return dst
}

const (
	eachByte = 0x0101010101010101
	highBits = eachByte * 0x80
)

func stringEnd(text []byte, start int) int {
	if text[start] != '"' {
		return mismatch
	}
	var seen uint64 // the bytes so far, and perhaps a few more, on top of each other
	for i := start + 1; ; {
		word := binary.LittleEndian.Uint64(text[i:])
		seen |= word
		// The lowest bit is in the first quote, backslash or control character.
		// Flipping bit 1 moves the quote to just above the control characters.
		stops := (((word ^ eachByte*2) - eachByte*0x21) | ((word ^ eachByte*'\\') - eachByte)) &^ word & highBits
		if stops == 0 {
			i += 8
			continue
		}
		switch i += bits.TrailingZeros64(stops) / 8; {
		case text[i] == '"' && (seen&highBits == 0 || utf8.Valid(text[start+1:i])):
			return i + 1
		case text[i] == '\\' && isKeptEscape[text[i+1]]:
			i += 2
		default:
			return unusual
		}
	}
}

var isKeptEscape = [256]bool{'"': true, '\\': true, 'b': true, 'f': true, 'n': true, 'r': true, 't': true}

// numberEnd knows that a double of up to 15 digits is written with just those,
// and with no exponent if it is from 0.001 to under ten million.
func numberEnd(text []byte, start int, slot connect.Type) int {
	first := start
	if text[first] == '-' {
		first++
	}
	point := digitsEnd(text, first)
	whole, isZero := point-first, text[first] == '0'
	switch {
	case whole == 0:
		return mismatch
	case whole > 18, isZero && point > start+1, text[point]|0x20 == 'e':
		return unusual
	case (text[point] == '.') != (slot == connect.Float64):
		return mismatch
	case slot == connect.Int64:
		return point
	}
	end := digitsEnd(text, point+1)
	switch decimals := end - point - 1; {
	case decimals == 0, text[end]|0x20 == 'e', decimals > 1 && text[end-1] == '0':
		return unusual
	case whole > 7, whole+decimals > 15, isZero && string(text[point:point+4]) == ".000":
		return unusual
	}
	return end
}

func digitsEnd(text []byte, i int) int {
	for ; ; i += 8 {
		// A digit becomes 0 to 9, and only those stay under 0x80 when 0x76 is added.
		word := binary.LittleEndian.Uint64(text[i:]) ^ eachByte*'0'
		if others := (word | (word + eachByte*0x76)) & highBits; others != 0 {
			return i + bits.TrailingZeros64(others)/8
		}
	}
}

func boolEnd(text []byte, start int) int {
	switch {
	case string(text[start:start+4]) == "true":
		return start + 4
	case string(text[start:start+5]) == "false":
		return start + 5
	}
	return mismatch
}
