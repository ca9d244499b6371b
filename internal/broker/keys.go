package broker

import (
	"math"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/broker/commitlog"
	"github.com/sinkworker/sinkworker/internal/net/tlsconfig"
)

const (
	keyPrefix      = "broker."
	listenerPrefix = "broker.listener.name."

	keyListeners   = "broker.listeners"
	keyAdvertised  = "broker.advertised.listeners"
	keyProtocolMap = "broker.listener.security.protocol.map"
	keyAuthorizer  = "broker.authorizer.class.name"
	keySuperUsers  = "broker.super.users"

	keyLogDirs          = "broker.log.dirs"
	keyAutoCreate       = "broker.auto.create.topics.enable"
	keyPartitions       = "broker.num.partitions"
	keyRetentionMs      = "broker.log.retention.ms"
	keyRetentionMinutes = "broker.log.retention.minutes"
	keyRetentionHours   = "broker.log.retention.hours"
	keyRetentionBytes   = "broker.log.retention.bytes"
	keyRetentionCheck   = "broker.log.retention.check.interval.ms"
	keySegmentBytes     = "broker.log.segment.bytes"
	keyCleanupPolicy    = "broker.log.cleanup.policy"
	keyMessageBytes     = "broker.message.max.bytes"
	keyOffsetsRetention = "broker.offsets.retention.minutes"
	keyMinSession       = "broker.group.min.session.timeout.ms"
	keyMaxSession       = "broker.group.max.session.timeout.ms"

	keyRequestBytes     = "broker.socket.request.max.bytes"
	keyMaxConnections   = "broker.max.connections"
	keyMaxPerAddress    = "broker.max.connections.per.ip"
	keyIdleTimeout      = "broker.connections.max.idle.ms"
	keyHandshakeTimeout = "broker.socket.connection.setup.timeout.ms"

	// These follow either keyPrefix or one listener's prefix.
	keyMechanisms   = "sasl.enabled.mechanisms"
	keyBuilder      = "principal.builder.class"
	keyMappingRules = "ssl.principal.mapping.rules"
	keyClientAuth   = "ssl.client.auth"

	standardAuthorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
	aclAuthorizer      = "kafka.security.authorizer.AclAuthorizer"
	kafkaBuilder       = "org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder"
)

// Keys are the worker's keys that configure the embedded broker. Behind
// "broker." they have the names of Kafka's server.properties.
var Keys = slices.Concat(networkKeys(), securityKeys(keyPrefix), authorizerKeys(), logKeys(), clusterKeys())

func networkKeys() connect.Keys {
	return connect.Keys{
		{Name: keyListeners, Type: connect.StringKey, Default: "PLAINTEXT://127.0.0.1:9092,PLAINTEXT://[::1]:9092",
			Help: "Where the broker listens, as NAME://host:port. An IPv4 and an IPv6 address may share a port. The default skips an IP family that the host lacks."},
		{Name: keyAdvertised, Type: connect.StringKey,
			Help: "The address that each listener's clients are told to use; without one, the address that they connected to. Required with 0.0.0.0."},
		{Name: keyProtocolMap, Type: connect.StringKey, Default: "PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL",
			Help: "The security protocol of each listener name, as NAME:PROTOCOL."},
		{Name: listenerPrefix + "*", Type: connect.PasswordKey,
			Help: "`<name>.` and any ssl.*, sasl.* or principal.builder.class key sets it for one listener. `<name>.<mechanism>.sasl.jaas.config` lists a listener's users as user_NAME=\"password\"."},
		{Name: keyRequestBytes, Type: connect.IntKey, Default: "104857600", Range: connect.Between(1024, requestMemory),
			Help: "The largest produce request. A larger one closes the connection."},
		{Name: keyMaxConnections, Type: connect.IntKey, Default: "1000", Range: connect.AtLeast(1),
			Help: "The most connections on all listeners together. The worker's own do not count."},
		{Name: keyMaxPerAddress, Type: connect.IntKey, Default: "1000", Range: connect.AtLeast(1),
			Help: "The most connections from one IP address."},
		{Name: keyIdleTimeout, Type: connect.LongKey, Default: "600000", Range: connect.AtLeast(1),
			Help: "How long a connection may stay silent before it is closed."},
		{Name: keyHandshakeTimeout, Type: connect.LongKey, Default: "10000", Range: connect.AtLeast(1),
			Help: "How long a client has for its TLS handshake and its authentication together."},
	}
}

// securityKeys are the keys that can be set for all listeners or for one.
func securityKeys(prefix string) connect.Keys {
	keys := connect.Keys{
		{Name: keyBuilder, Type: connect.ClassKey, Default: "default",
			Help: "What makes a connection's principal: `default` (Kafka's rules), `listener` (the same behind the listener's name, as in User:CLIENT/alice), or a builder that a custom build registers."},
		{Name: keyMechanisms, Type: connect.ListKey, Choices: []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"},
			Help: "The SASL mechanisms on offer. Unset means those for which the listener has users."},
		{Name: keyClientAuth, Type: connect.StringKey, Default: "none", Choices: []string{"none", "requested", "required"},
			Help: "Whether clients show a certificate. As in Kafka, a SASL_SSL listener heeds only its own setting."},
		{Name: keyMappingRules, Type: connect.StringKey, Default: "DEFAULT",
			Help: "Rules that turn the subject of a client's certificate into its principal's name."},
		{Name: "sasl.jaas.config", Type: connect.PasswordKey, Effect: connect.Ignored,
			Help: "As in Kafka, users belong in broker.listener.name.<name>.<mechanism>.sasl.jaas.config."},
		{Name: "sasl.server.callback.handler.class", Type: connect.ClassKey, Effect: connect.Refused, Help: "Java classes cannot be loaded."},
	}
	for i := range keys {
		keys[i].Name = prefix + keys[i].Name
	}
	return tlsconfig.ServerKeys(prefix).With(keys...)
}

