// Package rest serves Kafka Connect's REST API for sinks, Prometheus metrics and
// the status page.
package rest

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/loglevel"
	"github.com/sinkworker/sinkworker/internal/control/cluster"
	"github.com/sinkworker/sinkworker/internal/control/mask"
	"github.com/sinkworker/sinkworker/listeners"
)

const (
	maxBodyBytes   = 1 << 20
	maxHeaderBytes = 64 << 10
	maxConnections = 1024 // for each socket

	headerTimeout   = 10 * time.Second
	readTimeout     = 30 * time.Second
	requestTimeout  = 60 * time.Second
	writeTimeout    = 90 * time.Second
	idleTimeout     = 60 * time.Second
	shutdownTimeout = 2 * time.Second
)

// Backend is what the API answers from.
type Backend struct {
	Node            *cluster.Node
	Registry        *connect.Registry
	Levels          *loglevel.Levels
	Log             *slog.Logger
	Version, Commit string
}

// Server is the API's sockets.
type Server struct {
	config  *Config
	bound   []listeners.Bound
	servers []*http.Server
	serving sync.WaitGroup
}

// Listen binds every listener or none. Nothing is answered before [Server.Serve].
func Listen(ctx context.Context, c *Config) (*Server, error) {
	bound, err := listeners.Bind(ctx, c.listeners)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; give the REST API another address, such as %s=HTTP://127.0.0.1:8084", listenersKey, err, listenersKey)
	}
	return &Server{config: c, bound: bound}, nil
}

// WorkerID returns the advertised host:port.
func (s *Server) WorkerID() string {
	wanted := s.config.advertised
	l := s.bound[max(0, slices.IndexFunc(s.bound, func(b listeners.Bound) bool { return b.Protocol == wanted.Protocol }))].Listener
	if ip, err := netip.ParseAddr(l.Host); l.Host == "" || err == nil && ip.IsUnspecified() {
		l.Host, _ = os.Hostname() // blank if the system has none
	}
	l.Host, l.Port = cmp.Or(wanted.Host, l.Host, "localhost"), cmp.Or(wanted.Port, l.Port)
	return l.Address()
}

// Serve starts to answer requests.
func (s *Server) Serve(backend Backend) {
	a := &api{Backend: backend, config: s.config, masker: mask.Masker{Registry: backend.Registry}, workerID: s.WorkerID()}
	routes := a.routes()
	names := slices.Clone(s.config.hosts)
	if host, _, err := net.SplitHostPort(a.workerID); err == nil {
		names = append(names, host)
	}
	for _, b := range s.bound {
		names = append(names, b.Host)
	}

	for _, b := range s.bound {
		server := &http.Server{
			Handler:           &guard{config: s.config, listener: b.Listener, names: names, log: backend.Log, next: routes},
			ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
			MaxHeaderBytes: maxHeaderBytes, ErrorLog: slog.NewLogLogger(backend.Log.Handler(), slog.LevelInfo),
		}
		socket := netutil.LimitListener(b.Socket, maxConnections)
		if b.Protocol == secure {
			socket = tls.NewListener(socket, s.config.tls)
		}
		s.servers = append(s.servers, server)
		s.serving.Go(func() {
			if err := server.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
				backend.Log.Error("the REST API has stopped", "listener", b.String(), "error", err)
			}
		})
		backend.Log.Info("serving the REST API, /metrics and /ui", "listener", b.String())
	}
}

// Close gives the requests under way a moment, and frees the sockets.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	for _, server := range s.servers {
		if server.Shutdown(ctx) != nil {
			_ = server.Close() // nothing is left to try
		}
	}
	s.serving.Wait()
	for _, b := range s.bound {
		_ = b.Socket.Close() // closed already, unless it was never served
	}
}
