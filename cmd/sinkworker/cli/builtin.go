package cli

import (
	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/elasticsearch"
	"github.com/sinkworker/sinkworker/connectors/file"
	"github.com/sinkworker/sinkworker/connectors/http"
	"github.com/sinkworker/sinkworker/connectors/s3"
	"github.com/sinkworker/sinkworker/connectors/sql"
	"github.com/sinkworker/sinkworker/internal/records/converters"
	"github.com/sinkworker/sinkworker/internal/records/transforms"
)

// builtIn returns the classes that every build has.
func builtIn() *connect.Registry {
	registry := new(connect.Registry)
	for _, register := range []func(*connect.Registry){
		file.Register,
		sql.Register,
		s3.Register,
		elasticsearch.Register,
		http.Register,

		converters.Register,
		transforms.Register,
	} {
		register(registry)
	}
	return registry
}
