// Package objects is a sink that gathers records into objects which are written
// once and never changed. The S3 sink and the file sink's folder mode are this
// sink, each on its own [Store].
//
// A Kafka partition fills one segment at a time: a run of offsets, spread over
// an object for each path. A segment's objects are closed together, so that one
// offset says what is durable, and are then stored in the background.
//
// No object is overwritten. One whose name is taken by the same records, as
// after a replay, is skipped. One whose name is taken by others gets a digest of
// its own added to its name.
//
// When a partition's commit fails and the rest of the store works, the writer drops
// that partition's segments and holds it. See [setback].
package objects

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/format"
	"github.com/sinkworker/sinkworker/connectors/internal/layout"
	"github.com/sinkworker/sinkworker/connectors/internal/spool"
)

// Concurrency is the most objects, and the most cursors, that a Sink has in
// transit at once.
const Concurrency = 16

// maxFinishers bounds the objects being compressed at once, each of which takes
// memory beyond the budget.
const maxFinishers = 4

// Nulls says what becomes of a record whose value is null.
type Nulls uint8

// The choices for null values.
const (
	UndecidedNulls Nulls = iota // SeparateNulls if an output has a place for them, and else RejectNulls
	RejectNulls
	SkipNulls
	WriteNulls
	SeparateNulls // in objects of their own, with no regard to the Clock
)

// Output is one of the files that an object is stored as. The first holds the
// values, and any others their keys or headers, row for row.
type Output struct {
	Format    *format.Format
	Extension string
}

// showsTombstones reports whether a reader could tell a tombstone by the output.
func (o Output) showsTombstones() bool {
	return o.Format.Kind == format.JSON || slices.Contains(o.Format.Fields, format.Key)
}

// Config says what a Sink writes.
type Config struct {
	Outputs []Output
	Nulls   Nulls

	Layout layout.Layout
	Clock  layout.Clock // nil if neither names nor rotation use time

	// Place is where the objects go, with [TopicMark] for the topic. Cursors keep it,
	// since connectors with other places may share the store.
	Place string

	// NamesHoldValues says that names are made from the records' fields.
	NamesHoldValues bool

	// ClockReadsValues says that the Clock may read a field.
	ClockReadsValues bool

	// SharedOffset names all of a topic's objects in a segment after the first
	// offset in any of them, as Aiven's connector does.
	SharedOffset bool

	// NamesHideOrigin says that topics which a router merges may want the same name.
	NamesHideOrigin bool

	// NamesAreFiles says that the last part of a name must fit a file system too.
	NamesAreFiles bool

	Rotation Rotation
	Pool     *spool.Pool

	ExactlyOnce  bool
	CursorPrefix string // without a final slash

	salt string // of a repair's digests, so that its objects are never taken for a replay
}

// Sink implements [connect.Sink], [connect.Tuner] and [connect.CursorStore].
type Sink struct {
	config Config
	store  Store

	writers atomic.Int64 // they share the Pool equally
	probed  atomic.Bool

	commits, transfers, trials, finishers semaphore
}

// New returns a Sink that writes to the store.
func New(config Config, store Store) *Sink {
	if config.NamesHoldValues {
		store = discreet{store}
	}
	if config.Nulls == UndecidedNulls && slices.ContainsFunc(config.Outputs, Output.showsTombstones) {
		config.Nulls = SeparateNulls
	}
	for _, output := range config.Outputs {
		output.Format.Alone = config.Rotation.Records == 1 || config.Rotation.RecordsPerObject == 1
	}
	return &Sink{
		config: config, store: store,
		commits:   make(semaphore, Concurrency),
		transfers: make(semaphore, Concurrency),
		trials:    make(semaphore, Concurrency),
		finishers: make(semaphore, min(runtime.GOMAXPROCS(0), maxFinishers)),
	}
}

// Open implements [connect.Sink].
func (s *Sink) Open(ctx context.Context, task connect.Task) (connect.Writer, error) {
	if err := s.store.Open(ctx); err != nil {
		return nil, err
	}
	if s.config.ExactlyOnce && !s.probed.Load() {
		if err := s.probe(ctx, task); err != nil {
			return nil, err
		}
		s.probed.Store(true)
	}
	return s.newWriter(task), nil
}

// Tuning implements [connect.Tuner].
func (s *Sink) Tuning() connect.Tuning {
	return connect.Tuning{FlushInterval: s.config.Rotation.tick(), Cuts: true}
}

// Close implements [io.Closer].
func (s *Sink) Close() error { return s.store.Close() }

type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s semaphore) release() { <-s }

// each calls do for the items, as many at once as the semaphore allows. After an
// error it starts no more, and waits for the others rather than cancel them.
func each[T any](ctx context.Context, slots semaphore, items []T, do func(T) error) error {
	var group errgroup.Group
	var failed atomic.Bool
	for _, item := range items {
		if err := slots.acquire(ctx); err != nil {
			group.Go(func() error { return err })
			break
		}
		if failed.Load() {
			slots.release()
			break
		}
		group.Go(func() error {
			defer slots.release()
			err := connect.Safely(func() error { return do(item) })
			failed.CompareAndSwap(false, err != nil)
			return err
		})
	}
	return group.Wait()
}
