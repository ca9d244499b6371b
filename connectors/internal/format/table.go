package format

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/sinkworker/sinkworker/connect"
)

// Table writes Parquet files whose schema a table dictates, not the records.
type Table struct {
	format Format
	layout *node
}

// Column is what a table says of a field beyond its [connect.Schema].
type Column struct {
	ID       int
	Leaf     parquet.Node // replaces the type that the schema would get, unless it is nil
	Children []Column     // a struct's fields, an array's item, or a map's key and value
}

// NewTable lays out a struct schema. The columns go with its fields.
func NewTable(s *connect.Schema, columns []Column, codec Compression) (_ *Table, err error) {
	t := &Table{format: Format{Kind: Parquet, Codec: codec}}
	if t.layout, err = t.format.newLayout(s, nil); err != nil {
		return nil, err
	}
	t.layout.dressChildren(columns)
	return t, nil
}

func (n *node) dressChildren(columns []Column) {
	for i, column := range columns {
		n.children[i].dressChildren(column.Children)
		n.children[i].dress = func(own parquet.Node) parquet.Node {
			if column.Leaf != nil {
				own = column.Leaf
			}
			return parquet.FieldID(own, column.ID)
		}
	}
}

// RowHeadSize is that of the length, in little-endian, with which a row starts.
const RowHeadSize = 4

// AppendRow appends a struct of the table's schema.
func (t *Table) AppendRow(dst []byte, v connect.Value) ([]byte, error) {
	start := len(dst)
	dst, err := t.layout.append(append(dst, make([]byte, RowHeadSize)...), v)
	if err != nil {
		return nil, err
	}
	size := len(dst) - start - RowHeadSize
	if size > maxCells/t.layout.endColumn && t.layout.cells(v) > maxCells {
		return nil, fmt.Errorf("it has more than %d values", maxCells)
	}
	binary.LittleEndian.PutUint32(dst[start:], uint32(size))
	return dst, nil
}

// Write makes a file of rows, which have about the given size. It shows observe
// every value of each leaf column, in memory that is reused afterwards.
func (t *Table) Write(w io.Writer, rows io.Reader, size int64, observe func(column int, values []parquet.Value)) error {
	in := bufio.NewReaderSize(rows, int(min(size, 64<<10)))
	return t.format.writeParquet(w, t.layout, &rowReader{in: in, size: size}, observe)
}
