package format

import (
	"errors"
	"fmt"
	"io"
	"math/big"
	"time"

	"github.com/parquet-go/parquet-go"
	parquetformat "github.com/parquet-go/parquet-go/format"
)

// readParquet puts each row together, since another object may have as JSON text what this one has in columns.
func readParquet(object *io.SectionReader, yield func([]byte)) error {
	file, err := parquet.OpenFile(object, object.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return err
	}
	var a assembler
	root := a.layOut(file.Schema(), levels{})
	reader := parquet.NewReader(file)
	defer reader.Close()
	rows, text := make([]parquet.Row, 64), []byte{}
	for {
		n, err := reader.ReadRows(rows)
		for _, row := range rows[:n] {
			row.Range(func(column int, values []parquet.Value) bool {
				a.columns[column] = values
				return true
			})
			text = appendCanonical(text[:0], withoutEnvelope(a.value(root)))
			yield(text)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// withoutEnvelope opens what a row gets when it is no struct, as when it has turned into text.
func withoutEnvelope(row any) any {
	row, _ = parsed(row)
	fields, _ := row.(map[string]any)
	for name, value := range fields {
		if name != string(Value) && value != nil {
			return row
		}
	}
	if value := fields[string(Value)]; value != nil {
		return withoutEnvelope(value)
	}
	return row
}

// assembler undoes the work of a [shredder].
type assembler struct {
	columns [][]parquet.Value // what is left of the row
}

// storedField is a node of a file's schema.
type storedField struct {
	levels
	name                   string
	isRepeated             bool
	logical                parquetformat.LogicalTypeValue
	children               []*storedField
	firstColumn, endColumn int
}

func (a *assembler) layOut(n parquet.Node, at levels) *storedField {
	f := &storedField{levels: at, firstColumn: len(a.columns)}
	if n.Leaf() {
		a.columns = append(a.columns, nil)
		if logical := n.Type().LogicalType(); logical != nil {
			f.logical = logical.Value
		}
	}
	for _, field := range n.Fields() {
		inside := at
		if !field.Required() {
			inside.definition++
		}
		if field.Repeated() {
			inside.repetition++
		}
		child := a.layOut(field, inside)
		child.name, child.isRepeated, f.children = field.Name(), field.Repeated(), append(f.children, child)
	}
	f.endColumn = len(a.columns)
	return f
}

func (a *assembler) field(f *storedField) any {
	first, items := &a.columns[f.firstColumn], []any(nil)
	if (*first)[0].DefinitionLevel() < f.definition {
		for column := f.firstColumn; column < f.endColumn; column++ {
			a.columns[column] = a.columns[column][1:]
		}
		if f.isRepeated {
			return items
		}
		return nil
	}
	if !f.isRepeated {
		return a.value(f)
	}
	for len(items) == 0 || len(*first) > 0 && (*first)[0].RepetitionLevel() == f.repetition {
		items = append(items, a.value(f))
	}
	return items
}

func (a *assembler) value(f *storedField) any {
	switch {
	case len(f.children) == 0:
		v := a.columns[f.firstColumn][0]
		a.columns[f.firstColumn] = a.columns[f.firstColumn][1:]
		return f.leaf(v)
	case len(f.children) == 1 && (f.isRepeated || f.children[0].isRepeated): // the two groups around a list's item
		return a.field(f.children[0])
	}
	fields := make(map[string]any, len(f.children))
	for _, child := range f.children {
		fields[child.name] = a.field(child)
	}
	return fields
}

func (f *storedField) leaf(v parquet.Value) any {
	switch logical := f.logical.(type) {
	case *parquetformat.StringType:
		return string(v.ByteArray())
	case *parquetformat.DecimalType:
		return ratOf(v.Bytes(), logical.Scale)
	case *parquetformat.TimestampType:
		return ticksOf(v.Int64(), logical.Unit.Value.Duration())
	case *parquetformat.TimeType:
		return ticksOf(v.Int64(), logical.Unit.Value.Duration())
	}
	switch v.Kind() {
	case parquet.Double:
		return v.Double()
	case parquet.Float:
		return v.Float()
	case parquet.Int32:
		return int64(v.Int32())
	case parquet.Int64:
		return v.Int64()
	case parquet.Boolean:
		return v.Boolean()
	}
	return v.Bytes()
}

// ticksOf gives seconds and nanoseconds, whatever the unit.
func ticksOf(ticks int64, unit time.Duration) []byte {
	perSecond := int64(time.Second / unit)
	return fmt.Appendf(nil, "%d %d", ticks/perSecond, ticks%perSecond*int64(unit))
}

// ratOf reads a decimal's digits from two's complement.
func ratOf(unscaled []byte, scale int32) *big.Rat {
	n := new(big.Int).SetBytes(unscaled)
	if len(unscaled) > 0 && unscaled[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
	}
	const maxScale = 1000 // of a file that someone else wrote
	return new(big.Rat).SetFrac(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(min(scale, maxScale))), nil))
}
