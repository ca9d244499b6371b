package file

import (
	"context"
	"errors"

	"github.com/sinkworker/sinkworker/connect"
)

// takeBackCut removes the segments that have landed with records which were cut
// since, as happens when a partition feeds several files. What remains of those
// segments becomes the batch.
func (w *writer) takeBackCut(ctx context.Context, batch *connect.Batch) {
	var spoiled []segment
	again := make(map[*route]bool)
	for _, s := range w.segmenter.segments {
		for r := range w.segmenter.recordsOf(s.route, batch) {
			if s.err == nil && batch.IsCut(r) {
				spoiled, again[s.route] = append(spoiled, s), true
				break
			}
		}
	}
	w.sink.takeBack(ctx, spoiled)
	w.segmenter.keep(func(r *route) bool { return again[r] })
	w.segmenter.fill(batch)
}

// stops has, for each partition, its first record that can't be written now.
type stops map[connect.Partition]stop

type stop struct {
	offset int64
	cause  error
}

func (s stops) add(batch *connect.Batch, r *connect.Record, cause error) {
	if earlier, found := s[r.Origin]; !batch.IsCut(r) && (!found || r.Offset < earlier.offset) {
		s[r.Origin] = stop{r.Offset, cause}
	}
}

func (w *writer) feedersOfFailed(batch *connect.Batch) stops {
	stops := make(stops)
	for _, s := range w.segmenter.segments {
		if s.err == nil {
			continue
		}
		s.route.failing = true
		for r := range w.segmenter.recordsOf(s.route, batch) {
			stops.add(batch, r, s.err)
		}
	}
	return stops
}

func (w *writer) stop(batch *connect.Batch, stops stops) {
	for p, stop := range stops {
		if !errors.Is(stop.cause, errHurried) {
			w.task.Hold(p, stop.offset, stop.cause)
		}
		batch.Cut(p, stop.offset)
	}
}
