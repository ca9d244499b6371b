package jsonconv

import (
	"errors"
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
)

// plan is a schema as JsonConverter writes it, ready to decode with.
type plan struct {
	text   string
	root   *decode.Type // nil for no schema
	schema *connect.Schema
}

func newPlan(text []byte, dialect Dialect) (*plan, error) {
	// Names and defaults are cloned, so the arena goes with this decoder.
	d := Decoder{Dialect: dialect, roundsHuge: true}
	_, i := d.start(new(connect.Arena), text)
	root, _, end := d.schema(i, 0)
	if end == failed {
		return nil, d.err
	}
	p := &plan{text: string(text), root: root}
	if root == nil {
		return p, nil
	}
	schemas, err := decode.NewSchemas(root)
	if err != nil {
		return nil, err
	}
	typed, err := schemas.Of(connect.Value{})
	p.schema = typed.Schema
	return p, err
}

// schemaObject is the members of a schema, which come in any order.
type schemaObject struct {
	scalars             map[string]connect.Value
	record              *decode.Record
	items, keys, values *decode.Type
	defaultAt           int
}

// schema reads a schema and the field name in it.
func (d *Decoder) schema(i, depth int) (t *decode.Type, field connect.Value, end int) {
	c, i := token(d.data, i)
	if c == 'n' {
		_, end = d.literal(i, "null", connect.Value{})
		return nil, field, end
	}
	if c != '{' {
		_, end = d.expected(i, "a schema")
		return nil, field, end
	}
	o := schemaObject{scalars: make(map[string]connect.Value)}
	i, more := d.first(i, '}', depth)
	for ; more; i, more = d.next(i, '}') {
		i = d.schemaMember(&o, i, depth+1)
	}
	if i == failed {
		return nil, field, failed
	}
	t, err := o.build()
	if err != nil {
		d.err = err
		return nil, field, failed
	}
	if o.defaultAt != 0 {
		v, end := d.typed(t, o.defaultAt, depth+1)
		if end == failed {
			d.err = fmt.Errorf("its default is invalid: %w", d.err)
			return nil, field, failed
		}
		t.Head.Default = v.Clone()
	}
	return t, o.scalars["field"], i
}

func (d *Decoder) schemaMember(o *schemaObject, i, depth int) int {
	name, i := d.name(i)
	if i == failed {
		return i
	}
	switch c, i := token(d.data, i); {
	case name.Text() == "items":
		o.items, _, i = d.schema(i, depth)
		return i
	case name.Text() == "keys":
		o.keys, _, i = d.schema(i, depth)
		return i
	case name.Text() == "values":
		o.values, _, i = d.schema(i, depth)
		return i
	case name.Text() == "fields" && c == '[':
		o.record = &decode.Record{}
		return d.schemaFields(o.record, i, depth)
	case name.Text() == "default":
		o.defaultAt = i
		return d.skip(i, depth)
	default:
		v, i := d.value(i, depth)
		o.scalars[name.Text()] = v.Clone()
		return i
	}
}

func (d *Decoder) schemaFields(r *decode.Record, i, depth int) int {
	i, more := d.first(i, ']', depth)
	for ; more; i, more = d.next(i, ']') {
		t, name, end := d.schema(i, depth+1)
		if i = end; i == failed {
			break
		}
		if name.Type() != connect.String {
			_, i = d.fail(errors.New(`a struct's field has no name under "field"`))
		} else if err := r.Add(name.Text(), t); err != nil {
			_, i = d.fail(err)
		}
	}
	return i
}

var typesByName = map[string]connect.Type{
	"boolean": connect.Bool, "int8": connect.Int8, "int16": connect.Int16, "int32": connect.Int32,
	"int64": connect.Int64, "float": connect.Float32, "double": connect.Float64, "bytes": connect.Bytes,
	"string": connect.String, "array": connect.Array, "map": connect.Map, "struct": connect.Struct,
}

func (o *schemaObject) build() (*decode.Type, error) {
	typeName := o.scalars["type"].Text()
	t := &decode.Type{Head: connect.Schema{
		Type: typesByName[typeName], Optional: o.scalars["optional"].Bool(), Name: o.scalars["name"].Text(),
		Version: int(int32(o.scalars["version"].Int())), Doc: o.scalars["doc"].Text(),
	}}
	switch t.Head.Type {
	case connect.Null:
		if typeName == "" {
			return nil, errors.New(`it has no "type"`)
		}
		return nil, fmt.Errorf("%.100q is not one of Connect's types", typeName)
	case connect.Array:
		if t.Item = o.items; t.Item == nil {
			return nil, errors.New(`an array has no "items"`)
		}
	case connect.Map:
		if t.Key, t.Item = o.keys, o.values; t.Key == nil || t.Item == nil {
			return nil, errors.New(`a map needs "keys" and "values"`)
		}
	case connect.Struct:
		if t.Record = o.record; t.Record == nil {
			return nil, errors.New(`a struct has no array of "fields"`)
		}
	default:
	}
	return t, t.SetParameters(o.scalars["parameters"])
}
