// Package sql is the sink that keeps tables of PostgreSQL, MySQL, MariaDB or
// SQLite in step with topics. It takes the configs of Confluent's, Aiven's and
// Debezium's JDBC sinks, and can deliver exactly once.
//
// A batch goes through three steps. The planner turns each record into a row
// for a table, and makes or widens the table. The scheduler groups the rows
// into few statements without changing any key's order. The writer runs those
// in one transaction, with the cursors. It isolates the rows that are refused,
// and holds the partitions whose table can't be written.
package sql

import "github.com/sinkworker/sinkworker/connect"

// Register adds the class sql and the three vendors' classes.
func Register(registry *connect.Registry) {
	class := func(name, help string, keys connect.Keys, read func(*connect.Config, *settings)) connect.Class[connect.Sink] {
		return connect.Class[connect.Sink]{
			Name: name, Help: help, Keys: keys,
			New: func(cfg *connect.Config) (connect.Sink, error) { return newSink(readSettings(cfg, read)), nil },
		}
	}
	registry.Sinks.Add(
		class("sql", "Writes records to tables in PostgreSQL, MySQL, MariaDB or SQLite.", ownKeys(), readOwn),
		class("io.confluent.connect.jdbc.JdbcSinkConnector",
			"The sql sink with the keys and defaults of Confluent's JDBC sink.", confluentKeys(), readConfluent),
		class("io.aiven.connect.jdbc.JdbcSinkConnector",
			"The sql sink with the keys and defaults of Aiven's JDBC sink.", aivenKeys(), readAiven),
		class("io.debezium.connector.jdbc.JdbcSinkConnector",
			"The sql sink with the keys and defaults of Debezium's JDBC sink. It reads change events with no transform.",
			debeziumKeys(), readDebezium),
	)
}
