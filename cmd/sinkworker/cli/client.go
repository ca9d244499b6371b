package cli

import (
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/internal/broker"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/listeners"
)

// clusterClient returns a client with the login that a connector's consumers
// use; connectorProps may be nil.
func (s *setup) clusterClient(connectorProps map[string]string, more ...kgo.Opt) (*kgo.Client, *kafka.Settings, error) {
	embedded, err := s.embeddedDialer()
	if err != nil {
		return nil, nil, err
	}
	source := kafka.Source{Worker: s.props, Connector: connectorProps, Embedded: embedded}
	settings, problems := source.Settings(kafka.Consumer)
	if err := problems.Err(); err != nil {
		return nil, nil, err
	}
	client, err := settings.NewClient("sinkworker", slog.New(slog.DiscardHandler), append(more, kgo.RequestRetries(2))...)
	return client, settings, err
}

// embeddedDialer returns nil if there is no embedded broker. That belongs to the
// process that runs it, so it is reached through a plaintext listener.
func (s *setup) embeddedDialer() (func() (net.Conn, error), error) {
	if s.broker == nil {
		return nil, nil
	}
	address, ok := plaintextAddress(s.props)
	if !ok {
		return nil, fmt.Errorf("%s: the embedded broker has no PLAINTEXT listener on a fixed port: "+
			"use a worker file with %s and credentials", s.file.Locate("broker.listeners"), kafka.BootstrapKey)
	}
	return func() (net.Conn, error) { return net.DialTimeout("tcp", address, 10*time.Second) }, nil
}

// plaintextAddress returns where this host reaches the embedded broker of a
// valid config without a login.
func plaintextAddress(workerProps map[string]string) (string, bool) {
	cfg := broker.Keys.Parse(workerProps)
	protocols, _ := listeners.ParseProtocolMap(cfg.String("broker.listener.security.protocol.map"))
	all, _ := listeners.Parse(cfg.String("broker.listeners"), protocols)
	for _, l := range all {
		if l.Protocol != listeners.Plaintext || l.Port == 0 {
			continue
		}
		if ip, err := netip.ParseAddr(l.Host); l.Host == "" || err == nil && ip.IsUnspecified() {
			l.Host = "localhost"
		}
		return l.Address(), true
	}
	return "", false
}
