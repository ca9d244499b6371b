package connect

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// JSONOptions are the choices that JsonConverter's config gives. The zero value
// writes the payload alone, with nulls kept and decimals in base64.
type JSONOptions struct {
	NumericDecimals        bool // decimal.format=NUMERIC
	ReplaceNullWithDefault bool // replace.null.with.default
	DecimalsAsWritten      bool // a numeric decimal leaves out the zeros that [Value.Padded] noted
	Envelope               bool // schemas.enable: {"schema":...,"payload":...}
}

// AppendJSON appends d as Connect's JsonConverter writes it, as valid JSON on
// one line. Bytes are base64, NaN and the infinities are strings, an Instant is
// its milliseconds, with [Value.Nanos] as their fraction, and a Map keeps its
// order; if its keys are not strings, it is an array of pairs. A null with no
// schema gets no envelope.
//
// It fails, and returns dst as it was, if the value does not fit the schema.
func (d Data) AppendJSON(dst []byte, opts JSONOptions) ([]byte, error) {
	var out []byte
	var err error
	if opts.Envelope && (d.Schema != nil || !d.Value.IsNull()) {
		out, err = opts.appendEnvelope(dst, d)
	} else {
		out, err = opts.appendValue(dst, d.Schema, d.Value)
	}
	if err != nil {
		return dst, err
	}
	return out, nil
}

func (o JSONOptions) appendEnvelope(dst []byte, d Data) ([]byte, error) {
	dst, err := o.appendSchema(append(dst, `{"schema":`...), d.Schema)
	if err != nil {
		return nil, err
	}
	dst, err = o.appendValue(append(dst, `,"payload":`...), d.Schema, d.Value)
	return append(dst, '}'), err
}

func (o JSONOptions) appendValue(dst []byte, s *Schema, v Value) ([]byte, error) {
	if v.typ == Null && o.ReplaceNullWithDefault {
		v = s.OrDefault(v)
	}
	switch v.typ {
	case String:
		if s == written {
			return append(dst, v.Text()...), nil
		}
		return AppendJSONString(dst, v.Text()), nil
	case Int8, Int16, Int32, Int64, Instant:
		if v.ptr != nil {
			return appendFineMillis(dst, v), nil
		}
		return appendInt(dst, int64(v.word)), nil
	case Float32, Float64:
		if v.ptr != nil {
			return append(dst, v.Digits()...), nil
		}
		if f := v.Float(); math.IsNaN(f) || math.IsInf(f, 0) {
			return append(appendFloat(append(dst, '"'), v), '"'), nil
		}
		return appendFloat(dst, v), nil
	case Bool:
		return strconv.AppendBool(dst, v.word != 0), nil
	case Bytes:
		if o.NumericDecimals {
			if scale, ok := s.Scale(); ok {
				return appendDecimal(dst, v, scale, o.padding(v)), nil
			}
		}
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.Bytes()), '"'), nil
	case Array:
		_, item := s.children()
		return o.appendArray(dst, item, v.Items())
	case Map:
		return o.appendMap(dst, s, v.Items())
	case Struct:
		return o.appendStruct(dst, s, v.Items())
	default:
		return append(dst, "null"...), nil
	}
}

func (o JSONOptions) padding(v Value) int {
	if o.DecimalsAsWritten {
		return int(v.word >> lengthBits)
	}
	return 0
}

func (s *Schema) children() (key, item *Schema) {
	if s == nil {
		return nil, nil
	}
	return s.Key, s.Item
}

