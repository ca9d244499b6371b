package rest

import (
	"net/http"
	"strings"

	"github.com/sinkworker/sinkworker/internal/base/loglevel"
)

type loggerLevel struct {
	Level        string `json:"level"`
	LastModified *int64 `json:"last_modified"`
}

func (a *api) loggers() map[string]loggerLevel {
	loggers := map[string]loggerLevel{}
	for name, setting := range a.Levels.All() {
		l := loggerLevel{Level: setting.Level}
		if !setting.Modified.IsZero() {
			l.LastModified = new(setting.Modified.UnixMilli())
		}
		loggers[name] = l
	}
	return loggers
}

func (a *api) listLoggers(*http.Request) (int, any, error) { return http.StatusOK, a.loggers(), nil }

func (a *api) getLogger(r *http.Request) (int, any, error) {
	name := r.PathValue("logger")
	if strings.EqualFold(name, loglevel.Root) {
		name = loglevel.Root
	}
	if l, known := a.loggers()[name]; known {
		return http.StatusOK, l, nil
	}
	return 0, nil, errorf(http.StatusNotFound, "logger %.200s not found", name)
}

func (a *api) setLogger(r *http.Request) (int, any, error) {
	var request loggerLevel
	switch err := readJSON(r, &request); {
	case err != nil:
		return 0, nil, err
	case request.Level == "":
		return 0, nil, errorf(http.StatusBadRequest, `the body must name a level, as in {"level": "DEBUG"}`)
	case !loglevel.IsLevel(request.Level): // Connect's status for it
		return 0, nil, errorf(http.StatusNotFound, "%.80q is not one of TRACE, DEBUG, INFO, WARN, ERROR, FATAL, OFF", request.Level)
	}
	changed, err := a.Levels.Set(r.PathValue("logger"), request.Level)
	switch {
	case err != nil:
		return 0, nil, errorf(http.StatusBadRequest, "%v", err)
	case !strings.EqualFold(r.URL.Query().Get("scope"), "cluster"):
		return http.StatusOK, changed, nil
	case !a.awaitStart(r.Context()):
		return 0, nil, errStarting
	default:
		return http.StatusNoContent, nil, a.Node.SetLogLevel(r.Context(), r.PathValue("logger"), request.Level)
	}
}
