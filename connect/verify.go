package connect

import (
	"context"
	"errors"
)

// Verifier is a [Sink] whose destination can be compared with its topics.
//
// The sink describes what records leave behind and what the destination holds,
// both as [Item]s, since only it knows what becomes of a value. The worker matches
// the two lists on disk, and accounts for dead letters, retention and the records
// that a running connector delivers meanwhile.
type Verifier interface {
	// Inspect changes nothing, takes no cursor and fences no Writer. If the config
	// can't be verified, it returns a [ConfigError] that says why.
	Inspect(ctx context.Context, task Task) (Inspector, error)
}

// Inspector reads a destination. The worker calls it from one goroutine: Expect
// for all records, Scan for each target that they named, and Expect again for
// the records that have come since. It may also be a [Repairer].
type Inspector interface {
	// Expect yields what a Write of the records would do, in their order. A record
	// may have any number of items.
	Expect(ctx context.Context, records []Record, yield func(*Item)) error

	// Scan yields everything that a target holds, in any order and in bounded
	// memory. A target that does not exist is empty.
	Scan(ctx context.Context, target string, yield func(*Item)) error

	Close() error
}

// Item is a row, a line or a document. Its memory may be reused once it is yielded.
type Item struct {
	// Key names it within its target, in a form that a person can read, and is the
	// same for keys that the destination holds equal. Only an [Add] needs none.
	Key []byte

	// Parts are its content, in one form for Expect and for Scan.
	Parts []Part

	// These are for Expect.
	Record int    // the index of the record that it comes from
	Target string // a table, a file or an index; a Refuse may have none
	Action Action // a target has either Adds, or Puts and Deletes
	Err    error  // why the Action is Refuse

	// Where is for Scan, and may help to find an item that has no key: "line 7".
	Where []byte
}

// Part is a column or a field of an [Item], or all of it.
type Part struct {
	Name    string
	Content []byte // nil for a null, which is the same as no part
}

// Action is what a record does to an [Item].
type Action uint8

// The actions.
const (
	// Add makes one more item. Only the parts that Scan names are compared.
	Add Action = iota

	// Put makes the key's item or changes it. The parts that it leaves out stay as
	// they were, and those that no Put names are not compared.
	Put

	Delete // removes the key's item
	Clear  // removes all of the target's items

	// Refuse says that the sink would reject the record. If Err is a [ConfigError],
	// it would have changed the target to fit instead, so nothing can be told.
	Refuse
)

// Repairer is an [Inspector] that can put differences right, beside running Writers.
type Repairer interface {
	// Repair removes items and then writes records, and moves no cursor.
	//
	// It must not undo a Writer's later work. So it first makes sure that any write
	// to these items from now on will outlast its own, or make it fail: it locks
	// them, or notes their versions. It then calls confirm, which may call Expect,
	// and changes nothing if that fails.
	Repair(ctx context.Context, removals []Removal, records []Record, confirm func() error) error
}

// ErrRefused marks the error of a Repair that changed nothing, because the
// destination will not take one of the changes. The worker then tries them apart.
var ErrRefused = errors.New("the destination refuses it")

// Removal names the items of one key, as Scan gave it.
type Removal struct{ Target, Key string }
