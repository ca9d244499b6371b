package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
	"github.com/sinkworker/sinkworker/internal/records/converters/registry"
)

var errTruncated = errors.New("the Avro data ends early, or holds an invalid length or integer")

type decoder struct {
	decode.Builder
	root       *node
	schemas    *decode.Schemas
	schemaless bool // the root is an Anything
	isBare     bool // the root is bytes, whose length Confluent's serializers leave out

	rest []byte
	err  error // the first; reads after it give zeros
}

func (d *decoder) Decode(arena *connect.Arena, m registry.Message) (connect.Data, error) {
	d.Start(arena, len(m.Payload))
	d.rest, d.err = m.Payload, nil

	var v connect.Value
	if d.isBare {
		d.rest = nil
		v = d.bytes(d.root, m.Payload)
	} else {
		v = d.value(d.root, 0)
	}
	switch {
	case d.err != nil:
		return connect.Data{}, d.err
	case len(d.rest) > 0:
		return connect.Data{}, fmt.Errorf("%d bytes follow the Avro value, so it was not written with this schema", len(d.rest))
	case v.IsNull(), d.schemaless:
		return connect.Data{Value: v}, nil
	}
	return d.schemas.Of(v)
}

func (d *decoder) fail(err error) connect.Value {
	if d.err == nil {
		d.rest, d.err = nil, err
	}
	return connect.Value{}
}

func (d *decoder) long() int64 {
	n, size := binary.Varint(d.rest)
	if size <= 0 {
		d.fail(errTruncated)
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) take(n int64) []byte {
	if uint64(n) > uint64(len(d.rest)) {
		d.fail(errTruncated)
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

// index reads which of count symbols or branches was written, or gives -1.
func (d *decoder) index(count int, what string) int {
	i := d.long()
	if uint64(i) >= uint64(count) {
		d.fail(fmt.Errorf("the index %s is not that of one of %d %s", connect.Quote("%d", i), count, what))
	}
	if d.err != nil {
		return -1
	}
	return int(i)
}

func (d *decoder) value(n *node, depth int) connect.Value {
	if depth >= decode.MaxDepth && n.kind >= arrayKind {
		return d.fail(decode.ErrTooDeep)
	}
	switch n.kind {
	case nullKind:
	case booleanKind:
		if b := d.take(1); len(b) == 1 && b[0] <= 1 {
			return connect.BoolValue(b[0] == 1)
		}
		d.fail(errors.New("a boolean is neither 0 nor 1"))
	case intKind:
		v, err := decode.Int(&n.typ.Head, d.long())
		if err != nil {
			return d.fail(err)
		}
		return v
	case longKind:
		return connect.Int64Value(d.long())
	case floatKind:
		if b := d.take(4); len(b) == 4 {
			return connect.Float32Value(math.Float32frombits(binary.LittleEndian.Uint32(b)))
		}
	case doubleKind:
		if b := d.take(8); len(b) == 8 {
			return connect.Float64Value(math.Float64frombits(binary.LittleEndian.Uint64(b)))
		}
	case bytesKind:
		return d.bytes(n, d.take(d.long()))
	case fixedKind:
		return d.bytes(n, d.take(int64(n.size)))
	case stringKind:
		return d.text()
	case enumKind:
		if i := d.index(len(n.symbols), "symbols"); i >= 0 {
			return n.symbols[i]
		}
	case arrayKind, mapKind, entriesKind:
		return d.collection(n, depth+1)
	case recordKind:
		return d.record(n, depth+1)
	case choiceKind:
		if i := d.index(len(n.children), "branches"); i >= 0 {
			return d.value(n.children[i], depth)
		}
	case unionKind:
		return d.union(n, depth+1)
	}
	return connect.Value{}
}

func (d *decoder) text() connect.Value {
	v, err := decode.String(d.take(d.long()))
	if err != nil {
		return d.fail(err)
	}
	return v
}

func (d *decoder) bytes(n *node, b []byte) connect.Value {
	if n.typ.Head.Name != connect.DecimalName {
		return connect.BytesValue(b)
	}
	v, err := decode.Decimal(b)
	if err != nil {
		return d.fail(err)
	}
	return v
}

func (d *decoder) record(n *node, depth int) connect.Value {
	if !d.Spend(len(n.children)) {
		return d.fail(decode.ErrTooLarge)
	}
	values := d.Arena.Values(len(n.children))
	for i, child := range n.children {
		if values[i] = d.value(child, depth); d.err != nil {
			d.err = decode.InField(n.typ.Record.Fields[i].Name, d.err)
			break
		}
	}
	if d.schemaless && !n.isMapEntry {
		return d.only(values)
	}
	return connect.StructValue(values)
}

// only returns the one field of an Anything that is set.
func (d *decoder) only(fields []connect.Value) (set connect.Value) {
	for _, v := range fields {
		switch {
		case v.IsNull():
		case !set.IsNull():
			return d.fail(errors.New("an Anything holds more than one value"))
		default:
			set = v
		}
	}
	return set
}

func (d *decoder) union(n *node, depth int) connect.Value {
	i := d.index(len(n.children), "branches")
	if i < 0 || n.slots[i] < 0 {
		return connect.Value{}
	}
	if !d.Spend(len(n.children)) {
		return d.fail(decode.ErrTooLarge)
	}
	values := d.Arena.Values(len(n.typ.Record.Fields))
	values[n.slots[i]] = d.value(n.children[i], depth)
	return connect.StructValue(values)
}

func (d *decoder) collection(n *node, depth int) connect.Value {
	mark := len(d.Stack)
	for count := d.long(); count != 0 && d.err == nil; count = d.long() {
		if count < 0 {
			count = -count
			d.long() // the block's size in bytes
		}
		// An item may take no bytes, so the data that is left does not bound the count.
		if uint64(count) > math.MaxInt32 || !d.Spend(int(count)) {
			return d.fail(fmt.Errorf("an array or map declares %s items: %w", connect.Quote("%d", uint64(count)), decode.ErrTooLarge))
		}
		for ; count > 0 && d.err == nil; count-- {
			if n.kind == mapKind {
				d.Stack = append(d.Stack, d.text())
			}
			if item := d.value(n.children[0], depth); n.kind == entriesKind {
				d.Stack = append(d.Stack, item.Items()...)
			} else {
				d.Push(item)
			}
		}
	}
	switch {
	case d.err != nil:
		return connect.Value{}
	case n.kind == arrayKind:
		return d.Array(mark)
	default:
		return d.Map(mark)
	}
}
