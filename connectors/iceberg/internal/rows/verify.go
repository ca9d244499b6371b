package rows

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/sinkworker/sinkworker/connect"
)

// Describe gives an item the key and the columns of the change, as [Change.Read] would.
func (c *Change) Describe(item *connect.Item) (err error) {
	item.Key, item.Parts = item.Key[:0], item.Parts[:0]
	for i, v := range c.keyValues.Items() {
		id := c.layout.key.root.children[i]
		if i > 0 {
			item.Key = append(item.Key, ", "...)
		}
		if item.Key, err = id.appendJSON(append(append(item.Key, id.Name...), '='), v); err != nil {
			return err
		}
	}
	for i, v := range c.values.Items() {
		part := connect.Part{Name: c.layout.root.children[i].Name}
		if v = c.layout.root.children[i].withoutVoids(v); !v.IsNull() {
			if c.scratch, err = c.layout.root.children[i].appendJSON(c.scratch[:0], v); err != nil {
				return err
			}
			part.Content = c.arena.Copy(c.scratch)
		}
		item.Parts = append(item.Parts, part)
	}
	return nil
}

// withoutVoids turns what [isVoid] into null, as it was written if it came before its column.
func (c *column) withoutVoids(v connect.Value) connect.Value {
	if !c.Required && isVoid(v) {
		return connect.Value{}
	}
	items := v.Items() // they lie in the change's own arena
	for i, item := range items {
		items[i] = c.children[i%len(c.children)].withoutVoids(item)
	}
	return v
}

func (c *column) appendJSON(dst []byte, v connect.Value) ([]byte, error) {
	return connect.Data{Schema: c.interned, Value: v}.AppendJSON(dst, connect.JSONOptions{NumericDecimals: true})
}

// Read makes c the change that wrote row i of what a scan of the table returned.
func (c *Change) Read(l *Layout, rows *array.Struct, i int) (err error) {
	c.reset(l)
	if c.values, err = c.read(l.root, rows, i); err == nil && l.key != nil {
		c.keyValues, err = c.read(l.key.root, rows, i)
	}
	return err
}

func (c *Change) read(from *column, values arrow.Array, i int) (connect.Value, error) {
	if values.IsNull(i) {
		return connect.Value{}, nil
	}
	switch a := values.(type) {
	case array.ExtensionArray:
		return c.read(from, a.Storage(), i)
	case *array.Struct:
		return c.readStruct(from, a, i)
	case *array.Map:
		items, err := c.readItems(from, a, i, a.Keys(), a.Items())
		return connect.MapValue(items), err
	case array.ListLike:
		items, err := c.readItems(from, a, i, a.ListValues())
		return connect.ArrayValue(items), err
	case *array.Boolean:
		return connect.BoolValue(a.Value(i)), nil
	case *array.Int32:
		return connect.IntValue(from.stored.Type, int64(a.Value(i))), nil
	case *array.Int64:
		return connect.Int64Value(a.Value(i)), nil
	case *array.Date32:
		return connect.Int32Value(int32(a.Value(i))), nil
	case *array.Time64:
		return connect.Int64Value(int64(a.Value(i))), nil
	case *array.Timestamp:
		return connect.Int64Value(int64(a.Value(i))), nil
	case *array.Float32:
		return connect.Float32Value(a.Value(i)), nil
	case *array.Float64:
		return connect.Float64Value(a.Value(i)), nil
	case *array.Decimal128:
		return connect.DecimalValue(a.Value(i).BigInt()), nil
	case interface{ Value(int) string }:
		return connect.StringValue(a.Value(i)), nil
	case interface{ Value(int) []byte }:
		return connect.BytesValue(a.Value(i)), nil
	}
	return connect.Value{}, fmt.Errorf("column %.80q was read as %s", from.Name, values.DataType())
}

func (c *Change) readStruct(from *column, a *array.Struct, i int) (_ connect.Value, err error) {
	fields := c.arena.Values(len(from.children))
	clear(fields)
	for at, child := range from.children {
		if index, found := a.DataType().(*arrow.StructType).FieldIdx(child.Name); found && err == nil {
			fields[at], err = c.read(child, a.Field(index), i)
		}
	}
	return connect.StructValue(fields), err
}

func (c *Change) readItems(from *column, a array.ListLike, i int, parts ...arrow.Array) (items []connect.Value, err error) {
	start, end := a.ValueOffsets(i)
	items = c.arena.Values(int(end-start) * len(parts))
	for at := 0; at < len(items) && err == nil; at++ {
		items[at], err = c.read(from.children[at%len(parts)], parts[at%len(parts)], int(start)+at/len(parts))
	}
	return items, err
}
