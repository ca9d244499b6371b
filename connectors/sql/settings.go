package sql

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/dburl"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/mysql"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/postgres"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/sqlite"
)

// keyMode says where a row's key comes from.
type keyMode string

const (
	noKey         keyMode = "none"
	keyFromKafka  keyMode = "kafka"
	keyFromKey    keyMode = "record_key"
	keyFromValue  keyMode = "record_value"
	keyFromHeader keyMode = "record_header"
)

// settings is a config of any class, in one vocabulary.
type settings struct {
	database    db.Database
	batchSize   int
	exactlyOnce bool
	inOrder     bool // whole source transactions are applied
	cursorTable string

	statementTimeout, lockTimeout time.Duration

	op        db.Op
	keyMode   keyMode
	keyFields []string

	deletes          bool
	refuseTombstones bool // when they don't delete
	deletesUnsaid    bool // rows are kept by key, and the config does not say whether they are deleted
	truncates        bool
	decidesTruncates bool // truncate.enabled is set, either way
	readsEnvelopes   bool

	naming          naming
	quoted          bool
	create, evolve  bool
	widens          widenMode
	rounds          bool
	include         []string
	exclude         []string
	nullIsDefault   bool
	zone            *time.Location
	timestampFields []string
	timestampNanos  bool
	unavailable     unavailable

	// keys names the keys that differ between classes, for messages.
	keys struct{ format, keyMode, keyFields, create, evolve, include, zone string }
}

func readSettings(cfg *connect.Config, readClass func(*connect.Config, *settings)) *settings {
	s := &settings{
		database:    readDatabase(cfg),
		batchSize:   cfg.Int("batch.size"),
		exactlyOnce: cfg.ExactlyOnce(),
		cursorTable: cfg.String("cursor.table.name"),
		op:          map[string]db.Op{"upsert": db.Upsert, "update": db.Update}[cfg.String("insert.mode")],
		deletes:     cfg.Bool("delete.enabled"),
		unavailable: newUnavailable(cfg.String("unavailable.value.placeholder")),
	}
	s.statementTimeout = cfg.Millis("statement.timeout.ms")
	s.lockTimeout = min(cfg.Millis("lock.timeout.ms"), s.statementTimeout/2) // so that a lock is not taken for an outage
	readClass(cfg, s)
	s.rounds = cfg.String(lossyKey) == "round"
	switch {
	case cfg.Bool(widenKey):
		s.widens = widenDeclared
	case cfg.IsSet(widenKey) || !s.evolve:
		s.widens = widenNone
	default:
		s.widens = max(s.widens, widenGuessed)
	}
	s.keyMode, s.keyFields = keyMode(cfg.String(s.keys.keyMode)), cfg.List(s.keys.keyFields)
	s.include = cfg.List(s.keys.include)
	if s.inOrder = cfg.Transactions(); s.inOrder {
		s.fitToTransactions(cfg)
	}
	var err error
	if s.zone, err = cell.LoadZone(cfg.String(s.keys.zone)); err != nil {
		cfg.Errorf(s.keys.zone, "%v", err)
	}
	if err := s.naming.parse(cfg.String(s.keys.format), s.readsEnvelopes); err != nil {
		cfg.Errorf(s.keys.format, "%v", err)
	}
	s.deletesUnsaid = !cfg.IsSet("delete.enabled") && s.op != db.Insert && !s.deletes
	s.checkKey(cfg)
	return s
}

// fitToTransactions makes any class read whole events, and follow the source in
// all that the config leaves open.
func (s *settings) fitToTransactions(cfg *connect.Config) {
	if cfg.IsSet("insert.mode") && s.op != db.Upsert {
		cfg.Errorf("insert.mode", "it must be upsert with %s, since a transaction both adds and changes rows", connect.TransactionsKey)
	}
	if !cfg.IsSet(s.keys.keyMode) {
		s.keyMode = keyFromKey
	} else if s.keyMode == keyFromKafka {
		cfg.Errorf(s.keys.keyMode, "it can't be kafka with %s, since each event would be a new row", connect.TransactionsKey)
	}
	s.op, s.readsEnvelopes, s.refuseTombstones = db.Upsert, true, false
	s.deletes = s.deletes || !cfg.IsSet("delete.enabled")
	s.truncates, s.decidesTruncates = s.truncates || !s.decidesTruncates, true
}

func (s *settings) checkKey(cfg *connect.Config) {
	if s.op != db.Insert && s.keyMode == noKey {
		cfg.Errorf(s.keys.keyMode, "insert.mode=%s needs a key: set this to record_key, record_value or kafka", cfg.String("insert.mode"))
	}
	if s.deletes && s.keyMode != keyFromKey && (!s.readsEnvelopes || s.keyMode == noKey || s.keyMode == keyFromKafka) {
		cfg.Errorf(s.keys.keyMode, "delete.enabled=true needs record_key, since a tombstone has nothing else")
	}
	switch {
	case s.keyMode == noKey && len(s.keyFields) > 0:
		cfg.Warnf(s.keys.keyFields, "it has no effect while %s is none", s.keys.keyMode)
	case s.keyMode == keyFromKafka && len(s.keyFields) == 0:
		s.keyFields = []string{"__connect_topic", "__connect_partition", "__connect_offset"}
	case s.keyMode == keyFromKafka && len(s.keyFields) != 3:
		cfg.Errorf(s.keys.keyFields, "with %s=kafka it must name three columns: for topic, partition and offset", s.keys.keyMode)
	case len(slices.Compact(slices.Sorted(slices.Values(s.keyFields)))) < len(s.keyFields):
		cfg.Errorf(s.keys.keyFields, "it names a field twice")
	}
}

