package objects

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"sync"

	"github.com/sinkworker/sinkworker/connect"
)

const (
	connectorMark   = "connector="
	cursorExtension = ".cursor"
)

// maxSeizures bounds the attempts at a takeover. The worker then backs off.
const maxSeizures = 16

func (s *Sink) cursorStem() string { return s.config.CursorPrefix + "/" }

// cursorFolder returns the folder of a connector's cursors, with a final slash.
func (s *Sink) cursorFolder(task connect.Task) string {
	return s.cursorStem() + connectorMark + url.QueryEscape(task.Connector) + "/"
}

func (s *Sink) cursorName(task connect.Task, p connect.Partition) string {
	return fmt.Sprintf("%s%s/%d%s", s.cursorFolder(task), url.QueryEscape(p.Topic), p.Index, cursorExtension)
}

func (s *Sink) readCursor(ctx context.Context, name string) (*cursor, error) {
	content, version, err := s.store.ReadCursor(ctx, name)
	if err != nil {
		return nil, err
	}
	state, err := parseCursor(name, content, version)
	return &cursor{sink: s, name: name, version: version, state: state}, err
}

// claim takes a partition's cursor over for a task, and leaves it where it is. It
// returns the offset to resume from, or NoOffset.
func (s *Sink) claim(ctx context.Context, task connect.Task, p connect.Partition, others predecessors) (*cursor, int64, error) {
	resume := connect.NoOffset
	c, err := s.seize(ctx, s.cursorName(task, p), false, func(stored connect.Cursor) (_ connect.Cursor, err error) {
		if stored.Next == connect.NoOffset {
			return connect.Cursor{Partition: p, ClusterID: task.ClusterID, Next: connect.NoOffset}, others.check(ctx, task, p)
		}
		if resume, err = task.Resume(p, stored); err != nil {
			return stored, taskError{err}
		}
		return stored, nil
	})
	return c, resume, err
}

// seize takes a cursor over, and puts it where move says. It tries again when it
// loses to a commit of the old owner, which may not know yet that it must stop.
func (s *Sink) seize(ctx context.Context, name string, acceptLoss bool, move func(connect.Cursor) (connect.Cursor, error)) (*cursor, error) {
	for attempt := 1; ; attempt++ {
		c, err := s.readCursor(ctx, name)
		if err != nil {
			return nil, err
		}
		to, err := move(c.state.position())
		if err != nil {
			return nil, err
		}
		oldOwner := c.state.Epoch
		err = c.takeOver(ctx, c.state.at(to), acceptLoss)
		if fenced, ok := errors.AsType[*fencedError](err); !ok || fenced.successor.Epoch != oldOwner || attempt == maxSeizures {
			return c, err
		}
	}
}

// Cursors implements [connect.CursorStore].
func (s *Sink) Cursors(ctx context.Context, task connect.Task) ([]connect.Cursor, error) {
	names, err := s.store.List(ctx, s.cursorFolder(task), math.MaxInt)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var cursors []connect.Cursor
	err = each(ctx, s.commits, names, func(name string) error {
		if !strings.HasSuffix(name, cursorExtension) {
			return nil
		}
		c, err := s.readCursor(ctx, name)
		if err == nil && c.state.Next != connect.NoOffset {
			mu.Lock()
			defer mu.Unlock()
			cursors = append(cursors, c.state.position())
		}
		return err
	})
	return cursors, err
}

// SetCursors implements [connect.CursorStore]. It is also the way past a lost upload.
func (s *Sink) SetCursors(ctx context.Context, task connect.Task, cursors []connect.Cursor) error {
	if err := s.store.Open(ctx); err != nil {
		return err
	}
	return each(ctx, s.commits, cursors, func(to connect.Cursor) error {
		_, err := s.seize(ctx, s.cursorName(task, to.Partition), true, func(connect.Cursor) (connect.Cursor, error) { return to, nil })
		return err
	})
}

// probe checks that the store refuses writes whose condition is false, and
// takes one whose condition is true. Some accept the conditions and ignore them.
func (s *Sink) probe(ctx context.Context, task connect.Task) error {
	const wrongVersion = `"00000000000000000000000000000000"`
	name, content := fmt.Sprintf("%sprobe=%d", s.cursorFolder(task), task.ID), []byte("sinkworker probe 1\n")
	refuse := func(why string) error {
		return connect.ConfigError(connect.DeliveryGuaranteeKey,
			"exactly-once needs a store that enforces conditional writes, and this one %s: "+
				"upgrade the store, or use at-least-once", why)
	}
	swap := func(version string) (accepted bool, err error) {
		switch _, err = s.store.SwapCursor(ctx, name, version, content); {
		case errors.Is(err, ErrConflict):
			return false, nil
		case errors.Is(err, errors.ErrUnsupported):
			return false, refuse("does not implement them")
		default:
			return err == nil, err
		}
	}

	if _, err := swap(""); err != nil { // it may be there from an earlier start
		return err
	}
	// The true condition comes first, since a store learns from it how to send one.
	for attempt, accepted := 1, false; !accepted; attempt++ { // another worker's probe can get in between
		if attempt > maxSeizures {
			return refuse("refuses an If-Match that is true")
		}
		_, version, err := s.store.ReadCursor(ctx, name)
		if err != nil {
			return err
		}
		if accepted, err = swap(version); err != nil {
			return err
		}
	}
	for condition, version := range map[string]string{"If-None-Match": "", "If-Match": wrongVersion} {
		if accepted, err := swap(version); err != nil {
			return err
		} else if accepted {
			return refuse("ignores " + condition)
		}
	}
	return nil
}
