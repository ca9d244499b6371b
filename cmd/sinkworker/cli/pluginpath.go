package cli

import (
	"context"
	"log/slog"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin"
)

// withPlugins returns the registry with the sinks of the plugins in the folders.
// A plugin can't replace a class that is compiled in.
func withPlugins(ctx context.Context, compiled *connect.Registry, folders []string, log *slog.Logger) *connect.Registry {
	registry := *compiled
	registry.Sinks = slices.Clone(compiled.Sinks)
	taken := func(name string) bool {
		return slices.ContainsFunc(compiled.Sinks, func(c *connect.Class[connect.Sink]) bool {
			return c.Name == name || slices.Contains(c.Aliases, name)
		})
	}
	for _, class := range plugin.Discover(ctx, folders, log) {
		if taken(class.Name) || slices.ContainsFunc(class.Aliases, taken) {
			log.Warn("skipping a plugin's class, since one of its name is compiled in", "class", class.Name)
			continue
		}
		registry.Sinks.Add(class)
	}
	return &registry
}
