package format

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	parquetformat "github.com/parquet-go/parquet-go/format"
	"github.com/twmb/avro/ocf"

	"github.com/sinkworker/sinkworker/connect"
)

// A record's schema in an object depends on the records that came before it. So the
// rows that are read leave out what widening changes: null fields, the order of
// fields, the type of a number, the unit of a time, and a value's turning into JSON text.

func readAvro(object io.Reader, yield func([]byte)) error {
	reader, err := ocf.NewReader(bufio.NewReader(object))
	if err != nil {
		return err
	}
	defer reader.Close()
	for text := []byte{}; ; yield(text) {
		var row any
		if err := reader.Decode(&row); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		text = appendCanonical(text[:0], row)
	}
}

func appendCanonical(dst []byte, value any) []byte {
	switch v := value.(type) {
	case map[string]any:
		dst = append(dst, '{')
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if v[name] != nil {
				dst = append(appendCanonical(appendSized(dst, []byte(name)), v[name]), ',')
			}
		}
		return append(dst, '}')
	case []any:
		dst = append(dst, '[')
		for _, item := range v {
			dst = append(appendCanonical(dst, item), ',')
		}
		return append(dst, ']')
	case string:
		return appendCanonicalText(dst, v)
	case json.Number:
		if f, err := v.Float64(); err == nil && strconv.FormatFloat(f, 'g', -1, 64) == v.String() {
			return appendCanonical(dst, f)
		}
		return append(dst, v...)
	case []byte:
		return appendSized(dst, v)
	case float64:
		return strconv.AppendFloat(dst, v, 'f', -1, 64)
	case float32:
		return appendCanonical(dst, float64(v))
	case *big.Rat:
		return append(dst, v.RatString()...)
	case time.Time:
		return v.UTC().AppendFormat(dst, time.RFC3339Nano)
	}
	return fmt.Append(dst, value)
}

func appendCanonicalText(dst []byte, text string) []byte {
	if text != "" && strings.IndexByte(`"{[tf-0123456789`, text[0]) >= 0 && json.Valid([]byte(text)) {
		var value any
		decoder := json.NewDecoder(strings.NewReader(text))
		if decoder.UseNumber(); decoder.Decode(&value) == nil {
			return appendCanonical(dst, value)
		}
	}
	return appendSized(append(dst, '"'), []byte(text))
}

// parquetColumn is a leaf of a file's schema, and its values in one row.
type parquetColumn struct {
	path    string
	logical parquetformat.LogicalTypeValue
	count   int
	text    []byte
}

func readParquet(object *io.SectionReader, yield func([]byte)) error {
	file, err := parquet.OpenFile(object, object.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return err
	}
	var columns []*parquetColumn
	for _, path := range file.Schema().Columns() {
		leaf, _ := file.Schema().Lookup(path...)
		column := &parquetColumn{path: strings.Join(path, "\x00")}
		if logical := leaf.Node.Type().LogicalType(); logical != nil {
			column.logical = logical.Value
		}
		columns = append(columns, column)
	}
	byPath := slices.SortedFunc(slices.Values(columns), func(a, b *parquetColumn) int { return strings.Compare(a.path, b.path) })
	reader := parquet.NewReader(file)
	defer reader.Close()
	rows, text := make([]parquet.Row, 64), []byte{}
	for {
		n, err := reader.ReadRows(rows)
		for _, row := range rows[:n] {
			for _, v := range row {
				columns[v.Column()].add(v)
			}
			text = text[:0]
			for _, c := range byPath {
				if len(c.text) > 0 {
					text = appendSized(append(text, c.path...), c.text)
				}
				c.count, c.text = 0, c.text[:0]
			}
			yield(text)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (c *parquetColumn) add(v parquet.Value) {
	if c.count++; v.IsNull() {
		return
	}
	c.text = strconv.AppendInt(append(c.text, byte(v.RepetitionLevel())), int64(c.count), 10)
	c.text = append(c.text, ':')
	switch logical := c.logical.(type) {
	case *parquetformat.StringType:
		c.text = appendCanonicalText(c.text, connect.BorrowedString(v.ByteArray()).Text())
	case *parquetformat.DecimalType:
		c.text = appendCanonical(c.text, ratOf(v.Bytes(), logical.Scale))
	case *parquetformat.TimestampType:
		c.text = appendTicks(c.text, v.Int64(), logical.Unit.Value.Duration())
	case *parquetformat.TimeType:
		c.text = appendTicks(c.text, v.Int64(), logical.Unit.Value.Duration())
	default:
		c.addPlain(v)
	}
}

func (c *parquetColumn) addPlain(v parquet.Value) {
	switch v.Kind() {
	case parquet.Double:
		c.text = appendCanonical(c.text, v.Double())
	case parquet.Float:
		c.text = appendCanonical(c.text, v.Float())
	case parquet.Int32:
		c.text = strconv.AppendInt(c.text, int64(v.Int32()), 10)
	case parquet.Int64:
		c.text = strconv.AppendInt(c.text, v.Int64(), 10)
	case parquet.Boolean:
		c.text = strconv.AppendBool(c.text, v.Boolean())
	default:
		c.text = appendSized(c.text, v.Bytes())
	}
}

// appendTicks writes seconds and nanoseconds, whatever the unit.
func appendTicks(dst []byte, ticks int64, unit time.Duration) []byte {
	perSecond := int64(time.Second / unit)
	return fmt.Appendf(dst, "%d %d", ticks/perSecond, ticks%perSecond*int64(unit))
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
