package format

import (
	"maps"

	"github.com/sinkworker/sinkworker/connect"
)

// Compatibility says what a change of schema does to the open object.
type Compatibility uint8

const (
	// Unchecked lets JSON and raw rows of any schemas share an object. For Avro
	// and Parquet it is Strict.
	Unchecked Compatibility = iota
	// Strict starts a new object at every change.
	Strict
	// Backward starts one for a higher version, and projects lower ones up.
	Backward
	// Forward starts one for a lower version, and projects higher ones down if they lose nothing.
	Forward
)

// tracked is the schema that a stream's keys or values are written with.
type tracked struct {
	schema *connect.Schema

	// Of schemaless data.
	guess    *guess
	restarts int

	// Of data with a schema.
	unrolled   *connect.Schema // what schema was, before any [fold]
	deepenings int
	unions     int
	forced     bool // it did not fit the one before, so versions no longer decide
}

// withSchema returns d under the stream's schema, which changes if it must.
func (e *Encoder) withSchema(current *tracked, d connect.Data) (connect.Data, error) {
	switch {
	case d.Value.IsNull() && current.schema != nil && (e.format.Envelope || current.schema.Optional):
		return connect.Data{Schema: current.schema}, nil
	case d.Schema == nil || d.Value.IsNull() && !d.Schema.Optional:
		return e.withInferredSchema(current, d.Value)
	case d.Schema == current.schema:
		return d, nil
	default:
		return e.follow(current, d), nil
	}
}

// follow handles data whose schema is not the current one. It projects the data
// onto the current schema if it may and can, and else takes on the new one.
func (e *Encoder) follow(current *tracked, d connect.Data) connect.Data {
	if same, handled := e.followInferred(current, d); handled {
		return same
	}
	if same, handled := e.followDepth(current, d); handled {
		return same
	}
	from, to := d.Schema, current.schema
	mayProject := from != nil && to != nil && from.Version > 0 && to.Version > 0
	switch e.format.Compatibility {
	case Backward:
		mayProject = mayProject && from.Version <= to.Version
	case Forward:
		mayProject = mayProject && (from.Version >= to.Version || current.forced)
	default:
		mayProject = false
	}
	if mayProject {
		if v, ok := e.project(from, d.Value, to); ok {
			return connect.Data{Schema: to, Value: v}
		}
	}
	*current = tracked{schema: from, unrolled: from, forced: mayProject}
	return d
}

// project follows the rules of Connect's SchemaProjector, but fails where that
// would lose a field, a digit or a null.
func (e *Encoder) project(from *connect.Schema, v connect.Value, to *connect.Schema) (connect.Value, bool) {
	switch {
	case from == to:
		return v, true
	case v.IsNull() && (to.Name == jsonName || from.Name == unknownName && to.Optional):
		return v, true
	case to.Name == jsonName:
		return e.asJSONText(connect.Data{Schema: from, Value: v})
	case from.Name != to.Name || !maps.Equal(from.Parameters, to.Parameters):
		return v, false
	case v.IsNull():
		if e.format.ReplaceNulls && !from.Default.IsNull() {
			return e.project(from, from.Default, to)
		}
		if to.Optional {
			return v, true
		}
		return to.Default, e.format.ReplaceNulls && !to.Default.IsNull()
	case from.Type != to.Type:
		return promote(v, to.Type)
	case v.Type() != from.Type:
		return v, false
	case to.Type == connect.Struct:
		return e.projectStruct(from, v.Items(), to)
	case !to.Type.IsNested():
		return v, true
	}
	items := e.arena.Values(len(v.Items()))
	for i, item := range v.Items() {
		itemFrom, itemTo := from.Item, to.Item
		if to.Type == connect.Map && i%2 == 0 {
			itemFrom, itemTo = from.Key, to.Key
		}
		var ok bool
		if items[i], ok = e.project(itemFrom, item, itemTo); !ok {
			return v, false
		}
	}
	if to.Type == connect.Map {
		return connect.MapValue(items), true
	}
	return connect.ArrayValue(items), true
}

func (e *Encoder) projectStruct(from *connect.Schema, values []connect.Value, to *connect.Schema) (connect.Value, bool) {
	fields := e.arena.Values(len(to.Fields))
	ok, kept := len(values) == len(from.Fields), 0
	for i := 0; ok && i < len(fields); i++ {
		field := to.Fields[i]
		if field.Schema.Doc == restDoc && !hasRest(from) {
			var count int
			fields[i], count, ok = e.restOf(from, values, to)
			kept += count
		} else if at := from.FieldIndex(field.Name); at >= 0 {
			fields[i], ok = e.project(from.Fields[at].Schema, values[at], field.Schema)
			kept++
		} else {
			fields[i], ok = field.Schema.Default, field.Schema.Optional || !field.Schema.Default.IsNull()
		}
	}
	return connect.StructValue(fields), ok && kept == len(from.Fields)
}

// promote widens a number.
func promote(v connect.Value, to connect.Type) (connect.Value, bool) {
	from := v.Type()
	if from < connect.Int8 || from > to || to > connect.Float64 {
		return v, false
	}
	switch n := v.Int(); {
	case from == connect.Float32:
		return connect.Float64Value(v.Float()), true
	case to == connect.Float32:
		return connect.Float32Value(float32(n)), -1<<24 <= n && n <= 1<<24
	case to == connect.Float64:
		return connect.Float64Value(float64(n)), isExactFloat(n)
	default:
		return connect.IntValue(to, n), true
	}
}
