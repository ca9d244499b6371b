package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/plans"
	"github.com/sinkworker/sinkworker/internal/java/tostring"
)

// What an Encoder keeps from one record to the next.
const (
	maxKeptColumns = 100_000
	maxKeptBytes   = 4 << 20
)

// Encoder makes rows. It is not safe for concurrent use.
type Encoder struct {
	format *Format
	arena  connect.Arena
	room   int // the values that the record being fitted may still take
	text   []byte

	layouts     plans.Cache[*node]
	laidOut     int // the columns of the layouts
	comparisons map[[2]*connect.Schema]bool

	// The schemas that envelopes have in common.
	offset, timestamp, headerMap, headerList *connect.Schema
}

// Stream is the schemas that a sequence of records has had so far, which decide
// how the next one is written. The zero value has seen no record.
type Stream struct {
	key, value tracked
	row        *connect.Schema // made of the two above
	layout     *node
}

// NewEncoder returns an Encoder of the format.
func (f *Format) NewEncoder() *Encoder {
	text := optional(connect.String)
	required := connect.Intern(connect.Schema{Type: connect.String})
	return &Encoder{
		format:      f,
		comparisons: make(map[[2]*connect.Schema]bool),
		offset:      connect.Intern(connect.Schema{Type: connect.Int64}),
		timestamp:   optional(connect.Int64),
		headerMap:   connect.Intern(connect.Schema{Type: connect.Map, Key: required, Item: text}),
		headerList: connect.Intern(connect.Schema{Type: connect.Array, Item: connect.Intern(connect.Schema{
			Type: connect.Struct, Fields: []connect.Field{{Name: "key", Schema: required}, {Name: "value", Schema: text}},
		})}),
	}
}

func optional(t connect.Type) *connect.Schema {
	return connect.Intern(connect.Schema{Type: t, Optional: true})
}

// Append appends the record's row, and moves the stream on. An error is the
// record's, and leaves the stream as it was.
func (e *Encoder) Append(dst []byte, s *Stream, r *connect.Record) ([]byte, Shape, error) {
	appendRow := e.appendText
	if e.format.isTyped() {
		appendRow = e.appendTyped
	}
	before := *s
	row, shape, err := appendRow(dst, s, r)
	if size := e.arena.Size(); size > maxKeptBytes {
		e.arena, e.text = connect.Arena{}, nil
	} else if size > 0 {
		e.arena.Reset()
	}
	if err != nil {
		*s = before
		return dst, Shape{}, err
	}
	return row, shape, nil
}

// appendTyped appends the length of the record's Avro encoding, and then that.
func (e *Encoder) appendTyped(dst []byte, s *Stream, r *connect.Record) ([]byte, Shape, error) {
	fields, before := e.format.Fields, *s
	var schemas [5]*connect.Schema
	values := e.arena.Values(len(fields))
	for i, field := range fields {
		part, err := e.typedPart(field, s, r)
		if err != nil {
			return nil, Shape{}, fmt.Errorf("%s: %w", field, err)
		}
		schemas[i], values[i] = part.Schema, part.Value
	}

	// A Parquet row must be a struct, so anything else gets an envelope.
	row := connect.Data{Schema: schemas[0], Value: values[0]}
	if e.format.Envelope || e.format.Kind == Parquet && row.Value.Type() != connect.Struct {
		if s.row == nil || s.key != before.key || s.value != before.value {
			s.row = envelopeSchema(fields, schemas)
		}
		row = connect.Data{Schema: s.row, Value: connect.StructValue(values)}
	} else {
		s.row = nil
	}

	start := len(dst)
	dst, err := e.appendRow(append(dst, 0, 0, 0, 0), s, row)
	if err != nil {
		return nil, Shape{}, err
	}
	layout, size := s.layout, len(dst)-start-4
	if e.format.Kind == Parquet && size*layout.endColumn > maxCells && layout.cells(row.Value) > maxCells {
		return nil, Shape{}, fmt.Errorf("it makes more than %d Parquet values, nulls included: write it as JSON", maxCells)
	}
	binary.LittleEndian.PutUint32(dst[start:], uint32(size))
	return dst, Shape{schema: row.Schema, layout: layout}, nil
}

