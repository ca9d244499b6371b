// Package debezium reads Debezium's change events, with or without schemas.
package debezium

import (
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

// Kind is what an event tells of.
type Kind uint8

// The kinds of event. NoEvent is any other value.
const (
	NoEvent Kind = iota
	Write        // a row was made, changed or read by a snapshot
	Delete
	Truncate
	Notice // a schema change or a logical message, which holds no row
)

// Event is an opened envelope. A part that it lacks is null.
type Event struct {
	Kind          Kind
	IsSnapshot    bool // the row was read, not changed
	Before, After connect.Data
	Source        connect.Data
}

// Row returns the row that is written or deleted.
func (e *Event) Row() connect.Data {
	if e.Kind == Delete {
		return e.Before
	}
	return e.After
}

// Open reads a record's value. It knows an event by its fields, since JSON
// without schemas has no names.
func Open(value connect.Data) Event {
	if value.Schema != nil && strings.HasSuffix(value.Schema.Name, ".SchemaChangeValue") {
		return Event{Kind: Notice}
	}
	op, _ := value.Field("op")
	if op.Value.Type() != connect.String {
		return Event{}
	}
	var e Event
	if e.Source, _ = value.Field("source"); !e.Source.Value.Type().IsNested() {
		return Event{}
	}
	e.Before, _ = value.Field("before")
	e.After, _ = value.Field("after")
	switch op := op.Value.Text(); {
	case op == "t":
		e.Kind = Truncate
	case op == "m":
		e.Kind = Notice
	case op == "d":
		e.Kind = Delete
	case !e.After.Value.IsNull():
		e.Kind, e.IsSnapshot = Write, op == "r"
	default:
		return Event{}
	}
	return e
}

// IsEnvelope reports whether the schema, which may be nil, has the name that
// Debezium gives to a table's change events.
func IsEnvelope(s *connect.Schema) bool { return s != nil && strings.HasSuffix(s.Name, ".Envelope") }

// AsDecimal returns a VariableScaleDecimal as Connect's Decimal, and any other data as it is.
func AsDecimal(d connect.Data) connect.Data {
	if d.Value.Type() != connect.Struct || d.Schema == nil || d.Schema.Name != "io.debezium.data.VariableScaleDecimal" {
		return d
	}
	scale, _ := d.Field("scale")
	unscaled, _ := d.Field("value")
	if unscaled.Value.Type() != connect.Bytes {
		return d
	}
	parameters := map[string]string{"scale": strconv.FormatInt(scale.Value.Int(), 10)}
	return connect.Data{Schema: connect.Intern(connect.Schema{Type: connect.Bytes, Name: connect.DecimalName, Parameters: parameters}), Value: unscaled.Value}
}

// TruncateHeader marks a truncate among unwrapped rows. It has no row to stand
// for it, so its value is still the whole event. Only a sink that sets
// [connect.Tuning.Truncates] gets one.
const TruncateHeader = "__debezium-truncate"

// IsUnwrappedTruncate reports whether r is a truncate with the [TruncateHeader].
func IsUnwrappedTruncate(r *connect.Record) bool {
	for i := range r.Headers {
		if r.Headers[i].Key == TruncateHeader {
			return Open(r.Value).Kind == Truncate
		}
	}
	return false
}
