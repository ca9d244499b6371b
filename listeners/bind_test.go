package listeners_test

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/sinkworker/sinkworker/listeners"
)

func bind(t *testing.T, all []listeners.Listener) []listeners.Bound {
	t.Helper()
	bound, err := listeners.Bind(t.Context(), all)
	if err != nil {
		t.Fatal(err)
	}
	for _, b := range bound {
		t.Cleanup(func() { _ = b.Socket.Close() })
	}
	return bound
}

func TestPairServesBothFamiliesOnOnePort(t *testing.T) {
	probe, err := net.Listen("tcp6", "[::1]:0")
	if err != nil {
		t.Skipf("this machine has no IPv6 loopback: %v", err)
	}
	_ = probe.Close()
	for _, list := range []string{"SSL://127.0.0.1:0,SSL://[::1]:0", "SSL://0.0.0.0:0,SSL://[::]:0"} {
		bound := bind(t, mustParse(t, list))
		for i, host := range []string{"127.0.0.1", "[::1]"} {
			client, err := net.Dial("tcp", fmt.Sprint(host, ":", bound[0].Port))
			if err != nil {
				t.Fatal(err)
			}
			server, err := bound[i].Socket.Accept()
			if err != nil {
				t.Fatal(err)
			}
			if got, want := server.RemoteAddr().String(), client.LocalAddr().String(); got != want {
				t.Errorf("%s accepted %s, want %s", bound[i], got, want)
			}
			_, _ = client.Close(), server.Close()
		}
	}
}

func TestBindIsAllOrNothing(t *testing.T) {
	ports := bind(t, mustParse(t, "SSL://127.0.0.1:0,PLAINTEXT://127.0.0.1:0"))
	free, taken := ports[0].Listener, ports[1].Listener
	_ = ports[0].Socket.Close()

	taken.Optional = true // excuses a missing family, not a busy port
	_, err := listeners.Bind(t.Context(), []listeners.Listener{free, taken})
	if !errors.Is(err, syscall.EADDRINUSE) || !strings.Contains(err.Error(), taken.String()) {
		t.Fatalf("got %v, want %s reported as in use", err, taken)
	}
	bind(t, []listeners.Listener{free})
}

func TestOnlyAnOptionalListenerIsSkipped(t *testing.T) {
	all := mustParse(t, "SSL://127.0.0.1:0,SSL://[2001:db8::1]:0")
	if _, err := listeners.Bind(t.Context(), all); err == nil {
		t.Fatal("bound an address that this machine does not have")
	}
	all[1].Optional = true
	if bound := bind(t, all); len(bound) != 1 || bound[0].Host != "127.0.0.1" {
		t.Errorf("got %v, want the IPv4 listener alone", bound)
	}
	if _, err := listeners.Bind(t.Context(), all[1:]); err == nil {
		t.Error("skipping every listener was no error")
	}
}
