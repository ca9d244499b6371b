package kafka

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
)

const (
	resetKey     = "auto.offset.reset"
	sessionKey   = "session.timeout.ms"
	heartbeatKey = "heartbeat.interval.ms"
	assignorKey  = "partition.assignment.strategy"

	maxFetchBytes = 512 << 20
)

var consumerKeys = adminKeys.With(connect.Keys{
	{Name: "group.id", Type: connect.StringKey, Help: "The consumer group. The default is connect-<name>."},
	{Name: "group.protocol", Type: connect.StringKey, Default: "classic", Choices: []string{"classic", "consumer"},
		Help: "With consumer, the broker assigns partitions. An older broker falls back to classic."},
	{Name: assignorKey, Type: connect.ListKey,
		Help: "Kafka's assignors, by class name. The default is cooperative-sticky, then range."},
	{Name: sessionKey, Type: connect.IntKey, Default: "45000", Range: connect.AtLeast(100),
		Help: "How long a silent task keeps its partitions. In a cluster the default is the worker's session.timeout.ms."},
	{Name: heartbeatKey, Type: connect.IntKey, Default: "3000", Range: connect.AtLeast(10),
		Help: "The time between heartbeats. The default shrinks to a third of a short session."},
	{Name: "max.poll.interval.ms", Type: connect.IntKey, Default: "300000", Range: connect.AtLeast(100),
		Help: "How long a rebalance waits for a task to flush. A slow sink alone never costs a task its partitions."},
	{Name: "max.poll.records", Type: connect.IntKey, Range: connect.AtLeast(1),
		Help: "The most records in one write. Unset leaves it to the sink."},
	{Name: resetKey, Type: connect.StringKey, Default: "earliest",
		Help: "Where to read a partition with no usable offset: earliest, latest, by_duration:<ISO-8601 duration>, or none to fail."},
	{Name: "isolation.level", Type: connect.StringKey, Default: "read_uncommitted",
		Choices: []string{"read_uncommitted", "read_committed"},
		Help:    "Whether aborted transactions are read. With exactly-once delivery the default is read_committed."},
	{Name: "client.rack", Type: connect.StringKey, Help: "The rack to prefer replicas in."},
	{Name: "fetch.min.bytes", Type: connect.IntKey, Default: "1", Range: connect.AtLeast(0),
		Help: "How much a broker gathers before it answers a fetch."},
	{Name: "fetch.max.wait.ms", Type: connect.IntKey, Default: "500", Range: connect.AtLeast(0),
		Help: "How long a broker may wait for fetch.min.bytes."},
	{Name: "fetch.max.bytes", Type: connect.IntKey, Default: "52428800", Range: connect.AtLeast(0),
		Help: "The most that one fetch asks for. task.memory.bytes usually keeps it lower."},
	{Name: "max.partition.fetch.bytes", Type: connect.IntKey, Default: "1048576", Range: connect.AtLeast(0),
		Help: "The most that one fetch asks of one partition. A larger batch still arrives."},
	{Name: "group.instance.id", Type: connect.StringKey, Effect: connect.Ignored,
		Help: "A restarted worker takes back its partitions at once without it."},
	{Name: "enable.auto.commit", Type: connect.BoolKey, Effect: connect.Ignored, Help: "Only durable records are committed."},
	{Name: "allow.auto.create.topics", Type: connect.BoolKey, Effect: connect.Ignored, Help: "A missing topic is waited for."},
	{Name: "exclude.internal.topics", Type: connect.BoolKey, Default: "true", Effect: connect.Refused,
		Help: "A pattern never selects an internal topic: list it in topics."},
	{Name: "interceptor.classes", Type: connect.ListKey, Effect: connect.Ignored, Help: "Java interceptors do not load."},
}...).With(Ignored("auto.commit.interval.ms", "check.crcs", "group.remote.assignor")...)

// Reset says where a partition with no usable offset is read.
type Reset uint8

// The values of auto.offset.reset. ResetLater covers latest and by_duration.
const (
	ResetEarliest Reset = iota
	ResetLater
	ResetNone
)

// Group is what a task needs to know of its consumer's settings.
type Group struct {
	ID         string
	Reset      Reset
	Lookback   time.Duration // of by_duration
	Heartbeat  time.Duration
	MaxRecords int // 0 if unset
}

// Group returns a consumer's group settings for the named connector.
func (s *Settings) Group(connector string) Group {
	reset, _, _ := resetOf(s.cfg)
	lookback, _ := parseLookback(strings.ToLower(s.cfg.String(resetKey)))
	return Group{
		ID:         cmp.Or(s.cfg.String("group.id"), "connect-"+connector),
		Reset:      reset,
		Lookback:   lookback,
		Heartbeat:  heartbeatOf(s.cfg),
		MaxRecords: s.cfg.Int("max.poll.records"),
	}
}

