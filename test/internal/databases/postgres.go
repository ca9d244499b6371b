package databases

import (
	"fmt"
	"path/filepath"
	"syscall"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
)

// StartPostgres starts PostgreSQL with its stock durability. Each setting is
// "name=value", such as "wal_level=logical".
func StartPostgres(settings ...string) (*Server, error) {
	initdb, err := findProgram("initdb", "/usr/lib/postgresql/*/bin")
	if err != nil {
		return nil, err
	}
	return start(product{
		scheme: "postgresql", driver: "pgx", adminDatabase: "postgres",
		crash: syscall.SIGQUIT, // unlike SIGKILL, it takes the backends along
		dsn: func(addr, database string) string {
			return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable&timezone=UTC", User, Password, addr, database)
		},
		install: func(dir string) []string {
			return []string{
				initdb, "--pgdata=data", "--username=" + User, "--pwfile=" + filepath.Join(dir, "password"),
				"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync",
			}
		},
		serve: func(_, port string) []string {
			args := []string{
				filepath.Join(filepath.Dir(initdb), "postgres"), "-D", "data", "-p", port,
				"-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories=",
			}
			for _, setting := range settings {
				args = append(args, "-c", setting)
			}
			return args
		},
	})
}
