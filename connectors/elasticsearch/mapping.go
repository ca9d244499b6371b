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

	IgnoreMalformed bool `json:"ignore_malformed,omitempty"`
}

var fieldTypes = map[connect.Type]string{
	connect.Bool: "boolean", connect.Int8: "byte", connect.Int16: "short", connect.Int32: "integer", connect.Int64: "long",
	connect.Float32: "float", connect.Float64: "double", connect.String: "text", connect.Bytes: "binary",
}

// exactly is the sub-field that finds a value by its whole text.
var exactly = map[string]*mapping{"keyword": {Type: "keyword", IgnoreAbove: 256}}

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
		m.Type, m.Fields = "double", exactly // the keyword has every digit
	case isDate(schema):
		m.Type, m.IgnoreMalformed = "date", schema.Type == connect.String // such as PostgreSQL's "infinity"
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
		m.Fields = exactly
	}
	return m
}

// isDate reports whether a field is mapped as a date. Of the times of day only Connect's is, on the epoch's date.
func isDate(schema *connect.Schema) bool {
	meaning := schema.Temporal()
	return meaning.Kind == connect.Timestamp || meaning.Kind == connect.Date && meaning.Unit > 0 || schema.Name == connect.TimeName
}

// isObject reports whether a map is written as an object, and not as a list of entries.
func (s *settings) isObject(schema *connect.Schema) bool {
	return s.compactMaps && schema.Key.Type == connect.String
}
