package wire

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

// The marks of the batch encoding, which docs/plugin-protocol.md describes.
const (
	keepSchemas   = 0
	forgetSchemas = 1

	samePartition = 0
	newPartition  = 1

	noSchema    = 0
	newSchema   = 1
	firstSchema = 2

	// The tags of values, after those that are their types.
	withDigits = connect.Instant + 1
	withNanos  = connect.Instant + 2
	jsonText   = connect.Instant + 3
)

// oneByteLimit is the first number that takes two bytes. Most items are strings
// that are shorter, or integers, so both sides have a quick way for those.
const oneByteLimit = 0x80

// maxSchemas is how many schemas a stream remembers before it starts afresh.
const maxSchemas = 4096

// Encoder encodes the batches of one stream. The zero value is ready to use.
type Encoder struct {
	// Rounds is for a plugin without the capability PRECISE. Rounded counts the
	// values of the last batch that lost digits or nanoseconds by that.
	Rounds  bool
	Rounded int

	schemas map[*connect.Schema]uint64
}

// Append appends the encoding of a batch's records.
func (e *Encoder) Append(b []byte, records []connect.Record) []byte {
	e.Rounded = 0
	if e.schemas == nil || len(e.schemas) > maxSchemas {
		e.schemas = make(map[*connect.Schema]uint64)
		b = append(b, forgetSchemas)
	} else {
		b = append(b, keepSchemas)
	}
	b = appendCount(b, len(records))

	var offset, timestamp int64
	var key, value, header numbered
	for i := range records {
		r := &records[i]
		if i > 0 && r.Origin == records[i-1].Origin {
			b = append(b, samePartition)
		} else {
			b = appendText(append(b, newPartition), r.Origin.Topic)
			b = binary.AppendVarint(append(b, r.Origin.TopicID[:]...), int64(r.Origin.Index))
		}
		b = binary.AppendVarint(binary.AppendVarint(b, r.Offset-offset), r.Timestamp-timestamp)
		offset, timestamp = r.Offset, r.Timestamp

		routed := r.Topic != r.Origin.Topic
		if b = appendBool(b, routed); routed {
			b = appendText(b, r.Topic)
		}
		b = appendCount(e.appendData(e.appendData(b, &r.Key, &key), &r.Value, &value), len(r.Headers))
		for i := range r.Headers {
			b = e.appendData(appendText(b, r.Headers[i].Key), &r.Headers[i].Data, &header)
		}
	}
	return b
}

// numbered is the schema that was last seen in some part of the records, and is likely to come again.
type numbered struct {
	schema *connect.Schema
	number uint64
}

func (e *Encoder) appendData(b []byte, d *connect.Data, last *numbered) []byte {
	switch {
	case d.Schema == last.schema:
		b = binary.AppendUvarint(b, last.number)
	case d.IsWrittenJSON():
		return appendText(append(b, noSchema, byte(jsonText)), d.Value.Text())
	default:
		b = e.appendSchema(b, d.Schema)
		*last = numbered{d.Schema, e.schemas[d.Schema]}
	}
	if t := d.Value.Type(); t == connect.String || t == connect.Bytes {
		return appendText(append(b, byte(t)), d.Value.Text())
	}
	return e.appendValue(b, d.Value)
}

func (e *Encoder) appendSchema(b []byte, s *connect.Schema) []byte {
	if s == nil {
		return append(b, noSchema)
	}
	if number, ok := e.schemas[s]; ok {
		return binary.AppendUvarint(b, number)
	}
	b = appendBool(append(b, newSchema, byte(s.Type)), s.Optional)
	b = appendText(e.appendValue(b, s.Default), s.Name)
	b = appendText(binary.AppendVarint(b, int64(s.Version)), s.Doc)
	b = appendCount(b, len(s.Parameters))
	for _, name := range slices.Sorted(maps.Keys(s.Parameters)) {
		b = appendText(appendText(b, name), s.Parameters[name])
	}
	b = appendCount(b, len(s.Fields))
	for _, field := range s.Fields {
		b = e.appendSchema(appendText(b, field.Name), field.Schema)
	}
	b = e.appendSchema(e.appendSchema(b, s.Key), s.Item)
	e.schemas[s] = uint64(firstSchema + len(e.schemas))
	return b
}

func (e *Encoder) appendValue(b []byte, v connect.Value) []byte {
	t := v.Type()
	switch {
	case v.Digits() == "" && v.Nanos() == 0:
	case e.Rounds:
		e.Rounded++
	case v.Nanos() == 0:
		return appendText(append(b, byte(withDigits)), v.Digits())
	default:
		b = appendCount(append(b, byte(withNanos)), v.Nanos())
	}
	switch b = append(b, byte(t)); t {
	case connect.Null:
		return b
	case connect.Bool:
		return appendBool(b, v.Bool())
	case connect.Float32, connect.Float64:
		return binary.LittleEndian.AppendUint64(b, math.Float64bits(v.Float()))
	case connect.String, connect.Bytes:
		return appendText(b, v.Text())
	case connect.Array, connect.Map, connect.Struct:
		return e.appendItems(b, v.Items())
	default:
		return binary.AppendVarint(b, v.Int())
	}
}

func (e *Encoder) appendItems(b []byte, items []connect.Value) []byte {
	b = appendCount(b, len(items))
	for i := range items {
		switch t := items[i].Type(); {
		case t == connect.String && len(items[i].Text()) < oneByteLimit:
			text := items[i].Text()
			b = append(append(b, byte(t), byte(len(text))), text...)
		case t.IsInteger() && items[i].Nanos() == 0:
			b = binary.AppendVarint(append(b, byte(t)), items[i].Int())
		default:
			b = e.appendValue(b, items[i])
		}
	}
	return b
}

func appendCount(b []byte, n int) []byte   { return binary.AppendUvarint(b, uint64(n)) }
func appendText(b []byte, s string) []byte { return append(appendCount(b, len(s)), s...) }

func appendBool(b []byte, yes bool) []byte {
	if yes {
		return append(b, 1)
	}
	return append(b, 0)
}
