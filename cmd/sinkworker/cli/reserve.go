package cli

import (
	"os"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/reserved"
)

// reserveOwnFiles keeps connectors away from what the worker's config names.
// Connectors' files and providers' secrets are reserved where they are read.
func (s *setup) reserveOwnFiles(pluginFolders []string) {
	state := reserved.Kind{Name: "the worker's state directory", Private: true}
	state.Add(s.stateDir, "connectors.json*", "broker", "members", "workers")
	reserved.Kind{Name: "the worker's config", Private: true}.Add(s.file.Path)
	for _, folder := range pluginFolders {
		reserved.Kind{Name: "the worker's plugins"}.Add(folder, "sinkworker-plugin-*")
	}
	if program, err := os.Executable(); err == nil {
		reserved.Kind{Name: "the worker's program"}.Add(program)
	}
	for key, value := range s.props {
		named := reserved.Kind{Name: "the worker's " + key, Private: true}
		switch {
		case strings.HasSuffix(key, "truststore.location"):
			named.Private = false
			named.Add(strings.TrimSpace(value))
		case strings.HasSuffix(key, "keystore.location"), key == "rest.basic.auth.file":
			named.Add(strings.TrimSpace(value))
		case key == "broker.log.dirs", key == "broker.log.dir":
			for _, folder := range (connect.Keys{{Name: key}}).Parse(s.props).List(key) {
				named.Add(folder)
			}
		}
	}
}
