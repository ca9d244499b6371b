package sql

import (
	"context"
	"errors"
	"sync"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

type sink struct {
	*settings
	claims    claims
	widenings sync.Map // of the transaction under way, since it outlasts its writers
}

var (
	_ connect.Tuner       = (*sink)(nil)
	_ connect.CursorStore = (*sink)(nil)
	_ connect.Verifier    = (*sink)(nil)
	_ connect.Repairer    = (*inspector)(nil)
)

func newSink(s *settings) *sink { return &sink{settings: s} }

func (s *sink) Tuning() connect.Tuning {
	return connect.Tuning{
		BatchRecords: s.batchSize, RetryRecords: retryRecords, FlushInterval: connect.EveryWrite,
		RollsBack: true, Transactions: true, Truncates: s.decidesTruncates, Upserts: s.op != db.Insert,
		Idempotent: s.op != db.Insert && !s.truncates, // a truncate would also take other partitions' rows
	}
}

func (s *sink) Open(ctx context.Context, task connect.Task) (connect.Writer, error) {
	conn, err := s.database.Connect(ctx, true)
	if err != nil {
		return nil, err
	}
	w := newWriter(s, conn, task)
	if s.exactlyOnce {
		if w.cursors, err = s.openCursors(ctx, conn, task, true); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	if s.inOrder {
		return newOrderedWriter(w, &s.widenings), nil
	}
	return w, nil
}

func (s *sink) Cursors(ctx context.Context, task connect.Task) ([]connect.Cursor, error) {
	conn, err := s.database.Connect(ctx, false)
	if errors.Is(err, db.ErrNotMade) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer conn.Close()
	cursors, err := s.openCursors(ctx, conn, task, false)
	isUnfit := connect.ScopeOf(err) == connect.ConfigScope
	var list []connect.Cursor
	if cursors != nil {
		list, err = cursors.read(ctx)
	}
	// At-least-once needs no cursor table, and no right to one. MySQL denies such
	// a user even the news that there is none.
	if trouble, _ := errors.AsType[db.Trouble](err); !s.exactlyOnce && (trouble.Denied || isUnfit) {
		return nil, nil
	}
	return list, err
}

func (s *sink) SetCursors(ctx context.Context, task connect.Task, list []connect.Cursor) error {
	conn, err := s.database.Connect(ctx, true)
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
