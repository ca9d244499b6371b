package databases

import (
	"fmt"
	"path/filepath"
	"slices"
	"syscall"

	_ "github.com/go-sql-driver/mysql" // the driver "mysql"
)

const mysqlAccounts = "CREATE USER IF NOT EXISTS '" + User + "'@'127.0.0.1' IDENTIFIED BY '" + Password + "';\n" +
	"GRANT ALL ON *.* TO '" + User + "'@'127.0.0.1' WITH GRANT OPTION;\n"

// StartMariaDB starts MariaDB with its stock durability. Each setting is
// "name=value", such as "max-allowed-packet=1M".
func StartMariaDB(settings ...string) (*Server, error) {
	installDB, err := findProgram("mariadb-install-db")
	if err != nil {
		return nil, err
	}
	mariadbd, err := findProgram("mariadbd", "/usr/sbin")
	if err != nil {
		return nil, err
	}
	options := func(dir string) []string {
		return []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--skip-name-resolve"}
	}
	return start(product{
		scheme: "mariadb", driver: "mysql", adminDatabase: "mysql", crash: syscall.SIGKILL, dsn: mysqlDSN,
		install: func(dir string) []string {
			return slices.Concat([]string{installDB}, options(dir), []string{"--skip-test-db"})
		},
		serve: func(dir, port string) []string {
			return slices.Concat([]string{mariadbd}, options(dir), mysqlFlags(dir, port, settings))
		},
	})
}

func mysqlDSN(addr, database string) string {
	return fmt.Sprintf("%s:%s@tcp(%s)/%s?multiStatements=true&time_zone=%%27%%2B00%%3A00%%27", User, Password, addr, database)
}

// mysqlFlags are those that MySQL and MariaDB share.
func mysqlFlags(dir, port string, settings []string) []string {
	flags := []string{
		"--bind-address=127.0.0.1", "--port=" + port, "--socket=" + filepath.Join(dir, "socket"),
		"--init-file=" + filepath.Join(dir, "init.sql"), "--character-set-server=utf8mb4",
	}
	for _, setting := range settings {
		flags = append(flags, "--"+setting)
	}
	return flags
}
