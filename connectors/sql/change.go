package sql

import (
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connect/debezium"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

type action uint8

const (
	skip action = iota
	write
	remove
	truncate
)

// change is what one record asks for.
type change struct {
	action     action
	isSnapshot bool
	key, value fields
	source     connect.Data     // of a Debezium event
	reason     *connect.Warning // for a skip, unless nothing is lost by it
}

// fields is a list of named values. Whatever they came from, their names are an
// interned struct schema, so that one pointer finds their plan. A field of that
// schema has none of its own if the data is schemaless.
type fields struct {
	layout *connect.Schema
	values []connect.Value
}

// reader turns records into changes.
type reader struct {
	*settings
	arena *connect.Arena

	lastKey, lastValue *connect.Schema // the layouts that the next record probably has
	named              []connect.Field
	kafkaLayout        *connect.Schema
}

func (r *reader) read(record *connect.Record, c *change) (err error) {
	*c = change{action: write}
	value := record.Value
	switch {
	case value.Value.IsNull():
		c.action = remove
		if r.deletes && r.readsEnvelopes && (r.naming.usesSource || r.keyMode == keyFromValue) {
			c.action = skip // the delete event before it had what this lacks
		}
	case r.readsEnvelopes:
		value = r.openEnvelope(value, c)
	}

	switch {
	case c.action == remove && r.deletesUnsaid && !r.refuseTombstones && r.namesRow(record):
		return db.Refuse("the record is a tombstone or a delete event, and its row would stay: " +
			"set delete.enabled=true to delete the row, or delete.enabled=false to keep it")
	case c.action == remove && !r.deletes && r.refuseTombstones:
		return db.Refuse("the record is a tombstone, and delete.enabled is false")
	case c.action == remove && !r.deletes:
		c.action, c.reason = skip, skippedDelete
		return nil
	case c.action == truncate && !r.decidesTruncates:
		return db.Refuse("the record is a truncate event, and the table's rows would stay: " +
			"set truncate.enabled=true to delete them, or truncate.enabled=false to keep them")
	case c.action == truncate && !r.truncates:
		c.action, c.reason = skip, skippedTruncate
		return nil
	case c.action == skip, c.action == truncate:
		return nil
	case c.action == write || r.keyMode == keyFromValue:
		var ok bool
		if c.value, ok = r.fieldsOf(value, &r.lastValue); !ok {
			return db.Refuse("the value is of type %s, and a row needs named fields: "+
				"use a converter that gives them, or the transform HoistField", value.Value.Type())
		}
	}
	c.key, err = r.keyOf(record)
	return err
}

// openEnvelope returns the row in a Debezium change event, or any other value
// as it is.
func (r *reader) openEnvelope(value connect.Data, c *change) connect.Data {
	event := debezium.Open(value)
	switch event.Kind {
	case debezium.NoEvent:
		return value
	case debezium.Notice:
		c.action, c.reason = skip, skippedEvent
	case debezium.Truncate:
		c.action = truncate
	case debezium.Delete:
		c.action = remove
	}
	c.source, c.isSnapshot = event.Source, event.IsSnapshot
	return event.Row()
}

// namesRow reports whether a tombstone or a delete event holds a row's key.
func (r *reader) namesRow(record *connect.Record) bool {
	isEvent := r.readsEnvelopes && !record.Value.Value.IsNull()
	return r.keyMode == keyFromKey || isEvent && r.keyMode != keyFromKafka
}

func (r *reader) keyOf(record *connect.Record) (fields, error) {
	switch r.keyMode {
	case keyFromKafka:
		return r.coordinates(record), nil
	case keyFromHeader:
		return r.headers(record.Headers), nil
	case keyFromKey:
	default:
		return fields{}, nil
	}
	key := record.Key
	if f, ok := r.fieldsOf(key, &r.lastKey); ok {
		return f, nil
	}
	switch {
	case key.Value.IsNull():
		return fields{}, db.Refuse("the record has no key, and %s is record_key", r.keys.keyMode)
	case len(r.keyFields) != 1:
		return fields{}, db.Refuse("the key is a single %s, so %s must name one column for it", key.Value.Type(), r.keys.keyFields)
	}
	r.named = append(r.named[:0], connect.Field{Name: r.keyFields[0], Schema: key.Schema})
	values := r.arena.Values(1)
	values[0] = key.Value
	return fields{r.layout(&r.lastKey), values}, nil
}

func (r *reader) coordinates(record *connect.Record) fields {
	if r.kafkaLayout == nil {
		r.named = r.named[:0]
		for i, t := range []connect.Type{connect.String, connect.Int32, connect.Int64} {
			r.named = append(r.named, connect.Field{Name: r.keyFields[i], Schema: connect.Intern(connect.Schema{Type: t})})
		}
		r.layout(&r.kafkaLayout)
	}
	// The origin's topic, since records of two topics that are routed to one
	// would otherwise share keys.
	values := r.arena.Values(3)
	values[0], values[1] = connect.StringValue(record.Origin.Topic), connect.Int32Value(record.Origin.Index)
	values[2] = connect.Int64Value(record.Offset)
	return fields{r.kafkaLayout, values}
}

// headers keeps the last header of each name.
func (r *reader) headers(headers []connect.Header) fields {
	r.named = r.named[:0]
	values := r.arena.Values(len(headers))[:0]
	seen := make(map[string]bool)
	for _, h := range slices.Backward(headers) {
		if !seen[h.Key] && (len(r.keyFields) == 0 || slices.Contains(r.keyFields, h.Key)) {
			seen[h.Key] = true
			r.named, values = append(r.named, connect.Field{Name: h.Key, Schema: h.Schema}), append(values, h.Value)
		}
	}
	slices.Reverse(r.named)
	slices.Reverse(values)
	return fields{r.layout(&r.lastKey), values}
}

// fieldsOf returns the fields of a struct, or of a map with string keys.
func (r *reader) fieldsOf(d connect.Data, last **connect.Schema) (fields, bool) {
	items := d.Value.Items()
	if d.Value.Type() == connect.Struct && d.Schema != nil {
		return fields{d.Schema, items}, true
	}
	if d.Value.Type() != connect.Map {
		return fields{}, false
	}
	var schema *connect.Schema
	if d.Schema != nil {
		schema = d.Schema.Item
	}
	r.named = r.named[:0]
	values := r.arena.Values(len(items) / 2)
	for i := range values {
		if items[2*i].Type() != connect.String {
			return fields{}, false
		}
		r.named, values[i] = append(r.named, connect.Field{Name: items[2*i].Text(), Schema: schema}), items[2*i+1]
	}
	return fields{r.layout(last), values}, true
}

// layout returns the layout of r.named, and remembers it in last.
func (r *reader) layout(last **connect.Schema) *connect.Schema {
	if *last == nil || !slices.Equal((*last).Fields, r.named) {
		*last = connect.Intern(connect.Schema{Type: connect.Struct, Fields: r.named})
	}
	return *last
}