func (o JSONOptions) appendArray(dst []byte, item *Schema, elements []Value) (_ []byte, err error) {
	dst = append(dst, '[')
	for i, element := range elements {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = o.appendValue(dst, item, element); err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}

func (o JSONOptions) appendMap(dst []byte, s *Schema, pairs []Value) (_ []byte, err error) {
	key, item := s.children()
	if !hasStringKeys(key, pairs) {
		return o.appendPairs(dst, key, item, pairs)
	}
	dst = append(dst, '{')
	for i := 0; i+1 < len(pairs); i += 2 {
		if i > 0 {
			dst = append(dst, ',')
		}
		name := pairs[i].Text()
		if pairs[i].typ == Null {
			name = "null"
		}
		dst = append(AppendJSONString(dst, name), ':')
		if dst, err = o.appendValue(dst, item, pairs[i+1]); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

func hasStringKeys(key *Schema, pairs []Value) bool {
	if key != nil {
		return key.Type == String
	}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i].typ != String {
			return false
		}
	}
	return true
}

func (o JSONOptions) appendPairs(dst []byte, key, item *Schema, pairs []Value) (_ []byte, err error) {
	dst = append(dst, '[')
	for i := 0; i+1 < len(pairs); i += 2 {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = o.appendValue(append(dst, '['), key, pairs[i]); err != nil {
			return nil, err
		}
		if dst, err = o.appendValue(append(dst, ','), item, pairs[i+1]); err != nil {
			return nil, err
		}
		dst = append(dst, ']')
	}
	return append(dst, ']'), nil
}

func (o JSONOptions) appendStruct(dst []byte, s *Schema, values []Value) (_ []byte, err error) {
	if s == nil {
		return nil, errors.New("a struct has no schema, so its fields have no names")
	}
	if len(s.Fields) != len(values) {
		return nil, fmt.Errorf("a struct has %d fields, and its schema has %d", len(values), len(s.Fields))
	}
	dst = append(dst, '{')
	for i, field := range s.Fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(AppendJSONString(dst, field.Name), ':')
		if dst, err = o.appendValue(dst, field.Schema, values[i]); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

var jsonTypeNames = [Instant + 1]string{
	Bool: "boolean", Int8: "int8", Int16: "int16", Int32: "int32", Int64: "int64", Float32: "float",
	Float64: "double", String: "string", Bytes: "bytes", Array: "array", Map: "map", Struct: "struct",
}

func (o JSONOptions) appendSchema(dst []byte, s *Schema) (_ []byte, err error) {
	if s == nil || s == written {
		return append(dst, "null"...), nil
	}
	dst = append(append(append(dst, `{"type":"`...), jsonTypeNames[s.Type]...), '"')
	if dst, err = o.appendChildSchemas(dst, s); err != nil {
		return nil, err
	}
	dst = strconv.AppendBool(append(dst, `,"optional":`...), s.Optional)
	if s.Name != "" {
		dst = AppendJSONString(append(dst, `,"name":`...), s.Name)
	}
	if s.Version != 0 {
		dst = strconv.AppendInt(append(dst, `,"version":`...), int64(s.Version), 10)
	}
	if s.Doc != "" {
		dst = AppendJSONString(append(dst, `,"doc":`...), s.Doc)
	}
	if len(s.Parameters) > 0 {
		dst = appendParameters(append(dst, `,"parameters":`...), s.Parameters)
	}
	if !s.Default.IsNull() {
		dst, err = o.appendValue(append(dst, `,"default":`...), s, s.Default)
	}
	return append(dst, '}'), err
}

func (o JSONOptions) appendChildSchemas(dst []byte, s *Schema) (_ []byte, err error) {
	switch s.Type {
	case Array:
		return o.appendSchema(append(dst, `,"items":`...), s.Item)
	case Map:
		if dst, err = o.appendSchema(append(dst, `,"keys":`...), s.Key); err != nil {
			return nil, err
		}
		return o.appendSchema(append(dst, `,"values":`...), s.Item)
	case Struct:
		dst = append(dst, `,"fields":[`...)
		for i, field := range s.Fields {
			if field.Schema == nil {
				return nil, fmt.Errorf("field %.100q has no schema", field.Name)
			}
			if i > 0 {
				dst = append(dst, ',')
			}
			if dst, err = o.appendSchema(dst, field.Schema); err != nil {
				return nil, err
			}
			// The name goes inside the object that was just closed.
			dst = append(AppendJSONString(append(dst[:len(dst)-1], `,"field":`...), field.Name), '}')
		}
		return append(dst, ']'), nil
	default:
		return dst, nil
	}
}

func appendParameters(dst []byte, parameters map[string]string) []byte {
	names := make([]string, 0, 16)
	for name := range parameters {
		names = append(names, name)
	}
	slices.Sort(names)
	separator := byte('{')
	for _, name := range names {
		dst = append(AppendJSONString(append(dst, separator), name), ':')
		dst = AppendJSONString(dst, parameters[name])
		separator = ','
	}
	return append(dst, '}')
}
