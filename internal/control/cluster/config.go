package cluster

import (
	"cmp"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
)

const (
	groupKey       = "group.id"
	configTopicKey = "config.storage.topic"
	statusTopicKey = "status.storage.topic"
	configCopies   = "config.storage.replication.factor"
	statusCopies   = "status.storage.replication.factor"
	sessionKey     = "session.timeout.ms"
	heartbeatKey   = "heartbeat.interval.ms"
)

// Keys are the worker's keys that this package reads.
var Keys = connect.Keys{
	{Name: groupKey, Type: connect.StringKey, Help: "With " + configTopicKey + ", makes this worker part of the cluster of that name."},
	{Name: configTopicKey, Type: connect.StringKey,
		Help: "The compacted topic that holds a cluster's connectors. It is created if it is missing."},
	{Name: statusTopicKey, Type: connect.StringKey,
		Help: "The compacted topic that holds their status. The default is the config topic's name and -status."},
	{Name: configCopies, Type: connect.IntKey, Default: "3", Range: connect.Between(-1, 32767),
		Help: "The config topic's replication factor. Unset, a cluster too small for 3 gets the broker's default."},
	{Name: statusCopies, Type: connect.IntKey, Default: "3", Range: connect.Between(-1, 32767), Help: "The same for the status topic."},
	{Name: "config.storage.*", Type: connect.StringKey, Help: "A topic config for creating the config topic, such as min.insync.replicas."},
	{Name: "status.storage.*", Type: connect.StringKey, Help: "The same for the status topic."},
	{Name: "status.storage.partitions", Type: connect.IntKey, Effect: connect.Ignored, Help: "One partition is used."},
	{Name: sessionKey, Type: connect.IntKey, Default: "10000", Range: connect.AtLeast(100),
		Help: "How long a silent worker keeps its tasks. The consumers' session follows it unless it is set."},
	{Name: heartbeatKey, Type: connect.IntKey, Default: "1000", Range: connect.AtLeast(10),
		Help: "The time between a worker's heartbeats. The consumers' follows it unless it is set."},
	{Name: "client.id", Type: connect.StringKey, Help: "The name of the cluster's own clients in the broker's logs and quotas."},
}.With(kafka.Ignored(
	"connect.protocol", "inter.worker.*", "rebalance.timeout.ms", "scheduled.rebalance.max.delay.ms",
	"worker.sync.timeout.ms", "worker.unsync.backoff.ms",
)...)

// Config is a worker's part in a cluster, or its lack of one.
type Config struct {
	group              string // empty for a standalone worker
	configs, statuses  topicSpec
	session, heartbeat time.Duration
	clientID           string
}

type topicSpec struct {
	key, name string
	kafka.NewTopic
}

// Configure checks the worker's properties, and connects to nothing.
func Configure(props map[string]string) (*Config, connect.Problems) {
	cfg := Keys.Parse(props)
	switch hasGroup, hasTopic := cfg.IsSet(groupKey), cfg.IsSet(configTopicKey); {
	case hasGroup && !hasTopic:
		cfg.Warnf(groupKey, "without %s this worker runs standalone; each connector's consumer group is connect-<name>", configTopicKey)
		return &Config{}, cfg.Problems()
	case hasTopic && !hasGroup:
		cfg.Errorf(groupKey, "it is required with %s: name the cluster", configTopicKey)
	case !hasGroup:
		return &Config{}, cfg.Problems()
	}

	c := &Config{
		group: cfg.String(groupKey), clientID: cfg.String("client.id"),
		session: cfg.Millis(sessionKey), heartbeat: cfg.Millis(heartbeatKey),
	}
	c.configs = topicSpecOf(cfg, configTopicKey, configCopies, "")
	c.statuses = topicSpecOf(cfg, statusTopicKey, statusCopies, c.configs.name+"-status")
	if c.statuses.name == c.configs.name {
		cfg.Errorf(statusTopicKey, "it must differ from %s", configTopicKey)
	}
	if !cfg.IsSet(heartbeatKey) {
		c.heartbeat = min(c.heartbeat, c.session/3)
	} else if c.heartbeat >= c.session {
		cfg.Errorf(heartbeatKey, "it must be lower than %s, which is %d", sessionKey, cfg.Int(sessionKey))
	}
	if strings.TrimSpace(props[kafka.BootstrapKey]) == "" {
		cfg.Warnf(groupKey, "the cluster lives on this worker's embedded broker, so it stops when this worker does")
	}
	return c, cfg.Problems()
}

func topicSpecOf(cfg *connect.Config, key, copiesKey, defaultName string) topicSpec {
	spec := topicSpec{key: key, name: cmp.Or(cfg.String(key), defaultName)}
	if !kafka.IsTopicName(spec.name) {
		cfg.Errorf(key, "%.300q %s", spec.name, kafka.NotTopicName)
	}
	if cfg.Int(copiesKey) == 0 {
		cfg.Errorf(copiesKey, "it must be at least 1, or -1 for the broker's default")
	}
	// Small segments are compacted soon, which keeps a worker's start quick.
	spec.Preferred = map[string]string{"segment.bytes": strconv.Itoa(16 << 20)}
	spec.Configs = cfg.WithPrefix(strings.TrimSuffix(key, "topic"))
	for _, notConfig := range []string{"topic", "partitions", "replication.factor"} {
		delete(spec.Configs, notConfig)
	}
	spec.Configs["cleanup.policy"] = "compact"
	spec.Copies, spec.CopiesAreSet = int16(cfg.Int(copiesKey)), cfg.IsSet(copiesKey)
	return spec
}

// Standalone reports whether the worker is on its own.
func (c *Config) Standalone() bool { return c.group == "" }

// WithConsumerDefaults returns the worker's properties, in which a cluster's
// consumers keep its session: a dead worker's partitions are then free as soon
// as its tasks are.
func (c *Config) WithConsumerDefaults(props map[string]string) map[string]string {
	const session, heartbeat = "consumer." + sessionKey, "consumer." + heartbeatKey
	if c.Standalone() || strings.TrimSpace(props[session]) != "" {
		return props
	}
	props = maps.Clone(props)
	props[session] = strconv.FormatInt(c.session.Milliseconds(), 10)
	props[heartbeat] = cmp.Or(strings.TrimSpace(props[heartbeat]), strconv.FormatInt(c.heartbeat.Milliseconds(), 10))
	return props
}

// workerSession ends a little before the consumers' session. A task's successor
// then joins its group while the dead member is still in it, and so avoids the
// seconds that a broker makes an empty group wait.
func (c *Config) workerSession() time.Duration {
	const brokersMinimum = 6 * time.Second
	return max(c.session-min(2*c.heartbeat, (c.session-c.heartbeat)/4), min(c.session, brokersMinimum))
}
