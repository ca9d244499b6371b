// Package rows turns records into the rows and Parquet files of an Iceberg table,
// and works out the schema that they need. It knows no catalog and no storage.
package rows

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/internal/format"
)

// Options say how records meet a table's columns.
type Options struct {
	IgnoreCase    bool
	ForceOptional bool
	IgnoreUnknown bool // a field with no column is left out, not refused
	Codec         format.Compression
}

// Layout is one schema and partition spec of a table, ready for records. It is
// for one goroutine at a time.
type Layout struct {
	Schema *iceberg.Schema
	Spec   iceberg.PartitionSpec

	root       *column
	leaves     []*column
	file       *format.Table
	partitions []partitioner
	key        *Layout // of the id columns alone; nil if rows are only appended
}

// column is a field of the table, at any depth.
type column struct {
	iceberg.NestedField
	options *Options

	stored   connect.Schema // how its values are held
	interned *connect.Schema
	leaf     parquet.Node // where stored does not say it all
	repeated bool         // it is inside a list or a map
	children []*column
	indexes  map[string]int // of a struct's children, by folded name

	binding cell.Binding // to the schema of its last value
}

// NewLayout fails if rows can't be written to such a table.
func NewLayout(schema *iceberg.Schema, spec iceberg.PartitionSpec, idColumns []string, options Options) (_ *Layout, err error) {
	l := &Layout{Schema: schema, Spec: spec}
	if l.root, err = l.newColumn(iceberg.NestedField{Type: new(schema.AsStruct()), Required: true}, &options, false); err != nil {
		return nil, err
	}
	if l.file, err = format.NewTable(connect.Intern(l.root.stored), l.root.inFile().Children, options.Codec); err != nil {
		return nil, err
	}
	for _, field := range spec.Fields() {
		p, err := newPartitioner(l.root, field)
		if err != nil {
			return nil, err
		}
		l.partitions = append(l.partitions, p)
	}
	if len(idColumns) > 0 {
		l.key, err = l.keyLayout(idColumns, options)
	}
	return l, err
}

func (l *Layout) keyLayout(names []string, options Options) (*Layout, error) {
	var fields []iceberg.NestedField
	for _, name := range names {
		i, found := l.root.indexes[options.fold(name)]
		if !found || l.root.children[i].children != nil {
			return nil, fmt.Errorf("the id column %.80q is not a plain column at the table's top level", name)
		}
		field := l.root.children[i].NestedField
		field.Required = true
		fields = append(fields, field)
	}
	options.IgnoreUnknown = true
	return NewLayout(iceberg.NewSchema(0, fields...), iceberg.NewPartitionSpec(), nil, options)
}

func (o *Options) fold(name string) string {
	if o.IgnoreCase {
		return strings.ToLower(name)
	}
	return name
}

func (l *Layout) newColumn(field iceberg.NestedField, options *Options, repeated bool) (*column, error) {
	c := &column{NestedField: field, options: options, repeated: repeated, stored: connect.Schema{Optional: !field.Required}}
	nested, isNested := field.Type.(iceberg.NestedType)
	if !isNested {
		if !c.choosePrimitive() {
			return nil, fmt.Errorf("column %.80q is of type %s, which is not supported", field.Name, field.Type)
		}
		l.leaves = append(l.leaves, c)
		return c, nil
	}

	_, isStruct := nested.(*iceberg.StructType)
	c.indexes = make(map[string]int)
	for _, field := range nested.Fields() {
		leaves := len(l.leaves)
		child, err := l.newColumn(field, options, repeated || !isStruct)
		if err != nil && isStruct && !field.Required {
			l.leaves = l.leaves[:leaves]
			continue // readers take a column that a file lacks for null
		} else if err != nil {
			return nil, err
		}
		c.indexes[options.fold(field.Name)], child.interned = len(c.children), connect.Intern(child.stored)
		c.children = append(c.children, child)
		c.stored.Fields = append(c.stored.Fields, connect.Field{Name: field.Name, Schema: child.interned})
	}
	switch parts := c.stored.Fields; nested.(type) {
	case *iceberg.ListType:
		c.stored = connect.Schema{Type: connect.Array, Optional: !field.Required, Item: parts[0].Schema}
	case *iceberg.MapType:
		if c.children[0].children != nil {
			return nil, fmt.Errorf("column %.80q is a map with nested keys, which is not supported", field.Name)
		}
		c.stored = connect.Schema{Type: connect.Map, Optional: !field.Required, Key: parts[0].Schema, Item: parts[1].Schema}
	default:
		if c.stored.Type = connect.Struct; len(parts) == 0 {
			return nil, fmt.Errorf("struct %.80q has no column that can be written", field.Name)
		}
	}
	return c, nil
}

