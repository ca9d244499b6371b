package kafka

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/internal/base/throttle"
)

// clientLogger shows the client's own account of things at debug level. What an
// operator must know is logged by us, with its cause.
type clientLogger struct{ log *slog.Logger }

func (l clientLogger) Level() kgo.LogLevel {
	if l.log.Enabled(context.Background(), slog.LevelDebug) {
		return kgo.LogLevelInfo
	}
	return kgo.LogLevelNone
}

func (l clientLogger) Log(_ kgo.LogLevel, message string, keyvals ...any) {
	l.log.Debug("kafka client: "+message, keyvals...)
}

// connectionLogger reports brokers that can't be reached, which the client
// retries in silence.
type connectionLogger struct {
	log      *slog.Logger
	explain  func(error) error
	throttle throttle.Throttle
}

// OnBrokerConnect implements [kgo.HookBrokerConnect].
func (l *connectionLogger) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, kgo.ErrClientClosed) {
		return
	}
	if l.throttle.Allow("") {
		address := net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
		l.log.Warn("cannot connect to broker; retrying", "broker", address, "error", l.explain(err))
	}
}
