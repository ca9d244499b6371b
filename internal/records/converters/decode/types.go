package decode

import (
	"fmt"
	"maps"
	"strconv"

	"github.com/sinkworker/sinkworker/connect"
)

// Type is a schema that, unlike a [connect.Schema], may hold itself.
type Type struct {
	Head      connect.Schema // all but its Fields, Key and Item
	Record    *Record        // of a Struct; shared by the type's optional and defaulted forms
	Key, Item *Type

	// Verbatim marks a String that holds a piece of JSON as it was written.
	Verbatim bool
}

// Record is the fields of a struct.
type Record struct {
	Fields []Field
	Union  bool // at most one field is set
	Open   bool // its JSON may have members that are no fields

	indexes map[string]int
}

// Field is one field of a Record.
type Field struct {
	Name    string
	Type    *Type
	JSONKey string // the quoted name and a colon
}

// Primitive returns a required type with no name.
func Primitive(t connect.Type) *Type { return &Type{Head: connect.Schema{Type: t}} }

// NewStruct returns a required struct with no fields yet.
func NewStruct(name string) *Type {
	return &Type{Head: connect.Schema{Type: connect.Struct, Name: name}, Record: &Record{}}
}

// NewArray returns a required array.
func NewArray(item *Type) *Type {
	return &Type{Head: connect.Schema{Type: connect.Array}, Item: item}
}

// NewMap returns a required map.
func NewMap(key, item *Type) *Type {
	return &Type{Head: connect.Schema{Type: connect.Map}, Key: key, Item: item}
}

// Logical returns Date, Time or Timestamp, or a Decimal that lacks its scale.
func Logical(name string) *Type {
	return &Type{Head: connect.Schema{Type: carrierOf(name), Name: name, Version: 1}}
}

// NewDecimal returns a Decimal.
func NewDecimal(scale int) *Type {
	t := Logical(connect.DecimalName)
	t.SetParameter("scale", strconv.Itoa(scale))
	return t
}

func carrierOf(name string) connect.Type {
	switch name {
	case connect.DecimalName:
		return connect.Bytes
	case connect.DateName, connect.TimeName:
		return connect.Int32
	case connect.TimestampName:
		return connect.Int64
	default:
		return connect.Null
	}
}

// Copy returns a type whose Head can be changed without changing t's.
func (t *Type) Copy() *Type {
	c := *t
	c.Head.Parameters = maps.Clone(t.Head.Parameters)
	return &c
}

// Optional returns the optional form of t.
func (t *Type) Optional() *Type {
	c := *t
	c.Head.Optional = true
	return &c
}

// SetParameter sets one of the Head's parameters.
func (t *Type) SetParameter(name, value string) {
	if t.Head.Parameters == nil {
		t.Head.Parameters = make(map[string]string)
	}
	t.Head.Parameters[name] = value
}

// SetParameters sets the parameters that a JSON object holds.
func (t *Type) SetParameters(object connect.Value) error {
	for name, value := range Members(object) {
		if value.Type() != connect.String {
			return fmt.Errorf("parameter %.100q is not a string", name)
		}
		t.SetParameter(name, value.Text())
	}
	return nil
}

// Add adds a field, unless its name is taken.
func (r *Record) Add(name string, t *Type) error {
	if r.Index(name) >= 0 {
		return fmt.Errorf("two fields are named %.100q", name)
	}
	if r.indexes == nil {
		r.indexes = make(map[string]int)
	}
	r.indexes[name] = len(r.Fields)
	r.Fields = append(r.Fields, Field{name, t, string(append(connect.AppendJSONString(nil, name), ':'))})
	return nil
}

// Index returns the position of the named field, or -1.
func (r *Record) Index(name string) int {
	if i, ok := r.indexes[name]; ok {
		return i
	}
	return -1
}

// Inferred is the Doc of a type that one record's values gave, since its schema
// allowed them and said no more. The next record may give another.
const Inferred = "Inferred from the data."

// Two kinds of inferred string stand in where the data has no one type.
const (
	UnknownName = "sinkworker.Unknown" // only nulls were seen
	JSONName    = "sinkworker.JSON"    // each value is JSON text
)
