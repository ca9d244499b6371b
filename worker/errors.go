package worker

import (
	"errors"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

// maxCauseBytes bounds an error's text in a status, or in a dead letter's header.
const maxCauseBytes = 8 << 10

// recordError is a record that the config does not let the task skip.
type recordError string

func (e recordError) Error() string { return string(e) }

// lastingError is a partition's trouble that no retry can end.
type lastingError struct{ error }

func (e lastingError) Unwrap() error { return e.error }

// placedError is a task's failure at one record.
type placedError struct {
	error
	place Place
}

func (e placedError) Unwrap() error { return e.error }

// kafkaError is an outage of the source, and not of the destination.
type kafkaError struct{ error }

func is[T error](err error) bool {
	_, found := errors.AsType[T](err)
	return found
}

func isLasting(err error) bool { return is[lastingError](err) }

// staysDown reports whether a task that fails with err waits for an operator.
func staysDown(err error) bool {
	return is[recordError](err) || connect.ScopeOf(err) == connect.ConfigScope
}

func endsTask(err error) bool { return staysDown(err) || connect.ScopeOf(err) == connect.TaskScope }

func truncate(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}
