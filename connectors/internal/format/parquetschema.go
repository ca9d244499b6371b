package format

import (
	"cmp"
	"time"

	"github.com/parquet-go/parquet-go"
	parquetcompress "github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/deprecated"
	parquetformat "github.com/parquet-go/parquet-go/format"

	"github.com/sinkworker/sinkworker/connect"
)

// emptyColumn is the one, always null, column of a struct with no other, which
// Parquet does not allow. A field of its own that was only null would not do:
// DuckDB can't unite that with a list in another file.
const emptyColumn = "_empty"

var parquetUnits = map[time.Duration]parquet.TimeUnit{
	time.Millisecond: parquet.Millisecond, time.Microsecond: parquet.Microsecond, time.Nanosecond: parquet.Nanosecond,
}

// sample is the first values of each column.
type sample [][]parquet.Value

func parquetSchema(layout *node, first sample) *parquet.Schema {
	return parquet.NewSchema(cmp.Or(layout.Name, "record"), first.node(layout))
}

// repeats reports whether a dictionary is likely to pay for a column of strings.
func (s sample) repeats(column int) bool {
	present, distinct := 0, make(map[string]bool)
	for _, v := range s[column] {
		if !v.IsNull() {
			present++
			distinct[connect.BorrowedString(v.ByteArray()).Text()] = true
		}
	}
	return present > 2*len(distinct)
}

func (s sample) node(n *node) parquet.Node {
	var result parquet.Node
	switch n.Type {
	case connect.Struct:
		result = s.group(n)
	case connect.Array:
		result = parquet.List(s.node(n.children[0]))
	case connect.Map:
		key, value := s.node(n.children[0]), s.node(n.children[1])
		if key.Leaf() && key.Required() {
			result = parquet.Map(key, value)
		} else {
			result = parquet.List(parquet.Group{"key": key, "value": value})
		}
	default:
		result = s.leaf(n)
	}
	if n.dress != nil {
		result = n.dress(result)
	}
	if n.nullable {
		return parquet.Optional(result)
	}
	return result
}

func (s sample) leaf(n *node) parquet.Node {
	switch t := n.Type; {
	case n.decimal != nil:
		return parquet.Decimal(n.decimal.scale, n.decimal.precision, parquet.FixedLenByteArrayType(n.decimal.width))
	case n.Name == unknownName && n.nullable:
		return parquet.Leaf(nullType{parquet.Int32Type})
	case n.time.Kind == connect.Date:
		return parquet.Date()
	case n.time.Kind == connect.TimeOfDay:
		return parquet.TimeAdjusted(parquetUnits[n.time.Unit], false)
	case n.time.Kind == connect.Timestamp:
		return parquet.TimestampAdjusted(parquetUnits[n.time.Unit], !n.time.WallClock)
	case t == connect.Int8:
		return parquet.Int(8)
	case t == connect.Int16:
		return parquet.Int(16)
	case t == connect.Int32:
		return parquet.Leaf(parquet.Int32Type)
	case t == connect.Int64:
		return parquet.Leaf(parquet.Int64Type)
	case t == connect.Float32:
		return parquet.Leaf(parquet.FloatType)
	case t == connect.Float64:
		return parquet.Leaf(parquet.DoubleType)
	case t == connect.Bool:
		return parquet.Leaf(parquet.BooleanType)
	case t == connect.String && s.repeats(n.firstColumn):
		return parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
	case t == connect.String:
		return parquet.Encoded(parquet.String(), &parquet.Plain)
	default:
		return parquet.Encoded(parquet.Leaf(parquet.ByteArrayType), &parquet.Plain)
	}
}

// nullType is a column of only nulls, which readers unite with one of any plain type.
// With the library's own, DuckDB can't read the file.
type nullType struct{ parquet.Type }

func (nullType) LogicalType() *parquetformat.LogicalType  { return parquet.NullType.LogicalType() }
func (nullType) ConvertedType() *deprecated.ConvertedType { return nil }

// orderedGroup keeps a struct's fields in order, which parquet.Group sorts.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func (s sample) group(n *node) parquet.Node {
	if n.isLeaf {
		return parquet.Group{emptyColumn: parquet.Optional(parquet.Leaf(parquet.BooleanType))}
	}
	group := orderedGroup{Group: make(parquet.Group)}
	for i, child := range n.children {
		if child.firstColumn == child.endColumn {
			continue
		}
		name, field := n.Fields[i].Name, s.node(child)
		group.Group[name] = field
		group.fields = append(group.fields, parquet.Group{name: field}.Fields()...)
	}
	return group
}

func parquetCodec(codec Compression) parquetcompress.Codec {
	switch codec {
	case Gzip:
		return &parquet.Gzip
	case Snappy:
		return &parquet.Snappy
	case Zstd:
		return &parquet.Zstd
	case LZ4:
		return &parquet.Lz4Raw
	case Brotli:
		return &parquet.Brotli
	default:
		return &parquet.Uncompressed
	}
}
