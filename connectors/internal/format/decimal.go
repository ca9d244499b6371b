package format

import (
	"cmp"
	"fmt"
	"math/big"
	"strconv"

	"github.com/sinkworker/sinkworker/connect"
)

// A Connect decimal need not state its precision, but Avro and Parquet must.
const (
	precisionParameter = "connect.decimal.precision"
	avroPrecision      = 64 // as Confluent's converter has it
	parquetPrecision   = 38 // the most that Spark, Trino and DuckDB read as a decimal
	maxPrecision       = 1000
)

// decimal is a decimal type that Avro and Parquet allow: 0 <= scale <= precision.
type decimal struct {
	precision, scale int
	width            int      // the bytes that hold any value
	limit            *big.Int // 10 to the power of the precision
	factor           *big.Int // turns a negative scale into 0; else nil
}

// decimalOf returns nil for a schema that is not a decimal.
func decimalOf(s *connect.Schema, kind Kind) (*decimal, error) {
	scale, ok := s.Scale()
	if !ok {
		return nil, nil
	}
	fallback := avroPrecision
	if kind == Parquet {
		fallback = parquetPrecision
	}
	stated, _ := strconv.Atoi(s.Parameters[precisionParameter]) // 0 if there is none
	if stated > maxPrecision || scale > maxPrecision || scale < -maxPrecision {
		return nil, fmt.Errorf("a decimal's precision or scale is beyond %d", maxPrecision)
	}
	d := &decimal{precision: max(cmp.Or(max(stated, 0), fallback), scale), scale: scale}
	if scale < 0 {
		d.scale, d.factor = 0, powerOfTen(-scale)
		if stated > 0 {
			d.precision -= scale
		}
	}
	d.limit = powerOfTen(d.precision)
	d.width = d.limit.BitLen()/8 + 1
	return d, nil
}

func powerOfTen(n int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

// check returns the value at the type's scale, in at most its width.
func (d *decimal) check(v connect.Value) (connect.Value, error) {
	if size := len(v.Bytes()); d.factor == nil && size > 0 && size < d.width {
		return v, nil
	}
	unscaled := connect.Unscaled(v)
	if d.factor != nil {
		unscaled.Mul(unscaled, d.factor)
	}
	if unscaled.CmpAbs(d.limit) >= 0 {
		return v, fmt.Errorf("the decimal has more than %d digits: state its precision in the schema parameter %s",
			d.precision, precisionParameter)
	}
	return connect.DecimalValue(unscaled), nil
}

// appendFixed appends a checked value, sign-extended to the type's width.
func (d *decimal) appendFixed(dst, value []byte) []byte {
	sign := byte(int8(value[0]) >> 7)
	for range d.width - len(value) {
		dst = append(dst, sign)
	}
	return append(dst, value...)
}