func readJDBC(cfg *connect.Config, s *settings) {
	k := &s.keys
	k.format, k.keyMode, k.keyFields, k.zone = "table.name.format", "pk.mode", "pk.fields", "db.timezone"
	k.create, k.evolve, k.include = "auto.create", "auto.evolve", "fields.whitelist"
	s.create, s.evolve = cfg.Bool(k.create), cfg.Bool(k.evolve)
	s.refuseTombstones, s.naming.topicDots = true, dotsSeparate
}

func readConfluent(cfg *connect.Config, s *settings) {
	readJDBC(cfg, s)
	s.quoted = cfg.String("quote.sql.identifiers") == "always"
	s.nullIsDefault = cfg.Bool("replace.null.with.default")
	s.timestampFields = cfg.List("timestamp.fields.list")
	s.timestampNanos = cfg.String("timestamp.precision.mode") == "nanoseconds"
}

func readOwn(cfg *connect.Config, s *settings) {
	readConfluent(cfg, s)
	s.refuseTombstones, s.naming.topicDots = false, dotsKept
	s.widens = widenOwn
}

func readAiven(cfg *connect.Config, s *settings) {
	readJDBC(cfg, s)
	s.quoted = cfg.Bool("sql.quote.identifiers")
	s.naming.canNormalize = true
	if cfg.Bool("table.name.normalize") {
		s.naming.topicDots = allPunctuationReplaced
	}
	for _, entry := range cfg.List(mappingKey) {
		topic, table, _ := strings.Cut(entry, ":")
		if topic, table = strings.TrimSpace(topic), strings.TrimSpace(table); topic == "" || table == "" {
			cfg.Errorf(mappingKey, "%.80q is not of the form topic:table", entry)
		}
		if s.naming.mapping == nil {
			s.naming.mapping = make(map[string]string)
		}
		s.naming.mapping[topic] = table
	}
}

func readDebezium(cfg *connect.Config, s *settings) {
	k := &s.keys
	k.format, k.keyMode, k.keyFields, k.zone = "collection.name.format", "primary.key.mode", "primary.key.fields", "use.time.zone"
	k.create, k.evolve, k.include = "schema.evolution", "schema.evolution", "field.include.list"
	s.create = cfg.String(k.create) == "basic"
	s.evolve, s.readsEnvelopes, s.naming.topicDots = s.create, true, dotsReplaced
	s.quoted, s.truncates = cfg.Bool("quote.identifiers"), cfg.Bool("truncate.enabled")
	s.decidesTruncates = cfg.IsSet("truncate.enabled")
	if s.exclude = cfg.List("field.exclude.list"); len(s.exclude) > 0 && cfg.IsSet(k.include) {
		cfg.Errorf("field.exclude.list", "it can't be set together with %s", k.include)
	}
}

func readDatabase(cfg *connect.Config) db.Database {
	const key = "connection.url"
	if !cfg.IsSet(key) {
		return nil
	}
	u, err := dburl.Parse(cfg.String(key))
	if err != nil {
		cfg.Errorf(key, "%v", err)
		return nil
	}
	if cfg.Declares("quote.sql.identifiers") { // Confluent's keys, which hold connection.*
		for name, value := range cfg.WithPrefix("connection.") {
			if !cfg.Declares("connection."+name) && name != "username" {
				u.Set(name, strings.TrimSpace(value))
			}
		}
	}
	u.User, u.Password = cmp.Or(cfg.String("connection.user"), u.User), cmp.Or(cfg.String("connection.password"), u.Password)

	translate := map[dburl.Product]func(*dburl.URL, time.Duration) (db.Database, error){
		dburl.Postgres: postgres.New, dburl.MySQL: mysql.New, dburl.SQLite: sqlite.New,
	}[u.Product]
	database, err := translate(u, cfg.Millis("statement.timeout.ms"))
	if err != nil {
		cfg.Errorf(key, "%v", err)
		return nil
	}
	for _, option := range u.Untaken() {
		cfg.Warnf(key, "the option %.80s has no effect here", option)
	}
	return database
}

// writes reports whether the field lists let a value's field through.
func (s *settings) writes(topic, field string) bool {
	names := func(entry string) bool { return entry == field || s.readsEnvelopes && entry == topic+":"+field }
	concerns := func(entry string) bool {
		other, _, forOneTopic := strings.Cut(entry, ":")
		return !s.readsEnvelopes || !forOneTopic || other == topic
	}
	if slices.ContainsFunc(s.include, concerns) {
		return slices.ContainsFunc(s.include, names)
	}
	return !slices.ContainsFunc(s.exclude, names)
}
