package tlsconfig

import (
	"crypto/tls"
	"sync"

	"github.com/sinkworker/sinkworker/internal/base/disk"
)

// Renewing reads its key and trust stores again when their files change, so
// that a client or a server which lives as long as the worker outlives its certificate.
type Renewing struct {
	source source
	read   func(source) (*tls.Config, error)

	mu      sync.Mutex
	version string
	config  *tls.Config
}

// RenewingClient is [Client] for each new connection.
func RenewingClient(props map[string]string) *Renewing {
	return &Renewing{source: source{props: props}, read: func(s source) (*tls.Config, error) { return Client(s.props) }}
}

// Current returns the last settings that could be read, beside any error: a renewal may be half done.
func (r *Renewing) Current() (*tls.Config, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	version := disk.Version(r.source.get("ssl.keystore.location"), r.source.get("ssl.truststore.location"))
	if r.config != nil && version == r.version {
		return r.config, nil
	}
	config, err := r.read(r.source)
	if err == nil {
		r.config, r.version = config, version
	}
	return r.config, err
}

// Server returns the settings for accepting connections. It needs a key store.
// Each new connection gets the stores as they are then.
func Server(props map[string]string, prefixes ...string) (*tls.Config, error) {
	stores := &Renewing{source: source{props, prefixes}, read: source.server}
	first, err := stores.Current()
	if err != nil {
		return nil, err
	}
	config := first.Clone()
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		current, _ := stores.Current()
		return current, nil
	}
	return config, nil
}
