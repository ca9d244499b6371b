package plugin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	maxLogLine = 16 << 10
	taskField  = "task"
)

// logs chooses where a plugin's line goes. That is a task's log wherever
// possible, since that one hides the connector's secrets.
type logs struct {
	mu     sync.Mutex
	latest *slog.Logger
	byTask map[json.Number]*slog.Logger
}

func (l *logs) add(task int, log *slog.Logger) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byTask == nil {
		l.byTask = make(map[json.Number]*slog.Logger)
	}
	l.latest, l.byTask[json.Number(strconv.Itoa(task))] = log, log
}

// of returns a task's log, or any if the task is not known.
func (l *logs) of(task json.Number) *slog.Logger {
	l.mu.Lock()
	defer l.mu.Unlock()
	return cmp.Or(l.byTask[task], l.latest)
}

// logWriter passes a plugin's output to the worker's log, line by line. A line
// in slog's JSON format keeps its level and attributes.
type logWriter struct {
	logs  *logs
	level slog.Level // of any other line
	line  []byte

	panicked atomic.Pointer[string] // the first line of the latest report of a panic
}

func (w *logWriter) Write(output []byte) (int, error) {
	for part := range bytes.Lines(output) {
		w.line = append(w.line, part[:min(len(part), maxLogLine-len(w.line))]...)
		if part[len(part)-1] == '\n' {
			w.emit(bytes.TrimSpace(w.line))
			w.line = w.line[:0]
		}
	}
	return len(output), nil
}

func (w *logWriter) emit(line []byte) {
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	_ = decoder.Decode(&fields) // plain text has no fields

	level := w.level
	message, structured := fields[slog.MessageKey].(string)
	if !structured {
		message, fields = string(line), nil
		if strings.HasPrefix(message, "panic: ") {
			w.panicked.Store(&message)
		}
	}
	if name, ok := fields[slog.LevelKey].(string); ok && level.UnmarshalText([]byte(name)) != nil {
		level = w.level
	}
	var attrs []any
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if key != slog.MessageKey && key != slog.LevelKey && key != slog.TimeKey && key != taskField {
			attrs = append(attrs, key, fields[key])
		}
	}
	if task, _ := fields[taskField].(json.Number); len(line) > 0 {
		w.logs.of(task).Log(context.Background(), level, message, attrs...)
	}
}

func lowestLevel(log *slog.Logger) slog.Level {
	for _, level := range []slog.Level{slog.LevelDebug, slog.LevelInfo, slog.LevelWarn} {
		if log.Enabled(context.Background(), level) {
			return level
		}
	}
	return slog.LevelError
}
