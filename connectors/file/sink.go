package file

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
)

// sink appends to the files of one template.
type sink struct {
	*destination
	encode encoder
	format string
}

var (
	_ connect.CursorStore = (*sink)(nil)
	_ connect.Tuner       = (*sink)(nil)
)

func newSink(cfg *connect.Config, format string) (connect.Sink, error) {
	t, err := parseTemplate(cfg.String(fileKey))
	if err != nil {
		return nil, connect.ConfigError(fileKey, "%v", err)
	}
	example, _ := t.path(topicVariable) // a name that is too long is found with its topic
	if err := checkTarget(cmp.Or(example, t.root)); err != nil {
		return nil, connect.ConfigError(fileKey, "%v", err)
	}
	s := &sink{newDestination(t, cfg.ExactlyOnce()), encoderFor(format), format}
	if s.exactlyOnce && isDescriptor(s.onlyPath) {
		return nil, notRegular(s.onlyPath)
	}
	return s, nil
}

func notRegular(path string) error {
	return connect.ConfigError(connect.DeliveryGuaranteeKey,
		"exactly-once needs the key %s to name a regular file, and %s is not one", fileKey, path)
}

func (s *sink) Tuning() connect.Tuning {
	if s.exactlyOnce {
		return connect.Tuning{BatchRecords: 50_000, Cuts: true} // each batch waits for the disk
	}
	return connect.Tuning{BatchRecords: 4_000, Cuts: true} // few system calls, and few calls to a plugin
}

// Open mends what a crash left, even if no record follows.
func (s *sink) Open(ctx context.Context, task connect.Task) (connect.Writer, error) {
	w := &writer{sink: s, task: task, owner: rand.Text(), segmenter: segmenter{template: s.template, encode: s.encode}}
	err := s.locked(ctx, task.Log, nil, func() (err error) {
		w.syncFailures = s.files.syncFailures
		if s.noJournal != nil && !s.journal.held {
			task.Warn(connect.Warning{Kind: "no_journal", Count: 1, Message: fmt.Sprintf(
				"writing without a journal, so a line that a crash tears will be ended and not removed: %v", s.noJournal)})
		}
		if s.onlyPath != "" {
			_, err = s.files.open(s.onlyPath)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

// withCursors runs do with the cursors up to date, under either guarantee.
func (s *sink) withCursors(ctx context.Context, task connect.Task, do func() error) error {
	return s.locked(ctx, task.Log, nil, func() error {
		if err := s.cursors.refresh(); err != nil {
			return err
		}
		return do()
	})
}

func (s *sink) Cursors(ctx context.Context, task connect.Task) ([]connect.Cursor, error) {
	if isMissing(s.template.sideFile("cursors")) || isDescriptor(s.onlyPath) {
		return nil, nil // taking the lock would create the journal
	}
	var cursors []connect.Cursor
	err := s.withCursors(ctx, task, func() error {
		for _, c := range s.cursors.byKey {
			if c.Connector == task.Connector && c.Next != connect.NoOffset {
				cursors = append(cursors, c.cursor())
			}
		}
		return nil
	})
	return cursors, err
}

func (s *sink) SetCursors(ctx context.Context, task connect.Task, cursors []connect.Cursor) error {
	var changes []storedCursor
	for _, c := range cursors {
		changes = append(changes, newStoredCursor(task.Connector, "", c))
	}
	return s.withCursors(ctx, task, func() error { return s.cursors.append(s.cursors.change(changes)) })
}
