//go:build servers

package sql

import (
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/databases"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var (
	postgres = onServer("postgres", harness.Shared(startPostgres))
	mariadb  = onServer("mariadb", harness.Shared(startMariaDB))

	servers  = []product{postgres, mariadb}
	products = []product{sqlite, postgres, mariadb}
)

func startPostgres(t harness.T) *databases.Server {
	server, err := databases.StartPostgres("wal_level=logical", "max_connections=200")
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, server.Close()) })
	return server
}

// startMariaDB starts a server that would cut values to fit, if the sink let it.
func startMariaDB(t harness.T) *databases.Server {
	server, err := databases.StartMariaDB("sql-mode=NO_BACKSLASH_ESCAPES", "max-allowed-packet=4M")
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, server.Close()) })
	return server
}

func onServer(name string, get func(harness.T) *databases.Server) product {
	return product{name, func(t testing.TB) *database {
		d := &database{t: t, product: name, server: get(t), name: "d" + harness.Unique("")[1:]}
		var err error
		d.client, err = d.server.CreateDatabase(d.name)
		harness.Check(t, err)
		d.url = d.server.URL(d.name)
		return d
	}}
}
