package databases

import (
	"fmt"
	"path/filepath"
	"syscall"

	_ "github.com/go-sql-driver/mysql" // the driver "mysql"
)

const mariaDBAccounts = "CREATE USER IF NOT EXISTS '" + User + "'@'127.0.0.1' IDENTIFIED BY '" + Password + "';\n" +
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
		scheme: "mariadb", driver: "mysql", adminDatabase: "mysql", crash: syscall.SIGKILL,
		dsn: func(addr, database string) string {
			return fmt.Sprintf("%s:%s@tcp(%s)/%s?multiStatements=true&time_zone=%%27%%2B00%%3A00%%27", User, Password, addr, database)
		},
		install: func(dir string) []string {
			return append(append([]string{installDB}, options(dir)...), "--skip-test-db")
		},
		serve: func(dir, port string) []string {
			args := append(append([]string{mariadbd}, options(dir)...),
				"--bind-address=127.0.0.1", "--port="+port, "--socket="+filepath.Join(dir, "socket"),
				"--init-file="+filepath.Join(dir, "init.sql"), "--character-set-server=utf8mb4")
			for _, setting := range settings {
				args = append(args, "--"+setting)
			}
			return args
		},
	})
}
