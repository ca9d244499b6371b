package protobuf

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
)

// maxDepth is how deep messages may nest. It is Java's limit.
const maxDepth = 100

var errMalformed = errors.New("the Protobuf data ends early, or holds an invalid tag, length or integer")

type decoder struct {
	decode.Builder
	// pending is a stack of the fields that can't be stored as they come, since
	// later bytes may add to them or replace them.
	pending []occurrence

	// The record's last field that its schema lacks, if there is one.
	skipped   protowire.Number
	skippedIn *message
}

// occurrence is a field as it is on the wire.
type occurrence struct {
	*field
	bits    uint64
	content []byte // nil unless it is delimited by a length
}

func (d *decoder) start(arena *connect.Arena, size int) {
	d.Start(arena, size)
	d.skippedIn = nil
	if d.pending = d.pending[:0]; cap(d.pending) > 16<<10 {
		d.pending = nil
	}
}

// message decodes the content of a field that holds a message.
func (d *decoder) message(f *field, b []byte, depth int) (connect.Value, error) {
	m := f.message
	if depth > maxDepth {
		return connect.Value{}, fmt.Errorf("messages are nested more than %d deep", maxDepth)
	}
	if !d.Spend(len(m.unset)) {
		return connect.Value{}, decode.ErrTooLarge
	}
	values, mark := d.Arena.Values(len(m.unset)), len(d.pending)
	copy(values, m.unset)
	if err := d.scan(m, values, b); err != nil {
		return connect.Value{}, err
	}

	// Nested messages push above these, so they stay as they are.
	rest := d.pending[mark:]
	slices.SortStableFunc(rest, func(a, b occurrence) int { return a.group - b.group })
	for len(rest) > 0 {
		start, end := 0, 1
		for ; end < len(rest) && rest[end].group == rest[0].group; end++ {
			if rest[end].field != rest[start].field { // a oneof's last member wins
				start = end
			}
		}
		v, err := d.assemble(rest[start:end], depth+1)
		if err != nil {
			return v, decode.InField(rest[start].name, err)
		}
		values[rest[start].slot], rest = v, rest[end:]
	}
	d.pending = d.pending[:mark]

	for _, required := range m.required {
		if values[required.slot].IsNull() {
			return connect.Value{}, decode.InField(required.name, errors.New("it is required and missing"))
		}
	}
	if f.collapse != nil {
		return f.collapse(values)
	}
	return connect.StructValue(values), nil
}

// scan stores a message's plain scalars, and leaves its other fields pending.
func (d *decoder) scan(m *message, values []connect.Value, b []byte) (err error) {
	for len(b) > 0 {
		number, wire, n := protowire.ConsumeTag(b)
		if n < 0 {
			return errMalformed
		}
		var o occurrence
		if b = b[n:]; int(number) < len(m.low) {
			o.field = m.low[number]
		} else {
			o.field = m.high[number]
		}
		if o.field == nil || wire != o.wire && (!o.repeated || wire != protowire.BytesType) {
			if n = protowire.ConsumeFieldValue(number, wire, b); n < 0 {
				return errMalformed
			}
			b, d.skipped, d.skippedIn = b[n:], number, m
			continue
		}
		if o.bits, o.content, n = consume(wire, b); n < 0 {
			return decode.InField(o.name, errMalformed)
		}
		if b = b[n:]; o.repeated || o.inOneof || o.message != nil {
			if !d.Spend(2) { // the occurrence, and its value
				return decode.ErrTooLarge
			}
			d.pending = append(d.pending, o)
		} else if values[o.slot], err = d.scalar(o); err != nil {
			return decode.InField(o.name, err)
		}
	}
	return nil
}

func consume(wire protowire.Type, b []byte) (bits uint64, content []byte, n int) {
	switch wire {
	case protowire.VarintType:
		bits, n = protowire.ConsumeVarint(b)
	case protowire.Fixed64Type:
		bits, n = protowire.ConsumeFixed64(b)
	case protowire.Fixed32Type:
		var narrow uint32
		narrow, n = protowire.ConsumeFixed32(b)
		bits = uint64(narrow)
	default:
		content, n = protowire.ConsumeBytes(b)
	}
	return bits, content, n
}

