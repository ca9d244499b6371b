package avro

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/java/tostring"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
	"github.com/sinkworker/sinkworker/internal/records/converters/registry"
)

// longTimes are the logical types of a long that Connect has no type for.
var longTimes = map[string]connect.Temporal{
	"time-micros":            {Kind: connect.TimeOfDay, Unit: time.Microsecond, WallClock: true},
	"timestamp-micros":       {Kind: connect.Timestamp, Unit: time.Microsecond},
	"timestamp-nanos":        {Kind: connect.Timestamp, Unit: time.Nanosecond},
	"local-timestamp-millis": {Kind: connect.Timestamp, Unit: time.Millisecond, WallClock: true},
	"local-timestamp-micros": {Kind: connect.Timestamp, Unit: time.Microsecond, WallClock: true},
	"local-timestamp-nanos":  {Kind: connect.Timestamp, Unit: time.Nanosecond, WallClock: true},
}

// applyLogicalType gives n the name that carries its meaning. Other logical
// types, such as uuid, stay the primitives that hold them.
func applyLogicalType(n *node, schema connect.Value) {
	narrow := decode.Member(schema, "connect.type").Text()
	switch logical := strings.ToLower(decode.Member(schema, "logicalType").Text()); {
	case logical == "decimal" && (n.kind == bytesKind || n.kind == fixedKind):
		n.typ = decode.NewDecimal(int(decode.Member(schema, "scale").Int()))
		const unstated = 64 // what Confluent's converter writes for no precision
		if precision := decode.Member(schema, "precision").Int(); precision != 0 && precision != unstated {
			n.typ.SetParameter("connect.decimal.precision", strconv.FormatInt(precision, 10))
		}
	case logical == "timestamp-millis" && n.kind == longKind:
		n.typ = decode.Logical(connect.TimestampName)
	case n.kind == longKind:
		n.typ.Head.Name = longTimes[logical].SchemaName()
	case n.kind != intKind:
	case logical == "date":
		n.typ = decode.Logical(connect.DateName)
	case logical == "time-millis":
		n.typ = decode.Logical(connect.TimeName)
	case narrow == "int8":
		n.typ.Head.Type = connect.Int8
	case narrow == "int16":
		n.typ.Head.Type = connect.Int16
	}
}

// annotate applies the names, and the connect.* properties in which a source
// connector's converter left what Avro has no place for.
func (p *parser) annotate(n *node, schema connect.Value) error {
	head := &n.typ.Head
	if n.kind == recordKind || n.kind == enumKind || n.kind == fixedKind {
		head.Name = cmp.Or(head.Name, n.name)
	}
	head.Name = cmp.Or(decode.Member(schema, "connect.name").Text(), head.Name)
	if strings.HasPrefix(head.Name, namespace+"ConnectDefault") {
		head.Name = ""
	}
	head.Version = cmp.Or(int(decode.Member(schema, "connect.version").Int()), head.Version)

	if p.discardDocs {
		head.Doc = decode.Member(schema, "doc").Text()
	}
	if p.discardDocs || p.metadata {
		head.Doc = cmp.Or(head.Doc, decode.Member(schema, "connect.doc").Text())
	}
	for name, value := range decode.Members(schema) {
		if strings.HasPrefix(name, "avro") {
			n.typ.SetParameter(name, string(tostring.Append(nil, connect.Data{Value: value})))
		}
	}
	head.Default, _ = defaultValue(n, decode.Member(schema, "connect.default")) // an invalid one is none
	if p.metadata || head.Name == connect.DecimalName {
		return n.typ.SetParameters(decode.Member(schema, "connect.parameters"))
	}
	return nil
}

func (p *parser) noteDoc(t *decode.Type, parameter string, schema connect.Value) {
	if doc := decode.Member(schema, "doc"); p.metadata && !p.discardDocs && doc.Type() == connect.String {
		t.SetParameter(namespace+parameter, doc.Text())
	}
}

