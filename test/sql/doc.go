// Package sql tests the SQL sink against real databases. A plain go test runs
// its cases against SQLite. With the build tag servers they also run against
// PostgreSQL, MariaDB and MySQL, together with the fault and change-capture
// tests, which need Apache Kafka and the built binary.
package sql
