package expression

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/sinkworker/sinkworker/connect"
)

// toValue returns a result as schemaless data.
func (p *Program) toValue(result any) (connect.Value, error) {
	if err := p.charge(1); err != nil {
		return connect.Value{}, err
	}
	switch v := result.(type) {
	case nil:
		return connect.Value{}, nil
	case bool:
		return connect.BoolValue(v), nil
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return connect.Value{}, fault("the result is infinite or NaN")
		}
		return connect.Float64Value(v), nil
	case string:
		if !utf8.ValidString(v) {
			return connect.Value{}, fault("the result is not valid text")
		}
		return connect.StringValue(v), p.charge(len(v) / 16)
	case []byte:
		return connect.BytesValue(v), nil
	case time.Time:
		return connect.InstantValue(v.UnixMilli()).WithNanos(v.Nanosecond() % int(time.Millisecond)), nil
	case exact:
		if v.isTooLong() {
			return connect.Value{}, errTooLong
		}
		return connect.Float64Value(v.n.InexactFloat64()).WithDigits(v.n.String()), nil
	case map[string]any:
		var pairs []any
		for _, name := range slices.Sorted(maps.Keys(v)) {
			pairs = append(pairs, name, v[name])
		}
		items, err := p.toValue(pairs)
		return connect.MapValue(items.Items()), err
	}
	if n, ok := number(result).(int); ok {
		return connect.Int64Value(int64(n)), nil
	}
	return p.toArray(result)
}

func (p *Program) toArray(result any) (_ connect.Value, err error) {
	list, isList := elements(result)
	if !isList {
		return connect.Value{}, faultf("a record can't hold the result, which is a %T", result)
	}
	items := make([]connect.Value, len(list))
	for i := 0; i < len(list) && err == nil; i++ {
		items[i], err = p.toValue(list[i])
	}
	return connect.ArrayValue(items), err
}

// typed gives a result the schema that its sample has, so that a null or a
// whole number in one record does not change the field's type.
func (p *Program) typed(result, sample any) (d connect.Data, err error) {
	kind := wider(result, sample)
	if e, isDecimal := kind.(exact); isDecimal {
		if _, wantsDouble := sample.(float64); !wantsDouble {
			return p.typedDecimal(result, e.scale())
		}
	}
	if _, isDouble := sample.(float64); isDouble && number(result) != nil {
		var fits bool
		if kind, fits = asFloat(number(result)); fits {
			result = kind
		} else if result, err = asExact(number(result)); err != nil {
			return d, err
		}
	}
	if d.Value, err = p.toValue(result); err != nil {
		return d, err
	}
	shape, _ := p.toValue(kind) // a sample that no record can hold gives no type
	switch t := shape.Type(); {
	case t == connect.Instant:
		d.Schema = p.schema(schemaKey{t, -1})
		if result != nil {
			d.Value = connect.Int64Value(d.Value.Int()).WithNanos(d.Value.Nanos())
		}
	case t != connect.Null && !t.IsNested():
		d.Schema = p.schema(schemaKey{t, -1})
	}
	return d, nil
}

func (p *Program) typedDecimal(result any, scale int32) (d connect.Data, err error) {
	if result != nil {
		e, err := asExact(result)
		if err != nil {
			return d, err
		}
		scale = max(scale, e.scale())
		d.Value = connect.DecimalValue(e.n.Shift(scale).BigInt())
	}
	d.Schema = p.schema(schemaKey{connect.Bytes, scale})
	return d, nil
}

// schemaKey has a scale only for a Decimal, and else -1.
type schemaKey struct {
	kind  connect.Type
	scale int32
}

func (p *Program) schema(key schemaKey) *connect.Schema {
	if p.lastSchema != nil && key == p.lastKey {
		return p.lastSchema
	}
	s := connect.Schema{Type: key.kind, Optional: true}
	if key.kind == connect.Instant {
		s.Type, s.Name, s.Version = connect.Int64, connect.TimestampName, 1
	} else if key.scale >= 0 {
		s.Name, s.Version, s.Parameters = connect.DecimalName, 1, map[string]string{"scale": strconv.Itoa(int(key.scale))}
	}
	p.lastKey, p.lastSchema = key, connect.Intern(s)
	return p.lastSchema
}

// wider returns whichever of two values has the type that holds both, and else a.
func wider(a, b any) any {
	if a == nil || width(a) > 0 && width(b) > width(a) {
		return b
	}
	return a
}

func width(v any) int {
	switch n := v.(type) {
	case int:
		return 1
	case float64:
		return 2
	case exact:
		return 3 + int(n.scale())
	}
	return 0
}