// assemble makes a slot's value of the occurrences of one field.
func (d *decoder) assemble(all []occurrence, depth int) (v connect.Value, err error) {
	last := all[len(all)-1]
	switch {
	case last.repeated:
		return d.repeated(all, depth)
	case last.message == nil:
		v, err = d.scalar(last)
	case len(all) == 1:
		v, err = d.message(last.field, last.content, depth)
	default:
		v, err = d.merge(all, depth)
	}
	if err != nil || last.width == 0 {
		return v, err
	}
	if !d.Spend(last.width) {
		return v, decode.ErrTooLarge
	}
	union := d.Arena.Values(last.width)
	union[last.member] = v
	return connect.StructValue(union), nil
}

// merge decodes a message that was written in parts, which Protobuf defines to
// mean the same as their bytes joined.
func (d *decoder) merge(parts []occurrence, depth int) (connect.Value, error) {
	size := 0
	for _, part := range parts {
		size += len(part.content)
	}
	if !d.Spend(size / 8) {
		return connect.Value{}, decode.ErrTooLarge
	}
	joined := d.Arena.Bytes(size)[:0]
	for _, part := range parts {
		joined = append(joined, part.content...)
	}
	return d.message(parts[0].field, joined, depth)
}

func (d *decoder) repeated(all []occurrence, depth int) (v connect.Value, err error) {
	f, mark := all[0].field, len(d.Stack)
	for _, o := range all {
		switch {
		case f.isMap:
			err = d.pushEntry(o, depth)
		case f.message != nil:
			v, err = d.message(f, o.content, depth)
			d.Push(v)
		case o.content != nil && f.wire != protowire.BytesType:
			err = d.pushPacked(f, o.content)
		default:
			v, err = d.scalar(o)
			d.Push(v)
		}
		if err != nil {
			return v, err
		}
	}
	if f.isMap {
		return d.Map(mark), nil
	}
	return d.Array(mark), nil
}

func (d *decoder) pushEntry(o occurrence, depth int) error {
	entry, err := d.message(o.field, o.content, depth)
	if err != nil {
		return err
	}
	key, item := entry.Items()[0], entry.Items()[1]
	if f := o.message.low[2]; item.IsNull() && f != nil && f.slot == 1 && f.message != nil { // left out for being empty
		item, err = d.message(f, nil, depth+1)
	}
	d.Stack = append(d.Stack, key, item)
	return err
}

func (d *decoder) pushPacked(f *field, b []byte) error {
	for len(b) > 0 {
		bits, _, n := consume(f.wire, b)
		if n < 0 {
			return errMalformed
		}
		if !d.Spend(1) {
			return decode.ErrTooLarge
		}
		v, err := d.scalar(occurrence{field: f, bits: bits})
		if err != nil {
			return err
		}
		d.Push(v)
		b = b[n:]
	}
	return nil
}

func (d *decoder) scalar(o occurrence) (connect.Value, error) {
	switch o.kind {
	case protoreflect.StringKind:
		return decode.String(o.content)
	case protoreflect.BytesKind:
		return connect.BytesValue(o.content), nil
	case protoreflect.BoolKind:
		return connect.BoolValue(o.bits != 0), nil
	case protoreflect.EnumKind:
		return o.enum(int32(o.bits)), nil
	case protoreflect.FloatKind:
		return connect.Float32Value(math.Float32frombits(uint32(o.bits))), nil
	case protoreflect.DoubleKind:
		return connect.Float64Value(math.Float64frombits(o.bits)), nil
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		return decode.Int(&o.typ.Head, int64(int32(o.bits)))
	case protoreflect.Sint32Kind:
		return decode.Int(&o.typ.Head, protowire.DecodeZigZag(o.bits&math.MaxUint32))
	case protoreflect.Sint64Kind:
		return connect.Int64Value(protowire.DecodeZigZag(o.bits)), nil
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return connect.Int64Value(int64(uint32(o.bits))), nil
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		if o.bits > math.MaxInt64 {
			return connect.Value{}, errors.New("the unsigned number does not fit in an INT64")
		}
		return connect.Int64Value(int64(o.bits)), nil
	default:
		return connect.Int64Value(int64(o.bits)), nil
	}
}

func (f *field) enum(number int32) connect.Value {
	if f.symbols == nil {
		return connect.Int32Value(number)
	}
	if symbol, ok := f.symbols[number]; ok {
		return symbol
	}
	return connect.StringValue(fmt.Sprintf("UNKNOWN_ENUM_VALUE_%s_%d", f.enumName, number)) // Java's name for it
}