func (p *parser) describeEnum(n *node, schema connect.Value) error {
	parameter := namespace + "Enum"
	if p.sumTypes {
		parameter = registry.EnumParameter
	}
	n.typ.SetParameter(parameter, n.name)
	for i, symbol := range n.symbols {
		if symbol.Type() != connect.String {
			return fmt.Errorf("a symbol of %.200s is not a string", n.name)
		}
		value := symbol.Text()
		if p.sumTypes {
			value = strconv.Itoa(i)
		}
		n.typ.SetParameter(parameter+"."+symbol.Text(), value)
	}
	p.noteDoc(n.typ, "enum.doc."+shortName(n.name), schema)
	if fallback := decode.Member(schema, "default").Text(); fallback != "" && p.metadata && !p.discardDocs {
		n.typ.SetParameter(namespace+"enum.default."+shortName(n.name), fallback)
	}
	return nil
}

// addField gives a field's type what the field says of it. As in Confluent's
// converter, a union takes no default from its field, so its nulls stay null.
func (p *parser) addField(record *decode.Record, name string, n *node, field connect.Value) error {
	t := n.typ
	own := func() *decode.Type {
		if t == n.typ {
			t = t.Copy()
		}
		return t
	}
	if v, ok := defaultValue(n, decode.Member(field, "default")); ok && !v.IsNull() && n.kind < choiceKind {
		if t.Head.Default.IsNull() && p.metadata && !p.discardDocs {
			own().SetParameter(namespace+"field.default", "true")
		}
		own().Head.Default = v
	}
	if doc := decode.Member(field, "doc").Text(); doc != "" && p.discardDocs {
		own().Head.Doc = doc
	}
	if parameters := decode.Member(field, "connect.parameters"); p.metadata && !parameters.IsNull() {
		if err := own().SetParameters(parameters); err != nil {
			return err
		}
	}
	return record.Add(name, t)
}

// defaultValue converts a default from its JSON, if it fits the type.
func defaultValue(n *node, v connect.Value) (connect.Value, bool) {
	head := &n.typ.Head
	switch {
	case v.IsNull():
		return v, head.Optional
	case n.kind == choiceKind:
		for _, branch := range n.children {
			if converted, ok := defaultValue(branch, v); ok {
				return converted, true
			}
		}
	case head.Type.IsInteger() && v.Type() == connect.Int64:
		converted, err := decode.Int(head, v.Int())
		return converted, err == nil
	case n.kind == floatKind && (v.Type().IsFloat() || v.Type().IsInteger()):
		return connect.Float32Value(float32(v.Float() + float64(v.Int()))), true
	case n.kind == doubleKind && (v.Type().IsFloat() || v.Type().IsInteger()):
		return connect.Float64Value(v.Float() + float64(v.Int())), true
	case head.Type == connect.Bytes && v.Type() == connect.String:
		return bytesDefault(head, v.Text())
	case n.kind == recordKind && v.Type() == connect.Map && n.children != nil: // nil while its fields are parsed
		return recordDefault(n, v)
	case n.kind == arrayKind && v.Type() == connect.Array, n.kind == mapKind && v.Type() == connect.Map:
		return collectionDefault(n, v)
	case head.Type == v.Type() && !v.Type().IsNested() && n.kind != nullKind:
		return v, true
	}
	return connect.Value{}, false
}

func bytesDefault(head *connect.Schema, latin1 string) (connect.Value, bool) {
	var b []byte
	for _, r := range latin1 {
		b = append(b, byte(r))
	}
	if head.Name == connect.DecimalName {
		v, err := decode.Decimal(b)
		return v, err == nil
	}
	return connect.BytesValue(b), true
}

func recordDefault(n *node, object connect.Value) (connect.Value, bool) {
	if len(object.Items()) != 2*len(n.children) {
		return connect.Value{}, false
	}
	values := make([]connect.Value, len(n.children))
	for name, member := range decode.Members(object) {
		i, ok := n.typ.Record.Index(name), false
		if i >= 0 {
			values[i], ok = defaultValue(n.children[i], member)
		}
		if !ok {
			return connect.Value{}, false
		}
	}
	return connect.StructValue(values), true
}

func collectionDefault(n *node, v connect.Value) (connect.Value, bool) {
	items := make([]connect.Value, len(v.Items()))
	for i, item := range v.Items() {
		ok := true
		if n.kind == arrayKind || i%2 == 1 {
			item, ok = defaultValue(n.children[0], item)
		}
		if items[i] = item; !ok {
			return connect.Value{}, false
		}
	}
	if n.kind == mapKind {
		return connect.MapValue(items), true
	}
	return connect.ArrayValue(items), true
}
