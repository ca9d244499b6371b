package main

import (
	"example.com/outside/lines"
	"github.com/sinkworker/sinkworker/connectors/plugin"
)

func main() { plugin.Serve(lines.Class()) }
