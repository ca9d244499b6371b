package elasticsearch

import (
	"math"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/lanes"
)

// idSource is what a document's ID is made from.
type idSource int

const (
	fromKey idSource = iota
	fromKeyIfAny
	fromPlace
	fromPlaceAndTopicID
	fromServer
)

// settings is a config of any class, in one shape.
type settings struct {
	naming

	batchSize, bulkBytes, inFlight, buffered int
	retries                                  int
	backoff                                  time.Duration
	shardWait                                time.Duration // how long the server may wait for one index, before it answers for the others

	ids, keylessIDs                 idSource
	keylessTopics, schemalessTopics []string
	ignoreSchema, compactMaps       bool
	upsert                          bool
	versionHeader                   string
	routing                         string
	routingPath                     []string

	anyKey          bool // a key of any type makes an ID, and not only a string or an integer
	needsSchema     bool // an index with no mapping must get one from the record
	numericDecimals bool // even where the schema is ignored

	timeField    string   // of a data stream
	timeSources  []string // the fields that may fill it
	replacesTime bool     // the record's timestamp comes before the value's own

	onNull, onConflict     string
	onMalformed, onInvalid lanes.Policy
}

// optional reads a key that only some classes have.
func optional(cfg *connect.Config, key string) string {
	if !cfg.Declares(key) {
		return ""
	}
	return cfg.String(key)
}

func newSettings(cfg *connect.Config, v vendor) *settings {
	s := &settings{
		naming:    newNaming(cfg, v),
		batchSize: cfg.Int("batch.size"), bulkBytes: int(min(cfg.Int64("bulk.size.bytes"), math.MaxInt32)),
		inFlight: cfg.Int("max.in.flight.requests"), buffered: cfg.Int("max.buffered.records"),
		retries: cfg.Int("max.retries"), backoff: cfg.Millis("retry.backoff.ms"),
		keylessTopics: cfg.List("topic.key.ignore"), schemalessTopics: cfg.List("topic.schema.ignore"),
		ignoreSchema: cfg.Bool(ignoreSchemaKey), compactMaps: cfg.Bool("compact.map.entries"),
		upsert: cfg.String(methodKey) == "upsert", versionHeader: optional(cfg, versionKey),
		onNull: cfg.String(nullsKey), onConflict: cfg.String(conflictKey),
		onMalformed: lanes.PolicyOf(cfg, "behavior.on.malformed.documents"),
		onInvalid:   lanes.PolicyOf(cfg, "drop.invalid.message"),
		shardWait:   cfg.Millis(readTimeoutKey) / 2,
		timeField:   timestampField,
		anyKey:      v == own, numericDecimals: v == own, needsSchema: v != own,
	}
	if s.bulkBytes <= 0 {
		s.bulkBytes = math.MaxInt32
	}
	s.readIDs(cfg, v)
	s.readRouting(cfg)

	if s.streams && v == aiven {
		s.timeField = cfg.String(timestampKey)
	} else if s.streams {
		s.timeSources = cfg.List(timestampKey)
		s.replacesTime = v == confluent && len(s.timeSources) == 0
	}
	if s.streams && s.upsert {
		cfg.Errorf(methodKey, "a data stream takes only new documents, so it must be insert")
	}
	if s.versionHeader != "" && (s.upsert || s.streams || s.onConflict == "overwrite") {
		cfg.Warnf(versionKey, "it has no effect, since upserts, data streams and %s=overwrite use no versions", conflictKey)
	}
	return s
}

func (s *settings) readIDs(cfg *connect.Config, v vendor) {
	switch cfg.String(strategyKey) {
	case "record.key":
		s.keylessIDs = fromKey
	case "topic.partition.offset":
		s.keylessIDs = fromPlace
	default:
		s.keylessIDs = fromPlaceAndTopicID
	}
	if cfg.String(strategyKey) == "none" && !s.upsert {
		s.keylessIDs = fromServer
	}
	undecided := v == own && !cfg.IsSet(ignoreKeyKey)
	switch {
	case optional(cfg, generatedIDsKey) == "true" && !s.upsert:
		s.ids, s.keylessIDs = fromServer, fromServer
	case cfg.Bool(ignoreKeyKey), undecided && s.streams:
		s.ids = s.keylessIDs
	case undecided:
		s.ids = fromKeyIfAny
	}
}

func (s *settings) readRouting(cfg *connect.Config) {
	if s.routing = optional(cfg, routingKey); s.routing != "value" {
		return
	}
	pointer, ok := strings.CutPrefix(cfg.String(routingPathKey), "/")
	if !ok {
		cfg.Errorf(routingPathKey, "%s=value needs a JSON Pointer here, such as /customer/id", routingKey)
	}
	for name := range strings.SplitSeq(pointer, "/") {
		s.routingPath = append(s.routingPath, strings.NewReplacer("~1", "/", "~0", "~").Replace(name))
	}
}
