package format

import (
	"encoding/binary"
	"io"
	"math"

	"github.com/parquet-go/parquet-go"

	"github.com/sinkworker/sinkworker/connect"
)

// These bound the memory that writing one object takes.
const (
	rowGroupSize    = 16 << 20 // of rows, before compression
	pageBuffersSize = 2 << 20  // for all columns together
	shredBlockSize  = 32 << 10

	// A null becomes a cell in every column under it, so one byte of a row can
	// become as many cells as there are columns.
	maxCells = 1 << 20
)

func (f *Format) writeParquet(w io.Writer, layout *node, rows *rowReader, observe func(column int, values []parquet.Value)) error {
	columns := layout.endColumn
	s := shredder{columns: make([][]parquet.Value, columns)}
	var writer *parquet.GenericWriter[any]
	var block []byte
	for inGroup := 0; ; {
		var count int
		var err error
		if block, count, err = rows.readBlock(block, min(shredBlockSize, maxCells/columns)); err != nil {
			return err
		}
		s.row, s.fixed = block, s.fixed[:0]
		for range count {
			s.shred(layout, levels{})
		}
		if writer == nil {
			writer = parquet.NewGenericWriter[any](w, parquetSchema(layout, s.columns),
				parquet.Compression(parquetCodec(f.Codec)),
				parquet.DataPageVersion(1), // every reader knows it
				parquet.PageBufferSize(min(max(pageBuffersSize/columns, 1<<10), 128<<10, 4*int(rows.size))),
				parquet.WriteBufferSize(0))
		}
		if count == 0 {
			return writer.Close()
		}
		for i, column := range writer.ColumnWriters() {
			if _, err := column.WriteRowValues(s.columns[i]); err != nil {
				return err
			}
			if observe != nil {
				observe(i, s.columns[i])
			}
			s.columns[i] = s.columns[i][:0]
		}
		if inGroup += len(block); inGroup >= rowGroupSize {
			if err := writer.Flush(); err != nil {
				return err
			}
			inGroup = 0
		}
	}
}

// cells returns the number of column values that v is shredded into.
func (n *node) cells(v connect.Value) int {
	if v.IsNull() {
		v = n.ifNull
	}
	if len(v.Items()) == 0 {
		return n.endColumn - n.firstColumn
	}
	count := 0
	for i, item := range v.Items() {
		count += n.children[i%len(n.children)].cells(item)
	}
	return count
}

// shredder splits rows that [node.append] made into the values of columns.
type shredder struct {
	row     []byte // what is left to read
	columns [][]parquet.Value
	fixed   []byte // the memory of decimals
}

// levels places a value in its row, in Parquet's terms.
type levels struct {
	repetition, definition int
	lists                  int // how many enclose it
}

func (s *shredder) shred(n *node, at levels) {
	if n.nullable {
		if s.varint() == 0 {
			s.absent(n, at)
			return
		}
		at.definition++
	}
	var v parquet.Value
	switch n.physicalType() {
	case connect.Struct:
		if n.isLeaf {
			s.absent(n, at)
		}
		for _, child := range n.children {
			s.shred(child, at)
		}
		return
	case connect.Array, connect.Map:
		s.shredItems(n, at)
		return
	case connect.Bool:
		v = parquet.BooleanValue(s.take(1)[0] != 0)
	case connect.Int64:
		v = parquet.Int64Value(s.varint())
	case connect.Float32:
		v = parquet.FloatValue(math.Float32frombits(binary.LittleEndian.Uint32(s.take(4))))
	case connect.Float64:
		v = parquet.DoubleValue(math.Float64frombits(binary.LittleEndian.Uint64(s.take(8))))
	case connect.String, connect.Bytes:
		content := s.take(int(s.varint()))
		if v = parquet.ByteArrayValue(content); n.decimal != nil {
			s.fixed = n.decimal.appendFixed(s.fixed, content)
			v = parquet.FixedLenByteArrayValue(s.fixed[len(s.fixed)-n.decimal.width:])
		}
	default:
		v = parquet.Int32Value(int32(s.varint()))
	}
	s.add(n.firstColumn, v, at)
}

func (s *shredder) shredItems(n *node, at levels) {
	count := s.varint()
	if count == 0 {
		s.absent(n, at)
		return
	}
	at.definition++
	at.lists++
	for range count {
		for _, child := range n.children {
			s.shred(child, at)
		}
		at.repetition = at.lists
	}
	s.take(1) // the empty block that ends the items
}

// absent notes in each column under n that there is nothing this deep.
func (s *shredder) absent(n *node, at levels) {
	for column := n.firstColumn; column < n.endColumn; column++ {
		s.add(column, parquet.NullValue(), at)
	}
}

func (s *shredder) add(column int, v parquet.Value, at levels) {
	s.columns[column] = append(s.columns[column], v.Level(at.repetition, at.definition, column))
}

func (s *shredder) varint() int64 {
	n, size := binary.Varint(s.row)
	s.row = s.row[size:]
	return n
}

func (s *shredder) take(n int) []byte {
	taken := s.row[:n]
	s.row = s.row[n:]
	return taken
}
