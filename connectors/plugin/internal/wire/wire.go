// Package wire holds the plugin protocol's messages, their conversions to and
// from the types of package connect, and the encoding of batches.
package wire

//go:generate protoc -I ../.. --go_out=. --go_opt=paths=source_relative --go-grpc_out=. --go-grpc_opt=paths=source_relative plugin.proto

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// maxMessageText bounds an error's text, which may quote a whole record.
const maxMessageText = 8 << 10

// Text makes s fit for a string field, which must be valid UTF-8.
func Text(s string) string { return strings.ToValidUTF8(s[:min(len(s), maxMessageText)], "\uFFFD") }

// Each converts a slice.
func Each[From, To any](items []From, convert func(From) To) []To {
	var out []To
	for _, item := range items {
		out = append(out, convert(item))
	}
	return out
}

// NewKey converts a key.
func NewKey(k connect.Key) *Key {
	key := &Key{
		Name: k.Name, Aliases: k.Aliases, Type: string(k.Type), DefaultValue: k.Default,
		Required: k.Required, Choices: k.Choices, Effect: Key_Effect(k.Effect), Help: k.Help,
	}
	if k.Range != nil {
		key.Range = &Key_Range{Min: k.Range.Min, Max: k.Range.Max}
	}
	return key
}

// Native converts the key back, if it is a possible one.
func (k *Key) Native() (connect.Key, error) {
	key := connect.Key{
		Name: k.Name, Aliases: k.Aliases, Type: connect.KeyType(k.Type), Default: k.DefaultValue,
		Required: k.Required, Choices: k.Choices, Effect: connect.Effect(k.Effect), Help: k.Help,
	}
	if k.Range != nil {
		key.Range = connect.Between(k.Range.Min, k.Range.Max)
	}
	if key.Type == "" {
		key.Type = connect.StringKey
	}
	types := []connect.KeyType{
		connect.StringKey, connect.PasswordKey, connect.ClassKey, connect.ListKey,
		connect.BoolKey, connect.IntKey, connect.LongKey, connect.DoubleKey,
	}
	switch {
	case key.Name == "":
		return key, errors.New("a key has no name")
	case !slices.Contains(types, key.Type):
		return key, fmt.Errorf("the key %.80q has the unknown type %.80q", key.Name, key.Type)
	case Key_Effect_name[int32(k.Effect)] == "":
		return key, fmt.Errorf("the key %.80q has the unknown effect %d", key.Name, k.Effect)
	}
	return key, nil
}

// NewProblem converts a problem.
func NewProblem(p connect.Problem) *Problem {
	return &Problem{Key: Text(p.Key), Message: Text(p.Message), Warning: p.Warning}
}

// Native converts the problem back.
func (p *Problem) Native() connect.Problem {
	return connect.Problem{Key: p.Key, Message: p.Message, Warning: p.Warning}
}

// NewTask converts a task, without its log and its functions.
func NewTask(t connect.Task) *Task {
	return &Task{Connector: t.Connector, Id: int32(t.ID), ClusterId: t.ClusterID}
}

// NewPartition converts a partition.
func NewPartition(p connect.Partition) *Partition {
	return &Partition{Topic: p.Topic, TopicId: p.TopicID[:], Index: p.Index}
}

// Native converts the partition back.
func (p *Partition) Native() connect.Partition {
	native := connect.Partition{Topic: p.GetTopic(), Index: p.GetIndex()}
	copy(native.TopicID[:], p.GetTopicId())
	return native
}

// NewOffsets converts offsets.
func NewOffsets(offsets connect.Offsets) []*Offset {
	out := make([]*Offset, 0, len(offsets))
	for p, next := range offsets {
		out = append(out, &Offset{Partition: NewPartition(p), Next: next})
	}
	return out
}

// NativeOffsets converts offsets back.
func NativeOffsets(offsets []*Offset) connect.Offsets {
	out := make(connect.Offsets, len(offsets))
	for _, o := range offsets {
		out[o.Partition.Native()] = o.Next
	}
	return out
}

// Native converts the warning back.
func (w *Warning) Native() connect.Warning {
	return connect.Warning{Kind: w.Kind, Message: w.Message, Count: int(w.Count), Dropped: w.Dropped}
}

// NewCursor converts a cursor.
func NewCursor(c connect.Cursor) *Cursor {
	return &Cursor{Partition: NewPartition(c.Partition), ClusterId: c.ClusterID, Next: c.Next, Lineage: c.Lineage}
}

// Native converts the cursor back.
func (c *Cursor) Native() connect.Cursor {
	return connect.Cursor{Partition: c.Partition.Native(), ClusterID: c.ClusterId, Next: c.Next, Lineage: c.Lineage}
}

// NewError converts an error, or nil, with its scope.
func NewError(err error) *Error {
	if err == nil {
		return nil
	}
	e := &Error{Message: Text(err.Error()), Fenced: errors.Is(err, connect.ErrFenced)}
	if blame, ok := errors.AsType[*connect.PartitionError](err); ok {
		e.Partitions, err = Each(blame.Partitions, NewPartition), blame.Err
	}
	e.Bug = connect.ScopeOf(err) == connect.TaskScope
	if _, ok := errors.AsType[connect.Problem](err); ok {
		e.Problems = Each(connect.ProblemsOf(err), NewProblem)
	}
	if outage, ok := errors.AsType[*connect.OutageError](err); ok {
		e.RetryAfterMs = outage.RetryAfter.Milliseconds()
	}
	return e
}

// Native converts the error, or nil, back.
func (e *Error) Native() error {
	switch {
	case e == nil:
		return nil
	case len(e.Partitions) > 0:
		return &connect.PartitionError{Partitions: Each(e.Partitions, (*Partition).Native), Err: e.cause()}
	}
	return e.cause()
}

func (e *Error) cause() error {
	err := &remoteError{message: e.Message}
	switch {
	case len(e.Problems) > 0:
		err.kind = connect.Problems(Each(e.Problems, (*Problem).Native))
		if e.Message == "" {
			return err.kind
		}
		return err
	case e.Bug:
		return connect.Bug("%s", e.Message)
	case e.Fenced:
		err.kind = connect.ErrFenced
	}
	return &connect.OutageError{Err: err, RetryAfter: Duration(e.RetryAfterMs)}
}

// Duration converts milliseconds, bounded to between none and a day.
func Duration(ms int64) time.Duration {
	return time.Duration(max(0, min(ms, (24*time.Hour).Milliseconds()))) * time.Millisecond
}

type remoteError struct {
	message string
	kind    error
}

func (e *remoteError) Error() string { return e.message }
func (e *remoteError) Unwrap() error { return e.kind }
