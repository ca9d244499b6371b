package connect

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// Scope is how far an error reaches. Its type says so; see [ScopeOf].
type Scope uint8

// The scopes, from the mildest to the gravest.
const (
	// Unscoped is a plain error: the record's from a converter or a transform,
	// and the destination's from a sink.
	Unscoped         Scope = iota
	PartitionScope         // a [PartitionError]
	DestinationScope       // an [OutageError]
	TaskScope              // a bug, such as a panic: the task fails, and restarts by itself
	ConfigScope            // a [Problem]: the task fails until it is restarted
)

// ScopeOf returns err's scope. A [PartitionError] confines whatever it wraps.
func ScopeOf(err error) Scope {
	switch {
	case is[*PartitionError](err):
		return PartitionScope
	case is[Problem](err):
		return ConfigScope
	case is[*bugError](err):
		return TaskScope
	case is[*OutageError](err):
		return DestinationScope
	}
	return Unscoped
}

func is[T error](err error) bool {
	_, found := errors.AsType[T](err)
	return found
}

// PartitionError is the failure of a Writer's call that some partitions are to
// blame for. The worker closes the Writer, holds them, and opens another for the
// rest. A Writer that can go on uses [Task.Hold] instead.
type PartitionError struct {
	Partitions []Partition
	Err        error
}

func (e *PartitionError) Error() string { return e.Err.Error() }
func (e *PartitionError) Unwrap() error { return e.Err }

type bugError struct{ error }

// Bug returns an error of [TaskScope].
func Bug(format string, args ...any) error { return &bugError{fmt.Errorf(format, args...)} }

// Safely calls work, and turns a panic into a [Bug]. A sink's own goroutines
// use it, since a panic on one of them would end the whole worker.
func Safely(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = Bug("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}

// ErrFenced is the outage of a Writer whose cursor another task has taken over.
var ErrFenced = errors.New("another task has taken over the partition's cursor")

// OutageError is a failure that can pass, and that no record is to blame for.
type OutageError struct {
	Err error

	// RetryAfter is the least time to wait, if the other side named one.
	RetryAfter time.Duration
}

// Outage marks err as a failure that can pass. A sink's errors need no mark.
func Outage(err error) error { return &OutageError{Err: err} }

func (e *OutageError) Error() string { return e.Err.Error() }
func (e *OutageError) Unwrap() error { return e.Err }
