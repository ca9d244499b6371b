package pipeline

import "github.com/sinkworker/sinkworker/connect"

const (
	stringConverter = "org.apache.kafka.connect.storage.StringConverter"
	jsonConverter   = "org.apache.kafka.connect.json.JsonConverter"
	headerConverter = "org.apache.kafka.connect.storage.SimpleHeaderConverter"
)

// WorkerKeys choose the converters of connectors that name none.
var WorkerKeys = connect.Keys{
	{Name: "key.converter", Type: connect.ClassKey, Default: stringConverter, Help: "The class that decodes record keys."},
	{Name: "key.converter.*", Type: connect.StringKey, Help: "The settings of the key converter."},
	{
		Name: "value.converter", Type: connect.ClassKey, Default: jsonConverter,
		Help: "The class that decodes record values. If it is unset, they are JSON without schemas.",
	},
	{Name: "value.converter.*", Type: connect.StringKey, Help: "The settings of the value converter."},
	{Name: "header.converter", Type: connect.ClassKey, Default: headerConverter, Help: "The class that decodes header values."},
	{Name: "header.converter.*", Type: connect.StringKey, Help: "The settings of the header converter."},
}

// ConnectorKeys choose a connector's own converters, transforms and predicates.
var ConnectorKeys = connect.Keys{
	{Name: "key.converter", Type: connect.ClassKey, Help: "The class that decodes record keys, in place of the worker's."},
	{Name: "key.converter.*", Type: connect.StringKey, Help: "The settings of the connector's own key converter."},
	{Name: "value.converter", Type: connect.ClassKey, Help: "The class that decodes record values, in place of the worker's."},
	{Name: "value.converter.*", Type: connect.StringKey, Help: "The settings of the connector's own value converter."},
	{Name: "header.converter", Type: connect.ClassKey, Help: "The class that decodes header values, in place of the worker's."},
	{Name: "header.converter.*", Type: connect.StringKey, Help: "The settings of the connector's own header converter."},
	{Name: "transforms", Type: connect.ListKey, Help: "The aliases of the transforms to apply, in order."},
	{
		Name: "transforms.*", Type: connect.StringKey,
		Help: "Under each alias: type, perhaps predicate and negate, and the keys of that class.",
	},
	{Name: "predicates", Type: connect.ListKey, Help: "The aliases of the predicates that transforms may name."},
	{Name: "predicates.*", Type: connect.StringKey, Help: "Under each alias: type, and the keys of that class."},
}

// The keys that the pipeline itself reads under a component's prefix.
var (
	typeKey    = connect.Key{Name: "type", Type: connect.ClassKey, Required: true, Help: "The class to use."}
	versionKey = connect.Key{
		Name: "plugin.version", Type: connect.StringKey, Effect: connect.Ignored, Help: "Each class has one version.",
	}

	converterKeys = connect.Keys{{Name: connect.ConverterTypeKey, Type: connect.StringKey}, versionKey}
	predicateKeys = connect.Keys{typeKey, versionKey}
	transformKeys = connect.Keys{
		typeKey,
		{Name: "predicate", Type: connect.StringKey, Help: "The alias of a predicate that a record must satisfy to be transformed."},
		{Name: "negate", Type: connect.BoolKey, Default: "false", Help: "Transform the records that do not satisfy the predicate."},
		versionKey,
	}
)
