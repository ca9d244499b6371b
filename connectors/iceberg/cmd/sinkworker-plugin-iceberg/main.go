// Sinkworker-plugin-iceberg serves the Iceberg sink to a worker. Build it in
// connectors/iceberg, which is a module of its own:
//
//	go build -o ../../plugins/ ./cmd/sinkworker-plugin-iceberg
package main

import (
	"github.com/sinkworker/sinkworker/connectors/iceberg"
	"github.com/sinkworker/sinkworker/connectors/plugin"
)

func main() { plugin.Serve(iceberg.Classes()...) }
