// Package listeners parses, validates and binds named listeners in Kafka's
// NAME://host:port notation.
//
// It follows Kafka's rules with one extension, the dual-stack rule: two
// listeners may share a port, under one name or two, if one host is an IPv4
// literal and the other an IPv6 literal. Parsing binds and resolves nothing.
package listeners

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/internal/net/exposure"
)

// maxEntries bounds a list of listeners.
const maxEntries = 256

// A Listener is one entry of a listener list.
type Listener struct {
	Name     string // in upper case
	Protocol Protocol
	Host     string // without brackets; empty means every interface
	Port     int    // 0 lets the system choose

	// Optional makes Bind skip the listener when the machine lacks its IP
	// family. It suits defaults; Parse never sets it.
	Optional bool
}

// IsLoopback reports whether only this machine can reach the listener.
func (l Listener) IsLoopback() bool { return exposure.IsLoopback(l.Host) }

// Address returns the listener's host:port, with an IPv6 host in brackets.
func (l Listener) Address() string {
	return net.JoinHostPort(l.Host, strconv.Itoa(l.Port))
}

// String returns the listener as NAME://host:port.
func (l Listener) String() string { return l.Name + "://" + l.Address() }

// Parse reads a comma-separated list of listeners, such as the value of
// Kafka's listeners key, and checks it against the dual-stack rule. Every name
// must be in protocols.
func Parse(list string, protocols ProtocolMap) ([]Listener, error) {
	all, err := parseEntries(list)
	if err != nil {
		return nil, err
	}
	for i, l := range all {
		protocol, ok := protocols[l.Name]
		if !ok {
			return nil, fmt.Errorf("%s: no security protocol is defined for the name %s; the defined names are %s",
				l, l.Name, strings.Join(slices.Sorted(maps.Keys(protocols)), ", "))
		}
		all[i].Protocol = protocol
	}
	if err := checkPorts(all); err != nil {
		return nil, err
	}
	if err := checkNames(all); err != nil {
		return nil, err
	}
	return all, nil
}

func parseEntries(list string) ([]Listener, error) {
	if strings.TrimSpace(list) == "" {
		return nil, errors.New("no listener is given")
	}
	if n := strings.Count(list, ",") + 1; n > maxEntries {
		return nil, fmt.Errorf("%d listeners are given; the limit is %d", n, maxEntries)
	}
	var all []Listener
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			return nil, errors.New("the list has an empty entry; remove the extra comma")
		}
		l, err := parseEntry(entry)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", entry, err)
		}
		all = append(all, l)
	}
	return all, nil
}

func parseEntry(entry string) (Listener, error) {
	name, address, ok := strings.Cut(entry, "://")
	colon := strings.LastIndexByte(address, ':')
	if !ok || name == "" || colon < 0 {
		return Listener{}, errors.New("a listener is written NAME://host:port")
	}
	if strings.Contains(address, "://") {
		return Listener{}, errors.New("listeners are separated by commas")
	}
	// As in Kafka, the port follows the last colon, so brackets are optional.
	host := strings.TrimSuffix(strings.TrimPrefix(address[:colon], "["), "]")
	if i := strings.IndexFunc(host, func(r rune) bool { return !isHostChar(r) }); i >= 0 {
		return Listener{}, fmt.Errorf("a host cannot contain %q", []rune(host[i:])[0])
	}
	port, err := strconv.ParseUint(address[colon+1:], 10, 16)
	if err != nil {
		return Listener{}, errors.New("the port must be a number from 0 to 65535")
	}
	return Listener{Name: strings.ToUpper(name), Host: host, Port: int(port)}, nil
}

func isHostChar(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("-._:%", r)
}

// family tells IPv4 literals from IPv6 literals and from host names.
type family int

const (
	notLiteral family = iota
	ipv4
	ipv6
)

func (l Listener) family() family {
	switch ip, err := netip.ParseAddr(l.Host); {
	case err != nil:
		return notLiteral
	case ip.Is4():
		return ipv4
	default:
		return ipv6
	}
}

func isDualStackPair(group []Listener) bool {
	if len(group) != 2 {
		return false
	}
	a, b := group[0].family(), group[1].family()
	return a != notLiteral && b != notLiteral && a != b
}

func checkPorts(all []Listener) error {
	for _, l := range all {
		onPort := filter(all, func(o Listener) bool { return o.Port == l.Port })
		if l.Port != 0 && len(onPort) > 1 && !isDualStackPair(onPort) {
			return fmt.Errorf("%s share port %d: only two listeners may share a port, one on an IPv4 address and the other on an IPv6 address (host names do not count)",
				join(onPort), l.Port)
		}
	}
	return nil
}

func checkNames(all []Listener) error {
	for _, l := range all {
		named := filter(all, func(o Listener) bool { return o.Name == l.Name })
		onPort := filter(named, func(o Listener) bool { return o.Port == l.Port })
		if len(named) > 1 && !isDualStackPair(onPort) {
			return fmt.Errorf("%s share the name %s: a name may repeat only in pairs that share a port, one on an IPv4 address and the other on an IPv6 address",
				join(named), l.Name)
		}
	}
	return nil
}

func filter(all []Listener, keep func(Listener) bool) []Listener {
	return slices.DeleteFunc(slices.Clone(all), func(l Listener) bool { return !keep(l) })
}

// join lists two or more listeners as "a, b and c".
func join(group []Listener) string {
	names := make([]string, len(group))
	for i, l := range group {
		names[i] = l.String()
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " and " + names[last]
}
