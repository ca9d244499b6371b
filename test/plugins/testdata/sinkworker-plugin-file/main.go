// Sinkworker-plugin-file is the built-in file sink as a plugin, of class "file-plugin".
package main

import (
	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/file"
	"github.com/sinkworker/sinkworker/connectors/plugin"
)

func main() {
	var registry connect.Registry
	file.Register(&registry)
	class := *registry.Sinks[0]
	class.Name, class.Aliases = "file-plugin", nil
	plugin.Serve(class)
}