// appendRow encodes the row in the stream's layout, which changes if it must.
func (e *Encoder) appendRow(dst []byte, s *Stream, row connect.Data) (_ []byte, err error) {
	if s.layout == nil || s.layout.Schema != row.Schema {
		if s.layout, err = e.layoutOf(row.Schema); err != nil {
			return nil, err
		}
	}
	var tried []unitError
	for {
		encoded, err := s.layout.append(dst, row.Value)
		if err == nil {
			return encoded, nil
		}
		change, ok := errors.AsType[unitError](err)
		if !ok || slices.Contains(tried, change) {
			return nil, err
		}
		tried = append(tried, change)
		units := make(map[int]time.Duration)
		maps.Copy(units, s.layout.units)
		units[change.column] = change.unit
		if s.layout, err = e.format.newLayout(row.Schema, units); err != nil {
			return nil, err
		}
	}
}

func (e *Encoder) layoutOf(schema *connect.Schema) (*node, error) {
	if e.laidOut > maxKeptColumns {
		e.layouts, e.laidOut = plans.Cache[*node]{}, 0
	}
	return e.layouts.Get(schema, func(schema *connect.Schema) (*node, error) {
		layout, err := e.format.newLayout(schema, nil)
		if err == nil {
			e.laidOut += layout.endColumn
		}
		return layout, err
	})
}

func envelopeSchema(fields []Field, schemas [5]*connect.Schema) *connect.Schema {
	envelope := connect.Schema{Type: connect.Struct, Name: "connector_records"}
	for i, field := range fields {
		schema := *schemas[i]
		if field == Key || field == Value {
			schema.Optional = true
		}
		envelope.Fields = append(envelope.Fields, connect.Field{Name: string(field), Schema: connect.Intern(schema)})
	}
	return connect.Intern(envelope)
}

func (e *Encoder) typedPart(field Field, s *Stream, r *connect.Record) (connect.Data, error) {
	switch field {
	case Key:
		return e.withSchema(&s.key, r.Key)
	case Offset:
		return connect.Data{Schema: e.offset, Value: connect.Int64Value(r.Offset)}, nil
	case Timestamp:
		if r.Timestamp == connect.NoTimestamp {
			return connect.Data{Schema: e.timestamp}, nil
		}
		return connect.Data{Schema: e.timestamp, Value: connect.Int64Value(r.Timestamp)}, nil
	case Headers:
		return e.headers(r.Headers), nil
	default:
		return e.withSchema(&s.value, r.Value)
	}
}

// headers returns a map in an envelope, where the last of a repeated key wins,
// and otherwise a list of them all. Values are text.
func (e *Encoder) headers(headers []connect.Header) connect.Data {
	pairs := e.arena.Values(2 * len(headers))
	for i, h := range headers {
		pairs[2*i] = connect.StringValue(h.Key)
		if !h.Value.IsNull() {
			e.text = tostring.Append(e.text[:0], h.Data)
			pairs[2*i+1] = connect.BorrowedString(e.arena.Copy(e.text))
		}
	}
	if e.format.Envelope {
		return connect.Data{Schema: e.headerMap, Value: connect.MapValue(lastOfEachKey(pairs))}
	}
	items := e.arena.Values(len(headers))
	for i := range items {
		items[i] = connect.StructValue(pairs[2*i : 2*i+2])
	}
	return connect.Data{Schema: e.headerList, Value: connect.ArrayValue(items)}
}

func lastOfEachKey(pairs []connect.Value) []connect.Value {
	kept, at := pairs[:0], make(map[string]int)
	for ; len(pairs) > 0; pairs = pairs[2:] {
		if i, seen := at[pairs[0].Text()]; seen {
			kept[i+1] = pairs[1]
		} else {
			at[pairs[0].Text()] = len(kept)
			kept = append(kept, pairs[0], pairs[1])
		}
	}
	return kept
}
