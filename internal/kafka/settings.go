// Package kafka turns Connect's client properties into franz-go clients, and
// holds the few things that every part of the worker asks of a cluster.
package kafka

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka/security"
)

// Role is what a client is for. It is also the prefix of the client's keys.
type Role string

// The roles are Connect's.
const (
	Consumer Role = "consumer"
	Producer Role = "producer"
	Admin    Role = "admin"
)

// Source is where clients get their properties.
type Source struct {
	Worker    map[string]string
	Connector map[string]string // nil for the worker's own clients

	// Embedded reaches the embedded broker. It is used by a client that has no
	// bootstrap.servers.
	Embedded func() (net.Conn, error)

	// LatestWorker, if set, returns Worker as its config providers have it now, or nil.
	LatestWorker func() map[string]string
}

// Settings is the checked properties of one client.
type Settings struct {
	cfg      *connect.Config
	props    map[string]string
	seeds    []string
	security *security.Settings
	embedded func() (net.Conn, error)
}

// Settings merges a role's properties: the worker's connection keys, then its
// keys for the role, then the connector's overrides. Problems name the key as it
// was written. Nothing is connected to.
func (s Source) Settings(role Role) (*Settings, connect.Problems) {
	props, written := s.merge(role)
	unsafe := append(s.withholdLogin(role, props, written), s.requireProtocol(props, written)...)
	keys := role.Keys()
	cfg := keys.Parse(props)
	cfg.Report(unsafe...)
	cfg.Report(keys.Prefixed(string(role) + ".").Unknown(withPrefix(s.Worker, string(role)+"."))...)
	cfg.Report(keys.Prefixed(string(role) + ".override.").Unknown(withPrefix(s.Connector, string(role)+".override."))...)

	settings := &Settings{cfg: cfg, props: props, seeds: seedsOf(cfg), embedded: s.Embedded}
	var problems connect.Problems
	settings.security, problems = security.New(props)
	if s.LatestWorker != nil {
		settings.security.Follow(props, func() map[string]string {
			latest := Source{Worker: s.LatestWorker(), Connector: s.Connector}
			props, written := latest.merge(role)
			_ = latest.withholdLogin(role, props, written) // its problems were reported above
			return props
		})
	}
	if len(unsafe) == 0 { // or else they only follow from it
		cfg.Report(problems...)
	}
	if role == Consumer {
		checkConsumer(cfg)
	}

	problems = slices.Clone(cfg.Problems())
	for i, p := range problems {
		problems[i].Key = cmp.Or(written[p.Key], p.Key)
	}
	return settings, append(problems, s.checkOverrides(role)...)
}

// merge returns the unprefixed properties, and the full name of each.
func (s Source) merge(role Role) (props, written map[string]string) {
	props, written = make(map[string]string), make(map[string]string)
	for name, value := range s.Worker {
		if _, shared := ConnectionKeys.Find(name); shared {
			props[name], written[name] = value, name
		}
	}
	overlay := func(layer map[string]string, prefix string) {
		for name, value := range layer {
			if short, ok := strings.CutPrefix(name, prefix); ok {
				props[short], written[short] = value, name
			}
		}
	}
	overlay(s.Worker, string(role)+".")
	overlay(s.Connector, string(role)+".override.")
	return props, written
}

func withPrefix(props map[string]string, prefix string) map[string]string {
	props = maps.Clone(props)
	maps.DeleteFunc(props, func(name, _ string) bool { return !strings.HasPrefix(name, prefix) })
	return props
}

func seedsOf(cfg *connect.Config) []string {
	var seeds []string
	for _, entry := range cfg.List(BootstrapKey) {
		if _, address, hasScheme := strings.Cut(entry, "://"); hasScheme {
			entry = address // Java ignores a protocol in front, and people write one
		}
		host, port, err := net.SplitHostPort(entry)
		if n, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil || n == 0 || host == "" {
			cfg.Errorf(BootstrapKey, "%.200q is not host:port, such as kafka:9092 or [::1]:9092", entry)
		}
		seeds = append(seeds, entry)
	}
	return seeds
}

// NewClient returns a client, which connects when it is first used. It is named
// defaultID unless client.id is set.
func (s *Settings) NewClient(defaultID string, log *slog.Logger, more ...kgo.Opt) (*kgo.Client, error) {
	opts := []kgo.Opt{
		kgo.ClientID(cmp.Or(s.cfg.String("client.id"), defaultID)),
		kgo.WithLogger(clientLogger{log}),
		kgo.WithHooks(&connectionLogger{log: log, explain: s.Explain}),
		kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.MetadataMaxAge(min(max(s.cfg.Millis("metadata.max.age.ms"), time.Second), time.Hour)),
		kgo.RequestTimeoutOverhead(min(max(s.cfg.Millis("request.timeout.ms"), time.Second), 15*time.Minute)),
	}
	if len(s.seeds) > 0 {
		opts = append(append(opts, kgo.SeedBrokers(s.seeds...)), s.security.Options()...)
	} else if s.embedded != nil {
		opts = append(opts, kgo.SeedBrokers("embedded-broker"), kgo.Dialer(func(context.Context, string, string) (net.Conn, error) { return s.embedded() }))
	}
	return kgo.NewClient(append(opts, more...)...)
}

// Explain adds the likely cause to an error from one of these clients.
func (s *Settings) Explain(err error) error {
	if err == nil || len(s.seeds) == 0 || err == context.Canceled { //nolint:errorlint // only the bare one says nothing
		return err
	}
	return s.security.Explain(err)
}

// Identity is equal for settings that reach the same cluster as the same user,
// and therefore see the same topics.
func (s *Settings) Identity() [sha256.Size]byte {
	text := []byte(strings.Join(s.seeds, ","))
	for _, name := range slices.Sorted(maps.Keys(s.props)) {
		if _, ok := security.Keys.Find(name); ok {
			text = fmt.Appendf(text, "\n%q=%q", name, s.props[name])
		}
	}
	return sha256.Sum256(text)
}

// Secrets returns the values that must stay out of logs.
func (s *Settings) Secrets() []string {
	var secrets []string
	for name, value := range s.props {
		if key, _ := security.Keys.Find(name); key.Type == connect.PasswordKey {
			secrets = append(secrets, value)
		}
	}
	return secrets
}
