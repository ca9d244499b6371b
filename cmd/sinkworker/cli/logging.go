package cli

import (
	"io"
	"log/slog"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/loglevel"
)

func newLogger(out io.Writer, cfg *connect.Config) (*slog.Logger, *loglevel.Levels) {
	var handler slog.Handler = slog.NewTextHandler(out, nil)
	if cfg.String(logFormatKey) == "json" {
		handler = slog.NewJSONHandler(out, nil)
	}
	levels := loglevel.New(cfg.String(logLevelKey))
	return slog.New(levels.Filter(handler)), levels
}
