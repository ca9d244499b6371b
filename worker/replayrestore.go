package worker

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

// maxRestores ends the race with a key that is written without pause.
const maxRestores = 20

var errOutdone = errors.New("it may have landed after a later record of its key, which can't be written again: check the destination, as with `sinkworker verify`")

func (w *replayWriter) canRestore() bool {
	tuning := w.plan.tuning()
	return tuning.Idempotent || tuning.Upserts
}

// restoreNewer writes again what the exposed letters may have overwritten: the
// records that a task delivered between the look for newer values and their write.
func (w *replayWriter) restoreNewer(ctx context.Context) (err error) {
	letters := slices.DeleteFunc(slices.Clone(w.all), func(letter *replayed) bool { return !letter.isExposed })
	if len(letters) == 0 {
		return nil
	}
	w.keys.close() // their write may have changed the tables
	if w.keys, err = w.newKeyFinder(ctx); err != nil {
		return err
	}
	newer, err := w.watchForNewer(ctx, letters)
	if err != nil {
		return err
	}
	newer.restores = true
	for pass := 0; ; pass++ {
		if err := newer.catchUp(ctx); err != nil {
			return err
		}
		overtaken := slices.DeleteFunc(slices.Clone(letters), func(letter *replayed) bool { return !letter.isOvertaken })
		if len(overtaken) == 0 || pass == maxRestores {
			break
		}
		for some := range slices.Chunk(overtaken, w.plan.tuning().BatchRecords) {
			if err := w.writeSuccessors(ctx, some); err != nil || w.held != nil {
				return err
			}
		}
		if err := w.flush(ctx, false); err != nil || w.held != nil {
			return err
		}
	}
	for _, letter := range letters {
		if letter.isExposed = false; letter.isOvertaken {
			w.takeBack(letter)
		}
	}
	return nil
}

// writeSuccessors passes them off as the partition's next records, so that no
// cursor skips them, and no other partition's cursor passes its letters.
func (w *replayWriter) writeSuccessors(ctx context.Context, letters []*replayed) error {
	w.arena.Reset()
	var records []connect.Record
	var owners []*replayed
	end := w.written
	for _, letter := range letters {
		letter.isOvertaken = false
		successors := letter.successors()
		if slices.ContainsFunc(successors, func(s *successor) bool { return s.isFinal }) {
			w.takeBack(letter)
			continue
		}
		for _, source := range successors {
			switch record, keep, err := w.convert(ctx, &w.arena, w.originOf(source.Record), source.Record); {
			case endsReplay(ctx, err):
				return err
			case err != nil:
				w.takeBack(letter)
			case keep:
				if record.Origin = w.origin; w.plan.exactlyOnce {
					record.Offset = end
				}
				records, owners, end = append(records, record), append(owners, letter), max(end, record.Offset)+1
			}
		}
	}
	if len(records) == 0 {
		return nil
	}
	w.batch = connect.Batch{Records: records, Reject: func(_ context.Context, rejections ...connect.Rejection) error {
		for _, rejection := range rejections {
			w.takeBack(owners[rejection.Index])
		}
		return nil
	}}
	if err := w.writeUpTo(ctx, end); err != nil || w.written == end {
		return err
	}
	w.held = cmp.Or(w.held, errDeferred)
	return nil
}

// takeBack makes a letter fail after all, so that the operator hears of it.
func (r *replay) takeBack(letter *replayed) {
	if letter.outcome != nil && letter.outcome != &r.Failed {
		*letter.outcome--
		letter.outcome = nil
	}
	r.fail(letter, errOutdone)
}
