package kafka

import (
	"maps"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka/security"
)

// BootstrapKey names the cluster. Without it, the worker uses its embedded broker.
const BootstrapKey = "bootstrap.servers"

const (
	policyKey    = "connector.client.config.override.policy"
	allowlistKey = "connector.client.config.override.allowlist"
)

// ConnectionKeys apply to every client when the worker sets them with no prefix.
var ConnectionKeys = connect.Keys{
	{Name: BootstrapKey, Type: connect.ListKey,
		Help: "Brokers to start from, as host:port. Unset starts the embedded broker and uses it."},
	{Name: "request.timeout.ms", Type: connect.IntKey, Default: "10000", Range: connect.AtLeast(0),
		Help: "How long a broker may take to answer, beyond any wait that the request asks for."},
	{Name: "metadata.max.age.ms", Type: connect.LongKey, Default: "300000", Range: connect.AtLeast(0),
		Help: "How often a client refreshes partition leaders unprompted. New topics are found without it."},
}.With(security.Keys...).With(Ignored(
	"client.dns.lookup", "connections.max.idle.ms", "enable.metrics.push", "metadata.recovery.*",
	"metric.reporters", "metrics.*", "receive.buffer.bytes", "reconnect.backoff.*", "retry.backoff.*",
	"send.buffer.bytes", "socket.connection.setup.*",
)...)

// WorkerKeys are the worker's keys that this package reads.
var WorkerKeys = ConnectionKeys.With(
	connect.Key{Name: "consumer.*", Type: connect.StringKey, Help: "A consumer key, for every task."},
	connect.Key{Name: "producer.*", Type: connect.StringKey, Help: "A producer key, for dead-letter records."},
	connect.Key{Name: "admin.*", Type: connect.StringKey, Help: "A connection key, for creating dead-letter topics."},
	connect.Key{Name: policyKey, Type: connect.ClassKey, Default: "All", Protects: true,
		Help: "Which client keys a connector may override: All, None, Principal (the credentials) or Allowlist."},
	connect.Key{Name: allowlistKey, Type: connect.ListKey,
		Help: "The client keys that the Allowlist policy lets a connector override."},
)

// ConnectorKeys are the connector's keys that this package reads.
var ConnectorKeys = connect.Keys{
	{Name: "consumer.override.*", Type: connect.StringKey, Help: "A consumer key, for this connector's tasks."},
	{Name: "producer.override.*", Type: connect.StringKey, Help: "A producer key, for this connector's dead-letter records."},
	{Name: "admin.override.*", Type: connect.StringKey, Help: "A connection key, for creating this connector's dead-letter topic."},
}

var adminKeys = ConnectionKeys.With(
	connect.Key{Name: "client.id", Type: connect.StringKey, Help: "The client's name in the broker's logs and quotas. The default is Connect's."},
	connect.Key{Name: "interceptor.classes", Type: connect.ListKey, Effect: connect.Ignored, Help: "Java interceptors do not load."},
).With(Ignored("confluent.*", "default.api.timeout.ms", "retries")...)

var producerKeys = adminKeys.With(
	connect.Key{Name: "compression.type", Type: connect.StringKey, Default: "none",
		Choices: []string{"none", "gzip", "snappy", "lz4", "zstd"}, Help: "How dead-letter records are compressed."},
	connect.Key{Name: "acks", Type: connect.StringKey, Effect: connect.Ignored, Help: "Dead-letter records always wait for all replicas."},
).With(Ignored(
	"batch.size", "buffer.memory", "delivery.timeout.ms", "enable.idempotence", "linger.ms", "max.block.ms",
	"max.in.flight.requests.per.connection", "max.request.size",
)...)

// Keys returns the keys of a role, without its prefix.
func (r Role) Keys() connect.Keys {
	switch r {
	case Consumer:
		return consumerKeys
	case Producer:
		return producerKeys
	default:
		return adminKeys
	}
}

// Ignored declares keys that only tune the Java clients.
func Ignored(names ...string) connect.Keys {
	keys := make(connect.Keys, len(names))
	for i, name := range names {
		keys[i] = connect.Key{Name: name, Type: connect.StringKey, Effect: connect.Ignored}
	}
	return keys
}

// checkOverrides holds a connector's overrides to the worker's policy.
func (s Source) checkOverrides(role Role) connect.Problems {
	written := strings.TrimSpace(s.Worker[policyKey])
	policy := strings.ToLower(written[strings.LastIndexByte(written, '.')+1:])
	var allowed []string
	switch strings.TrimSuffix(policy, "connectorclientconfigoverridepolicy") {
	case "", "all":
		return nil
	case "none":
	case "principal":
		allowed = []string{"security.protocol", "sasl.mechanism", "sasl.jaas.config"}
	case "allowlist":
		allowed = WorkerKeys.Parse(s.Worker).List(allowlistKey)
	default:
		return connect.ProblemsOf(connect.ConfigError(policyKey, "%.200q is not one of All, None, Principal, Allowlist", written))
	}
	var problems connect.Problems
	for _, name := range slices.Sorted(maps.Keys(s.Connector)) {
		if short, ok := strings.CutPrefix(name, string(role)+".override."); ok && !slices.Contains(allowed, short) {
			problems = append(problems, connect.Problem{
				Key: name, Message: "the worker's " + policyKey + " is " + written + ", which does not allow this override",
			})
		}
	}
	return problems
}
