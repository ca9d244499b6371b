package format

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/sinkworker/sinkworker/connect"
)

// The limits of an Avro or Parquet schema.
const (
	maxDepth = 64
	maxNodes = 10_000
)

var (
	errTooDeep = fmt.Errorf("it is nested more than %d deep", maxDepth)
	errTooWide = fmt.Errorf("its schema has more than %d fields", maxNodes)
)

// node is a schema laid out for Avro's binary encoding, and for Parquet's columns.
type node struct {
	*connect.Schema

	nullable bool
	ifNull   connect.Value
	decimal  *decimal
	time     connect.Temporal                // as it is written
	rescaled bool                            // it, or a node under it, has another unit than its schema's
	children []*node                         // a struct's fields, an array's item, or a map's key and value
	dress    func(parquet.Node) parquet.Node // see [Column]; nil outside a [Table]

	// The leaves under the node are the columns from firstColumn up to endColumn.
	firstColumn, endColumn int
	isLeaf                 bool // a struct with no columns under it is one too

	// Only the root has these.
	fingerprint []byte
	units       map[int]time.Duration // by column; see [unitError]
}

type layoutBuilder struct {
	format         *Format
	units          map[int]time.Duration
	nodes, columns int
}

func (f *Format) newLayout(s *connect.Schema, units map[int]time.Duration) (*node, error) {
	root, err := (&layoutBuilder{format: f, units: units}).build(s, 0)
	if err != nil {
		return nil, err
	}
	if f.Kind == Parquet {
		root.nullable = false
	}
	digest := sha256.New()
	root.describe(digest)
	root.fingerprint, root.units = digest.Sum(nil), units
	return root, nil
}

func (b *layoutBuilder) build(s *connect.Schema, depth int) (*node, error) {
	if b.nodes++; b.nodes > maxNodes {
		return nil, errTooWide
	}
	if depth > maxDepth {
		return nil, errTooDeep
	}
	n := &node{Schema: s, nullable: s.Optional, time: timeOf(s), firstColumn: b.columns}
	if unit, changed := b.units[b.columns]; changed && n.time.Kind != connect.NoTime {
		n.setUnit(unit)
	}
	if b.format.ReplaceNulls || !s.Optional {
		n.ifNull = s.Default
	}
	var children []*connect.Schema
	switch s.Type {
	case connect.Struct:
		for _, field := range s.Fields {
			children = append(children, field.Schema)
		}
	case connect.Array:
		children = append(children, s.Item)
	case connect.Map:
		children = append(children, s.Key, s.Item)
	case connect.Bytes:
		var err error
		if n.decimal, err = decimalOf(s, b.format.Kind); err != nil {
			return nil, err
		}
	}
	for _, schema := range children {
		if schema == nil {
			return nil, fmt.Errorf("the schema of a %s lacks that of its items", s.Type)
		}
		child, err := b.build(schema, depth+1)
		if err != nil {
			return nil, err
		}
		if s.Type == connect.Struct && s.Name == "" && schema.Name == unknownName {
			// Readers unite a column that is missing with one of any type.
			b.columns, child.endColumn = child.firstColumn, child.firstColumn
		}
		n.children, n.rescaled = append(n.children, child), n.rescaled || child.rescaled
	}
	if n.isLeaf = b.columns == n.firstColumn; n.isLeaf {
		b.columns++
	}
	n.endColumn = b.columns
	return n, nil
}

func (n *node) describe(w io.Writer) {
	_, _ = fmt.Fprintf(w, "%d %t %q %q (", n.Type, n.nullable, n.Name, n.Parameters) // w is a hash
	if n.rescaled {
		_, _ = fmt.Fprint(w, n.time.Unit)
	}
	for i, child := range n.children {
		if n.Type == connect.Struct {
			_, _ = fmt.Fprintf(w, "%q", n.Fields[i].Name)
		}
		child.describe(w)
	}
	_, _ = io.WriteString(w, ")")
}

// append appends v in Avro's binary encoding. An optional value is a union of
// null and its type. A map encodes like an array of key and value.
func (n *node) append(dst []byte, v connect.Value) (_ []byte, err error) {
	if v.IsNull() {
		if v = n.ifNull; v.IsNull() {
			if !n.nullable {
				return nil, errors.New("it is null, which its schema does not allow")
			}
			return append(dst, 0), nil
		}
	}
	if v.Type() != n.Type {
		return nil, fmt.Errorf("it is of type %s where its schema says %s", v.Type(), n.Type)
	}
	if n.nullable {
		dst = append(dst, 2)
	}
	switch n.Type {
	case connect.Bool:
		if v.Bool() {
			return append(dst, 1), nil
		}
		return append(dst, 0), nil
	case connect.Float32:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Float()))), nil
	case connect.Float64:
		if v.IsRounded() {
			return nil, errors.New("a double would change the number: make the field a Decimal or a string")
		}
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float())), nil
	case connect.String, connect.Bytes:
		if n.decimal != nil {
			if v, err = n.decimal.check(v); err != nil {
				return nil, err
			}
		}
		return appendSized(dst, v.Bytes()), nil
	case connect.Struct:
		return n.appendFields(dst, v.Items())
	case connect.Array, connect.Map:
		items := v.Items()
		if len(items) > 0 {
			dst = binary.AppendVarint(dst, int64(len(items)/len(n.children)))
		}
		for i, item := range items {
			if dst, err = n.children[i%len(n.children)].append(dst, item); err != nil {
				return nil, fmt.Errorf("item %d: %w", i/len(n.children), err)
			}
		}
		return append(dst, 0), nil
	default:
		if n.time.Kind != connect.NoTime {
			return n.appendTime(dst, v)
		}
		return binary.AppendVarint(dst, v.Int()), nil
	}
}

func (n *node) appendFields(dst []byte, values []connect.Value) (_ []byte, err error) {
	if len(values) != len(n.children) {
		return nil, fmt.Errorf("it has %d fields where its schema has %d", len(values), len(n.children))
	}
	for i, child := range n.children {
		if dst, err = child.append(dst, values[i]); err != nil {
			return nil, fmt.Errorf("field %.80q: %w", n.Fields[i].Name, err)
		}
	}
	return dst, nil
}

func appendSized(dst, content []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(content))), content...)
}

// rowReader reads back the rows of [Encoder.appendTyped].
type rowReader struct {
	in   *bufio.Reader
	size int64 // of all rows
	head [4]byte
}

// readBlock replaces block with whole rows, without their lengths, of about
// the given size together. It reads no rows at the end.
func (r *rowReader) readBlock(block []byte, size int) (_ []byte, rows int, err error) {
	for block = block[:0]; len(block)+rows < size; rows++ {
		if _, err := io.ReadFull(r.in, r.head[:]); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, 0, err
		}
		start, n := len(block), int(binary.LittleEndian.Uint32(r.head[:]))
		block = slices.Grow(block, n)[:start+n]
		if _, err := io.ReadFull(r.in, block[start:]); err != nil {
			return nil, 0, err
		}
	}
	return block, rows, nil
}
