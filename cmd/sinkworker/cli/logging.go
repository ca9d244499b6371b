package cli

import (
	"io"
	"log/slog"

	"github.com/sinkworker/sinkworker/connect"
)

func newLogger(out io.Writer, cfg *connect.Config) (*slog.Logger, *slog.LevelVar) {
	level := new(slog.LevelVar)
	level.Set(map[string]slog.Level{
		"trace": slog.LevelDebug, "debug": slog.LevelDebug, "info": slog.LevelInfo,
		"warn": slog.LevelWarn, "error": slog.LevelError,
	}[cfg.String(logLevelKey)])

	options := &slog.HandlerOptions{Level: level}
	if cfg.String(logFormatKey) == "json" {
		return slog.New(slog.NewJSONHandler(out, options)), level
	}
	return slog.New(slog.NewTextHandler(out, options)), level
}
