package auth_test

import (
	"errors"
	"fmt"
	"log"
	"net/netip"

	"github.com/sinkworker/sinkworker/auth"
)

// A builder that trusts whoever reaches one listener, and refuses PLAIN on another.
func ExampleBuilderFunc() {
	var builder auth.PrincipalBuilder = auth.BuilderFunc(func(c auth.Context) (auth.Principal, error) {
		if c.ListenerName() == "REPLICATION" {
			return auth.User("replicator"), nil
		}
		if login, ok := c.(auth.SASLContext); ok && login.Mechanism == auth.Plain && c.ListenerName() == "CLIENT" {
			return auth.Principal{}, errors.New("use SCRAM on this listener")
		}
		return auth.DefaultBuilder{}.Build(c)
	})

	from := func(listener string) auth.Origin {
		return auth.Origin{Listener: listener, Client: netip.MustParseAddrPort("[2001:db8::7]:50000")}
	}
	for _, c := range []auth.Context{
		auth.PlaintextContext{Origin: from("REPLICATION")},
		auth.SASLContext{Origin: from("INTERNAL_SASL"), Mechanism: auth.Plain, Identity: "alice"},
		auth.SASLContext{Origin: from("CLIENT"), Mechanism: auth.Plain, Identity: "alice"},
	} {
		if principal, err := builder.Build(c); err != nil {
			fmt.Println(c.ListenerName(), "refused:", err)
		} else {
			fmt.Println(c.ListenerName(), principal)
		}
	}
	// Output:
	// REPLICATION User:replicator
	// INTERNAL_SASL User:alice
	// CLIENT refused: use SCRAM on this listener
}

func ExampleParseMappingRules() {
	rules, err := auth.ParseMappingRules(`RULE:^CN=(.*?),OU=Ops.*$/$1/L, DEFAULT`)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rules.Apply("CN=Alice,OU=Ops,O=Example"))
	fmt.Println(rules.Apply("CN=Bob,OU=Dev,O=Example"))
	// Output:
	// alice <nil>
	// CN=Bob,OU=Dev,O=Example <nil>
}

func ExampleUsers_NewExchange() {
	users := auth.NewUsers(map[string]string{"alice": "secret"})
	exchange, err := users.NewExchange(auth.Plain)
	if err != nil {
		log.Fatal(err)
	}
	// A server sends each reply to the client, and steps until done or an error.
	_, done, err := exchange.Step([]byte("\x00alice\x00secret"))
	fmt.Println(exchange.Identity(), done, err)
	// Output: alice true <nil>
}
