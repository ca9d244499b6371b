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

	turn    chan struct{} // guards all below
	files   fileSet
	journal journal
	cursors cursorLog
	warned  bool
}

func newDestination(t template, exactlyOnce bool) *destination {
	d := &destination{template: t, exactlyOnce: exactlyOnce, turn: make(chan struct{}, 1)}
	d.journal.path, d.cursors.path = t.sideFile("journal"), t.sideFile("cursors")
	if !t.perTopic {
		d.onlyPath, _ = t.path("") // parseTemplate has checked it
	}
	return d
}

func (d *destination) enter(ctx context.Context) error {
	select {
	case d.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (d *destination) leave() { <-d.turn }

// locked runs do with the journal locked, no batch unfinished and the cursors
// up to date. At-least-once goes without a journal where there can be none.
func (d *destination) locked(ctx context.Context, log *slog.Logger, do func() error) error {
	if err := d.enter(ctx); err != nil {
		return err
	}
	defer d.leave()

	if d.onlyPath != "" && isStream(d.onlyPath) {
		if d.exactlyOnce {
			return notRegular(d.onlyPath)
		}
		return do()
	}
	switch err := d.journal.lock(ctx, &d.files); {
	case isDenied(err) && !d.exactlyOnce:
		if !d.warned {
			log.Warn("writing without a journal, so a line that a crash tears will be ended and not removed", "error", err)
			d.warned = true
		}
		return do()
	case err != nil:
		return err
	}
	defer d.journal.unlock()

	if err := d.recover(ctx, log); err != nil {
		return fmt.Errorf("mending the unfinished batch in %s: %w", d.journal.path, err)
	}
	if d.exactlyOnce {
		if err := d.cursors.refresh(); err != nil {
			return err
		}
	}
	return do()
}

// commit writes a batch. With a cursor change, the batch is decided once it is
// in the journal: if this call fails after that, the next one finishes it.
func (d *destination) commit(ctx context.Context, e *entry) error {
	if len(e.segments) == 0 {
		return d.cursors.append(e.change)
	}
	if d.journal.held {
		if err := d.record(e); err != nil {
			return err
		}
	}
	return d.finish(ctx, e)
}

// record puts a batch in the journal, placed at the ends of its files. That is
// a guess until each file is locked.
func (d *destination) record(e *entry) error {
	for i := range e.segments {
		s := &e.segments[i]
		info, err := statPath(s.path)
		if err == nil && !info.regular && !info.folder && e.change != nil {
			return notRegular(s.path)
		}
		s.placement = placement{inode: info.inode, start: info.size}
	}
	return d.journal.write(e)
}

// finish appends what the files lack of a batch, and then moves the cursors.
func (d *destination) finish(ctx context.Context, e *entry) error {
	for i := range e.segments {
		if err := d.appendSegment(ctx, e, i); err != nil {
			return err
		}
	}
	if e.change != nil {
		if err := d.files.sync(); err != nil {
			d.takeBack(ctx, e)
			return err
		}
		if err := d.cursors.append(e.change); err != nil {
			return err
		}
	}
	return d.journal.settle()
}

func (d *destination) appendSegment(ctx context.Context, e *entry, i int) error {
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

	if err := lockFile(ctx, out.file); err != nil {
		return err
	}
	defer unlockFile(out.file)
	start, err := out.endLine()
	if err != nil {
		return err
	}
	if start != s.start || (s.inode != 0 && s.inode != out.inode) {
		s.inode, s.start = out.inode, start
		if err := d.journal.place(e, i); err != nil {
			return err
		}
	}
	return out.append(data, start)
}

// takeBack cuts a batch whose sync failed, so that recovery writes it anew. The
// OS would go on showing bytes that it has given up writing to the disk.
func (d *destination) takeBack(ctx context.Context, e *entry) {
	for _, s := range e.segments {
		out, err := d.files.open(s.path)
		if err != nil || out.stream != nil || lockFile(ctx, out.file) != nil {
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
	if err := d.enter(ctx); err != nil {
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
	if err := d.enter(ctx); err != nil {
		return fmt.Errorf("waiting for a write in %s: %w", d.template.root, err)
	}
	defer d.leave()
	d.journal.removeIfSettled()
	return errors.Join(d.journal.close(), d.cursors.close(), d.files.close())
}
