package sql

import "github.com/sinkworker/sinkworker/connect"

func stringKey(name, byDefault, help string, choices ...string) connect.Key {
	return connect.Key{Name: name, Type: connect.StringKey, Default: byDefault, Choices: choices, Help: help}
}

func boolKey(name, byDefault, help string) connect.Key {
	return connect.Key{Name: name, Type: connect.BoolKey, Default: byDefault, Help: help}
}

func listKey(name, help string) connect.Key {
	return connect.Key{Name: name, Type: connect.ListKey, Help: help}
}

func also(key connect.Key, aliases ...string) connect.Key {
	key.Aliases = aliases
	return key
}

func refused(key connect.Key) connect.Key {
	key.Effect = connect.Refused
	return key
}

func ignored(help string, names ...string) (keys connect.Keys) {
	for _, name := range names {
		keys = append(keys, connect.Key{Name: name, Type: connect.StringKey, Effect: connect.Ignored, Help: help})
	}
	return keys
}

const (
	retryHelp    = "An outage is retried without end, and a bad row is isolated at once."
	modeHelp     = "What a record does to its row. Upsert and update need a key."
	keyFieldHelp = "The key's fields; all of them if unset. For a primitive key, the name of its column."
	formatHelp   = "The table's name, where ${topic} stands for the topic."
	zoneHelp     = "The time zone of columns that have none."
	unsaidHelp   = " While this is unset, it is a bad record under upsert or update."
	widenHelp    = "Whether a column gets a wider type, or loses NOT NULL, when a record needs that."
	createHelp   = "Whether a missing table is made from the first record."
	evolveHelp   = "Whether a column is added for each new field."
)

// commonKeys are those of every class.
func commonKeys() connect.Keys {
	return connect.Keys{
		{
			Name: "connection.url", Type: connect.PasswordKey, Required: true,
			Help: "A JDBC or native URL of PostgreSQL, MySQL, MariaDB or SQLite. It is kept secret, since it may hold a password.",
		},
		also(stringKey("connection.user", "", "The user, in place of any in the URL."), "connection.username"),
		{Name: "connection.password", Type: connect.PasswordKey, Help: "The password, in place of any in the URL."},
		stringKey("insert.mode", "insert", modeHelp, "insert", "upsert", "update"),
		boolKey("delete.enabled", "false", "Whether a tombstone deletes the row with its key."),
		{
			Name: "batch.size", Type: connect.IntKey, Default: "5000", Range: connect.Between(0, 1_000_000),
			Help: "The most records in one transaction. The retry of a held partition may have 1,000.",
		},
		{
			Name: "statement.timeout.ms", Type: connect.IntKey, Default: "120000", Range: connect.AtLeast(100),
			Help: "How long one statement may take before the database counts as down.",
		},
		{
			Name: "lock.timeout.ms", Type: connect.IntKey, Default: "2000", Range: connect.AtLeast(100),
			Help: "How long to wait for another session's lock before the table's partitions are held.",
		},
		stringKey(lossyKey, "reject", "What happens to a number, date or text that its column would change: "+
			"it is a bad record, or it is rounded or cut and counted in the warnings.", "reject", "round"),
		boolKey(widenKey, "", widenHelp+" If it is unset and columns may be added, only a type that the sink guessed is widened."),
		stringKey("cursor.table.name", "sinkworker_cursors",
			"The table that holds the offsets under exactly-once delivery. A dot separates its schema."),
		stringKey("unavailable.value.placeholder", "__debezium_unavailable_value",
			"What Debezium sends for an unchanged TOASTed column. An upsert or update leaves such a column as it is."),
	}
}

// jdbcKeys are those that Aiven's sink has kept from Confluent's.
func jdbcKeys() connect.Keys {
	return commonKeys().With(
		stringKey("table.name.format", topicVariable, formatHelp+" Each dot in the result separates database, schema and table."),
		stringKey("pk.mode", "none", "Where the primary key comes from.", "none", "kafka", "record_key", "record_value"),
		listKey("pk.fields", keyFieldHelp+" With pk.mode=kafka, the columns for topic, partition and offset."),
		listKey("fields.whitelist", "The value's fields to write; all of them if unset."),
		boolKey("auto.create", "false", createHelp),
		boolKey("auto.evolve", "false", evolveHelp),
		stringKey("db.timezone", "UTC", zoneHelp),
		stringKey("dialect.name", "", "The URL decides the dialect, so this can only agree with it.",
			"GenericDatabaseDialect", "PostgreSqlDatabaseDialect", "MySqlDatabaseDialect", "SqliteDatabaseDialect"),
	).With(ignored(retryHelp, "max.retries", "retry.backoff.ms", "connection.attempts", "connection.backoff.ms")...)
}

