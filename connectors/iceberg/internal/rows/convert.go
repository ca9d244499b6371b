package rows

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
)

var (
	errTooFine = errors.New("the time is finer than the column's microseconds")
	errDigits  = errors.New("the number has more digits than the column")
)

func (c *column) bind(s *connect.Schema) { c.binding = cell.Bind(s, c.binding.To, time.UTC) }

// convert returns a value that is not null as a primitive column stores it. It
// never returns another value than it was given.
func (c *Change) convert(to *column, d connect.Data) (connect.Value, error) {
	b, v := &to.binding, d.Value
	if b.Schema != d.Schema {
		to.bind(d.Schema)
	}
	kind := b.To.Kind
	switch t := v.Type(); {
	case t != to.stored.Type:
	case kind == cell.Text, kind == cell.Bool, kind == cell.Float && !v.IsRounded(), kind == cell.Int && d.Schema == nil:
		return v, nil
	}
	if kind != cell.Text && (kind == cell.Bool || v.Type() == connect.Bool) {
		return toBool(to, v)
	}

	nearest, loss := b.Nearest(v)
	if loss != cell.NoLoss {
		return v, errors.New(b.Describe(v, loss))
	}
	switch kind {
	case cell.Int:
		n, err := b.Int(nearest)
		return connect.IntValue(to.stored.Type, n), err
	case cell.Float:
		return toFloat(b, nearest)
	case cell.Decimal:
		return toDecimal(b, nearest)
	case cell.Time:
		return toTime(b, nearest)
	case cell.Date, cell.Timestamp, cell.Instant:
		return toTimestamp(b, nearest)
	}
	return c.toBytes(b, nearest)
}

func toBool(to *column, v connect.Value) (connect.Value, error) {
	truth := strings.EqualFold(v.Text(), "true")
	if v.Type() != connect.String || !truth && !strings.EqualFold(v.Text(), "false") {
		return v, fmt.Errorf("this %s value can't be stored as %s", v.Type(), to.Type)
	}
	return connect.BoolValue(truth), nil
}

func toFloat(b *cell.Binding, v connect.Value) (connect.Value, error) {
	f, err := b.Float(v)
	if b.To.Size == 64 || err != nil {
		return connect.Float64Value(f), err
	}
	if v.Type() == connect.Float64 && !floatHolds(v.Float()) {
		return v, errDigits
	}
	return connect.Float32Value(float32(f)), nil
}

// floatHolds reports whether the nearest 32-bit float is f, or prints as f does.
func floatHolds(f float64) bool {
	narrow := float64(float32(f))
	return narrow == f || math.IsNaN(f) || strconv.FormatFloat(narrow, 'e', -1, 32) == strconv.FormatFloat(f, 'e', -1, 64)
}

func toDecimal(b *cell.Binding, v connect.Value) (connect.Value, error) {
	var unscaled *big.Int
	if scale, ok := b.Schema.Scale(); ok && scale == b.To.Scale && v.Type() == connect.Bytes {
		unscaled = connect.Unscaled(v)
	} else {
		text, err := b.AppendText(nil, v)
		if err != nil {
			return v, err
		}
		exact, ok := new(big.Rat).SetString(string(text))
		if !ok || !exact.Mul(exact, new(big.Rat).SetInt(powerOfTen(b.To.Scale))).IsInt() {
			return v, errors.New("the column's decimals don't hold the number")
		}
		unscaled = exact.Num()
	}
	if unscaled.BitLen() > 3*b.To.Size && unscaled.CmpAbs(powerOfTen(b.To.Size)) >= 0 {
		return v, errDigits
	}
	return connect.DecimalValue(unscaled), nil
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func toTime(b *cell.Binding, v connect.Value) (connect.Value, error) {
	text, err := b.AppendText(nil, v)
	if err != nil {
		return v, err
	}
	t, err := time.Parse(time.DateTime, "1970-01-01 "+string(text))
	if err != nil {
		return v, errors.New("it is not a time of day")
	}
	return micros(t)
}

func toTimestamp(b *cell.Binding, v connect.Value) (connect.Value, error) {
	t, err := b.Time(v)
	switch {
	case err != nil:
		return v, err
	case b.To.Kind == cell.Date:
		return connect.Int32Value(int32(t.Unix() / (24 * 60 * 60))), nil
	}
	return micros(t)
}

func micros(t time.Time) (connect.Value, error) {
	if t.Nanosecond()%int(time.Microsecond) != 0 {
		return connect.Value{}, errTooFine
	}
	return connect.Int64Value(t.UnixMicro()), nil
}

func (c *Change) toBytes(b *cell.Binding, v connect.Value) (_ connect.Value, err error) {
	switch b.To.Kind {
	case cell.Text:
		c.scratch, err = b.AppendText(c.scratch[:0], v)
		return connect.BorrowedString(c.arena.Copy(c.scratch)), err
	case cell.UUID:
		c.scratch, err = b.AppendUUID(c.scratch[:0], v)
	default:
		if c.scratch, err = b.AppendBytes(c.scratch[:0], v); err == nil && b.To.Size > 0 && len(c.scratch) != b.To.Size {
			err = fmt.Errorf("it has %d bytes, and the column holds %d", len(c.scratch), b.To.Size)
		}
	}
	return connect.BytesValue(c.arena.Copy(c.scratch)), err
}
