package worker

import (
	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/internal/records/pipeline"
	"github.com/sinkworker/sinkworker/subscription"
)

const (
	stateDirKey      = "state.dir"
	flushIntervalKey = "offset.flush.interval.ms"
	flushTimeoutKey  = "offset.flush.timeout.ms"
	discoveryKey     = "topics.discovery.interval.ms"
	shutdownKey      = "task.shutdown.graceful.timeout.ms"
	memoryKey        = "task.memory.bytes"

	nameKey  = "name"
	classKey = "connector.class"
	tasksKey = "tasks.max"
	rateKey  = "rate.limit.records"

	toleranceKey   = "errors.tolerance"
	scopeKey       = "errors.scope"
	logErrorsKey   = "errors.log.enable"
	logMessagesKey = "errors.log.include.messages"
	retryForKey    = "errors.retry.timeout"
	retryDelayKey  = "errors.retry.delay.max.ms"
	deadTopicKey   = "errors.deadletterqueue.topic.name"
	deadCopiesKey  = "errors.deadletterqueue.topic.replication.factor"
	deadContextKey = "errors.deadletterqueue.context.headers.enable"

	maxNameLength = 1024
)

// MaxTasks is the highest tasks.max.
const MaxTasks = 1024

// Keys returns the worker's keys that this package reads.
func Keys() connect.Keys {
	return connect.Keys{
		{Name: stateDirKey, Type: connect.StringKey, Default: "./sinkworker-data",
			Help: "The directory for the embedded broker's log, the connectors made over REST, and the list of group members."},
		{Name: flushIntervalKey, Type: connect.LongKey, Default: "5000", Range: connect.AtLeast(0),
			Help: "How often sinks are flushed and offsets committed."},
		{Name: flushTimeoutKey, Type: connect.LongKey, Default: "5000", Range: connect.AtLeast(1),
			Help: "How long a commit may take. One that fails is tried again at the next interval."},
		{Name: discoveryKey, Type: connect.LongKey, Default: "1000", Range: connect.AtLeast(10),
			Help: "How often the topic listing that all connectors share is refreshed. A slow listing stretches it."},
		{Name: shutdownKey, Type: connect.LongKey, Default: "2500", Range: connect.AtLeast(0),
			Help: "How long a stop, a pause or a rebalance waits for the sink. What is not durable by then is read again later."},
		{Name: memoryKey, Type: connect.LongKey, Range: connect.Between(1<<20, 4<<30),
			Help: "About how many bytes of fetched and decompressed records each task holds. " +
				"The default is 5 MiB and 20 KiB for each partition, up to 64 MiB. Under a memory limit, many tasks get less."},
	}.With(pipeline.WorkerKeys...).With(kafka.WorkerKeys...)
}

// ConnectorKeys returns the keys that every connector has, whatever its sink.
func ConnectorKeys() connect.Keys {
	return connect.Keys{
		{Name: nameKey, Type: connect.StringKey, Required: true, Help: "The connector's name. Its consumer group is connect-<name>."},
		{Name: classKey, Type: connect.StringKey, Required: true, Help: "The sink: a short name, a plugin's name, or a vendor's Java class."},
		{Name: tasksKey, Type: connect.IntKey, Default: "1", Range: connect.Between(1, MaxTasks),
			Help: "How many tasks share the partitions."},
		{Name: rateKey, Type: connect.IntKey, Range: connect.AtLeast(1),
			Help: "The most records a second that the sink gets, over all tasks. Workers share it as they share the partitions."},
		{Name: connect.DeliveryGuaranteeKey, Type: connect.StringKey, Default: "at-least-once",
			Choices: []string{"at-least-once", "exactly-once"}, Help: "A sink that can't deliver exactly once refuses it."},
		{Name: connect.TransactionsKey, Type: connect.StringKey, Protects: true,
			Help: "Debezium's transaction topic. A SQL sink then applies whole source transactions, in the source's order and exactly once."},
	}.With(subscription.Keys()...).With(pipeline.ConnectorKeys...).With(connect.Keys{
		{Name: toleranceKey, Type: connect.StringKey, Default: "none", Choices: []string{"none", "all"},
			Help: "Whether a bad record fails the task or is skipped. An outage is always waited out."},
		{Name: scopeKey, Type: connect.StringKey, Default: "task", Choices: []string{"task", "partition"},
			Help: "Whether a record or a table that can't be written fails the task, or holds only its partitions, which are retried."},
		{Name: logErrorsKey, Type: connect.BoolKey, Default: "false", Help: "Log each bad record's place and cause."},
		{Name: logMessagesKey, Type: connect.BoolKey, Default: "false", Help: "Log the start of its key and value too, and let causes in the log and the status quote records."},
		{Name: retryForKey, Type: connect.LongKey, Default: "0", Range: connect.AtLeast(-1),
			Help: "Retries never end here. If this is above 0, an outage that lasts longer is logged as an error, not a warning."},
		{Name: retryDelayKey, Type: connect.LongKey, Default: "5000", Range: connect.AtLeast(0),
			Help: "The longest wait between retries, in milliseconds."},
		{Name: deadTopicKey, Type: connect.StringKey, Help: "The topic that bad records are copied to. It is created if it is missing."},
		{Name: deadCopiesKey, Type: connect.IntKey, Default: "3", Range: connect.Between(-1, 32767),
			Help: "Its replication factor. Unset, a cluster too small for 3 gets the broker's default."},
		{Name: deadContextKey, Type: connect.BoolKey, Default: "false", Help: "Add the __connect.errors.* headers to dead-letter records."},
		{Name: "config.action.reload", Type: connect.StringKey, Effect: connect.Ignored,
			Help: "Config providers are read when the connector starts, while it is in trouble, and at SIGHUP."},
		{Name: "tasks.max.enforce", Type: connect.BoolKey, Effect: connect.Ignored},
		{Name: "connector.plugin.version", Type: connect.StringKey, Effect: connect.Ignored},
	}...).With(kafka.ConnectorKeys...)
}
