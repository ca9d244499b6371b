package iceberg

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/iceberg/internal/lake"
	"github.com/sinkworker/sinkworker/connectors/iceberg/internal/rows"
)

// commit makes all that was written durable. It lets go of the partitions whose
// tables fail.
func (w *writer) commit(ctx context.Context) error {
	failed := make(map[connect.Partition]error)
	for _, anchoring := range []bool{false, true} {
		moves := make(map[*target]map[connect.Partition]cursor)
		var due []*target
		for _, t := range w.targets {
			isOnlyAnchor := !slices.ContainsFunc(t.feeders(), func(p connect.Partition) bool { return w.partitions[p].anchor != t.name })
			if isOnlyAnchor && !anchoring {
				continue
			}
			if moves[t] = w.moves(t, anchoring, failed); len(moves[t]) > 0 {
				due = append(due, t)
			}
		}
		for i, err := range atOnce(due, func(t *target) error { return t.blame(w.commitTable(ctx, t, moves[t])) }) {
			if endsWriter(ctx, err) {
				return err
			}
			for p := range moves[due[i]] {
				if c := due[i].claims[p]; c != nil { // a table that was replaced has none
					c.fed = false
				}
				if err != nil {
					failed[p] = cmp.Or(failed[p], err)
				}
			}
		}
	}

	for p, cause := range failed {
		w.letGo(p, cause)
	}
	for _, at := range w.partitions {
		at.durable = at.next
	}
	for name, t := range w.targets {
		if t.forgetMetadata(); len(t.claims) == 0 {
			delete(w.targets, name)
		}
	}
	w.since, w.pending = time.Time{}, rows.Load{}
	return nil
}

// moves returns the cursors that a commit of the table now changes. With anchoring,
// all other tables have had their turn.
func (w *writer) moves(t *target, anchoring bool, failed map[connect.Partition]error) map[connect.Partition]cursor {
	moves := make(map[connect.Partition]cursor)
	for p, c := range t.claims {
		at, moved := w.partitions[p], c.cursor
		moved.Next = max(c.Next, at.next)
		if w.exactlyOnce && anchoring && at.anchor == t.name && failed[p] == nil && at.next > c.Resume {
			moved.Resume, moved.Lineage = at.next, at.lineage
		}
		if c.fed || moved.Resume != c.Resume {
			moves[p] = moved
		}
	}
	return moves
}

func (s *sink) newCommit(task connect.Task, table string) *lake.Commit {
	return &lake.Commit{
		Author: task.Connector, Branch: s.of(table).branch, Keep: s.keep, Log: task.Log,
		Set: make(iceberg.Properties), Check: func(iceberg.Properties) error { return nil },
	}
}

func (w *writer) commitTable(ctx context.Context, t *target, moves map[connect.Partition]cursor) error {
	defer t.forgetMetadata()
	defer t.pending.Release()
	id := t.id
	if err := w.load(ctx, t); err != nil {
		return err
	}
	if t.id != id {
		return lake.ErrReplaced
	}
	commit := w.newCommit(w.task, t.name)
	if w.exactlyOnce {
		commit.Check = func(properties iceberg.Properties) error { return t.checkClaims(properties, moves) }
		for p, moved := range moves {
			commit.Set[t.scope.key(cursorPrefix, p)] = moved.String()
		}
	}
	if err := commit.Check(t.table.Properties()); err != nil {
		return err
	}

	storage, err := t.table.Storage(ctx)
	if err != nil {
		return err
	}
	if commit.Files, err = w.store(ctx, t, storage); err != nil {
		return err
	}
	if err := t.table.Commit(ctx, storage, commit); err != nil {
		return err
	}

	if w.exactlyOnce {
		for p, moved := range moves {
			t.claims[p].cursor, t.claims[p].stored = moved, moved.String()
		}
	}
	if t.layout != nil && w.layOut(t, connect.Data{}) != nil {
		t.layout = nil // the next record meets the error
	}
	return nil
}

// store writes the table's pending files. If it fails, it leaves none behind.
func (w *writer) store(ctx context.Context, t *target, storage *lake.Storage) (stored []lake.Files, err error) {
	var unpartitioned iceberg.PartitionSpec
	if t.pending.HasDeletes() {
		if unpartitioned, err = t.table.UnpartitionedSpec(ctx); err != nil {
			return nil, err
		}
	}
	var mu sync.Mutex
	byLayout := make(map[*rows.Layout][]iceberg.DataFile)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	errs := atOnce(t.pending.Seal(t.table.CurrentSchema(), unpartitioned), func(f *rows.File) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		described, err := w.storeFile(f, storage)
		if err != nil {
			stop(err)
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		byLayout[f.Layout] = append(byLayout[f.Layout], described)
		return nil
	})
	err = cmp.Or(errs...)
	for layout, files := range byLayout {
		stored = append(stored, lake.Files{Schema: layout.Schema, Spec: layout.Spec, List: files})
		for i := 0; err != nil && i < len(files); i++ {
			_ = storage.Remove(files[i].FilePath()) // it is harmless if it stays
		}
	}
	return stored, err
}

func (w *writer) storeFile(f *rows.File, storage *lake.Storage) (iceberg.DataFile, error) {
	content, location := w.pool.NewBuffer(), storage.NewDataLocation(uuid.NewString()+".parquet")
	defer content.Release()
	var described iceberg.DataFile
	w.encoders <- struct{}{}
	err := connect.Safely(func() (err error) {
		described, err = f.Write(content, location)
		return err
	})
	<-w.encoders
	if err != nil {
		return nil, err
	}
	return described, storage.Put(location, content.Reader())
}
