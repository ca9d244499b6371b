package file

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"
)

// destination is the files of one template, with their journal and cursors. A
// connector's tasks take turns at it; other connectors and workers are kept out
// by the journal's lock.
type destination struct {
	template    template
	onlyPath    string // empty if there is a file per topic
	exactlyOnce bool
	backlog     string // a folder: see setAside

	turn    chan struct{} // guards all below
	files   fileSet
	journal journal
	cursors cursorLog

	noJournal error // why at-least-once last went without one
}

func newDestination(t template, exactlyOnce bool) *destination {
	d := &destination{template: t, exactlyOnce: exactlyOnce, turn: make(chan struct{}, 1)}
	d.journal.path, d.cursors.path = t.sideFile("journal"), t.sideFile("cursors")
	d.backlog = t.sideFile("backlog")
	if !t.perTopic {
		d.onlyPath, _ = t.path("") // parseTemplate has checked it
	}
	return d
}

func (d *destination) enter(ctx context.Context, hurry <-chan struct{}) error {
	if len(d.turn) == 0 {
		hurry = nil // it only ends a wait
	}
	select {
	case d.turn <- struct{}{}:
		return nil
	case <-hurry:
		return errHurried
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (d *destination) leave() { <-d.turn }

// locked runs do with the journal locked, no batch unfinished and the cursors
// up to date. At-least-once goes without a journal where there can be none.
func (d *destination) locked(ctx context.Context, log *slog.Logger, hurry <-chan struct{}, do func() error) error {
	if err := d.enter(ctx, hurry); err != nil {
		return err
	}
	defer d.leave()

	if d.onlyPath != "" && isStream(d.onlyPath) {
		if d.exactlyOnce {
			return notRegular(d.onlyPath)
		}
		return do()
	}
	switch err := d.journal.lock(ctx, waitFor(patience, hurry), &d.files); {
	case isDenied(err) && !d.exactlyOnce:
		d.noJournal = err
		return do()
	case err != nil:
		return err
	}
	defer d.journal.unlock()

	if err := d.recover(ctx, log); err != nil {
		return fmt.Errorf("repairing the unfinished batch in %s: %w", d.journal.path, err)
	}
	if d.exactlyOnce {
		if err := d.cursors.refresh(); err != nil {
			return err
		}
	}
	return do()
}

// fileWait returns how long one batch waits for the locks of its files.
func (d *destination) fileWait(hurry <-chan struct{}) wait {
	if d.template.perTopic {
		return waitFor(topicPatience, hurry)
	}
	return waitFor(patience, hurry)
}

// prepare places a segment at the end of its file, which is a guess until the
// file is locked. It opens the file, unless that has worked before.
func (d *destination) prepare(ctx context.Context, s *segment) error {
	info, err := statPath(s.path)
	if err == nil && info.fileID == s.route.opened && !s.route.failing {
		s.placement = placement{inode: info.inode, start: info.size}
		return nil
	}
	if d.exactlyOnce && isStream(s.path) {
		return notRegular(s.path)
	}
	out, err := d.files.open(s.path)
	switch {
	case err != nil:
		return err
	case !s.route.failing:
	case out.stream == nil:
		if err := (wait{}).lock(ctx, out.file); err != nil {
			return err
		}
		unlockFile(out.file)
	case out.stream.isStalled():
		return fmt.Errorf("%s still takes no data", s.path)
	}
	s.route.opened, s.route.failing = out.fileID, false
	s.placement = placement{inode: out.inode, start: info.size}
	return nil
}

// commit writes a prepared batch, and leaves in each segment why it did not land.
// With a cursor change, the batch is decided once it is in the journal: if this
// call fails after that, the next one finishes it.
func (d *destination) commit(ctx context.Context, w wait, e *entry) error {
	if len(e.segments) == 0 {
		if e.change == nil || len(e.change.Cursors) == 0 {
			return nil
		}
		return d.cursors.append(e.change)
	}
	if d.journal.held {
		if err := d.journal.write(e); err != nil {
			return err
		}
	}
	err := d.finish(ctx, w, e)
	if err != nil && e.change == nil {
		d.takeBack(ctx, e.segments) // all of it will be read again
	}
	return err
}

// finish appends what the files lack of a batch, and then moves the cursors.
func (d *destination) finish(ctx context.Context, w wait, e *entry) error {
	for i := range e.segments {
		if s := &e.segments[i]; s.err == nil {
			s.err = d.appendSegment(ctx, w, &d.journal, e, i)
		}
	}
	if err := e.firstError(); err != nil && ctx.Err() != nil {
		return err
	}
	if e.change != nil {
		if err := d.files.sync(); err != nil {
			d.takeBack(ctx, e.segments)
			return err
		}
		if err := d.setAside(e); err != nil {
			return err
		}
		if err := d.cursors.append(e.change); err != nil {
			return err
		}
	}
	return d.journal.settle()
}

// appendSegment appends one segment of the batch that the journal j holds.
func (d *destination) appendSegment(ctx context.Context, w wait, j *journal, e *entry, i int) error {
	s := &e.segments[i]
	data := s.data[s.done:]
	if len(data) == 0 {
		return nil
	}
	out, err := d.files.open(s.path)
	if err != nil {
		return err
	}
	d.files.markDirty(out)
	if out.stream != nil {
		if e.change != nil {
			return notRegular(s.path)
		}
		return out.stream.write(ctx, data)
	}

	if err := w.lock(ctx, out.file); err != nil {
		return err
	}
	defer unlockFile(out.file)
	start, err := out.endLine()
	if err != nil {
		return err
	}
	if start != s.start || (s.inode != 0 && s.inode != out.inode) {
		s.inode, s.start = out.inode, start
		if err := j.place(e, i); err != nil {
			return err
		}
	}
	return out.append(data, start)
}

// takeBack cuts segments that have landed from the ends of their files, so that
// they can be written anew. After a failed sync, the OS would go on showing bytes
// that it has given up writing to the disk.
func (d *destination) takeBack(ctx context.Context, segments []segment) {
	w := d.fileWait(nil)
	for _, s := range segments {
		if s.err != nil {
			continue
		}
		out, err := d.files.open(s.path)
		if err != nil || out.stream != nil || w.lock(ctx, out.file) != nil {
			continue
		}
		data := s.data[s.done:]
		if ours, _ := matchingBytes(out.file, s.start, data); ours == len(data) {
			out.cut(s.start, s.start+int64(ours))
		}
		unlockFile(out.file)
	}
}

// sync makes every append durable, unless one may have been lost since the
// count of failures was as given.
func (d *destination) sync(ctx context.Context, failures int) error {
	if err := d.enter(ctx, nil); err != nil {
		return err
	}
	defer d.leave()
	if err := d.files.sync(); err != nil {
		return err
	}
	if d.files.syncFailures != failures {
		return fmt.Errorf("earlier writes may be lost: %w", d.files.lastSyncError)
	}
	return nil
}

// Close frees the files, and removes the journal unless it is needed.
func (d *destination) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if err := d.enter(ctx, nil); err != nil {
		return fmt.Errorf("waiting for a write in %s: %w", d.template.root, err)
	}
	defer d.leave()
	d.journal.removeIfSettled()
	return errors.Join(d.journal.close(), d.cursors.close(), d.files.close())
}
