package expression

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connect/debezium"
	"github.com/sinkworker/sinkworker/internal/base/toast"
)

type root uint8

const (
	theValue root = iota
	theKey
	theHeaders
	theTopic
	thePartition
	theOffset
	theTimestamp
)

var roots = map[string]root{
	"value": theValue, "key": theKey, "headers": theHeaders,
	"topic": theTopic, "partition": thePartition, "offset": theOffset, "timestamp": theTimestamp,
}

// field is a variable and the names that follow it, as in value.buyer.name.
type field struct {
	root    root
	path    []string
	mayLack bool // the expression provides for a null, so a schema need not have the field
	asText  bool // it is a header whose other operand is text
}

func (f *field) isData() bool { return f.root <= theHeaders }

func (f *field) find(r *connect.Record) (d connect.Data, err error) {
	path := f.path
	switch {
	case f.root == theValue && len(path) > 0 && r.Value.Value.IsNull():
		return d, ErrTombstone
	case f.root == theValue:
		d = r.Value
	case f.root == theKey:
		d, err = r.Key, r.Key.CheckText("key")
	case len(path) == 0:
		return d, fault("headers has no single value")
	default:
		d, path = LastHeader(r, path[0]), path[1:]
		err = d.CheckText("header")
	}
	if err != nil {
		return d, fault(err.Error())
	}
	for _, name := range path {
		inner, found := d.Field(name)
		if !found {
			if err := f.checkAbsent(d, name); err != nil {
				return d, err
			}
		}
		d = inner
	}
	if f.asText {
		return headerText(d)
	}
	return d, nil
}

// headerText undoes the default header converter's guess that 2 is a number, or 2024-01-01 a date.
func headerText(d connect.Data) (connect.Data, error) {
	if t := d.Value.Type(); t == connect.Null || t == connect.String || t.IsNested() {
		return d, nil
	}
	text, err := d.AppendPlain(nil)
	if at, isTime := d.Time(); isTime && d.Schema != nil {
		text = at.AppendFormat(nil, headerLayouts[d.Schema.Temporal().Kind])
	}
	return connect.Data{Value: connect.BorrowedString(text)}, err
}

var headerLayouts = map[connect.TimeKind]string{connect.Date: time.DateOnly, connect.TimeOfDay: "15:04:05.000Z", connect.Timestamp: "2006-01-02T15:04:05.000Z"}

// checkAbsent keeps a misspelt name from reading as null in every record.
func (f *field) checkAbsent(holder connect.Data, name string) error {
	switch t := holder.Value.Type(); {
	case t == connect.Struct && !f.mayLack:
		return faultf("the schema has no field %.200q: if only some schemas have it, follow it with ?? nil", name)
	case t == connect.Null && !f.mayLack:
		return faultf("field %.200q is looked for in a null: write ?. before it", name)
	case t != connect.Null && t != connect.Struct && t != connect.Map:
		return faultf("field %.200q is looked for in %s", name, t)
	}
	for pairs := holder.Value.Items(); holder.Schema == nil && len(pairs) > 0 && !f.mayLack; pairs = pairs[2:] {
		if strings.EqualFold(pairs[0].Text(), name) {
			return faultf("the object has field %.200q only in another case", name)
		}
	}
	return nil
}

// LastHeader returns the last header of that name, or a null.
func LastHeader(r *connect.Record, name string) connect.Data {
	for _, h := range slices.Backward(r.Headers) {
		if h.Key == name {
			return h.Data
		}
	}
	return connect.Data{}
}

func (p *Program) read(args ...any) (any, error) {
	f, r := args[0].(*field), p.record
	p.reads++
	switch {
	case f.root == theTopic:
		return r.Topic, nil
	case f.root == thePartition:
		return int(r.Origin.Index), nil
	case f.root == theOffset:
		return int(r.Offset), nil
	case f.root == theTimestamp && r.Timestamp == connect.NoTimestamp:
		return nil, nil
	case f.root == theTimestamp:
		return int(r.Timestamp), nil
	case f.root == theHeaders && len(f.path) == 0:
		headers := make(map[string]any, len(r.Headers))
		for _, h := range r.Headers {
			headers[h.Key] = p.fromData(h.Data)
		}
		return headers, p.charge(0)
	}
	d, err := f.find(r)
	if err != nil {
		return nil, err
	}
	if toast.Default.Matches(d.Value) {
		p.unchanged++
	}
	return p.fromData(d), p.charge(0)
}

// fromData returns d in the types of the language, and counts the work.
func (p *Program) fromData(d connect.Data) any {
	p.work++
	d = debezium.AsDecimal(d)
	v := d.Value
	if kind := d.Schema.Temporal().Kind; kind == connect.Timestamp || kind == connect.Date || v.Type() == connect.Instant {
		if at, ok := d.Time(); ok {
			return at
		}
	}
	switch v.Type() {
	case connect.Null:
		return nil
	case connect.Bool:
		return v.Bool()
	case connect.String:
		return v.Text()
	case connect.Float32:
		asWritten, _ := strconv.ParseFloat(strconv.FormatFloat(v.Float(), 'g', -1, 32), 64) // so that 0.1 equals 0.1
		return asWritten
	case connect.Float64:
		if v.IsRounded() {
			if n, err := decimal.NewFromString(v.Digits()); err == nil {
				return exact{n: n}
			}
		}
		return v.Float()
	case connect.Bytes:
		if scale, isDecimal := d.Schema.Scale(); isDecimal {
			return exact{n: decimal.NewFromBigInt(connect.Unscaled(v), int32(-scale))}
		}
		return v.Bytes()
	case connect.Array, connect.Map, connect.Struct:
		return p.fromNested(d)
	}
	return int(v.Int())
}

func (p *Program) fromNested(d connect.Data) any {
	items := d.Value.Items()
	var key, item *connect.Schema
	if d.Schema != nil {
		key, item = d.Schema.Key, d.Schema.Item
	}
	if d.Value.Type() == connect.Array {
		array := make([]any, len(items))
		for i, v := range items {
			array[i] = p.fromData(connect.Data{Schema: item, Value: v})
		}
		return array
	}
	object := make(map[string]any, len(items))
	for i, v := range items {
		if d.Value.Type() == connect.Struct {
			object[d.Schema.Fields[i].Name] = p.fromData(connect.Data{Schema: d.Schema.Fields[i].Schema, Value: v})
		} else if i%2 == 1 {
			name, _ := connect.Data{Schema: key, Value: items[i-1]}.AppendPlain(nil) // a converter's values fit their schemas
			object[string(name)] = p.fromData(connect.Data{Schema: item, Value: v})
		}
	}
	return object
}
