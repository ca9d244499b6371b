package connect

import (
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
)

// Data is a value with its schema. The schema is nil for schemaless data.
type Data struct {
	Schema *Schema
	Value  Value
}

// Field returns a struct's field or a map's entry as it is stored, so a null
// does not become the schema's default.
func (d Data) Field(name string) (field Data, found bool) {
	if d.Schema != nil && d.Value.Type() == Struct {
		i := d.Schema.FieldIndex(name)
		if i < 0 || i >= len(d.Value.Items()) {
			return Data{}, false
		}
		return Data{d.Schema.Fields[i].Schema, d.Value.Items()[i]}, true
	}
	if field.Value, found = d.Value.Lookup(name); found && d.Schema != nil {
		field.Schema = d.Schema.Item
	}
	return field, found
}

// Header is a converted record header. Keys may repeat.
type Header struct {
	Key string
	Data
}

// TopicID tells a topic from an earlier one of the same name. It is zero on
// brokers before Kafka 2.8.
type TopicID [16]byte

// String returns the ID as Kafka's tools print it.
func (id TopicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// ParseTopicID reads what [TopicID.String] wrote.
func ParseTopicID(text string) (id TopicID, err error) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(raw) != len(id) {
		return id, fmt.Errorf("%.40q is no topic ID", text)
	}
	return TopicID(raw), nil
}

// Partition is one partition of one topic. It borrows no memory.
type Partition struct {
	Topic   string
	TopicID TopicID
	Index   int32
}

// String returns the partition as Kafka's tools print it: "orders-3".
func (p Partition) String() string { return p.Topic + "-" + strconv.Itoa(int(p.Index)) }

// NoTimestamp is the Timestamp of a record that has none.
const NoTimestamp int64 = -1

// Record is one Kafka record on its way to a sink. It is a tombstone if its
// Value.Value is null.
type Record struct {
	// Origin and Offset say where it was read. No transform changes them.
	Origin Partition
	Offset int64

	Topic     string // where it is routed; at first, Origin.Topic
	Timestamp int64  // milliseconds since the epoch, or NoTimestamp
	Key       Data
	Value     Data
	Headers   []Header
}

// Clone returns a copy that borrows no memory.
func (r *Record) Clone() Record {
	c := *r
	c.Topic = strings.Clone(r.Topic)
	c.Key.Value, c.Value.Value = r.Key.Value.Clone(), r.Value.Value.Clone()
	c.Headers = nil
	for _, h := range r.Headers {
		c.Headers = append(c.Headers, Header{strings.Clone(h.Key), Data{h.Schema, h.Value.Clone()}})
	}
	return c
}

// RawHeader is a record header as Kafka holds it.
type RawHeader struct {
	Key   string
	Value []byte
}

// Encoded is a key, a value or a header's value, as Kafka holds it.
type Encoded struct {
	Topic   string
	Bytes   []byte      // nil for a null
	Headers []RawHeader // all those of the record
}

// ConverterTypeKey is set in a converter's config to "key", "value" or
// "header", as in Connect. A converter that needs it declares it.
const ConverterTypeKey = "converter.type"

// Converter decodes keys, values or headers. Each task has its own, and calls
// it from one goroutine.
type Converter interface {
	// Convert decodes in. The result may borrow from in and from the arena, and
	// must fit its schema. An error is the record's, unless it is an [Outage]
	// or a [ConfigError].
	Convert(ctx context.Context, arena *Arena, in *Encoded) (Data, error)
}

// Transform changes records one at a time. Each task has its own, and calls it
// from one goroutine.
type Transform interface {
	// Apply changes r, or returns false to drop it. It may edit r.Headers in
	// place, but builds changed values anew in the arena, since values are
	// shared. Errors are treated like a converter's.
	Apply(arena *Arena, r *Record) (keep bool, err error)
}

// Warner is a [Converter] or a [Transform] that has warnings to give, as a sink
// does through [Task.Warn]. WarnWith is called once, before any record.
type Warner interface {
	WarnWith(warn func(Warning))
}

// Predicate says whether a transform applies to a record. Each task has its
// own, and calls it from one goroutine.
type Predicate interface {
	Test(r *Record) (bool, error)
}
