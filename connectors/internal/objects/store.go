package objects

import (
	"context"
	"errors"
	"fmt"

	"github.com/sinkworker/sinkworker/connectors/internal/spool"
)

// What a [Store] reports with [errors.Is]. Any other error is an outage.
var (
	// ErrConflict says that a write's condition did not hold.
	ErrConflict = errors.New("it was written by someone else")

	// ErrLost says that an upload can never be published.
	ErrLost = errors.New("the upload is gone, or its name was taken")

	// ErrSpent is the ErrLost of an upload that the store asks to have sent anew.
	ErrSpent = fmt.Errorf("it met another request: %w", ErrLost)
)

// File is the finished content of one of an object's outputs.
type File struct {
	Name string
	Body *spool.Buffer

	// Digest is equal for files of the same records from the same offsets.
	Digest string

	FirstOffset, LastOffset int64
	Records                 int
}

// Upload is a file that is stored but not yet visible. It is kept in cursors.
type Upload struct {
	Name    string `json:"name"`
	ID      string `json:"id"`
	Receipt string `json:"receipt,omitempty"` // what else the store needs to publish it
	Digest  string `json:"digest,omitempty"`
}

// Occupant is what a name holds.
type Occupant uint8

// What a name may hold.
const (
	Nothing Occupant = iota
	SameFile
	OtherFile
)

// Store keeps files and cursors. It is safe for concurrent use, and each call
// times out by itself. What it reports as written is durable.
type Store interface {
	// Open gets ready for the other calls. It is called any number of times.
	Open(ctx context.Context) error
	Close() error

	// Confines reports whether err, from a call about one name, leaves the rest of
	// the store working.
	Confines(ctx context.Context, err error) bool

	// Try returns what would keep the file, which has no Body, from being written,
	// as far as that can be told without writing it.
	Try(ctx context.Context, f *File) error

	// Look says what is stored under the file's name.
	Look(ctx context.Context, f *File) (Occupant, error)

	// Create makes the file visible, whole, or returns ErrConflict.
	Create(ctx context.Context, f *File) error

	Stager
	CursorKeeper
}

// Stager is the part of a [Store] that writes files in two steps.
type Stager interface {
	// Stage stores the file out of sight. With an error, it still returns the
	// upload if it got as far as an ID. Strays are uploads to the same name that
	// it may have begun by mistake.
	Stage(ctx context.Context, f *File) (u Upload, strays []Upload, err error)

	// Publish makes an upload visible, or returns ErrLost. It may be repeated.
	Publish(ctx context.Context, u Upload) error

	// Discard drops an upload, if it is still out of sight.
	Discard(ctx context.Context, u Upload) error

	// Staged returns the uploads to a name that are out of sight.
	Staged(ctx context.Context, name string) ([]Upload, error)
}

// CursorKeeper is the part of a [Store] that holds small files which change.
type CursorKeeper interface {
	// ReadCursor returns an empty version if there is no such cursor.
	ReadCursor(ctx context.Context, name string) (content []byte, version string, err error)

	// SwapCursor replaces the given version and returns the new one, or returns
	// ErrConflict. It returns [errors.ErrUnsupported] if the store has no such
	// conditions.
	SwapCursor(ctx context.Context, name, version string, content []byte) (string, error)

	// List returns the names in a folder, at any depth, and may stop once it has
	// enough. It needs no Open, and creates nothing.
	List(ctx context.Context, folder string, enough int) ([]string, error)
}
