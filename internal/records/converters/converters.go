// Package converters holds the converters that turn a Kafka record's bytes into
// Connect's data, under the class names of Kafka Connect, Confluent and Apicurio.
// Each serves for keys, values and headers.
package converters

import (
	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/avro"
	"github.com/sinkworker/sinkworker/internal/records/converters/jsonconv"
	"github.com/sinkworker/sinkworker/internal/records/converters/jsonschema"
	"github.com/sinkworker/sinkworker/internal/records/converters/protobuf"
	"github.com/sinkworker/sinkworker/internal/records/converters/registry"
)

type class = connect.Class[connect.Converter]

// Register adds every converter to r.
func Register(r *connect.Registry) {
	pool := new(registry.Pool)
	classes := append([]class{
		jsonconv.Class(), stringClass(), bytesClass(), headerClass(),
		avro.Class(pool), protobuf.Class(pool), jsonschema.Class(pool), avro.ApicurioClass(pool), extJSONClass(pool),
	}, fixedWidthClasses()...)
	for _, c := range classes {
		c.Keys = c.Keys.With(connect.Key{
			Name: connect.ConverterTypeKey, Type: connect.StringKey, Default: "value",
			Choices: []string{"key", "value", "header"}, Help: "What is converted. The worker sets it.",
		})
		r.Converters.Add(c)
	}
}