// GroupOptions returns the options of a consumer that joins group, commits
// nothing by itself, and holds about memory() bytes of fetched records.
func (s *Settings) GroupOptions(group string, exactlyOnce bool, memory func() int64) []kgo.Opt {
	cfg := s.cfg
	_, start, _ := resetOf(cfg)
	balancers, _ := balancersOf(cfg)
	opts := []kgo.Opt{
		kgo.ConsumerGroup(group),
		kgo.DisableAutoCommit(),
		kgo.Balancers(balancers...),
		kgo.SessionTimeout(cfg.Millis(sessionKey)),
		kgo.HeartbeatInterval(heartbeatOf(cfg)),
		kgo.RebalanceTimeout(cfg.Millis("max.poll.interval.ms")),
		kgo.ConsumeResetOffset(start),
		kgo.Rack(cfg.String("client.rack")),
		kgo.FetchMinBytes(int32(cfg.Int("fetch.min.bytes"))),
		kgo.FetchMaxWait(max(cfg.Millis("fetch.max.wait.ms"), 10*time.Millisecond)),
		// Without transaction markers, the commit would trail the log's end for ever.
		kgo.KeepControlRecords(),
	}
	if cfg.String("group.protocol") == "consumer" {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	if s.ReadsCommitted(exactlyOnce) {
		opts = append(opts, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	budget := newFetchBudget(memory, min(cfg.Int64("fetch.max.bytes"), maxFetchBytes), cfg.Int64("max.partition.fetch.bytes"))
	return append(opts, budget.options()...)
}

// ReadsCommitted reports whether a consumer skips aborted transactions.
func (s *Settings) ReadsCommitted(exactlyOnce bool) bool {
	return s.cfg.String("isolation.level") == "read_committed" || exactlyOnce && !s.cfg.IsSet("isolation.level")
}

// Compression returns a producer's option for its compression.type.
func (s *Settings) Compression() kgo.Opt {
	return kgo.ProducerBatchCompression(map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}[s.cfg.String("compression.type")])
}

func checkConsumer(cfg *connect.Config) {
	if _, _, ok := resetOf(cfg); !ok {
		cfg.Errorf(resetKey, "%.80q is not one of earliest, latest, none, or by_duration: and a duration such as PT1H",
			cfg.String(resetKey))
	}
	if _, unknown := balancersOf(cfg); unknown != "" {
		cfg.Errorf(assignorKey, "%.200q is not one of Kafka's own assignors, and Java classes do not load", unknown)
	}
	if heartbeatOf(cfg) >= cfg.Millis(sessionKey) {
		cfg.Errorf(heartbeatKey, "it must be lower than %s, which is %d", sessionKey, cfg.Int(sessionKey))
	}
}

func heartbeatOf(cfg *connect.Config) time.Duration {
	if cfg.IsSet(heartbeatKey) {
		return cfg.Millis(heartbeatKey)
	}
	return min(cfg.Millis(heartbeatKey), cfg.Millis(sessionKey)/3)
}

func resetOf(cfg *connect.Config) (reset Reset, start kgo.Offset, ok bool) {
	value := strings.ToLower(cfg.String(resetKey))
	switch value {
	case "earliest":
		return ResetEarliest, kgo.NewOffset().AtStart(), true
	case "none": // the task enforces it, since a sink's cursor counts as an offset too
		return ResetNone, kgo.NewOffset().AtStart(), true
	case "latest":
		return ResetLater, kgo.NewOffset().AtEnd(), true
	}
	lookback, ok := parseLookback(value)
	return ResetLater, kgo.LookbackOffset(lookback), ok
}

func parseLookback(value string) (time.Duration, bool) {
	const days, clock = `(?:(\d{1,5})d)?`, `(?:t((?:\d{1,6}h)?(?:\d{1,7}m)?(?:\d{1,9}(?:\.\d{1,9})?s)?))?`
	parts := regexp.MustCompile(`^by_duration:p` + days + clock + `$`).FindStringSubmatch(value)
	if parts == nil || parts[1]+parts[2] == "" {
		return 0, false
	}
	perDay, _ := time.ParseDuration(cmp.Or(parts[1], "0") + "h") // the pattern admits only what parses
	rest, _ := time.ParseDuration(cmp.Or(parts[2], "0"))
	return 24*perDay + rest, true
}

func balancersOf(cfg *connect.Config) (balancers []kgo.GroupBalancer, unknown string) {
	if !cfg.IsSet(assignorKey) {
		// These share a group with default Java consumers, whichever side starts first.
		return []kgo.GroupBalancer{kgo.CooperativeStickyBalancer(), kgo.RangeBalancer()}, ""
	}
	known := map[string]kgo.GroupBalancer{
		"cooperativestickyassignor": kgo.CooperativeStickyBalancer(), "stickyassignor": kgo.StickyBalancer(),
		"rangeassignor": kgo.RangeBalancer(), "roundrobinassignor": kgo.RoundRobinBalancer(),
	}
	seen := make(map[string]bool)
	for _, class := range cfg.List(assignorKey) {
		name := strings.ToLower(class[strings.LastIndexByte(class, '.')+1:])
		if known[name] == nil {
			return nil, class
		}
		if !seen[name] {
			balancers, seen[name] = append(balancers, known[name]), true
		}
	}
	return balancers, ""
}
