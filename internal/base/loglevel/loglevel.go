// Package loglevel gives the log levels that can change at run time, under the
// names of Connect's loggers.
package loglevel

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"
)

// Root is the logger above all others.
const Root = "root"

// scope is what a line is about.
type scope int

const (
	process scope = iota
	connector
	task
)

var loggerOf = [...]string{
	process:   "org.apache.kafka.connect.runtime.Worker",
	connector: "org.apache.kafka.connect.runtime.WorkerConnector",
	task:      "org.apache.kafka.connect.runtime.WorkerSinkTask",
}

var thresholds = map[string]slog.Level{
	"ALL": slog.LevelDebug, "TRACE": slog.LevelDebug, "DEBUG": slog.LevelDebug, "INFO": slog.LevelInfo,
	"WARN": slog.LevelWarn, "ERROR": slog.LevelError, "FATAL": slog.LevelError, "OFF": math.MaxInt32,
}

const (
	maxLoggers    = 1000
	maxNameLength = 512
)

// Setting is one logger's level.
type Setting struct {
	Level    string
	Modified time.Time // zero until it is changed
}

// Levels holds every logger's level. It is safe for concurrent use.
type Levels struct {
	byScope [len(loggerOf)]slog.LevelVar

	mu       sync.Mutex
	settings map[string]Setting
}

// IsLevel reports whether text is a level's name, in any letter case.
func IsLevel(text string) bool {
	_, ok := thresholds[strings.ToUpper(text)]
	return ok
}

// New returns loggers at a level that [IsLevel] accepts.
func New(level string) *Levels {
	l := &Levels{settings: map[string]Setting{Root: {}}}
	for _, name := range loggerOf {
		l.settings[name] = Setting{}
	}
	l.set(Root, strings.ToUpper(level), time.Time{})
	return l
}

// Set changes a logger and those below it, and returns their names. Operators'
// tools set Java's loggers unasked, so a name that we lack is only remembered.
func (l *Levels) Set(name, level string) ([]string, error) {
	if strings.EqualFold(name, Root) {
		name = Root
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch _, known := l.settings[name]; {
	case !IsLevel(level):
		return nil, fmt.Errorf("invalid log level %.80q", level)
	case len(name) > maxNameLength || !known && len(l.settings) >= maxLoggers:
		return nil, fmt.Errorf("there may be %d loggers, with names of %d bytes", maxLoggers, maxNameLength)
	case !known:
		l.settings[name] = Setting{}
	}
	return l.set(name, strings.ToUpper(level), time.Now()), nil
}

func (l *Levels) set(ancestor, level string, now time.Time) (changed []string) {
	for name := range l.settings {
		if ancestor == Root || name == ancestor || strings.HasPrefix(name, ancestor+".") {
			l.settings[name], changed = Setting{level, now}, append(changed, name)
		}
	}
	l.settings[Root] = Setting{Level: l.settings[Root].Level} // Connect keeps no time for it
	for s, name := range loggerOf {
		l.byScope[s].Set(thresholds[l.settings[name].Level])
	}
	slices.Sort(changed)
	return changed
}

// All returns each logger's level, by name.
func (l *Levels) All() map[string]Setting {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.settings)
}

// Filter returns a handler that passes on what the levels allow. A logger made
// with the attribute "connector" or "task" has that scope's level.
func (l *Levels) Filter(next slog.Handler) slog.Handler { return filter{next, l, process} }

type filter struct {
	slog.Handler
	levels *Levels
	scope  scope
}

func (f filter) Enabled(_ context.Context, level slog.Level) bool {
	return level >= f.levels.byScope[f.scope].Level()
}

func (f filter) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, a := range attrs {
		switch a.Key {
		case "connector":
			f.scope = max(f.scope, connector)
		case "task":
			f.scope = task
		}
	}
	f.Handler = f.Handler.WithAttrs(attrs)
	return f
}

func (f filter) WithGroup(name string) slog.Handler {
	f.Handler = f.Handler.WithGroup(name)
	return f
}
