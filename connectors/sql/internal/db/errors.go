package db

import (
	"errors"
	"fmt"
)

// Refusal is the error of a database that works, and will never take one of the
// rows or names that it was given.
type Refusal struct{ Err error }

// Refuse returns a Refusal.
func Refuse(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

// IsRefusal reports whether err holds a Refusal.
func IsRefusal(err error) bool {
	_, ok := errors.AsType[Refusal](err)
	return ok
}

func (r Refusal) Error() string { return r.Err.Error() }
func (r Refusal) Unwrap() error { return r.Err }

// Trouble is the error of a database that works, but not for the table that a
// statement is about.
type Trouble struct {
	Err    error
	Locked bool // a wait for a lock ran out
	Denied bool // the user lacks a privilege

	// Unexplained says that the error's code does not rule out a row's fault.
	Unexplained bool
}

func (t Trouble) Error() string { return t.Err.Error() }
func (t Trouble) Unwrap() error { return t.Err }

// ErrNotMade says that a database is missing, and would be made by a write.
var ErrNotMade = errors.New("the database has not been made yet")

// ErrStale says that a table is no longer as it was described.
var ErrStale = errors.New("a table was changed while it was being written")

// Misnamed is the error of a table name that can't exist in the database.
type Misnamed string

func (m Misnamed) Error() string { return string(m) }

// Unfit is the error of a table or view that takes no statement of some kind.
type Unfit string

func (u Unfit) Error() string { return string(u) }

// ErrUnkeyed says that no unique index could tell an upsert from an insert.
const ErrUnkeyed = Unfit("it has no primary key or unique index on exactly the key's columns")

// Reword gives a driver's error a text in which a row's values are marked.
func Reword(err error, format string, args ...any) error {
	return reworded{err, fmt.Sprintf(format, args...)}
}

type reworded struct {
	err  error
	text string
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.err }
