package plugin

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
)

const maxLogLine = 16 << 10

// logWriter passes a plugin's output to the worker's log, line by line. A line
// in slog's JSON format keeps its level and attributes.
type logWriter struct {
	log   *slog.Logger
	level slog.Level // of any other line
	line  []byte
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
	}
	if name, ok := fields[slog.LevelKey].(string); ok && level.UnmarshalText([]byte(name)) != nil {
		level = w.level
	}
	var attrs []any
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if key != slog.MessageKey && key != slog.LevelKey && key != slog.TimeKey {
			attrs = append(attrs, key, fields[key])
		}
	}
	if len(line) > 0 {
		w.log.Log(context.Background(), level, message, attrs...)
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
