package format

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// The names that Confluent's converter gives to what Connect leaves unnamed.
const (
	avroDefaultName = "io.confluent.connect.avro.ConnectDefault"
	avroEntryName   = "io.confluent.connect.avro.MapEntry"
)

var avroUnits = map[time.Duration]string{time.Millisecond: "millis", time.Microsecond: "micros", time.Nanosecond: "nanos"}

type jsonObject = map[string]any

// avroSchemas turns one layout into its Avro schema, as JSON values.
type avroSchemas struct {
	metadata bool
	names    nameSet
	defined  map[*connect.Schema]string
}

func newAvroSchemas(metadata bool) *avroSchemas {
	return &avroSchemas{metadata: metadata, names: make(nameSet), defined: make(map[*connect.Schema]string)}
}

func (a *avroSchemas) of(n *node) any {
	if n.nullable {
		return []any{"null", a.required(n)}
	}
	return a.required(n)
}

func (a *avroSchemas) required(n *node) any {
	// A name without a namespace can't be referred to from inside one.
	if name := a.defined[n.Schema]; strings.Contains(name, ".") && !n.rescaled {
		return name
	}
	var schema jsonObject
	switch n.Type {
	case connect.Struct:
		names := make([]string, len(n.Fields))
		for i, field := range n.Fields {
			names[i] = field.Name
		}
		var fullName string
		if schema, fullName = a.record(cmp.Or(n.Name, avroDefaultName), names, n.children); !n.rescaled {
			a.defined[n.Schema] = fullName
		}
	case connect.Array:
		schema = jsonObject{"type": "array", "items": a.of(n.children[0])}
	case connect.Map:
		if key := n.children[0]; key.Type == connect.String && !key.nullable {
			schema = jsonObject{"type": "map", "values": a.of(n.children[1])}
		} else {
			entry, _ := a.record(avroEntryName, []string{"key", "value"}, n.children)
			schema = jsonObject{"type": "array", "items": entry}
		}
	default:
		schema = avroPrimitive(n)
	}
	if a.metadata {
		addConnectMetadata(schema, n)
	}
	if len(schema) == 1 {
		return schema["type"]
	}
	return schema
}

func (a *avroSchemas) record(name string, fieldNames []string, children []*node) (_ jsonObject, fullName string) {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		parts[i] = avroName(part)
	}
	switch last := &parts[len(parts)-1]; *last {
	case "null", "boolean", "int", "long", "float", "double", "bytes", "string":
		*last += "_"
	}
	fullName = a.names.unique(strings.Join(parts, "."))

	// Names that are valid as they are come first, so that they never change.
	taken := make(nameSet)
	for _, name := range fieldNames {
		if avroName(name) == name {
			taken[name] = 1
		}
	}
	fields := make([]jsonObject, len(children))
	for i, child := range children {
		name := avroName(fieldNames[i])
		if name != fieldNames[i] {
			name = taken.unique(name)
		}
		fields[i] = jsonObject{"name": name, "type": a.of(child)}
		if value, ok := avroDefault(child); ok {
			fields[i]["default"] = value
		}
	}
	dot := strings.LastIndexByte(fullName, '.')
	return jsonObject{"type": "record", "namespace": fullName[:max(dot, 0)], "name": fullName[dot+1:], "fields": fields}, fullName
}

func avroPrimitive(n *node) jsonObject {
	switch t := n.physicalType(); {
	case n.decimal != nil:
		return jsonObject{"type": "bytes", "logicalType": "decimal", "precision": n.decimal.precision, "scale": n.decimal.scale}
	case n.time.Kind == connect.Date:
		return jsonObject{"type": "int", "logicalType": "date"}
	case n.time.Kind == connect.TimeOfDay && t == connect.Int32:
		return jsonObject{"type": "int", "logicalType": "time-millis"}
	case n.time.Kind == connect.TimeOfDay && n.time.Unit == time.Microsecond: // Avro has none finer
		return jsonObject{"type": "long", "logicalType": "time-micros"}
	case n.time.Kind == connect.Timestamp && n.time.WallClock:
		return jsonObject{"type": "long", "logicalType": "local-timestamp-" + avroUnits[n.time.Unit]}
	case n.time.Kind == connect.Timestamp:
		return jsonObject{"type": "long", "logicalType": "timestamp-" + avroUnits[n.time.Unit]}
	case t == connect.Int8 || t == connect.Int16:
		return jsonObject{"type": "int", "connect.type": strings.ToLower(t.String())}
	case t == connect.Int32:
		return jsonObject{"type": "int"}
	case t == connect.Int64:
		return jsonObject{"type": "long"}
	case t == connect.Float32:
		return jsonObject{"type": "float"}
	case t == connect.Float64:
		return jsonObject{"type": "double"}
	default:
		return jsonObject{"type": strings.ToLower(t.String())}
	}
}

func addConnectMetadata(schema jsonObject, n *node) {
	if t := n.time; n.rescaled && t.Kind != connect.NoTime {
		t.WallClock = t.WallClock || t.Kind == connect.TimeOfDay // only Debezium names finer times of day
		schema["connect.name"] = t.SchemaName()
	} else if n.Name != "" && n.Name != unknownName {
		schema["connect.name"] = n.Name
	}
	if n.Version > 0 {
		schema["connect.version"] = n.Version
	}
	if n.Doc != "" {
		schema["connect.doc"] = n.Doc
	}
	if len(n.Parameters) > 0 && (n.decimal == nil || n.decimal.factor == nil) {
		schema["connect.parameters"] = n.Parameters
	}
}

// avroDefault returns a field's default: null if it is optional, else its own
// if that is a boolean, a number or a string.
func avroDefault(n *node) (any, bool) {
	switch v := n.Default; {
	case n.nullable:
		return nil, true
	case n.rescaled:
		return nil, false
	case v.Type() == connect.Bool:
		return v.Bool(), true
	case v.Type().IsInteger():
		return v.Int(), true
	case v.Type().IsFloat():
		return v.Float(), !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0)
	default:
		return v.Text(), v.Type() == connect.String
	}
}

// avroName replaces what Avro does not allow in a name with underscores.
func avroName(name string) string {
	name = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, name)
	if name == "" || name[0] <= '9' {
		return "_" + name
	}
	return name
}

// nameSet holds the names in use, each with the last number tried after it.
type nameSet map[string]int

func (s nameSet) unique(name string) string {
	candidate := name
	for s[candidate] > 0 {
		s[name]++
		candidate = name + strconv.Itoa(s[name])
	}
	s[candidate] = 1
	return candidate
}
