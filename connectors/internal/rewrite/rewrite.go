// Package rewrite repairs a destination that only grows, by delivering records once more.
package rewrite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

// Records makes the records durable through a Writer of its own. The sink must keep no cursors.
func Records(ctx context.Context, sink connect.Sink, task connect.Task, records []connect.Record) (err error) {
	var held error
	task.Hold = func(_ connect.Partition, _ int64, cause error) { held = cause }
	batch := &connect.Batch{Records: records, Next: make(connect.Offsets)}
	batch.Reject = func(_ context.Context, rejections ...connect.Rejection) error {
		return fmt.Errorf("a record is rejected: %w", rejections[0].Err)
	}
	for i := range records {
		batch.Next[records[i].Origin] = records[i].Offset + 1
	}
	writer, err := sink.Open(ctx, task)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, writer.Close()) }()
	if _, err := writer.Assign(ctx, slices.Collect(maps.Keys(batch.Next))); err != nil || held != nil {
		return cmp.Or(err, held)
	}
	if err := writer.Write(ctx, batch); err != nil {
		return err
	}
	_, err = writer.Flush(ctx, connect.Checkpoint{Written: batch.Next, Final: true})
	return cmp.Or(err, held)
}
