package objects

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sinkworker/sinkworker/connect"
)

const digestLength = 16

func distinctName(stem, digest, extension string) string { return stem + "+" + digest + extension }

// commit stores the segments' objects, and frees them.
func (w *writer) commit(p *partition, segments []*segment) error {
	var objects []*object
	for _, seg := range segments {
		objects = append(objects, seg.objects...)
		defer seg.release()
	}
	if p.cursor != nil {
		return w.commitOnce(p, objects, segments[len(segments)-1])
	}
	return each(w.ctx, w.sink.transfers, objects, func(o *object) error {
		defer o.release()
		err := w.sink.deliver(w.ctx, p.id, o, w.sink.store.Create)
		o.stored = err == nil
		return err
	})
}

// commitOnce settles the names of the objects' files, and then makes them
// visible through the partition's cursor.
func (w *writer) commitOnce(p *partition, objects []*object, last *segment) error {
	var mu sync.Mutex
	var files []*File
	err := each(w.ctx, w.sink.transfers, objects, func(o *object) error {
		return w.sink.deliver(w.ctx, p.id, o, func(_ context.Context, f *File) error {
			mu.Lock()
			defer mu.Unlock()
			files = append(files, f)
			return nil
		})
	})
	if err != nil {
		return err
	}
	from := last.next
	if len(objects) > 0 {
		from = objects[0].firstOffset
	}
	to := connect.Cursor{Partition: p.id, ClusterID: w.task.ClusterID, Next: last.next, Lineage: last.lineage}
	return p.cursor.commit(w.ctx, w.tidy, files, from, to)
}

// deliver finishes the object's files, and calls create, with a name that is
// free, for each that is not stored already.
func (s *Sink) deliver(ctx context.Context, origin connect.Partition, o *object, create func(context.Context, *File) error) error {
	digest := o.digest(origin, s.config.salt)
	if err := s.finish(ctx, o); err != nil {
		return err
	}
	// With a cursor, a name that is taken between the look and the write can't
	// be given up any more, so such a race must be ruled out.
	distinct := s.config.ExactlyOnce && s.config.NamesHideOrigin && o.routed
	for i, output := range s.config.Outputs {
		f := &File{
			Name: o.stem + output.Extension, Body: o.rows[i], Digest: digest,
			FirstOffset: o.firstOffset, LastOffset: o.lastOffset, Records: o.records,
		}
		if !distinct {
			occupant, err := s.createIfFree(ctx, f, create)
			if err != nil {
				return about(f, err)
			}
			distinct = occupant == OtherFile
		}
		if distinct { // whatever holds this name holds these records
			f.Name = distinctName(o.stem, digest, output.Extension)
			if _, err := s.createIfFree(ctx, f, create); err != nil {
				return about(f, err)
			}
		}
	}
	return nil
}

// createIfFree returns what the file's name held before.
func (s *Sink) createIfFree(ctx context.Context, f *File, create func(context.Context, *File) error) (Occupant, error) {
	// Some stores overwrite in spite of a condition, so look first.
	occupant, err := s.store.Look(ctx, f)
	if err != nil || occupant != Nothing {
		return occupant, err
	}
	if err = create(ctx, f); !errors.Is(err, ErrConflict) {
		return Nothing, err
	}
	// That may have been this very write, sent twice.
	if occupant, err = s.store.Look(ctx, f); occupant == SameFile {
		return SameFile, err
	}
	return OtherFile, err
}

// finish replaces the object's rows with their final form.
func (s *Sink) finish(ctx context.Context, o *object) error {
	if !slices.ContainsFunc(s.config.Outputs, func(output Output) bool { return !output.Format.RowsAreFinal() }) {
		return nil
	}
	if err := s.finishers.acquire(ctx); err != nil {
		return err
	}
	defer s.finishers.release()
	for i, output := range s.config.Outputs {
		rows, body := o.rows[i], s.config.Pool.NewBuffer()
		o.rows[i] = body
		stop := context.AfterFunc(ctx, rows.Release) // reading them then fails
		err := output.Format.Finish(body, o.shapes[i], rows)
		stop()
		rows.Release()
		if err != nil {
			return fmt.Errorf("encode the object that starts at offset %d: %w", o.firstOffset, err)
		}
	}
	return nil
}

// digest covers where the object's records came from, and their rows.
func (o *object) digest(origin connect.Partition, salt string) string {
	text := fmt.Appendf(nil, "1 %s %s %d %d %d", origin, origin.TopicID, o.firstOffset, o.lastOffset, o.records)
	for i, rows := range o.rows {
		text = fmt.Appendf(text, " %d %d %x", rows.Size(), rows.Checksum(), o.shapes[i].Fingerprint())
	}
	sum := sha256.Sum256(append(text, salt...))
	return hex.EncodeToString(sum[:digestLength/2])
}
