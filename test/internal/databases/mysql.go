package databases

import (
	"path/filepath"
	"slices"
	"syscall"
)

// StartMySQL starts MySQL 8 with its stock durability. The caller finds the
// program, since the mysqld on Debian's PATH is MariaDB's. Settings are as for
// [StartMariaDB].
func StartMySQL(mysqld string, settings ...string) (*Server, error) {
	command := func(dir string) []string {
		return []string{mysqld, "--no-defaults", "--user=root", "--datadir=" + filepath.Join(dir, "data"), "--innodb-redo-log-capacity=16M"}
	}
	return start(product{
		scheme: "mysql", driver: "mysql", adminDatabase: "mysql", crash: syscall.SIGKILL, dsn: mysqlDSN,
		staysRoot: true, // its program may lie in root's home
		install:   func(dir string) []string { return append(command(dir), "--initialize-insecure") },
		serve: func(dir, port string) []string {
			return slices.Concat(command(dir), []string{"--skip-name-resolve", "--mysqlx=OFF"}, mysqlFlags(dir, port, settings))
		},
	})
}
