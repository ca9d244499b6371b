package stencil

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/sinkworker/sinkworker/connect"
)

// An edge is a step in the tree of shapes: some fixed text, and the slot after it.
// Names, punctuation, white space and nulls are all fixed text.
type edge struct {
	words, masks [2]uint64 // the literal's first 16 bytes
	literal      string
	slot         connect.Type // Null at the end of the record
	next         []edge
	shape        *shape // at the end of the record
}

type shape struct {
	literals []string // before each slot, and after the last
	slots    []connect.Type
	plans    []plan
}

func newEdge(literal []byte, slot connect.Type) edge {
	e := edge{literal: string(literal), slot: slot}
	var words, masks [padding]byte
	for i := range copy(words[:], literal) {
		masks[i] = 0xFF
	}
	for i := range e.words {
		e.words[i], e.masks[i] = binary.LittleEndian.Uint64(words[8*i:]), binary.LittleEndian.Uint64(masks[8*i:])
	}
	return e
}

// learn adds the shape of data to the tree, if it is valid and within the limits.
func (s *Set) learn(arena *connect.Arena, data []byte) {
	literals, slots, ok := s.split(arena, data)
	if !ok {
		return
	}
	at, learned := &s.root, &shape{slots: slots, literals: make([]string, len(literals))}
	for i, slot := range append(slots, connect.Null) {
		n := slices.IndexFunc(at.next, func(e edge) bool { return e.slot == slot && e.literal == string(literals[i]) })
		if n < 0 {
			if n = len(at.next); n == maxBranches {
				return
			}
			at.next = append(at.next, newEdge(literals[i], slot))
			s.size += int(unsafe.Sizeof(edge{})) + len(literals[i])
		}
		at = &at.next[n]
		learned.literals[i] = at.literal
	}
	at.shape = learned
	s.size += int(unsafe.Sizeof(shape{})) + len(literals)*int(unsafe.Sizeof(""))
}

// split cuts a record at its slots.
func (s *Set) split(arena *connect.Arena, data []byte) (literals [][]byte, slots []connect.Type, ok bool) {
	if _, err := s.decoder.Decode(arena, nil, data); err != nil {
		return nil, nil, false
	}
	start, objects := 0, 0
	for i := 0; i < len(data); {
		switch data[i] {
		case '{':
			objects++
			i++
		case '}', ':', ',', ' ', '\t', '\r', '\n':
			i++
		default:
			v, end, ok := s.decoder.DecodeAt(arena, data, i, maxObjects)
			if !ok || len(slots) == maxSlots {
				return nil, nil, false
			}
			if isName := bytes.TrimSpace(data[end:])[0] == ':'; !isName && !v.IsNull() {
				literals, slots, start = append(literals, data[start:i]), append(slots, v.Type()), end
			}
			i = end
		}
	}
	return append(literals, data[start:]), slots, objects <= maxObjects
}
