// Package exposure tells what stays on this machine from what crosses a network.
package exposure

import (
	"net/netip"
	"net/url"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

// IsLoopback reports whether host, without brackets, can only be this machine. It resolves nothing.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// WarnOfPlainLogin is for a URL that gets a login. It warns if that would cross a network without TLS.
func WarnOfPlainLogin(cfg *connect.Config, key string, u *url.URL) {
	if u.Scheme == "http" && !IsLoopback(u.Hostname()) {
		cfg.Warnf(key, "the credentials are sent over http:// in clear text, so whoever is on the path can read them: use https://")
	}
}
