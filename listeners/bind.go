package listeners

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
)

// A Bound is a listener with its open socket. Port is the real port.
type Bound struct {
	Listener
	Socket net.Listener
}

// Bind opens a TCP socket for every listener, or for none: on an error it
// closes those that it had opened. An IP literal binds its own family alone,
// so 0.0.0.0 and [::] can share a port; an empty host binds both families. A
// dual-stack pair on port 0 gets one port for both halves.
func Bind(ctx context.Context, all []Listener) ([]Bound, error) {
	// The port chosen for one half of a pair may be taken in the other family.
	const attempts = 10
	for attempt := 1; ; attempt++ {
		bound, retry, err := bindAll(ctx, all)
		if !retry || attempt == attempts {
			return bound, err
		}
	}
}

func bindAll(ctx context.Context, all []Listener) (bound []Bound, retry bool, err error) {
	chosen := map[string]int{} // by name, the port that the system gave for port 0
	var skipped error
	for _, l := range all {
		anyPort := l.Port == 0
		if anyPort {
			l.Port = chosen[l.Name]
		}
		socket, err := new(net.ListenConfig).Listen(ctx, l.network(), l.Address())
		if err != nil {
			err = bindError(l, err)
			if l.Optional && lacksFamily(err) {
				skipped = err
				continue
			}
			for _, b := range bound {
				_ = b.Socket.Close() // the bind error is the one to report
			}
			return nil, anyPort && errors.Is(err, syscall.EADDRINUSE), err
		}
		l.Port = socket.Addr().(*net.TCPAddr).Port
		if anyPort {
			chosen[l.Name] = l.Port
		}
		bound = append(bound, Bound{Listener: l, Socket: socket})
	}
	if len(bound) == 0 {
		return nil, false, skipped
	}
	return bound, false, nil
}

func (l Listener) network() string {
	switch ip, err := netip.ParseAddr(l.Host); {
	case err != nil:
		return "tcp"
	case ip.Unmap().Is4():
		return "tcp4"
	default:
		return "tcp6"
	}
}

func bindError(l Listener, err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err // the rest repeats the address
	}
	return fmt.Errorf("listen on %s: %w", l, err)
}

func lacksFamily(err error) bool {
	return errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT) || errors.Is(err, syscall.EPROTONOSUPPORT)
}
