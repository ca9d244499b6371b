package connect

import (
	"errors"
	"fmt"
	"strings"
)

// Problem is something wrong with one config key. Its message holds no secret.
type Problem struct {
	Key     string
	Message string
	Warning bool // the config still runs
}

// ConfigError returns an error that only a change of config or of the
// destination's set-up can mend. It fails the task.
func ConfigError(key, format string, args ...any) error {
	return Problem{Key: key, Message: fmt.Sprintf(format, args...)}
}

func (p Problem) Error() string {
	if p.Key == "" {
		return p.Message
	}
	return p.Key + ": " + p.Message
}

// Problems is all that is wrong with a config.
type Problems []Problem

// Err returns the problems that are not warnings as one error, or nil.
func (ps Problems) Err() error {
	var errs Problems
	for _, p := range ps {
		if !p.Warning {
			errs = append(errs, p)
		}
	}
	if errs == nil {
		return nil
	}
	return errs
}

func (ps Problems) Error() string {
	messages := make([]string, len(ps))
	for i, p := range ps {
		messages[i] = p.Error()
	}
	return strings.Join(messages, "; ")
}

// Unwrap lets [errors.As] find a [Problem].
func (ps Problems) Unwrap() []error {
	errs := make([]error, len(ps))
	for i, p := range ps {
		errs[i] = p
	}
	return errs
}

// Prefixed returns the problems with prefix in front of each key.
func (ps Problems) Prefixed(prefix string) Problems {
	out := make(Problems, len(ps))
	for i, p := range ps {
		p.Key = prefix + p.Key
		out[i] = p
	}
	return out
}

// ProblemsOf returns the problems that err holds. Any other error becomes one
// problem with no key.
func ProblemsOf(err error) Problems {
	if err == nil {
		return nil
	}
	if ps, ok := errors.AsType[Problems](err); ok {
		return ps
	}
	if p, ok := errors.AsType[Problem](err); ok {
		return Problems{p}
	}
	return Problems{{Message: err.Error()}}
}
