package converters

import (
	"strconv"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
)

const (
	timeLayout      = "15:04:05.000Z"
	timestampLayout = time.DateOnly + "T" + timeLayout
)

func (c *headerConverter) scalar(token string) (connect.Data, bool) {
	switch token {
	case "null":
		return connect.Data{}, true
	case "true", "false":
		return c.primitive(connect.BoolValue(token == "true")), true
	}
	if token == "" || token[0]-'0' > 9 && token[0] != '-' {
		return connect.Data{}, false
	}
	if d, ok := c.temporal(token); ok {
		return d, true
	}
	d, ok := c.number(token)
	if ok {
		c.printed, _ = d.AppendPlain(c.printed[:0]) // only a struct can fail
	}
	return d, ok && string(c.printed) == token
}

func (c *headerConverter) temporal(token string) (connect.Data, bool) {
	if len(token) > len(timestampLayout)+2 {
		return connect.Data{}, false
	}
	token = strings.ReplaceAll(token, `\:`, ":") // as Connect writes a time
	var layout string
	switch {
	case len(token) == len(time.DateOnly) && token[4] == '-':
		layout = time.DateOnly
	case len(token) == len(timeLayout) && token[2] == ':' && token[8] == '.':
		layout = timeLayout
	case len(token) == len(timestampLayout) && token[10] == 'T' && token[19] == '.':
		layout = timestampLayout
	default:
		return connect.Data{}, false
	}
	t, err := time.Parse(layout, token)
	switch layout {
	case time.DateOnly:
		return connect.Data{Schema: c.date, Value: connect.Int32Value(int32(t.UnixMilli() / decode.MillisPerDay))}, err == nil
	case timeLayout:
		sinceMidnight := t.Sub(t.Truncate(24 * time.Hour))
		return connect.Data{Schema: c.time, Value: connect.Int32Value(int32(sinceMidnight.Milliseconds()))}, err == nil
	default:
		return connect.Data{Schema: c.timestamp, Value: connect.Int64Value(t.UnixMilli())}, err == nil
	}
}

// number takes the narrowest type that keeps every digit.
func (c *headerConverter) number(token string) (connect.Data, bool) {
	number, ok := decode.ParseNumber(token)
	if !ok || max(number.Scale, -number.Scale) > decode.MaxNumberLength { // such as the hexadecimal ID 12e45678
		return connect.Data{}, false
	}
	if n, ok := number.Int64(0); ok {
		t := connect.Int8
		for limit := int64(1 << 7); t < connect.Int64 && (n < -limit || n >= limit); limit *= 2 * limit {
			t++
		}
		return c.primitive(connect.IntValue(t, n)), true
	}
	if number.Scale != 0 {
		if f, err := strconv.ParseFloat(token, 64); err == nil && connect.Float64Value(f).WithDigits(token).Digits() == "" {
			if short, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'e', -1, 32), 64); short == f {
				return c.primitive(connect.Float32Value(float32(f))), true
			}
			return c.primitive(connect.Float64Value(f)), true
		}
	}
	v, err := number.Decimal(c.Arena, number.Scale)
	return connect.Data{Schema: connect.Intern(decode.NewDecimal(number.Scale).Head), Value: v}, err == nil
}

// widen returns a number as the wider type t, if it is written the same.
func widen(v connect.Value, t connect.Type) (connect.Value, bool) {
	switch {
	case v.Type() == t:
		return v, true
	case t.IsInteger():
		return connect.IntValue(t, v.Int()), true
	case v.Type() == connect.Float32: // by its digits, so that 0.1 stays 0.1
		f, err := strconv.ParseFloat(strconv.FormatFloat(v.Float(), 'e', -1, 32), 64)
		return connect.Float64Value(f), err == nil
	default:
		return v, false
	}
}
