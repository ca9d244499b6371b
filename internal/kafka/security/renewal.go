package security

import (
	"crypto/tls"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/sinkworker/sinkworker/internal/net/tlsconfig"
)

// stores reads a client's key and trust stores again when their files change,
// so that a client which lives as long as the worker outlives its certificate.
type stores struct {
	props map[string]string

	mu      sync.Mutex
	version string
	config  *tls.Config
}

// current returns the last settings that could be read, beside any error: a renewal may be half done.
func (s *stores) current() (*tls.Config, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	version := fileVersion(s.props["ssl.keystore.location"]) + fileVersion(s.props["ssl.truststore.location"])
	if s.config != nil && version == s.version {
		return s.config, nil
	}
	config, err := tlsconfig.Client(s.props)
	if err == nil {
		s.config, s.version = config, version
	}
	return s.config, err
}

func fileVersion(path string) string {
	info, err := os.Stat(strings.TrimSpace(path))
	if err != nil {
		return "none;"
	}
	return fmt.Sprint(info.ModTime().UnixNano(), info.Size(), ";")
}
