package elasticsearch

import (
	"encoding/json"
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
)

// maxMappedFields is far above the 1,000 that a server allows by default.
const maxMappedFields = 50_000

// mapping is a field's entry in an index's mapping, or the whole of it.
type mapping struct {
	Type        string              `json:"type,omitempty"`
	Properties  map[string]*mapping `json:"properties,omitempty"`
	Fields      map[string]*mapping `json:"fields,omitempty"`
	IgnoreAbove int                 `json:"ignore_above,omitempty"`
	NullValue   json.RawMessage     `json:"null_value,omitempty"`
}

var fieldTypes = map[connect.Type]string{
	connect.Bool: "boolean", connect.Int8: "byte", connect.Int16: "short", connect.Int32: "integer", connect.Int64: "long",
	connect.Float32: "float", connect.Float64: "double", connect.String: "text", connect.Bytes: "binary",
}

// mappingFor returns the mapping for documents of a schema.
func (s *settings) mappingFor(schema *connect.Schema) ([]byte, error) {
	budget := maxMappedFields
	root := s.mapField(schema, &budget)
	if budget < 0 {
		return nil, fmt.Errorf("its schema has more than %d fields", maxMappedFields)
	}
	if s.streams {
		delete(root.Properties, s.timeField) // the stream's template has made it a date
	}
	return json.Marshal(mapping{Properties: root.Properties})
}

func (s *settings) mapField(schema *connect.Schema, budget *int) *mapping {
	m := &mapping{Type: fieldTypes[schema.Type]}
	if *budget--; *budget < 0 {
		return m
	}
	switch _, isDecimal := schema.Scale(); {
	case isDecimal:
		m.Type = "double"
	case schema.Name == connect.DateName || schema.Name == connect.TimeName || schema.Name == connect.TimestampName:
		m.Type = "date"
	case schema.Type == connect.Array:
		return s.mapField(schema.Item, budget)
	case schema.Type == connect.Map && s.isObject(schema):
		return &mapping{Type: "object"}
	case schema.Type == connect.Map:
		return &mapping{Properties: map[string]*mapping{"key": s.mapField(schema.Key, budget), "value": s.mapField(schema.Item, budget)}}
	case schema.Type == connect.Struct:
		m.Type, m.Properties = "object", make(map[string]*mapping, len(schema.Fields))
		for _, field := range schema.Fields {
			m.Properties[field.Name] = s.mapField(field.Schema, budget)
		}
		return m
	case schema.Type == connect.String:
		m.Fields = map[string]*mapping{"keyword": {Type: "keyword", IgnoreAbove: 256}}
		return m
	case schema.Type == connect.Bytes:
		return m
	}
	if s.nullIsDefault && !schema.Default.IsNull() {
		m.NullValue, _ = connect.Data{Schema: schema, Value: schema.Default}.AppendJSON(nil, connect.JSONOptions{NumericDecimals: true}) // a scalar always fits
	}
	return m
}

// isObject reports whether a map is written as an object, and not as a list of entries.
func (s *settings) isObject(schema *connect.Schema) bool {
	return s.compactMaps && schema.Key.Type == connect.String
}
