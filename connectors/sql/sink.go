package sql

import (
	"context"
	"errors"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

type sink struct {
	*settings
	claims claims
}

var (
	_ connect.Tuner       = (*sink)(nil)
	_ connect.CursorStore = (*sink)(nil)
)

func newSink(s *settings) *sink { return &sink{settings: s} }

// Tuning asks for frequent flushes, which cost nothing here and shorten what an
// outage repeats.
func (s *sink) Tuning() connect.Tuning {
	return connect.Tuning{BatchRecords: s.batchSize, FlushInterval: time.Second, RollsBack: true}
}

func (s *sink) Open(ctx context.Context, task connect.Task) (connect.Writer, error) {
	conn, err := s.database.Connect(ctx)
	if err != nil {
		return nil, err
	}
	w := &writer{settings: s.settings, conn: conn, planner: newPlanner(s, conn, task.Log), scheduler: newScheduler()}
	if s.exactlyOnce {
		if w.cursors, err = s.openCursors(ctx, conn, task, true); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	return w, nil
}

func (s *sink) Cursors(ctx context.Context, task connect.Task) ([]connect.Cursor, error) {
	conn, err := s.database.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	cursors, err := s.openCursors(ctx, conn, task, false)
	if cursors == nil {
		return nil, err
	}
	return cursors.read(ctx)
}

func (s *sink) SetCursors(ctx context.Context, task connect.Task, list []connect.Cursor) error {
	conn, err := s.database.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	cursors, err := s.openCursors(ctx, conn, task, true)
	if err != nil {
		return err
	}
	return cursors.transact(ctx, func() error { return cursors.write(ctx, cursors.overwrite, list) })
}
