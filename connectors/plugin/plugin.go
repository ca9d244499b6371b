// Package plugin runs sinks in processes of their own, over gRPC.
//
// A plugin is an executable named sinkworker-plugin-* whose main function calls
// [Serve]. The worker finds it with [Discover], and starts one process for each
// connector that uses it. Converters and transforms stay in the worker, and
// whole batches cross over. A process that dies or hangs is an outage: it is
// replaced, and the records are read again. A panic fails the task.
package plugin

import (
	"context"

	goplugin "github.com/hashicorp/go-plugin"
	"github.com/sinkworker/sinkworker/connectors/plugin/internal/wire"
	"google.golang.org/grpc"
)

const (
	protocolVersion = 1
	serviceName     = "sink"

	// lifelineEnv names a descriptor that reaches its end when the worker dies.
	lifelineEnv = "SINKWORKER_PLUGIN_LIFELINE_FD"
	memoryEnv   = "SINKWORKER_PLUGIN_MEMORY_FD"
	logLevelEnv = "SINKWORKER_PLUGIN_LOG_LEVEL"

	maxCallBytes   = 1 << 30
	maxAnswerBytes = 64 << 20

	// Large enough that a batch crosses without waiting, in few system calls.
	windowBytes = 16 << 20
	bufferBytes = 128 << 10
)

func handshake() goplugin.HandshakeConfig {
	return goplugin.HandshakeConfig{
		ProtocolVersion: protocolVersion, MagicCookieKey: "SINKWORKER_PLUGIN", MagicCookieValue: "sink",
	}
}

// service ties the Sink service to go-plugin, on either side.
type service struct {
	goplugin.NetRPCUnsupportedPlugin
	server wire.SinkServer // in the plugin
	onExit func()          // in the worker
}

func (s *service) GRPCServer(_ *goplugin.GRPCBroker, server *grpc.Server) error {
	wire.RegisterSinkServer(server, s.server)
	return nil
}

func (s *service) GRPCClient(running context.Context, _ *goplugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	context.AfterFunc(running, s.onExit)
	return wire.NewSinkClient(conn), nil
}