// choosePrimitive reports whether the column's type is supported.
func (c *column) choosePrimitive() bool {
	to, stored := &c.binding.To, &c.stored.Type
	switch t := c.Type.(type) {
	case iceberg.BooleanType:
		to.Kind, *stored = cell.Bool, connect.Bool
	case iceberg.Int32Type:
		to.Kind, to.Size, *stored = cell.Int, 32, connect.Int32
	case iceberg.Int64Type:
		to.Kind, to.Size, *stored = cell.Int, 64, connect.Int64
	case iceberg.Float32Type:
		to.Kind, to.Size, *stored = cell.Float, 32, connect.Float32
	case iceberg.Float64Type:
		to.Kind, to.Size, *stored = cell.Float, 64, connect.Float64
	case iceberg.StringType:
		to.Kind, *stored = cell.Text, connect.String
	case iceberg.BinaryType:
		to.Kind, *stored = cell.Bytes, connect.Bytes
	case iceberg.FixedType:
		to.Kind, to.Size, *stored, c.leaf = cell.Bytes, t.Len(), connect.Bytes, parquet.Leaf(parquet.FixedLenByteArrayType(t.Len()))
	case iceberg.UUIDType:
		to.Kind, *stored, c.leaf = cell.UUID, connect.Bytes, parquet.UUID()
	case iceberg.DateType:
		to.Kind, *stored, c.leaf = cell.Date, connect.Int32, parquet.Date()
	case iceberg.TimeType:
		to.Kind, *stored, c.leaf = cell.Time, connect.Int64, parquet.TimeAdjusted(parquet.Microsecond, false)
	case iceberg.TimestampType:
		to.Kind, *stored, c.leaf = cell.Timestamp, connect.Int64, parquet.TimestampAdjusted(parquet.Microsecond, false)
	case iceberg.TimestampTzType:
		to.Kind, *stored, c.leaf = cell.Instant, connect.Int64, parquet.TimestampAdjusted(parquet.Microsecond, true)
	case iceberg.DecimalType:
		to.Kind, to.Size, to.Scale, *stored = cell.Decimal, t.Precision(), t.Scale(), connect.Bytes
		c.stored.Name = connect.DecimalName
		c.stored.Parameters = map[string]string{"scale": strconv.Itoa(to.Scale), "connect.decimal.precision": strconv.Itoa(to.Size)}
	default:
		return false
	}
	c.bind(nil)
	return true
}

func (c *column) inFile() format.Column {
	described := format.Column{ID: c.ID, Leaf: c.leaf}
	for _, child := range c.children {
		described.Children = append(described.Children, child.inFile())
	}
	return described
}

// pathTo returns the indexes that lead through structs to a column, and that column.
func (c *column) pathTo(id int) ([]int, *column) {
	for i, child := range c.children {
		if child.repeated {
			break
		}
		if child.ID == id {
			return []int{i}, child
		}
		if path, found := child.pathTo(id); found != nil {
			return slices.Insert(path, 0, i), found
		}
	}
	return nil, nil
}
