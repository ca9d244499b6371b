package cli

import (
	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/broker"
	"github.com/sinkworker/sinkworker/internal/control/cluster"
	"github.com/sinkworker/sinkworker/internal/control/config"
	"github.com/sinkworker/sinkworker/internal/control/rest"
	"github.com/sinkworker/sinkworker/worker"
)

const (
	logFormatKey  = "log.format"
	logLevelKey   = "log.level"
	pluginPathKey = "plugin.path"
	stateDirKey   = "state.dir"
)

// processKeys are the worker's keys that the commands read themselves.
func processKeys() connect.Keys {
	return connect.Keys{
		{Name: logFormatKey, Type: connect.StringKey, Default: "text", Choices: []string{"text", "json"},
			Help: "The format of the log, which goes to standard error."},
		{Name: logLevelKey, Aliases: []string{"log4j.root.loglevel"}, Type: connect.StringKey, Default: "info",
			Choices: []string{"trace", "debug", "info", "warn", "error"}, Help: "The least severe level that is logged."},
		{Name: pluginPathKey, Type: connect.ListKey, Help: "Directories that hold plugin executables, each named sinkworker-plugin-*. If unset, the worker looks beside its own program, and in plugins/ there."},
	}
}

// javaKeys are found in Connect's worker files, and mean nothing here.
func javaKeys() connect.Keys {
	const offsets = "Only source connectors store offsets there; a sink's are in its consumer group."
	ignored := func(name, why string) connect.Key {
		return connect.Key{Name: name, Type: connect.StringKey, Effect: connect.Ignored, Help: why}
	}
	return connect.Keys{
		ignored("offset.storage.*", offsets),
		ignored("exactly.once.source.support", "There are no source connectors; see delivery.guarantee."),
		ignored("topic.creation.enable", "There are no source connectors."),
		ignored("topic.tracking.*", "Active topics are always tracked."),
		ignored("internal.*", "Kafka has removed the internal converters' keys."),
		ignored("plugin.discovery", "It selects how Java finds classes."),
		ignored("log4j.*", "See log.level."),
		ignored("confluent.*", "It belongs to Confluent's platform."),
	}
}

// workerKeys returns every key that a worker's config may hold.
func workerKeys() connect.Keys {
	return worker.Keys().
		With(processKeys()...).
		With(config.ProviderKeys...).
		With(rest.Keys...).
		With(cluster.Keys...).
		With(broker.Keys...).
		With(javaKeys()...)
}
