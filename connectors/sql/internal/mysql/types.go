package mysql

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/stdsql"
)

var (
	integerBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
	timeKinds   = map[string]cell.Kind{"date": cell.Date, "time": cell.Time, "datetime": cell.Timestamp, "timestamp": cell.Instant}
	otherKinds  = map[string]cell.Kind{"bit": cell.Bits, "uuid": cell.UUID}
	geometries  = []string{"geometry", "point", "linestring", "polygon", "geomcollection", "geometrycollection"}

	// year is a number, since the text '0' would be the year 2000.
	year = cell.Type{Kind: cell.Int, Size: 12, Unsigned: true}
)

// typeOf reads a column's type from the catalog, where a null is "".
func typeOf(name, sizeText, scaleText string, unsigned bool) cell.Type {
	size, _ := strconv.Atoi(sizeText)
	scale, _ := strconv.Atoi(scaleText)
	switch isFloat := name == "float" || name == "double"; {
	case name == "bigint" && unsigned:
		return cell.Unsigned64
	case integerBits[name] > 0:
		return cell.Type{Kind: cell.Int, Size: integerBits[name], Unsigned: unsigned}
	case name == "year":
		return year
	case name == "decimal", isFloat && scaleText != "": // DOUBLE(10,2) rounds as a decimal does
		return cell.Type{Kind: cell.Decimal, Size: size, Scale: scale, Unsigned: unsigned, Single: name == "float"}
	case name == "float":
		return cell.Type{Kind: cell.Float, Size: 32, Unsigned: unsigned}
	case name == "double":
		return cell.Type{Kind: cell.Float, Size: 64, Unsigned: unsigned}
	case name == "json":
		return cell.Type{Kind: cell.JSON, Doubles: true}
	case timeKinds[name] != cell.Any:
		return cell.Type{Kind: timeKinds[name], Step: cell.StepOf(size)}
	case strings.HasSuffix(name, "char"), strings.HasSuffix(name, "text"):
		return cell.Type{Kind: cell.Text, Size: size, InBytes: strings.HasSuffix(name, "text")}
	case strings.HasSuffix(name, "binary"), strings.HasSuffix(name, "blob"):
		return cell.Type{Kind: cell.Bytes, Size: size}
	case slices.Contains(geometries, strings.TrimPrefix(name, "multi")):
		return cell.Type{Kind: cell.Geometry}
	}
	return cell.Type{Kind: cmp.Or(otherKinds[name], cell.Other), Size: size}
}

const (
	maxDigits, maxScale = 65, 30
	widestDecimal       = "DECIMAL(65,30)"
	longText            = "LONGTEXT CHARACTER SET utf8mb4" // an existing table's own set may hold less

	// keyCharacters is what InnoDB's 3,072 bytes of key hold, with room for numbers.
	keyCharacters = 720
)

// typeName gives a string that is part of the key keyLength characters.
func (c *conn) typeName(column db.NewColumn, keyLength int) string {
	t := column.Type
	switch {
	case t.Kind == cell.Int:
		return map[int]string{8: "TINYINT", 16: "SMALLINT", 32: "INT", 64: "BIGINT"}[t.Size]
	case t == cell.Unsigned64:
		return "BIGINT UNSIGNED"
	case t.Kind == cell.Float && t.Size == 32:
		return "FLOAT"
	case t.Kind == cell.Decimal && t.Scale <= maxScale:
		return fmt.Sprintf("DECIMAL(%d,%d)", maxDigits, t.Scale)
	case t.Kind == cell.Bits && t.Size > 0 && t.Size <= 64:
		return fmt.Sprintf("BIT(%d)", t.Size)
	case t.Kind == cell.Bytes && column.Key:
		return fmt.Sprintf("VARBINARY(%d)", keyLength)
	}
	name, ok := map[cell.Kind]string{
		cell.Bool: "BOOLEAN", cell.Float: "DOUBLE", cell.Decimal: widestDecimal, cell.Bytes: "LONGBLOB", cell.UUID: "CHAR(36)",
		cell.JSON: "JSON", cell.Array: "JSON", cell.Geometry: "GEOMETRY", cell.Date: "DATE", cell.Time: "TIME(6)",
		cell.Timestamp: "DATETIME(6)", cell.Instant: "DATETIME(6)", // TIMESTAMP ends in 2038
	}[t.Kind]
	switch {
	case ok && (name != "JSON" && name != "GEOMETRY" || !column.Key):
		return name
	case !column.Key:
		return longText
	case c.isMariaDB: // keys that differ in case or in trailing spaces are different keys
		return fmt.Sprintf("VARCHAR(%d) COLLATE utf8mb4_nopad_bin", keyLength)
	}
	return fmt.Sprintf("VARCHAR(%d) COLLATE utf8mb4_0900_bin", keyLength)
}

func argument(f *db.Field, v connect.Value) (any, error) {
	if f.To.Kind == cell.Geometry && v.Type() == connect.Bytes { // already in MySQL's form, as a JDBC source reads it
		return v.Bytes(), nil
	} else if f.To.Kind == cell.Geometry {
		wkb, srid, err := f.Geometry(v)
		return append(binary.LittleEndian.AppendUint32(nil, srid), wkb...), err
	}
	arg, err := stdsql.Argument(&f.Binding, v)
	if err != nil {
		return nil, err
	}
	if number, ok := arg.(float64); ok && (math.IsNaN(number) || math.IsInf(number, 0)) {
		return nil, errors.New("MySQL has no NaN or infinity")
	}
	if number, _ := arg.(int64); f.To == year && number > 0 && number < 100 {
		return nil, errors.New("the year has no century, and MySQL would guess one")
	}
	if f.To.Kind == cell.Bits {
		bits, err := strconv.ParseUint(arg.(string), 2, 64)
		if err != nil {
			return nil, errors.New("MySQL holds at most 64 bits")
		}
		return bits, nil
	}
	return arg, nil
}
