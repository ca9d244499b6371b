// Custom-build is sinkworker with a principal builder of its own. Build it with
// "go build ./examples/custom-build" and choose the builder in the worker's config:
//
//	broker.principal.builder.class=replicator
package main

import (
	"errors"

	"github.com/sinkworker/sinkworker/auth"
	"github.com/sinkworker/sinkworker/cmd/sinkworker/cli"
)

func main() {
	cli.Main(cli.WithPrincipalBuilder("replicator", auth.BuilderFunc(buildPrincipal)))
}

// buildPrincipal makes a local client of the REPLICATION listener
// User:replicator, without a login. Other listeners follow Kafka's rules.
func buildPrincipal(c auth.Context) (auth.Principal, error) {
	if c.ListenerName() != "REPLICATION" {
		return auth.DefaultBuilder{}.Build(c)
	}
	if !c.ClientAddress().Addr().IsLoopback() {
		return auth.Principal{}, errors.New("REPLICATION serves this machine only")
	}
	return auth.User("replicator"), nil
}