func confluentKeys() connect.Keys {
	return jdbcKeys().With(
		stringKey("quote.sql.identifiers", "always", "With never, PostgreSQL's names are folded to lower case.", "always", "never"),
		boolKey("replace.null.with.default", "false", "Whether a null field becomes the default in its schema."),
		listKey("timestamp.fields.list", "The integer or string fields that hold a timestamp, with no logical type to say so."),
		stringKey("timestamp.precision.mode", "microseconds", "The unit of the integers in timestamp.fields.list.",
			"microseconds", "nanoseconds"),
		connect.Key{Name: "connection.*", Type: connect.PasswordKey, Help: "An option of the driver, as if the URL held it."},
	).
		With(ignored("Tables, partitioned tables and views are all written to.", "table.types")...).
		With(ignored("A date is never moved to another zone or calendar.", "date.timezone", "date.calendar.system")...).
		With(ignored("", "trim.sensitive.log", "mssql.use.merge.holdlock")...)
}

func ownKeys() connect.Keys {
	return confluentKeys().With(
		stringKey("table.name.format", topicVariable, formatHelp+" Only a dot written here separates a schema."),
		boolKey("auto.create", "true", createHelp),
		boolKey("auto.evolve", "true", evolveHelp),
		boolKey(widenKey, "", widenHelp+" If it is unset, it follows auto.evolve, for the sink's own columns and for Debezium's rows."),
		boolKey("delete.enabled", "false", "Whether a tombstone deletes the row with its key, or is skipped."+unsaidHelp),
	)
}

func aivenKeys() connect.Keys {
	return jdbcKeys().With(
		stringKey("insert.mode", "insert", modeHelp+" Multi is the same as insert.", "insert", "multi", "upsert", "update"),
		boolKey("sql.quote.identifiers", "true", "With false, PostgreSQL's names are folded to lower case."),
		boolKey("table.name.normalize", "false", "Whether all but letters, digits and _ in the topic's name become _."),
		listKey("topics.to.tables.mapping", "Entries of the form topic:table. If it is set, each topic needs one."),
	)
}

func debeziumKeys() connect.Keys {
	const (
		filterHelp   = " An entry is a field, or topic:field."
		strategyHelp = "Java classes can't be loaded: rename with a transform."
	)
	return commonKeys().With(
		also(stringKey("collection.name.format", topicVariable,
			formatHelp+" Its dots become _. ${source.table} and the like stand for a field of the event's source."), "table.name.format"),
		stringKey("primary.key.mode", "none", "Where the primary key comes from.",
			"none", "kafka", "record_key", "record_value", "record_header"),
		listKey("primary.key.fields", keyFieldHelp),
		boolKey("delete.enabled", "false", "Whether a delete event or a tombstone deletes its row, or is skipped."+unsaidHelp),
		boolKey("truncate.enabled", "false", "Whether a truncate event empties its table, or is skipped. While this is unset, it is a bad record."),
		stringKey("schema.evolution", "none", "With basic, missing tables and columns are made.", "none", "basic"),
		boolKey("quote.identifiers", "false", "With false, PostgreSQL's names are folded to lower case."),
		also(stringKey("use.time.zone", "UTC", zoneHelp), "database.time_zone"),
		listKey("field.include.list", "The value's fields to write; all of them if unset."+filterHelp),
		listKey("field.exclude.list", "The value's fields to leave out."+filterHelp),
		refused(stringKey("collection.naming.strategy", "io.debezium.sink.naming.DefaultCollectionNamingStrategy", strategyHelp)),
		refused(stringKey("table.naming.strategy", "io.debezium.connector.jdbc.naming.DefaultTableNamingStrategy", strategyHelp)),
		refused(stringKey("column.naming.strategy", "io.debezium.connector.jdbc.naming.DefaultColumnNamingStrategy", strategyHelp)),
	).
		With(ignored(retryHelp, "flush.max.retries", "flush.retry.delay.ms", "connection.restart.on.errors")...).
		With(ignored("Each task has one connection.", "connection.pool.*", "connection.provider")...).
		With(ignored("", "use.reduction.buffer", "hibernate.*", "dialect.*")...)
}
