package listeners

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Advertised holds the addresses that clients are told to connect to.
type Advertised []Listener

// ParseAdvertised reads Kafka's advertised.listeners; blank text gives none.
// Each name must be one of listeners' names and may repeat only in dual-stack
// pairs. Advertised listeners may share ports freely.
func ParseAdvertised(list string, listeners []Listener) (Advertised, error) {
	if strings.TrimSpace(list) == "" {
		return nil, nil
	}
	all, err := parseEntries(list)
	if err != nil {
		return nil, err
	}
	for i, a := range all {
		own := slices.IndexFunc(listeners, func(l Listener) bool { return l.Name == a.Name })
		if own < 0 {
			return nil, fmt.Errorf("%s: no listener is named %s", a, a.Name)
		}
		if a.Host == "0.0.0.0" {
			return nil, fmt.Errorf("%s: clients cannot connect to 0.0.0.0; give a host name or a routable address", a)
		}
		all[i].Protocol = listeners[own].Protocol
	}
	if err := checkNames(all); err != nil {
		return nil, err
	}
	return all, nil
}

// For returns the address to announce to a client that reached the named
// listener at local. That is the listener's advertised address: of several, the
// one of the client's IP family and port. Whatever is not advertised (the
// listener, its host, or its port, given as 0) is taken from local.
func (a Advertised) For(name string, local netip.AddrPort) (host string, port int) {
	ip := local.Addr().Unmap()
	host, port = ip.String(), int(local.Port())

	var best Listener
	bestFit := 0
	for _, l := range a {
		if l.Name != name {
			continue
		}
		fit := 1
		if (l.family() == ipv4) == ip.Is4() {
			fit += 2
		}
		if l.Port == port {
			fit++
		}
		if fit > bestFit {
			best, bestFit = l, fit
		}
	}
	if literal, _ := netip.ParseAddr(best.Host); best.Host != "" && !literal.IsUnspecified() {
		host = best.Host
	}
	if best.Port != 0 {
		port = best.Port
	}
	return host, port
}
