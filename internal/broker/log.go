package broker

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/sinkworker/sinkworker/internal/base/throttle"
)

// limitedLog is for lines that clients cause, so that none can fill the disk
// with them. The next line that gets through says how many were dropped.
type limitedLog struct {
	log      *slog.Logger
	throttle throttle.Throttle
	dropped  atomic.Int64
}

func (l *limitedLog) error(message string, attrs ...any) { l.write(slog.LevelError, message, attrs) }
func (l *limitedLog) warn(message string, attrs ...any)  { l.write(slog.LevelWarn, message, attrs) }
func (l *limitedLog) info(message string, attrs ...any)  { l.write(slog.LevelInfo, message, attrs) }

func (l *limitedLog) write(level slog.Level, message string, attrs []any) {
	if !l.throttle.Allow(fmt.Sprint(message, attrs)) {
		l.dropped.Add(1)
		return
	}
	if dropped := l.dropped.Swap(0); dropped > 0 {
		attrs = append(attrs, "earlier_lines_dropped", dropped)
	}
	l.log.Log(context.Background(), level, message, attrs...)
}
