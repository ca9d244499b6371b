package converters

import (
	"context"
	"errors"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/jsonconv"
	"github.com/sinkworker/sinkworker/internal/records/converters/registry"
)

func extJSONClass(pool *registry.Pool) class {
	return class{
		Name: "io.apicurio.registry.utils.converter.ExtJsonConverter",
		Help: "Reads JSON, with Connect's schemas from an Apicurio Registry.",
		Keys: registry.ApicurioKeys(),
		New: func(cfg *connect.Config) (connect.Converter, error) {
			return pool.NewApicurioConverter(cfg, true, func(source registry.Source) (registry.Decoder, error) {
				json := jsonconv.Class()
				converter, problems := json.Build(map[string]string{"schema.content": source.Text})
				if len(problems) > 0 { // as they are, they would blame the config
					return nil, errors.New(problems[0].Message)
				}
				return extJSON{converter}, nil
			}), nil
		},
	}
}

type extJSON struct{ connect.Converter }

func (d extJSON) Decode(arena *connect.Arena, m registry.Message) (connect.Data, error) {
	return d.Convert(context.Background(), arena, &connect.Encoded{Bytes: m.Payload}) // it waits for nothing
}
