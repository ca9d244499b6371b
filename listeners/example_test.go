package listeners_test

import (
	"context"
	"fmt"
	"log"
	"net/netip"

	"github.com/sinkworker/sinkworker/listeners"
)

func ExampleParse() {
	protocols, err := listeners.ParseProtocolMap("CLIENT:SASL_SSL,REPLICATION:PLAINTEXT")
	if err != nil {
		log.Fatal(err)
	}
	all, err := listeners.Parse("CLIENT://0.0.0.0:9092,CLIENT://[::]:9092,REPLICATION://10.1.1.5:9093", protocols)
	if err != nil {
		log.Fatal(err)
	}
	for _, l := range all {
		fmt.Println(l, l.Protocol)
	}

	_, err = listeners.Parse("CLIENT://localhost:9092,REPLICATION://[::1]:9092", protocols)
	fmt.Println(err)
	// Output:
	// CLIENT://0.0.0.0:9092 SASL_SSL
	// CLIENT://[::]:9092 SASL_SSL
	// REPLICATION://10.1.1.5:9093 PLAINTEXT
	// CLIENT://localhost:9092 and REPLICATION://[::1]:9092 share port 9092: only two listeners may share a port, one on an IPv4 address and the other on an IPv6 address (host names do not count)
}

// Any server can use the notation, with protocols of its own.
func ExampleBind() {
	all, err := listeners.Parse("http://127.0.0.1:0", listeners.ProtocolMap{"HTTP": "HTTP", "HTTPS": "HTTPS"})
	if err != nil {
		log.Fatal(err)
	}
	bound, err := listeners.Bind(context.Background(), all)
	if err != nil {
		log.Fatal(err)
	}
	for _, b := range bound {
		fmt.Println(b.Protocol, b.Host, b.Port > 0)
		_ = b.Socket.Close()
	}
	// Output: HTTP 127.0.0.1 true
}

func ExampleAdvertised_For() {
	all := []listeners.Listener{{Name: "CLIENT", Port: 9092}, {Name: "INTERNAL", Port: 9093}}
	advertised, err := listeners.ParseAdvertised("CLIENT://kafka.example.com:443", all)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(advertised.For("CLIENT", netip.MustParseAddrPort("10.1.1.5:9092")))
	fmt.Println(advertised.For("INTERNAL", netip.MustParseAddrPort("10.1.1.5:9093")))
	// Output:
	// kafka.example.com 443
	// 10.1.1.5 9093
}
