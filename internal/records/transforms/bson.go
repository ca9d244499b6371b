package transforms

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// bsonReader gives the values of MongoDB's Extended JSON their types.
type bsonReader struct {
	arraysAsDocuments bool
	adjustment        adjustment
}

func (b bsonReader) read(v connect.Value) (_ connect.Value, err error) {
	items := v.Items()
	switch {
	case v.Type() == connect.Int64 && v.Int() == int64(int32(v.Int())):
		return connect.Int32Value(int32(v.Int())), nil
	case !v.Type().IsNested():
		return v, nil
	case v.Type() == connect.Array:
		return b.readArray(items)
	case len(items) > 0:
		if typed, isTyped, err := readTyped(items[0].Text(), items[1], v); isTyped {
			return typed, err
		}
	}
	out := make(object, len(items))
	for i := 0; i < len(items); i += 2 {
		out[i] = connect.StringValue(b.adjustment.apply(items[i].Text(), ""))
		if out[i+1], err = b.read(items[i+1]); err != nil {
			return v, inField(items[i].Text(), err)
		}
	}
	if b.adjustment != "none" {
		if name, found := out.repeatedName(map[string]struct{}{}); found {
			return v, nameClash(name)
		}
	}
	return connect.MapValue(out), nil
}

func (b bsonReader) readArray(items []connect.Value) (connect.Value, error) {
	var out []connect.Value
	for i, item := range items {
		item, err := b.read(item)
		if err != nil {
			return item, err
		}
		if b.arraysAsDocuments {
			out = append(out, connect.StringValue("_"+strconv.Itoa(i)))
		}
		out = append(out, item)
	}
	if b.arraysAsDocuments {
		return connect.MapValue(out), nil
	}
	return connect.ArrayValue(out), nil
}

// readTyped reads an object such as {"$numberLong": "7"}, whose first member is tag: v.
func readTyped(tag string, v, whole connect.Value) (out connect.Value, isTyped bool, err error) {
	member := func(of connect.Value, name string) connect.Value {
		found, _ := of.Lookup(name)
		return found
	}
	pattern := func(regex, options connect.Value) connect.Value {
		return connect.MapValue(object{connect.StringValue("regex"), regex, connect.StringValue("options"), options})
	}
	switch tag {
	case "$oid", "$numberDecimal", "$code", "$symbol", "$uuid":
		out = v
	case "$undefined":
	case "$numberInt":
		out, err = fromText(v.Text(), connect.Int32)
	case "$numberLong":
		out, err = fromText(v.Text(), connect.Int64)
	case "$numberDouble":
		out, err = fromText(v.Text(), connect.Float64)
	case "$timestamp":
		out = connect.InstantValue(member(v, "t").Int() * 1000)
	case "$regex":
		out = pattern(v, member(whole, "$options"))
	case "$regularExpression":
		out = pattern(member(v, "pattern"), member(v, "options"))
	case "$binary":
		if v.Type() == connect.Map {
			v = member(v, "base64")
		}
		var raw []byte
		raw, err = base64.StdEncoding.DecodeString(v.Text())
		out = connect.BytesValue(raw)
	case "$date":
		if v.Type() == connect.Map {
			v, err = fromText(member(v, "$numberLong").Text(), connect.Int64)
		} else if v.Type() != connect.Int64 {
			var at time.Time
			at, err = time.Parse(time.RFC3339Nano, v.Text())
			v = connect.Int64Value(at.UnixMilli())
		}
		out = connect.InstantValue(v.Int())
	default:
		return v, false, nil
	}
	if err != nil {
		err = fmt.Errorf("its %s is invalid: %s", tag, connect.Quote("%v", err))
	}
	return out, true, err
}