func authorizerKeys() connect.Keys {
	return connect.Keys{
		{Name: keyAuthorizer, Type: connect.ClassKey, Choices: []string{standardAuthorizer, aclAuthorizer},
			Help: "Either of Kafka's authorizers turns ACLs on; what no ACL allows is then denied. Unset allows everything."},
		{Name: keySuperUsers, Type: connect.StringKey,
			Help: "The principals that ACLs do not apply to, separated by semicolons: User:admin;User:CN=ops,O=Example."},
		{Name: "broker.allow.everyone.if.no.acl.found", Type: connect.BoolKey, Default: "false", Effect: connect.Refused,
			Help: "Add an ACL for the principal User:* instead."},
	}
}

func logKeys() connect.Keys {
	return connect.Keys{
		{Name: keyLogDirs, Aliases: []string{"broker.log.dir"}, Type: connect.ListKey,
			Help: "The one directory that holds the broker's data. Unset means a directory in state.dir."},
		{Name: keyAutoCreate, Type: connect.BoolKey, Default: "true", Help: "Whether a topic is created when a client first asks for it."},
		{Name: keyPartitions, Type: connect.IntKey, Default: "1", Range: connect.Between(1, maxPartitions),
			Help: "The partitions of a topic that is created without a count."},
		{Name: keyRetentionMs, Type: connect.LongKey, Range: connect.AtLeast(-1),
			Help: "How long records are kept after they arrive, read or not; -1 means for ever. It overrides the minutes and the hours."},
		{Name: keyRetentionMinutes, Type: connect.IntKey, Range: connect.AtLeast(-1), Help: "The same in minutes. It overrides the hours."},
		{Name: keyRetentionHours, Type: connect.IntKey, Range: connect.AtLeast(-1),
			Help: "The same in hours. With none of the three, records are kept for 168 hours, and then until every connector has read them."},
		{Name: keyRetentionBytes, Type: connect.LongKey, Default: "-1", Range: connect.AtLeast(-1),
			Help: "The size of a partition above which its oldest segments are deleted; -1 means no limit."},
		{Name: keyRetentionCheck, Type: connect.LongKey, Default: "300000", Range: connect.AtLeast(10), Help: "How often retention is applied."},
		{Name: keySegmentBytes, Type: connect.IntKey, Default: "16777216", Range: connect.AtLeast(minSegmentBytes),
			Help: "The size of a partition's files. Disk space is freed a file at a time."},
		{Name: "broker.log.flush.interval.messages", Type: connect.LongKey, Effect: connect.Ignored, Help: "Every write is synced before it is acknowledged."},
		{Name: keyMessageBytes, Type: connect.IntKey, Default: "1048588", Range: connect.Between(1, commitlog.MaxBatchBytes),
			Help: "The largest batch of records, after compression."},
		{Name: "broker.log.message.timestamp.type", Type: connect.StringKey, Default: "CreateTime", Effect: connect.Refused,
			Help: "Records keep their producer's timestamps."},
		{Name: keyCleanupPolicy, Type: connect.ListKey, Default: "delete", Choices: []string{"delete", "compact"},
			Help: "The cleanup.policy of a topic that sets none: `delete`, `compact` or both."},
		{Name: "broker.delete.topic.enable", Type: connect.BoolKey, Default: "true", Effect: connect.Refused,
			Help: "Use ACLs to keep topics from being deleted."},
		{Name: keyOffsetsRetention, Type: connect.IntKey, Range: connect.Between(1, math.MaxInt32),
			Help: "How long the offsets of a group without members are kept. Unset means until the group is deleted, so that a stopped connector keeps its place."},
		{Name: keyMinSession, Type: connect.IntKey, Default: "6000", Range: connect.AtLeast(1), Help: "The shortest session timeout that a consumer may ask for."},
		{Name: keyMaxSession, Type: connect.IntKey, Default: "1800000", Range: connect.AtLeast(1), Help: "The longest session timeout that a consumer may ask for."},
	}
}

// clusterKeys are found in most server.properties and mean nothing on one node.
func clusterKeys() connect.Keys {
	var keys connect.Keys
	for _, name := range []string{
		"node.id", "process.roles", "controller.*", "inter.broker.*", "security.inter.broker.protocol",
		"sasl.mechanism.inter.broker.protocol", "default.replication.factor", "min.insync.replicas",
		"offsets.topic.*", "transaction.state.log.*",
	} {
		keys = append(keys, connect.Key{Name: keyPrefix + name, Type: connect.StringKey, Effect: connect.Ignored, Help: "The embedded broker is one node."})
	}
	return keys
}
