package stencil

import (
	"slices"
	"strconv"
	"unsafe"

	"github.com/sinkworker/sinkworker/connect"
)

// A plan says how to write the records of one shape.
type plan struct {
	variant uint64
	pieces  []piece // nil if they are declined
}

// A piece is fixed text, and then a span of the record or a fact about it.
type piece struct {
	literal     string
	first, last int // the span's slots; or first is a fact
}

// The facts, in place of a slot.
const (
	topic = -1 - iota
	partition
	offset
	timestamp
	nothing
)

func appendFact(dst []byte, r *connect.Record, fact int) []byte {
	switch fact {
	case topic:
		return connect.AppendJSONString(dst, r.Topic)
	case partition:
		return appendJSON(dst, connect.Int32Value(r.Origin.Index))
	case offset:
		return appendJSON(dst, connect.Int64Value(r.Offset))
	case timestamp:
		return appendJSON(dst, connect.Int64Value(r.Timestamp))
	}
	return dst
}

// A variant is the chain's steps, and this bit.
const noTimestamp = 1 << 63

func variantOf(r *connect.Record, steps uint64) uint64 {
	if r.Timestamp == connect.NoTimestamp {
		return steps | noTimestamp
	}
	return steps
}

func (s *Set) planFor(arena *connect.Arena, variant uint64) []piece {
	for _, p := range s.shape.plans {
		if p.variant == variant {
			return p.pieces
		}
	}
	// A constant of the chain may happen to equal a marker, but not in both rounds.
	pieces := s.trace(arena, variant, 1<<20)
	if !slices.Equal(pieces, s.trace(arena, variant, 2<<20)) {
		pieces = nil
	}
	s.shape.plans = append(s.shape.plans, plan{variant, pieces})
	s.size += int(unsafe.Sizeof(plan{}))
	for _, p := range pieces {
		s.size += int(unsafe.Sizeof(p)) + len(p.literal)
	}
	return pieces
}

// marker returns a value of the type that equals no marker of another number.
func marker(t connect.Type, n int) connect.Value {
	switch t {
	case connect.String:
		return connect.StringValue("{" + strconv.Itoa(n))
	case connect.Array:
		return connect.ArrayValue([]connect.Value{marker(connect.String, n)})
	case connect.Float64:
		return connect.Float64Value(float64(n))
	default:
		return connect.IntValue(t, int64(n)) // even a Bool has room for it
	}
}

// tracer follows markers through the chain.
type tracer struct {
	*shape
	markers []connect.Value // of the facts from timestamp on, and then the slots
	pieces  []piece
	literal []byte // written since the last piece
}

// trace runs the chain on a record of markers, which are numbered from base.
func (s *Set) trace(arena *connect.Arena, variant uint64, base int) []piece {
	t := tracer{shape: s.shape}
	for i, slot := range append([]connect.Type{connect.Int64, connect.Int64, connect.Int32, connect.String}, t.slots...) {
		t.markers = append(t.markers, marker(slot, base+i))
	}
	r := connect.Record{
		Topic: t.marker(topic).Text(), Origin: connect.Partition{Index: int32(t.marker(partition).Int())},
		Offset: t.marker(offset).Int(), Timestamp: t.marker(timestamp).Int(),
	}
	if variant&noTimestamp != 0 {
		r.Timestamp = connect.NoTimestamp
	}

	// The converter reads the shape, so that names mean here what they do there.
	numbered := []byte(t.literals[0])
	for slot, literal := range t.literals[1:] {
		numbered = append(strconv.AppendInt(numbered, int64(slot), 10), literal...)
	}
	object, err := s.decoder.Decode(arena, nil, numbered)
	if err != nil {
		return nil
	}
	r.Value.Value = t.mark(object)
	if err := s.chain(arena, &r, variant&^noTimestamp); err != nil {
		return nil
	}
	t.write(r.Value.Value)
	return append(t.pieces, piece{literal: string(t.literal), first: nothing})
}

func (t *tracer) marker(slot int) connect.Value { return t.markers[slot-timestamp] }

// mark puts each slot's marker in place of its number.
func (t *tracer) mark(v connect.Value) connect.Value {
	switch v.Type() {
	case connect.Int64:
		return t.marker(int(v.Int()))
	case connect.Map:
		pairs := slices.Clone(v.Items())
		for i := 1; i < len(pairs); i += 2 {
			pairs[i] = t.mark(pairs[i])
		}
		return connect.MapValue(pairs)
	}
	return v
}

// write turns what the chain made into pieces.
func (t *tracer) write(v connect.Value) {
	if v.Type() == connect.Map {
		t.writeObject(v.Items())
	} else if i := slices.IndexFunc(t.markers, v.Equal); i >= 0 {
		t.writeSlot(i + timestamp)
	} else {
		t.literal = appendJSON(t.literal, v)
	}
}

func (t *tracer) writeObject(pairs []connect.Value) {
	t.literal = append(t.literal, '{')
	for i := 0; i < len(pairs); i += 2 {
		if i > 0 {
			t.literal = append(t.literal, ',')
		}
		t.literal = append(appendJSON(t.literal, pairs[i]), ':')
		t.write(pairs[i+1])
	}
	t.literal = append(t.literal, '}')
}

// writeSlot lengthens the last span if the slot follows it as it did in the record.
func (t *tracer) writeSlot(slot int) {
	last := len(t.pieces) - 1
	if slot > 0 && last >= 0 && t.pieces[last].last == slot-1 && string(t.literal) == t.literals[slot] {
		t.pieces[last].last = slot
	} else {
		t.pieces = append(t.pieces, piece{string(t.literal), slot, slot})
	}
	t.literal = t.literal[:0]
}
