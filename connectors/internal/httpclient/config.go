package httpclient

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/net/tlsconfig"
)

// UserAgent names us to servers.
const UserAgent = "sinkworker"

var loginHeader = regexp.MustCompile(`(?i)auth|api-?key|token|secret|password|cookie`)

// ParseURL parses an http:// or https:// URL. Its error quotes none of it.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("it must be a URL such as https://host:port/path, with any special characters percent-encoded")
	}
	u.Fragment, u.RawFragment = "", ""
	u.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20")
	return u, nil
}

// HasLogin reports whether a request would carry a login, in its URL or its headers.
func HasLogin(u *url.URL, header http.Header) bool {
	for name := range header {
		if loginHeader.MatchString(name) {
			return true
		}
	}
	return u.User != nil
}

// Basic returns the value of an Authorization header.
func Basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// TLS reads the keys of [tlsconfig.Keys], and more that the caller has worked out, which are named without the prefix.
// It reports problems on cfg.
func TLS(cfg *connect.Config, prefix string, more map[string]string) *tls.Config {
	props := cfg.WithPrefix(prefix)
	for name, value := range more {
		props[name] = value
	}
	config, err := tlsconfig.Client(props, "")
	if err != nil {
		cfg.Report(connect.ProblemsOf(err).Prefixed(prefix)...)
		return &tls.Config{}
	}
	return config
}

// TrustAll switches off every check of the server's certificate, if the class has that key and it is true.
func TrustAll(cfg *connect.Config, key string, config *tls.Config) {
	if cfg.Declares(key) && cfg.Bool(key) {
		cfg.Warnf(key, "any server is trusted, so whoever is on the path can read the records and the credentials")
		config.InsecureSkipVerify, config.VerifyConnection, config.VerifyPeerCertificate = true, nil, nil
	}
}

// ProxyKeys declares the keys that [Proxy] reads, each starting with prefix + "proxy.".
func ProxyKeys(prefix string) connect.Keys {
	return connect.Keys{
		{Name: "host", Type: connect.StringKey, Help: "An HTTP proxy. If it is unset, HTTPS_PROXY, HTTP_PROXY and NO_PROXY apply."},
		{Name: "port", Type: connect.IntKey, Default: "8080", Range: connect.Between(0, 65535), Help: "The proxy's port."},
		{Name: "username", Aliases: []string{"user"}, Type: connect.StringKey, Help: "The user at the proxy."},
		{Name: "password", Type: connect.PasswordKey, Help: "The password at the proxy."},
	}.Prefixed(prefix + "proxy.")
}

// Proxy returns the configured proxy, or nil.
func Proxy(cfg *connect.Config, prefix string) *url.URL {
	prefix += "proxy."
	host := cfg.String(prefix + "host")
	if host == "" {
		return nil
	}
	if !strings.Contains(host, "://") {
		host = "http://" + host
	}
	proxy, err := ParseURL(host)
	if err != nil {
		cfg.Errorf(prefix+"host", "it is not a host name or a URL")
		return nil
	}
	if proxy.Port() == "" {
		proxy.Host = net.JoinHostPort(proxy.Hostname(), cfg.String(prefix+"port"))
	}
	if user := cfg.String(prefix + "username"); user != "" {
		proxy.User = url.UserPassword(user, cfg.String(prefix+"password"))
	}
	return proxy
}
