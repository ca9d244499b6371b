package broker

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	logWindow      = 10 * time.Second
	linesPerWindow = 200
)

// limitedLog is for lines that clients cause, so that none can fill the disk
// with them. The next line that gets through says how many were dropped.
type limitedLog struct {
	log *slog.Logger

	mu      sync.Mutex
	since   time.Time
	lines   int
	dropped int
}

func (l *limitedLog) error(message string, attrs ...any) { l.write(slog.LevelError, message, attrs) }
func (l *limitedLog) warn(message string, attrs ...any)  { l.write(slog.LevelWarn, message, attrs) }
func (l *limitedLog) info(message string, attrs ...any)  { l.write(slog.LevelInfo, message, attrs) }

func (l *limitedLog) write(level slog.Level, message string, attrs []any) {
	l.mu.Lock()
	if time.Since(l.since) > logWindow {
		l.since, l.lines = time.Now(), 0
	}
	if l.lines++; l.lines > linesPerWindow {
		l.dropped++
		l.mu.Unlock()
		return
	}
	if l.dropped > 0 {
		attrs, l.dropped = append(attrs, "earlier_lines_dropped", l.dropped), 0
	}
	l.mu.Unlock()
	l.log.Log(context.Background(), level, message, attrs...)
}
